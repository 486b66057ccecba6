"""The model file: a zip of NumPy arrays and a JSON header, with checksums and without pickle."""

import io
import json
import os
import zipfile
import zlib
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.adaboost import FIGURES
from stagewise.boosting.adaboost.r2 import LOSSES as R2_LOSSES
from stagewise.boosting.adaboost.votes import Variant
from stagewise.data import labels_from_state, labels_to_state
from stagewise.data.derived.schema import schema_from_state
from stagewise.data.state import require, saved_list
from stagewise.files import atomic_write
from stagewise.guarantees import Evidence
from stagewise.losses.links import apply_link
from stagewise.losses.names import CLASSES
from stagewise.model.state import AdaBoostRun, State
from stagewise.trees.ensemble import Ensemble

FORMAT_VERSION = 1
MOST_BYTES = 4 << 30
_HEADER = "stagewise.json"
_FOLDERS = "ensemble", "history", "schema", "evidence"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, MemoryError),
)


class _Refusal(Exception):
    """A file that is whole but cannot be opened."""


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
    members = {_HEADER: json.dumps(header).encode()}
    folders = {
        "ensemble": state.ensemble.arrays(),
        "history": state.history,
        "schema": schema_arrays,
        "evidence": evidence_arrays,
    }
    for folder, arrays in folders.items():
        for name, array in arrays.items():
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            members[f"{folder}/{name}.npy"] = content.getvalue()
    if sum(map(len, members.values())) > MOST_BYTES:
        raise ValueError(f"the model is larger than the limit of {MOST_BYTES >> 30} GiB")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # No time stamp: same model, same file.


def read_model(path: str | os.PathLike[str]) -> State:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive)
        except _Refusal as refusal:
            raise ValueError(f"{os.fspath(path)} {refusal}") from None
        except (*_DAMAGE, OSError) as error:
            message = f"{os.fspath(path)} is damaged or is not a stagewise model ({error})"
            raise ValueError(message) from error


def _read_archive(archive: zipfile.ZipFile) -> State:
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise _Refusal(f"unpacks to more than the limit of {MOST_BYTES >> 30} GiB")
    header = json.loads(archive.read(_HEADER))
    if header["format_version"] != FORMAT_VERSION:
        raise _Refusal(
            f"has format version {header['format_version']!r}, and this release of stagewise "
            f"reads version {FORMAT_VERSION}; upgrade stagewise to open it"
        )
    folders: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in _FOLDERS}
    for member in archive.infolist():
        content = archive.read(member)  # Reading a member to its end verifies its checksum.
        if member.filename != _HEADER:
            folder, name = member.filename.removesuffix(".npy").split("/", 1)
            folders[folder][name] = np.lib.format.read_array(io.BytesIO(content))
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
    with np.errstate(all="ignore"):
        predictions = apply_link(state.link, np.linspace(1, 2, len(base))[None])
    if state.classes is not None:
        is_shares = (
            predictions.shape == (1, len(state.classes)) and abs(predictions.sum() - 1) < 1e-9
        )
        require(is_shares, "link or classes")
    require(predictions.size and len(state.quantiles) in (0, len(base)), "number of scores")
    require(all(0 < level < 1 for level in state.quantiles), "quantiles")
    if state.choices is not None:
        saved_list(state.choices, "members", dict)
        saved_list(state.choices, "derived_features", str)
    require(isinstance(state.has_offset, bool), "has_offset")
    if run:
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
