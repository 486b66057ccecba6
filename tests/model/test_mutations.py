"""Change every part of a model file in turn, with checksums that match, and use what loads.

A seeded sample of the changes runs by default, and all of them with STAGEWISE_THOROUGH=1.
"""

import copy
import inspect
import os

import numpy as np
import pandas as pd
import pytest
from model_files import listing, pack, unpack
from samples import as_classes, mixed_table

import stagewise
from stagewise import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostClassifier,
    BoostRanker,
    BoostRegressor,
)
from stagewise.losses import Quantile
from stagewise.losses.links import LINKS

NUMBERS, Y = mixed_table(0, 460, 3)
MIXED = pd.DataFrame(NUMBERS, columns=list("abc")).assign(
    shop=np.array(list("xyz"))[as_classes(Y, 3)],
    day=np.datetime64("2024-01-01") + np.arange(len(Y)) % 50,
    serial=2**60 + np.arange(len(Y)) % 7,
)
# Automatic mode derives features where the target depends on two categories or numbers at once.
_rng = np.random.default_rng(0)
CODES, SIZES = _rng.integers(0, 6, (2, len(Y))), _rng.lognormal(size=(2, len(Y)))
PAIRS = dict(zip("abuv", [*np.array(list("pqrstu"))[CODES], *SIZES], strict=True))
JOINT = _rng.normal(size=(6, 6))[*CODES] + 2 * np.tanh(SIZES[0] / SIZES[1] - 1)
MODELS = {
    "automatic_derived": (BoostRegressor(), pd.DataFrame(PAIRS), JOINT),
    "certified": (BoostClassifier(n_estimators=3, certifiable=True), NUMBERS, Y > 0),
    "stopped": (BoostClassifier(n_estimators=2), MIXED, np.array(list("pqr"))[as_classes(Y, 3)]),
    "quantiles": (BoostRegressor(n_estimators=2, loss=Quantile([0.1, 0.9])), NUMBERS, Y),
    "ranker": (BoostRanker(n_estimators=2), NUMBERS, as_classes(Y, 3)),
    "automatic_numbers": (BoostRegressor(effort="fast"), MIXED, Y + MIXED.c * 9),
    "automatic_classes": (BoostClassifier(effort="fast"), NUMBERS, as_classes(Y, 5)),
    "adaboost": (AdaBoostClassifier(n_estimators=3), NUMBERS, as_classes(Y, 3)),
    "adaboost_r2": (AdaBoostRegressor(n_estimators=3), NUMBERS, Y),
}
ODD_FIELDS = [None, True, -1, 0, 2**70, 0.5, float("nan"), "text", [], [1], {}]
SHARE = 1.0 if os.environ.get("STAGEWISE_THOROUGH") else 0.04


def saved_parts(name, path):
    estimator, X, y = MODELS[name]
    extras = {
        "stopped": {"X_val": X[300:400], "y_val": y[300:400]},
        "ranker": {"groups": np.arange(300) // 10},
    }
    stop = [lambda progress: progress.n_rounds >= 3]
    model = estimator.fit(X[:300], y[:300], callbacks=stop, **extras.get(name, {}))
    if hasattr(model, "calibrate"):
        model.calibrate(X[400:], y[400:])
    model.save(path)
    return unpack(path)


def changed_fields(node, place=()):
    """Each (place, copy of the JSON value) in which one part is replaced or left out."""
    for other in [*ODD_FIELDS, *(LINKS if place == ("link",) else ())]:
        yield (*place, other), other
    keys = node if isinstance(node, dict) else range(len(node))[:4] if type(node) is list else ()
    for key in keys:
        without = copy.copy(node)
        del without[key]
        yield (*place, key, "left out"), without
        for where, part in changed_fields(node[key], (*place, key)):
            changed = copy.copy(node)
            changed[key] = part
            yield where, changed


def changed_arrays(array, rng):
    yield from {
        "emptied": array[:0],
        "shorter": array[1:],
        "longer": np.concatenate([array, array]),
        "reversed": array[::-1],
        "more axes": array[None],
        "wider": np.repeat(array, 2, axis=-1),
        "scalar": np.zeros((), array.dtype),
        "text": np.full(array.shape, "text"),
        "bytes": np.ones(array.shape, np.int8),
        "swapped": array.astype(array.dtype.newbyteorder()),
    }.items()
    for field in (array.dtype.names or [...]) if array.size else ():
        dtype = array[field].dtype
        values = [np.nan, np.inf, -np.finfo(dtype).max] if dtype.kind == "f" else [-1, 2**31 - 1]
        for value in [*values, 0, 1, 3]:
            changed = array.copy()
            changed[field].flat[rng.integers(array.size)] = np.array(value).astype(dtype)
            yield f"{field} = {value}", changed


def mutants(header, arrays, rng):
    def holding(changed):
        return header | {"arrays": listing(changed)}, changed

    for where, changed in changed_fields(header):
        yield where, (changed, arrays)
    for name, array in arrays.items():
        yield (name, "left out"), holding({key: arrays[key] for key in arrays if key != name})
        yield (name, "cut"), (header, arrays | {name: array[:-1]})
        for how, changed in changed_arrays(array, rng):
            yield (name, how), holding(arrays | {name: changed})


def key_of(label):
    return label if isinstance(label, str) else f"x{label}"


def uses(model, X, y, path):
    """Every public attribute and method, as a name and a call."""
    arguments = {"X": X, "y": y, "groups": np.zeros(len(y)), "path": path}
    arguments["record"] = pd.DataFrame(X).rename(columns=key_of).iloc[0].to_dict()
    for name in dir(type(model)):
        member = getattr(type(model), name)
        if isinstance(member, property) and not name.startswith("_"):
            yield name, lambda name=name: getattr(model, name, None)
        # A report is slow to draw, and shows only what the other methods give.
        elif inspect.isfunction(member) and not name.startswith(("_", "report")):
            wanted = inspect.signature(member).parameters
            given = {key: arguments[key] for key in wanted if key in arguments}
            yield name, lambda name=name, given=given: getattr(model, name)(**given)
    yield "a tree", lambda: [tree.predict(X) for tree in model.estimators_[-1:]]
    yield "a certificate", lambda: str(getattr(model, "certificate_", ""))


def faults(path, X, y):
    try:
        model = stagewise.load(path)
    except ValueError as refusal:
        if path.name not in str(refusal):
            yield "load", refusal
        return
    for name, use in uses(model, X, y, path.with_name("again")):
        try:
            result = use()
            result = list(result) if name.startswith("staged") else result
        except ValueError:  # The file may now describe other columns or classes.
            continue
        except Exception as error:
            yield name, error
            continue
        if name.startswith("predict") and not name.endswith("_one") and result.dtype.kind == "f":
            is_shares = name != "predict_proba" or np.allclose(result.sum(axis=1), 1)
            if len(result) != len(X) or np.isnan(result).any() or not is_shares:
                yield name, "a wrong answer"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_changed_file_is_refused_or_works_throughout(tmp_path, name):
    _, X, y = MODELS[name]
    path, rng, found = tmp_path / "mutant", np.random.default_rng(0), []
    header, arrays = saved_parts(name, path)
    assert name != "automatic_derived" or any("cross" in key for key in arrays)
    assert not list(faults(path, X[-20:], y[-20:]))
    for change, mutant in mutants(header, arrays, rng):
        if rng.random() > SHARE:
            continue
        pack(path, *mutant)
        found += [(change, *fault) for fault in faults(path, X[-20:], y[-20:])]
    assert not found, "\n".join(map(repr, found))
