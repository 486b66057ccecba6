"""Every loss: which libraries have it, how each spells it, and how its predictions are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn import metrics

from benchmarks.cases import Array
from benchmarks.libraries import OURS, Settings
from stagewise import losses

LEVEL = 0.9
LEVELS = [0.1, 0.5, 0.9]
TWEEDIE_POWER = 1.5
FOCUS = 2
TOP = 10


@dataclass(frozen=True)
class Objective:
    target: str
    # Of the targets and predictions, and for a ranker the queries too. Lower is better.
    test_loss: Callable[..., float]
    spellings: dict[str, Settings]
    role: str = "Regressor"

    def offered_by(self, names: list[str]) -> list[str]:
        return [name for name in names if family(name) in self.spellings]


def family(name: str) -> str:
    return name.removesuffix("-quantized")


def spelled(
    ours: object,
    xgboost: str | None = None,
    lightgbm: str | None = None,
    catboost: str | None = None,
    sklearn: str | None = None,
    bonsai: str | None = None,
    extras: dict[str, Settings] | None = None,
) -> dict[str, Settings]:
    """The settings of each library that is given. hessboost has all of XGBoost's objectives."""
    keywords = {
        OURS: ("loss", ours),
        "xgboost": ("objective", xgboost),
        "hessboost": ("objective", xgboost),
        "lightgbm": ("objective", lightgbm),
        "catboost": ("loss_function", catboost),
        "scikit-learn": ("loss", sklearn),
        "bonsai": ("objective", bonsai),
    }
    found = {name: {key: value} for name, (key, value) in keywords.items() if value is not None}
    extras = extras or {}
    return found | {name: found.get(name, {}) | more for name, more in extras.items()}


def xgboost_style(**settings: object) -> dict[str, Settings]:
    return {"xgboost": settings, "hessboost": {"params": settings}}


def huber(y: Array, f: Array) -> float:
    size = np.abs(y - f)
    return float(np.where(size < 1, size**2 / 2, size - 0.5).mean())


def log_cosh(y: Array, f: Array) -> Array:
    return np.logaddexp(y - f, f - y) - np.log(2)


def log_cosh_derivatives(y: Array, f: Array) -> tuple[Array, Array]:
    slope = np.tanh(f - y)
    return slope, 1 - slope * slope


def mean_log_cosh(y: Array, f: Array) -> float:
    return float(log_cosh(y, f).mean())


def pinballs(y: Array, quantiles: Array) -> float:
    pairs = zip(LEVELS, quantiles.T, strict=True)
    return float(np.mean([metrics.mean_pinball_loss(y, f, alpha=level) for level, f in pairs]))


def gaussian(y: Array, predictions: Array) -> float:
    mean, scale = predictions.T
    return float(np.mean(np.log(scale) + (np.log(2 * np.pi) + ((y - mean) / scale) ** 2) / 2))


def exponential(y: Array, chances: Array) -> float:
    return float(np.sqrt(1 / chances[np.arange(len(y)), y] - 1).mean())


def focal(y: Array, chances: Array) -> float:
    right = chances[np.arange(len(y)), y]
    return float(np.mean(-((1 - right) ** FOCUS) * np.log(right)))


def discordance(y: Array, risk: Array) -> float:
    return 1 - losses.concordance(*y.T, risk)


def ndcg_shortfall(y: Array, scores: Array, queries: Array) -> float:
    return 1 - losses.ndcg(y, scores, queries, TOP)


# Every classifier's default is the log loss, or softmax for more than two classes.
DEFAULT: dict[str, Settings] = {
    name: {}
    for name in (OURS, "xgboost", "hessboost", "lightgbm", "catboost", "scikit-learn", "bonsai")
}

OBJECTIVES = {
    "squared": Objective("squared", metrics.mean_squared_error, DEFAULT),
    "absolute": Objective(
        "squared",
        metrics.mean_absolute_error,
        spelled("absolute", "reg:absoluteerror", "l1", "MAE", "absolute_error", "mae"),
    ),
    # XGBoost and hessboost have only the smooth pseudo-Huber loss, which is counted as the same.
    "huber": Objective(
        "squared",
        huber,
        spelled(
            losses.Huber(1.0),
            "reg:pseudohubererror",
            "huber",
            "Huber:delta=1",
            bonsai="huber",
            extras={"lightgbm": {"alpha": 1}},
        ),
    ),
    "log_cosh": Objective(
        "squared", mean_log_cosh, spelled(losses.LogCosh(1.0), catboost="LogCosh")
    ),
    "quantile": Objective(
        "uneven",
        partial(metrics.mean_pinball_loss, alpha=LEVEL),
        spelled(
            losses.Quantile(LEVEL),
            "reg:quantileerror",
            "quantile",
            f"Quantile:alpha={LEVEL}",
            "quantile",
            "quantile",
            xgboost_style(quantile_alpha=LEVEL)
            | {
                "lightgbm": {"alpha": LEVEL},
                "scikit-learn": {"quantile": LEVEL},
                "bonsai": {"quantile_alpha": LEVEL},
            },
        ),
    ),
    "3-quantiles": Objective(
        "uneven",
        pinballs,
        spelled(
            losses.Quantile(LEVELS),
            "reg:quantileerror",
            catboost=f"MultiQuantile:alpha={','.join(map(str, LEVELS))}",
            extras=xgboost_style(quantile_alpha=LEVELS),
        ),
    ),
    "poisson": Objective(
        "counts",
        metrics.mean_poisson_deviance,
        spelled("poisson", "count:poisson", "poisson", "Poisson", "poisson", "poisson"),
    ),
    "gamma": Objective(
        "amounts",
        metrics.mean_gamma_deviance,
        spelled("gamma", "reg:gamma", "gamma", sklearn="gamma"),
    ),
    # The power is the default of XGBoost, hessboost and LightGBM.
    "tweedie": Objective(
        "claims",
        partial(metrics.mean_tweedie_deviance, power=TWEEDIE_POWER),
        spelled(
            losses.Tweedie(TWEEDIE_POWER),
            "reg:tweedie",
            "tweedie",
            f"Tweedie:variance_power={TWEEDIE_POWER}",
        ),
    ),
    "gaussian": Objective(
        "uneven",
        gaussian,
        spelled(
            "gaussian",
            catboost="RMSEWithUncertainty",
            extras={"hessboost": {"objective": "dist:normal"}},
        ),
    ),
    "3-outputs": Objective(
        "columns",
        metrics.mean_squared_error,
        spelled("squared", "reg:squarederror", catboost="MultiRMSE"),
    ),
    "log": Objective("log", metrics.log_loss, DEFAULT, "Classifier"),
    "softmax": Objective("classes", metrics.log_loss, DEFAULT, "Classifier"),
    # Of the peers only scikit-learn's GradientBoosting has it, which is timed apart.
    "exponential": Objective("log", exponential, spelled("exponential"), "Classifier"),
    "focal": Objective(
        "log",
        focal,
        spelled(losses.Focal(FOCUS), catboost=f"Focal:focal_alpha=0.5;focal_gamma={FOCUS}"),
        "Classifier",
    ),
    "cox": Objective("survival", discordance, spelled("cox", "survival:cox", catboost="Cox")),
    "lambdamart": Objective(
        "grades",
        ndcg_shortfall,
        spelled(
            "lambdamart",
            "rank:ndcg",
            "lambdarank",
            "LambdaMart",
            extras=xgboost_style(lambdarank_pair_method="topk", lambdarank_num_pair_per_sample=TOP)
            | {"lightgbm": {"lambdarank_truncation_level": TOP}},
        ),
        "Ranker",
    ),
    "user": Objective(
        "squared",
        mean_log_cosh,
        {
            OURS: {"loss": log_cosh},
            "xgboost": {"objective": log_cosh_derivatives},
            "lightgbm": {"objective": log_cosh_derivatives},
        },
    ),
}
