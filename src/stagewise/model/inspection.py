"""Look inside an ensemble: single trees, all nodes, and what each column contributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Schema, as_table
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor


class Tree:
    """One weak learner h. The model adds `coefficient` × h to the raw score number `output`.

    Given `classes`, the tree votes for one of them, and predicts its label.
    """

    def __init__(self, schema: Schema, ensemble: Ensemble, index: int, classes: Any = None) -> None:
        self._schema, self._alone, self._classes = schema, ensemble.part(index, index + 1), classes
        _, self.round, self.coefficient = ensemble.trees[index].item()
        outputs = self._alone.leaves["output"]
        self.output = int(outputs[0]) if classes is None or len(classes) == 2 else None

    @property
    def n_leaves(self) -> int:
        return len(self._alone.leaves)

    @property
    def leaf_values(self) -> NDArray[np.float64]:
        return self._alone.leaves["value"].copy()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        return importances(self._schema, self._alone.splits["feature"], self._alone.splits["gain"])

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf that each row reaches."""
        table = as_table(X)
        features = self._schema.encode(table)
        return Predictor(self._alone).leaves(features, table.n_rows, None).ravel()

    def predict(self, X: Any) -> NDArray[Any]:
        """The value of each row's leaf before the coefficient, or the label that it votes for."""
        answers = self.leaf_values
        if self._classes is not None:
            votes = self._alone.leaves["output"] if self.output is None else answers >= 0
            answers = self._classes.take(votes)
        return answers[self.apply(X)]

    def __repr__(self) -> str:
        return f"Tree(round={self.round}, output={self.output}, n_leaves={self.n_leaves})"


def importances(schema: Schema, features: NDArray[Any], gains: NDArray[Any]) -> NDArray[np.float64]:
    """Each input column's share of the gains of splits on these features."""
    gains = np.bincount(schema.feature_columns[features], gains, schema.n_columns)
    return gains / (gains.sum() or 1.0)


def nodes_frame(schema: Schema, ensemble: Ensemble) -> Any:
    import pandas

    names = schema.feature_names
    trees = (ensemble.part(index, index + 1) for index in range(len(ensemble.trees)))
    rows = [
        {"tree": index} | node for index, tree in enumerate(trees) for node in _nodes(tree, names)
    ]
    whole = dict.fromkeys(["output", "parent", "left", "right", "leaf"], "Int64")
    columns = ["tree", "round", "output", "node", "depth", "parent", "left", "right", "feature"]
    columns += ["threshold", "missing_left", "gain", "leaf", "value", "n_rows", "curvature"]
    return pandas.DataFrame(rows, columns=columns).astype(whole | {"missing_left": "boolean"})


def _nodes(tree: Ensemble, names: Any) -> Iterator[dict[str, Any]]:
    """Split j gives the node that held its leaf the children 2j + 1 and 2j + 2."""
    nodes: list[dict[str, Any]] = [{"depth": 0}]
    holders, (_, number, coefficient) = [0], tree.trees[0].item()
    for leaf, feature, threshold, missing_left, gain in tree.splits.tolist():
        parent, left = holders[leaf], len(nodes)
        nodes[parent].update(feature=names[feature], threshold=threshold, gain=gain)
        nodes[parent].update(missing_left=missing_left, left=left, right=left + 1)
        nodes += [{"depth": nodes[parent]["depth"] + 1, "parent": parent} for _ in range(2)]
        holders[leaf] = left
        holders.append(left + 1)
    for leaf, (value, output, n_rows, curvature) in enumerate(tree.leaves.tolist()):
        nodes[holders[leaf]].update(leaf=leaf, value=value * coefficient, output=output)
        nodes[holders[leaf]].update(n_rows=n_rows, curvature=curvature)
    for node in reversed(nodes):
        if "left" in node:
            for total in "n_rows", "curvature":
                node[total] = nodes[node["left"]][total] + nodes[node["right"]][total]
    # Leaves that vote for different classes leave the nodes above them without an output.
    outputs = tree.leaves["output"]
    common = {"round": number, "output": None if np.ptp(outputs) else outputs[0]}
    return (common | {"node": index} | node for index, node in enumerate(nodes))
