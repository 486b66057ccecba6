"""The feature table's fits. Each departs from the `fit` benchmark's work in one respect."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.metrics import mean_squared_error
from sklearn.tree import DecisionTreeRegressor

import stagewise
from benchmarks import adaboost
from benchmarks import features_rows as rows
from benchmarks.cases import Case
from benchmarks.entrants import Entrant, arguments, merged_params
from benchmarks.features_rows import LARGE, SIZES, SMALL, WIDTH, Contest, Entry, Feature, shape
from benchmarks.libraries import COMMON, LIBRARIES, OURS, THREADS, Settings, categories
from benchmarks.objectives import OBJECTIVES, family

Spellings = Mapping[str, Settings]  # By family, for those that have the feature.

ROWS = {SMALL: 3_000, LARGE: 150_000}
FAMILIES = {family(name) for name in LIBRARIES}
TAKE_SPARSE = FAMILIES - {"bonsai", "scikit-learn"}
TAKE_MANY_LEVELS = FAMILIES - {"scikit-learn"}
RISING = [1] * 6 + [0] * (WIDTH - 6)
GROUPS = [list(range(WIDTH // 2)), list(range(WIDTH // 2, WIDTH))]


def unchanged(families: Collection[str] = FAMILIES) -> Spellings:
    return {name: {} for name in families}


def depth(levels: int) -> Spellings:
    own = {"lightgbm": {"num_leaves": 2**levels}, "scikit-learn": {"max_leaf_nodes": 2**levels}}
    return {name: {"max_depth": levels} | own.get(name, {}) for name in FAMILIES}


def leafwise(leaves: int) -> Spellings:
    guided = {"grow_policy": "lossguide", "max_leaves": leaves, "max_depth": 0}
    return {
        OURS: {"growth": "leafwise", "max_leaves": leaves, "max_depth": 64},
        "hessboost": guided,
        "xgboost": guided,
        "bonsai": {"grower": "leafwise", "max_leaves": leaves, "max_depth": 64},
        "lightgbm": {"num_leaves": leaves, "max_depth": -1},
        "catboost": {"grow_policy": "Lossguide", "max_leaves": leaves, "max_depth": 16},
        "scikit-learn": {"max_leaf_nodes": leaves, "max_depth": None},
    }


SYMMETRIC = {
    family(name): library.kinds["symmetric"]
    for name, library in LIBRARIES.items()
    if "symmetric" in library.kinds
}
HALF = {"subsample": 0.5}
ROW_SAMPLING: Spellings = dict.fromkeys((OURS, "hessboost", "xgboost"), HALF) | {
    "bonsai": HALF | {"sampler": "bernoulli"},
    "lightgbm": HALF | {"subsample_freq": 1},
    "catboost": HALF | {"bootstrap_type": "Bernoulli"},
}
# For each node, or each level of a symmetric tree. bonsai draws only for whole trees.
COLUMN_SAMPLING: Spellings = {
    OURS: {"colsample": 0.3},
    "hessboost": {"colsample_bynode": 0.3},
    "xgboost": {"colsample_bynode": 0.3},
    "lightgbm": {"feature_fraction_bynode": 0.3},
    "catboost": {"rsm": 0.3},
    "scikit-learn": {"max_features": 0.3},
}
MONOTONE: Spellings = {
    OURS: {"monotone": dict(enumerate(RISING))},
    "hessboost": {"monotone_constraints": tuple(RISING)},
    "xgboost": {"monotone_constraints": tuple(RISING)},
    "bonsai": {"params": {"tree.monotone_constraints": RISING}},
    "lightgbm": {"monotone_constraints": RISING},
    "catboost": {"monotone_constraints": RISING},
    "scikit-learn": {"monotonic_cst": RISING},
}
INTERACTIONS: Spellings = {
    OURS: {"interactions": GROUPS},
    "hessboost": {"interaction_constraints": GROUPS},
    "xgboost": {"interaction_constraints": str(GROUPS)},
    "bonsai": {"params": {"tree.interaction_constraints": ["+".join(map(str, g)) for g in GROUPS]}},
    "lightgbm": {"interaction_constraints": GROUPS},
    "scikit-learn": {"interaction_cst": GROUPS},
}
PATIENCE = 100  # Nobody stops, so all watch the same number of rounds.
STOPPING: Spellings = {name: {"early_stopping_rounds": PATIENCE} for name in FAMILIES} | {
    OURS: {"patience": PATIENCE},
    "catboost": {"early_stopping_rounds": PATIENCE, "metric_period": 1},
    "scikit-learn": {"early_stopping": True, "n_iter_no_change": PATIENCE},
}


def weights(name: str, case: Case) -> Settings:
    return {"sample_weight": np.random.default_rng(0).gamma(4, 1 / 4, len(case.X))}


def validation(name: str, case: Case) -> Settings:
    count = min(len(case.X) // 4, len(case.X_test))
    X, y = case.X_test[:count], case.y_test["log"][:count]
    if name in (OURS, "scikit-learn"):
        return {"X_val": X, "y_val": y}
    if family(name) == "lightgbm":
        return {"eval_X": X, "eval_y": y}
    return {"eval_set": (X, y)} if name == "bonsai" else {"eval_set": [(X, y)], "verbose": False}


def plain(size: str) -> Case:
    return rows.numbers(ROWS[size])


def sized(make: Callable[..., Case], small: Any, large: Any) -> Callable[[str], Case]:
    return lambda size: make(*(small if size == SMALL else large))


@dataclass(frozen=True)
class Fit:
    spellings: Spellings = field(default_factory=unchanged)
    loss: str = "log"
    table: Callable[[str], Case] = plain
    rounds: tuple[int, int] = 100, 40
    options: Callable[[str, Case], Settings] = lambda name, case: {}

    def __call__(self, size: str) -> Contest:
        case, rounds = self.table(size), self.rounds[SIZES.index(size)]
        rivals = OBJECTIVES[self.loss].offered_by(list(LIBRARIES))
        rivals = [name for name in rivals if family(name) in self.spellings]
        if self.spellings is SYMMETRIC:  # It refuses this kind of tree.
            rivals.remove("hessboost-quantized")
        return Contest(
            f"{shape(case.X)}, {rounds} rounds", rivals, partial(self.enter, case, rounds)
        )

    def entrant(self, case: Case, rounds: int, name: str) -> Entrant:
        common = arguments(name, self.loss, case, rounds)
        settings = common | merged_params(common, self.spellings[family(name)])
        return Entrant.of(name, self.loss, case, settings)

    def enter(self, case: Case, rounds: int, name: str) -> Entry:
        import_module(LIBRARIES[name].module)
        options = self.options(name, case)
        if name == OURS:  # Compiles the kernels.
            self.entrant(case, 2, name).fit_call(**options)()
        entrant = self.entrant(case, rounds, name)
        fit = entrant.fit_call(**options)

        def encode_and_fit() -> None:
            LIBRARIES[name].encode_categories(case, OBJECTIVES[self.loss].target)
            fit()

        return Entry(encode_and_fit if categories(case.X) else fit, entrant.test_loss)


def against_classic(loss: str, step: str, spelling: str, size: str) -> Contest:
    """Only scikit-learn's GradientBoosting has this. It is too slow for the usual sizes."""
    case, rounds = rows.numbers(ROWS[size] // 5), 20 if size == SMALL else 3

    def enter(name: str) -> Entry:
        if name == OURS:
            return Fit({OURS: {"step": step}}, loss).enter(case, rounds, name)
        estimator = getattr(ensemble, f"GradientBoosting{OBJECTIVES[loss].role}")
        entrant = Entrant(name, loss, case, estimator(loss=spelling, n_estimators=rounds, **COMMON))
        return Entry(entrant.fit_call(), entrant.test_loss)

    return Contest(f"{shape(case.X)}, {rounds} rounds", [OURS, "scikit-learn"], enter)


def adaboost_fit(target: str, levels: int, size: str) -> Contest:
    case = rows.numbers(ROWS[size] // 5)
    rounds = (60 if size == SMALL else 12) // levels

    def build(name: str) -> Any:
        if target != "squared":
            return adaboost.build(name, rounds, {"max_depth": levels})
        if name == OURS:
            return stagewise.AdaBoostRegressor(
                n_estimators=rounds, max_depth=levels, n_jobs=THREADS
            )
        tree = DecisionTreeRegressor(max_depth=levels)
        return ensemble.AdaBoostRegressor(tree, n_estimators=rounds, random_state=0)

    def enter(name: str) -> Entry:
        model, X, y = build(name), case.X_test, case.y_test[target]
        if name == OURS:  # Compiles the kernels.
            model.fit(case.X, case.y[target])

        def check() -> float:
            if target == "squared":
                return float(mean_squared_error(y, model.predict(X)))
            return adaboost.error(model, X, y)

        return Entry(partial(model.fit, case.X, case.y[target]), check)

    return Contest(f"{shape(case.X)}, {rounds} rounds", [OURS, "scikit-learn"], enter)


def interface(name: str) -> Fit:
    return Fit(table=lambda size: rows.through(name, plain(size)))


def classes(count: int, small: int, large: int, rounds: tuple[int, int]) -> Fit:
    table = sized(rows.classes, (small, count), (large, count))
    return Fit(loss="softmax", table=table, rounds=rounds)


FEW_LEVELS = [2 + position * 7 % 23 for position in range(40)]
SLOW_LOSSES = {"log_cosh", "3-quantiles", "gaussian", "3-outputs", "focal", "cox", "lambdamart"}
FITS: dict[str, Feature] = {
    **{name: interface(name) for name in rows.INTERFACES},
    "sparse": Fit(
        unchanged(TAKE_SPARSE),
        table=sized(rows.scattered, (3_000, 2_000), (10_000, 20_000)),
        rounds=(20, 8),
    ),
    "many-levels": Fit(
        unchanged(TAKE_MANY_LEVELS),
        table=sized(rows.texts, (10_000, [2_500] * 2), (400_000, [100_000] * 2)),
        rounds=(30, 30),
    ),
    "many-texts": Fit(table=sized(rows.texts, (1_500, FEW_LEVELS), (60_000, FEW_LEVELS))),
    "fashion-mnist": Fit(
        loss="softmax", table=sized(rows.fashion, [2_000], [60_000]), rounds=(1, 1)
    ),
    "leafwise": Fit(leafwise(31)),
    "symmetric": Fit(SYMMETRIC),
    "depth-1": Fit(depth(1), rounds=(100, 100)),
    "depth-12": Fit(depth(12), rounds=(20, 10)),
    "255-leaves": Fit(leafwise(255), rounds=(30, 20)),
    "3-classes": classes(3, 3_000, 150_000, (30, 15)),
    "26-classes": classes(26, 3_000, 50_000, (4, 4)),
    "100-classes": classes(100, 3_000, 30_000, (2, 2)),
    "weights": Fit(options=weights),
    "subsample": Fit(ROW_SAMPLING),
    "colsample": Fit(COLUMN_SAMPLING),
    "early-stopping": Fit(STOPPING, options=validation),
    "monotone": Fit(MONOTONE),
    "interactions": Fit(INTERACTIONS),
    **{
        f"loss/{loss}": Fit(loss=loss, rounds=(40, 15) if loss in SLOW_LOSSES else (100, 40))
        for loss in OBJECTIVES
        if loss not in ("log", "softmax", "exponential")  # The first two have their rows above.
    },
    "loss/exponential": partial(against_classic, "exponential", "auto", "exponential"),
    "step/line_search": partial(against_classic, "log", "line_search", "log_loss"),
    "step/leaf_search": partial(against_classic, "log", "leaf_search", "log_loss"),
    "adaboost/stumps": partial(adaboost_fit, "log", 1),
    "adaboost/classes": partial(adaboost_fit, "classes", 3),
    "adaboost/regression": partial(adaboost_fit, "squared", 3),
}
FEATURES = {f"fit/{name}": feature for name, feature in FITS.items()}
