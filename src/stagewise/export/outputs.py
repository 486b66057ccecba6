"""From raw scores to the graph's outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.export.graph import Value, side_by_side
from stagewise.losses.links import apply_link


def _logistic(scores: Value) -> Value:
    return (scores * [0.0, 1.0]).apply("Softmax")


# Each takes the scores and their number, and gives (row, column).
LINKS: dict[str, Callable[[Value, int], Value]] = {
    "identity": lambda scores, _: scores,
    "logistic": lambda scores, _: _logistic(scores),
    "share": lambda scores, _: _logistic(scores).columns([1]),
    "softmax": lambda scores, _: scores.apply("Softmax"),
    "exp": lambda scores, _: scores.apply("Exp"),
    "sorted": lambda scores, width: scores.sorted(width)[0],
    "mean_and_scale": lambda scores, _: side_by_side(
        [scores.columns([0]), scores.columns([1]).apply("Exp")]
    ),
    "half_logistic": lambda scores, _: _logistic(scores * 2),
    "half_softmax": lambda scores, _: (scores * 2).apply("Softmax"),
}


def add_linked(name: str, scores: Value, n_scores: int, link: str) -> None:
    """An output with the shape that the link gives in Python."""
    shape, linked = apply_link(link, np.zeros((1, n_scores))).shape, LINKS[link](scores, n_scores)
    scores.graph.output(name, linked if shape[1:] else linked.columns(0), shape[1:])


def add_label(scores: Value, n_scores: int, labels: NDArray[Any]) -> None:
    if n_scores == 1:
        codes = scores.columns(0).compare("GreaterOrEqual", 0.0).cast(np.int64)
    else:
        codes = scores.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)
    scores.graph.output("label", codes.rows_of(labels), ())


def label_array(labels: list[Any]) -> NDArray[Any]:
    """The labels as text, booleans, doubles or 64-bit integers."""
    if all(isinstance(label, str) for label in labels):
        return np.array(list(map(str.__str__, labels)), object)
    if (array := np.array(labels)).dtype.kind not in "biuf" or array.tolist() != labels:
        raise ValueError(
            f"The label {labels[-1]!r} cannot be exported: ONNX holds text, numbers and booleans."
        )
    return array
