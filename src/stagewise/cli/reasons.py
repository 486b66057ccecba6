"""The columns that moved each row's prediction most."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stagewise.cli.levels import as_text

N_REASONS = 3
_CELLS_AT_ONCE = 1 << 23


def reason_columns(model: Any, inputs: pa.Table, predictions: dict[str, Any]) -> dict[str, Any]:
    """The main reasons for `predictions`, which are the columns written for `inputs`."""
    is_classifier = hasattr(model, "classes_")
    names = ["prediction"] if is_classifier else list(predictions)
    effects = np.zeros((*inputs.shape, len(names)))
    # A classifier's parts take room for every class, of which only one is kept.
    step = 1 + _CELLS_AT_ONCE // (inputs.num_columns * len(predictions))
    for start in range(0, len(inputs), step):
        rows = slice(start, start + step)
        parts = np.atleast_3d(model.explain(inputs[rows]).values)
        if is_classifier:
            codes = pc.index_in(predictions["prediction"][rows], pa.array(model.classes_))
            parts = _in_favour(parts, codes.to_numpy())
        effects[rows] = parts
    columns: dict[str, Any] = {}
    for output, name in enumerate(names):
        columns |= _largest(effects[:, :, output], inputs, f"{name}_" * (len(names) > 1))
    return columns


def _in_favour(effects: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """The parts in each row's own class, less their mean in the other classes."""
    codes, n_scores = codes[:, None, None], effects.shape[2]
    if n_scores == 1:
        return np.where(codes == 1, effects, -effects)
    own = np.take_along_axis(effects, codes, axis=2)
    return np.asarray(own - (effects.sum(axis=2, keepdims=True) - own) / (n_scores - 1))


def _largest(effects: NDArray[Any], inputs: pa.Table, prefix: str) -> dict[str, Any]:
    names, columns = pa.array(inputs.column_names), {}
    ranking = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :N_REASONS]
    for rank, places in enumerate(ranking.T, 1):
        effect = effects[np.arange(len(effects)), places]
        parts = {"": names.take(places), "_value": _cells(inputs, places), "_effect": effect}
        for suffix, part in parts.items():  # A column that changes nothing is no reason.
            columns[f"{prefix}reason_{rank}{suffix}"] = pc.if_else(effect != 0, part, None)
    return columns


def _cells(inputs: pa.Table, places: NDArray[Any]) -> pa.Array:
    """Each row's value in the column at its place, as text."""
    texts = [
        as_text(inputs.column(place).filter(places == place)).combine_chunks()
        for place in np.unique(places).tolist()
    ]
    rows = np.argsort(places, kind="stable")
    return pa.chunked_array(texts, pa.large_string()).take(np.argsort(rows))
