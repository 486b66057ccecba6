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

    With vector leaves, h has a value for every score, and `output` is None. Given `classes`, the
    tree votes for one of them, and predicts its label.
    """

    def __init__(self, schema: Schema, ensemble: Ensemble, index: int, classes: Any = None) -> None:
        self._schema, self._alone, self._classes = schema, ensemble.part(index, index + 1), classes
        _, self.round, self.coefficient = ensemble.trees[index].item()
        is_scalar = ensemble.values.shape[1] == 1 or len(ensemble.base) == 1
        has_one_output = is_scalar and (classes is None or len(classes) == 2)
        self.output = int(self._alone.leaves["output"][0]) if has_one_output else None

    @property
    def n_leaves(self) -> int:
        return len(self._alone.leaves)

    @property
    def leaf_values(self) -> NDArray[np.float64]:
        """One for each leaf, or a line for each: its vector, or its constant and slopes."""
        values = self._alone.values
        return (values[:, 0] if values.shape[1] == 1 else values).copy()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        return importances(self._schema, self._alone.splits["feature"], self._alone.splits["gain"])

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf that each row reaches."""
        table = as_table(X)
        features = self._schema.encode(table)
        return np.array(Predictor(self._alone).leaves(features, table.n_rows, None)[0], np.int32)

    def predict(self, X: Any) -> NDArray[Any]:
        """The value of each row's leaf before the coefficient, or the label that it votes for."""
        answers = self.leaf_values
        if len(self._alone.ramps):
            factors = self._alone.ramp_values(self._schema.encode(as_table(X)))
            return np.einsum("rw,wr->r", answers[self.apply(X)], factors)  # type: ignore[no-any-return]
        if self._classes is not None:
            votes = self._alone.leaves["output"] if self.output is None else answers >= 0
            answers = self._classes.take(votes)
        return answers[self.apply(X)]

    def __repr__(self) -> str:
        return f"Tree(round={self.round}, output={self.output}, n_leaves={self.n_leaves})"


def importances(schema: Schema, features: NDArray[Any], gains: NDArray[Any]) -> NDArray[np.float64]:
    """Each input column's share of the gains of splits on these features."""
    gains = schema.credit(np.bincount(features, gains, schema.n_features))
    return np.asarray(gains / (gains.sum() or 1.0))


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
    columns += ["slopes"] * bool(len(ensemble.ramps))
    return pandas.DataFrame(rows, columns=columns).astype(whole | {"missing_left": "boolean"})


def _nodes(tree: Ensemble, names: Any) -> Iterator[dict[str, Any]]:
    """Split j gives the node that held its leaf the children 2j + 1 and 2j + 2."""
    nodes: list[dict[str, Any]] = [{"depth": 0}]
    holders, number = [0], int(tree.trees["round"][0])
    for leaf, feature, threshold, missing_left, gain in tree.splits.tolist():
        parent, left = holders[leaf], len(nodes)
        nodes[parent].update(feature=names[feature], threshold=threshold, gain=gain)
        nodes[parent].update(missing_left=missing_left, left=left, right=left + 1)
        nodes += [{"depth": nodes[parent]["depth"] + 1, "parent": parent} for _ in range(2)]
        holders[leaf] = left
        holders.append(left + 1)
    is_vector = tree.values.shape[1] > 1 + len(tree.ramps)
    for leaf, (output, n_rows, curvature) in enumerate(tree.leaves.tolist()):
        node, values = nodes[holders[leaf]], tree.contributions[leaf].tolist()
        node.update(leaf=leaf, n_rows=n_rows, curvature=curvature)
        node.update({"value": values} if is_vector else {"value": values[0], "output": output})
        if len(tree.ramps):
            slopes = (values[1:] / tree.ramps["scale"]).tolist()
            node["slopes"] = {
                names[feature]: slope
                for feature, slope in zip(tree.ramps["feature"], slopes, strict=True)
                if slope
            }
    for node in reversed(nodes):
        if "left" in node:
            for total in "n_rows", "curvature":
                node[total] = nodes[node["left"]][total] + nodes[node["right"]][total]
    # Leaves that vote for different classes leave the nodes above them without an output.
    outputs = tree.leaves["output"]
    common = {"round": number, "output": None if is_vector or np.ptp(outputs) else outputs[0]}
    return (common | {"node": index} | node for index, node in enumerate(nodes))
