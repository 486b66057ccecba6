"""The feature table's uses of a fitted model: predictions, margins, bounds, explanations, files."""

import json
import pickle
from collections import deque
from collections.abc import Callable, Collection
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import stats

from benchmarks import features_fitting as fitting
from benchmarks import features_rows as rows
from benchmarks.cases import Array, Case, normal
from benchmarks.explain import EXPLAINERS
from benchmarks.features_fitting import FAMILIES, Fit
from benchmarks.features_rows import SMALL, WIDTH, Contest, Entry, Feature, shape
from benchmarks.libraries import LIBRARIES, OURS, THREADS
from benchmarks.record import fitted_route

SCRATCH = TemporaryDirectory()
BATCHES = {"small": 100, "large": 200_000}
CALLS = 20  # Short calls are timed this many at a time.
DELTA = 0.05
ORDINARY = {**fitting.unchanged(), "catboost": LIBRARIES["catboost"].kinds["ordinary"]}
# How each kind of model is fitted: on the small input, for so many rounds.
MODELS: dict[str, tuple[Fit, int]] = {
    "ordinary": (Fit(ORDINARY), 100),
    "long": (Fit(ORDINARY), 500),
    "symmetric": (Fit(fitting.SYMMETRIC), 1000),
    "deep": (Fit(fitting.leafwise(255), table=lambda _: rows.numbers(30_000)), 30),
    "classes": (Fit(ORDINARY, "softmax", lambda _: rows.classes(3_000, 26)), 10),
    "sparse": (Fit(ORDINARY, table=lambda _: rows.scattered(3_000, 2_000)), 50),
    # The other peers leave the encoding of text to the user.
    "texts": (Fit(ORDINARY, table=lambda _: rows.texts(1_500, fitting.FEW_LEVELS)), 100),
}
TAKE_TEXT = FAMILIES - {"bonsai"}


@cache
def training(kind: str) -> Case:
    return MODELS[kind][0].table(SMALL)


@cache
def fitted(kind: str, name: str) -> Any:
    fit, rounds = MODELS[kind]
    entrant = fit.entrant(training(kind), rounds, name)
    entrant.fit_call()()
    return entrant.model


def repeated(X: Any, count: int) -> Any:
    chosen = np.arange(count) % X.shape[0]
    return X.iloc[chosen] if hasattr(X, "iloc") else X[chosen]


def contest(
    kind: str,
    X: Any,
    use: Callable[[str, Any, Any], Any],
    check: Callable[[Any], float],
    rivals: Collection[str] = FAMILIES,
) -> Contest:
    """`use` takes a library's name, its model and X. `check` makes a figure of its result."""
    n_calls = CALLS if X.shape[0] <= BATCHES[SMALL] and use is not explanation else 1

    def enter(name: str) -> Entry:
        call = partial(use, name, fitted(kind, name), X)
        if name == OURS or n_calls > 1:
            call()
        return Entry(lambda: [call() for _ in range(n_calls)], lambda: check(call()))

    rivals = [name for name in rivals if name in MODELS[kind][0].spellings]
    return Contest(f"{shape(X)}, {MODELS[kind][1]} rounds", rivals, enter, n_calls)


def chances(name: str, model: Any, X: Any) -> Array:
    return LIBRARIES[name].predict(model, X, "log")


def confidence(shares: Array) -> float:
    return float(shares.max(axis=1).mean())


def predict(kind: str, sizes: dict[str, int], rivals: Collection[str], size: str) -> Contest:
    return contest(kind, repeated(training(kind).X_test, sizes[size]), chances, confidence, rivals)


def predict_through(interface: str, sizes: dict[str, int], size: str) -> Contest:
    X = rows.INTERFACES[interface](normal(np.random.default_rng(1), (sizes[size], WIDTH)))
    kind = "ordinary" if isinstance(X, np.ndarray) else interface
    MODELS.setdefault(kind, (Fit(ORDINARY, table=fitting.interface(interface).table), 100))
    return contest(kind, X, chances, confidence)


def predict_record(size: str) -> Contest:
    """The peers take the routes of the `record` benchmark."""
    case = rows.texts(1_500, fitting.FEW_LEVELS[: 3 if size == SMALL else None])
    records = json.loads(case.X_test[:CALLS].to_json(orient="records"))

    def enter(name: str) -> Entry:
        route = fitted_route(name, "plain", case.X, case.y["log"])

        def check() -> float:
            found = [route(record) for record in records]
            shares = (list(own.values()) if isinstance(own, dict) else own for own in found)
            return float(np.mean([np.ravel(own)[-1] for own in shares]))

        check()
        return Entry(lambda: list(map(route, records)), check)

    return Contest(f"1×{case.X.shape[1]}, 100 rounds", FAMILIES, enter, CALLS)


def last_stage(name: str, model: Any, X: Array) -> Array:
    """The last probabilities of the second class, after all the others."""
    if name == "bonsai":
        return model.staged_predict(X)[-1]
    return deque(model.staged_predict_proba(X, **LIBRARIES[name].predict_options), 1)[0][:, 1]


RAW_SCORES: dict[str, Callable[[Any, Array], Array]] = {
    "hessboost": lambda model, X: model.get_booster().predict(X, output_margin=True),
    "lightgbm": lambda model, X: model.predict(X, raw_score=True),
    "xgboost": lambda model, X: model.predict(X, output_margin=True),
    "catboost": lambda model, X: model.predict(X, "RawFormulaVal", thread_count=THREADS),
    "scikit-learn": lambda model, X: model.decision_function(X),
}


def margins(y: Array, name: str, model: Any, X: Array) -> Array:
    """No peer has margins or certificates, so they get the few lines that a user would write."""
    return model.margins(X, y) if name == OURS else (2 * y - 1) * RAW_SCORES[name](model, X)


def certificate(y: Array, name: str, model: Any, X: Array) -> float:
    if name == OURS:
        return model.certify(X, y, delta=DELTA).bound
    errors = np.count_nonzero(model.predict(X) != y)
    return stats.beta.ppf(1 - DELTA, errors + 1, len(y) - errors)


def labelled(use: Callable[..., Any], rivals: Collection[str], size: str) -> Contest:
    case, count = rows.numbers(fitting.ROWS[SMALL]), BATCHES[size]
    X, y = repeated(case.X_test, count), repeated(case.y_test["log"], count)
    X = X + 1e-3 * normal(np.random.default_rng(1), X.shape)  # A certificate refuses copies.
    return contest("ordinary", X, partial(use, y), lambda found: float(np.mean(found)), rivals)


def explanation(name: str, model: Any, X: Array) -> Array:
    found = EXPLAINERS[name](model, X)
    return found.values if name == OURS else found[:, :WIDTH]


def mean_size(values: Array) -> float:
    return float(np.abs(values).mean())


def on_test_rows(
    use: Callable[[str, Any, Any], Any], sizes: dict[str, int], rivals: Collection[str], size: str
) -> Contest:
    X = repeated(training("ordinary").X_test, sizes[size])
    return contest("ordinary", X, use, mean_size, rivals)


def _module(name: str) -> Any:
    return import_module(LIBRARIES[name].module.removesuffix(".sklearn"))


# Each library's quickest format: its suffix, how to save a model, and how to load one.
FILES: dict[str, tuple[str, Callable[[Any, str], Any], Callable[[Any, str], Any]]] = {
    OURS: ("stagewise", lambda model, path: model.save(path), lambda own, path: own.load(path)),
    "hessboost": (
        "bin",
        lambda model, path: model.get_booster().save_model(path),
        lambda own, path: own.Booster(path),
    ),
    "bonsai": (
        "msgpack",
        lambda model, path: model.save(path),
        lambda own, path: own.BonsaiClassifier.from_file(path),
    ),
    "lightgbm": (
        "txt",
        lambda model, path: model.booster_.save_model(path),
        lambda own, path: own.Booster(model_file=path),
    ),
    "xgboost": (
        "ubj",
        lambda model, path: model.get_booster().save_model(path),
        lambda own, path: own.Booster(model_file=path),
    ),
    "catboost": (
        "cbm",
        lambda model, path: model.save_model(path),
        lambda own, path: own.CatBoostClassifier().load_model(path),
    ),
    "scikit-learn": (
        "pickle",
        lambda model, path: Path(path).write_bytes(pickle.dumps(model)),
        lambda own, path: pickle.loads(Path(path).read_bytes()),
    ),
}


def files(is_loading: bool, size: str) -> Contest:
    """The check is the file's size in kB."""
    kind = "ordinary" if size == SMALL else "long"

    def enter(name: str) -> Entry:
        suffix, save, load = FILES[name]
        path = f"{SCRATCH.name}/{kind}.{suffix}"
        calls = partial(save, fitted(kind, name), path), partial(load, _module(name), path)
        for call in calls:
            call()
        return Entry(calls[is_loading], lambda: Path(path).stat().st_size / 1e3)

    return Contest(f"{MODELS[kind][1]} rounds", FILES, enter)


FEW = {"small": 100, "large": 50_000}
FEATURES: dict[str, Feature] = {
    "predict/1-and-1M": partial(predict_through, "float32-rows", {"small": 1, "large": 1_000_000}),
    **{f"predict/{name}": partial(predict_through, name, BATCHES) for name in rows.INTERFACES},
    "predict/dict": predict_record,
    "predict/sparse": partial(predict, "sparse", BATCHES, fitting.TAKE_SPARSE),
    "predict/many-texts": partial(predict, "texts", FEW, TAKE_TEXT),
    "predict/symmetric": partial(predict, "symmetric", BATCHES, FAMILIES),
    "predict/255-leaves": partial(predict, "deep", BATCHES, FAMILIES),
    "predict/26-classes": partial(predict, "classes", FEW, FAMILIES),
    "staged": partial(on_test_rows, last_stage, FEW, [OURS, "bonsai", "catboost", "scikit-learn"]),
    "margins": partial(labelled, margins, [OURS, *RAW_SCORES]),
    "certificate": partial(labelled, certificate, FAMILIES),
    "explain": partial(on_test_rows, explanation, {"small": 10, "large": 2_000}, EXPLAINERS),
    "save": partial(files, False),
    "load": partial(files, True),
}
