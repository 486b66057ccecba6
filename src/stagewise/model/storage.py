"""What a model file holds, and the checks that its parts belong together."""

import os
from functools import lru_cache
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.adaboost import FIGURES, Variant
from stagewise.data import labels_from_state, labels_to_state
from stagewise.data.derived.schema import schema_from_state
from stagewise.data.state import require, saved_list
from stagewise.guarantees import Evidence
from stagewise.losses.links import apply_link
from stagewise.losses.names import CLASSES
from stagewise.model.container import Refusal, arrays_in, read_container, write_container
from stagewise.model.state import AdaBoostRun, State
from stagewise.trees.ensemble import Ensemble

FORMAT_VERSION = 1
_FOLDERS = "ensemble", "history", "schema", "evidence"
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(SyntaxError, RecursionError, MemoryError, OSError),
)


def write_model(state: State, path: str | os.PathLike[str]) -> None:
    if not isinstance(state.ensemble, Ensemble) or not isinstance(state.link, str):
        part = "your own link" if isinstance(state.ensemble, Ensemble) else "a foreign estimator"
        raise ValueError(f"a model file holds no code, so it cannot hold {part}; use pickle")
    schema, schema_arrays = state.schema.to_state()
    evidence, evidence_arrays = state.evidence.to_state()
    header = {
        "format_version": FORMAT_VERSION,
        "link": state.link,
        "loss": state.loss,
        "quantiles": state.quantiles,
        "has_offset": state.has_offset,
        "choices": state.choices,
        "classes": None if state.classes is None else labels_to_state(state.classes),
        "schema": schema,
        "metadata": state.metadata,
        "evidence": evidence,
        "adaboost": state.adaboost and state.adaboost._asdict(),
    }
    folders = {
        "ensemble": state.ensemble.arrays(),
        "history": state.history,
        "schema": schema_arrays,
        "evidence": evidence_arrays,
    }
    arrays = {f"{folder}/{name}": own[name] for folder, own in folders.items() for name in own}
    write_container(path, header, arrays)


def read_model(path: str | os.PathLike[str]) -> State:
    with open(path, "rb") as file:
        try:
            return _read_state(*read_container(file))
        except Refusal as refusal:
            raise ValueError(f"{os.fspath(path)} {refusal}") from None
        except _DAMAGE as error:
            message = f"{os.fspath(path)} is damaged or is not a stagewise model ({error})"
            raise ValueError(message) from error


def _read_state(header: dict[str, Any], body: NDArray[np.uint8]) -> State:
    if header["format_version"] != FORMAT_VERSION:
        raise Refusal(
            f"has format version {header['format_version']!r}, and this release of stagewise "
            f"reads version {FORMAT_VERSION}; upgrade stagewise to open it"
        )
    folders: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in _FOLDERS}
    for key, array in arrays_in(header, body).items():
        folder, name = key.split("/", 1)
        folders[folder][name] = array
    ensemble = Ensemble(**folders["ensemble"])
    state = State(
        schema_from_state(header["schema"], folders["schema"]),
        ensemble,
        folders["history"],
        header["link"],
        None if header["classes"] is None else labels_from_state(header["classes"]),
        dict(header["metadata"]),
        Evidence.from_state(header["evidence"], folders["evidence"]),
        None if header["adaboost"] is None else _read_run(header["adaboost"]),
        header["loss"],
        quantiles=tuple(map(float, header["quantiles"])),
        has_offset=header["has_offset"],
        choices=header["choices"],
    )
    ensemble.validate(state.schema.n_features)
    _validate(state)
    return state


def _read_run(entry: Any) -> AdaBoostRun:
    for name, cls in AdaBoostRun.__annotations__.items():
        require(isinstance(entry[name], cls), f"AdaBoost {name}")
    run = AdaBoostRun(**entry)
    require(0 < run.learning_rate < np.inf and 0 <= run.seed < 2**63, "AdaBoost settings")
    return run


def _validate(state: State) -> None:
    """Refuse parts that are each well formed, but do not belong together."""
    base, run, has_classes = state.ensemble.base, state.adaboost, state.classes is not None
    n_predictions, is_shares = _probe_link(state.link, len(base))
    if state.classes is not None:
        require(is_shares and n_predictions == len(state.classes), "link or classes")
    require(n_predictions and len(state.quantiles) in (0, len(base)), "number of scores")
    require(all(0 < level < 1 for level in state.quantiles), "quantiles")
    if state.choices is not None:
        saved_list(state.choices, "members", dict)
        saved_list(state.choices, "derived_features", str)
    require(isinstance(state.has_offset, bool), "has_offset")
    if run:
        from stagewise.boosting.adaboost.r2 import LOSSES as R2_LOSSES

        require(run.variant in (get_args(Variant) if has_classes else R2_LOSSES), "variant")
        require(has_classes or (len(base), state.link) == (1, "identity"), "link")
    else:
        is_for_classes = state.loss in CLASSES["classification"].values()
        require(isinstance(state.loss, str) and (has_classes or not is_for_classes), "loss")
    for figures in state.history.values():
        require(figures.dtype == np.float64 and figures.ndim == 1, "history")
    for name in "train_loss", "step_size", *(FIGURES if run else ()):
        require(len(state.history[name]) == state.ensemble.n_rounds, "history")
    require(not run or np.isfinite(state.history["step_size"]).all(), "weights of the rules")


@lru_cache
def _probe_link(link: str, n_scores: int) -> tuple[int, bool]:
    """How many numbers the link makes of a row's scores, and whether they are shares of 1."""
    with np.errstate(all="ignore"):
        predictions = apply_link(link, np.linspace(1, 2, n_scores)[None])
    return predictions.size, predictions.ndim == 2 and abs(predictions.sum() - 1) < 1e-9
