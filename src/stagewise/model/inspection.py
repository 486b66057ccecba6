"""Look inside an ensemble: single trees, all nodes, and what each column contributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Schema, as_table
from stagewise.losses.links import identity
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor


class Tree:
    """One weak learner h. The model adds `coefficient` × h to the raw score number `output`."""

    def __init__(self, schema: Schema, ensemble: Ensemble, index: int) -> None:
        self._schema, self._alone = schema, ensemble.part(index, index + 1)
        _, self.round, self.output, self.coefficient = ensemble.trees[index].item()

    @property
    def n_leaves(self) -> int:
        return len(self._alone.leaves)

    @property
    def leaf_values(self) -> NDArray[np.float64]:
        return identity(self._alone.values).copy()

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf that each row reaches."""
        table = as_table(X)
        features = self._schema.encode(table)
        return Predictor(self._alone).leaves(features, table.n_rows, None).ravel()

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The value of each row's leaf, before the coefficient."""
        return self.leaf_values[self.apply(X)]

    def __repr__(self) -> str:
        return f"Tree(round={self.round}, output={self.output}, n_leaves={self.n_leaves})"


def importances(schema: Schema, ensemble: Ensemble) -> NDArray[np.float64]:
    columns = schema.feature_columns[ensemble.splits["feature"]]
    gains = np.bincount(columns, ensemble.splits["gain"], schema.n_columns).astype(np.float64)
    return gains / (gains.sum() or 1.0)


def nodes_frame(schema: Schema, ensemble: Ensemble) -> Any:
    import pandas

    names = schema.feature_names
    trees = (ensemble.part(index, index + 1) for index in range(len(ensemble.trees)))
    rows = [
        {"tree": index} | node for index, tree in enumerate(trees) for node in _nodes(tree, names)
    ]
    whole = dict.fromkeys(["parent", "left", "right", "leaf"], "Int64")
    columns = ["tree", "round", "output", "node", "depth", "parent", "left", "right", "feature"]
    columns += ["threshold", "missing_left", "gain", "leaf", "value", "n_rows", "curvature"]
    return pandas.DataFrame(rows, columns=columns).astype(whole | {"missing_left": "boolean"})


def _nodes(tree: Ensemble, names: Any) -> Iterator[dict[str, Any]]:
    """Split j gives the node that held its leaf the children 2j + 1 and 2j + 2."""
    nodes: list[dict[str, Any]] = [{"depth": 0}]
    holders = [0]
    for leaf, feature, threshold, missing_left, gain in tree.splits.tolist():
        parent, left = holders[leaf], len(nodes)
        nodes[parent].update(feature=names[feature], threshold=threshold, gain=gain)
        nodes[parent].update(missing_left=missing_left, left=left, right=left + 1)
        nodes += [{"depth": nodes[parent]["depth"] + 1, "parent": parent} for _ in range(2)]
        holders[leaf] = left
        holders.append(left + 1)
    values = identity(tree.contributions).tolist()
    for leaf, (n_rows, curvature) in enumerate(tree.leaves.tolist()):
        nodes[holders[leaf]].update(
            leaf=leaf, value=values[leaf], n_rows=n_rows, curvature=curvature
        )
    for node in reversed(nodes):
        if "left" in node:
            for total in "n_rows", "curvature":
                node[total] = nodes[node["left"]][total] + nodes[node["right"]][total]
    common = {name: int(tree.trees[name][0]) for name in ("round", "output")}
    return (common | {"node": number} | node for number, node in enumerate(nodes))
