"""Losses: value, derivatives and link. They know nothing of trees."""

import importlib
from typing import TYPE_CHECKING, Any

from stagewise.losses.names import NAMES

if TYPE_CHECKING:
    from stagewise.losses.base import Loss
    from stagewise.losses.classification import Exponential, Focal, Log, Softmax
    from stagewise.losses.custom import Custom
    from stagewise.losses.likelihoods import Gamma, Gaussian, Poisson, Tweedie
    from stagewise.losses.objective import Objective
    from stagewise.losses.ranking import LambdaMART, ndcg
    from stagewise.losses.regression import Absolute, Huber, LogCosh, Quantile, Squared
    from stagewise.losses.resolution import resolve
    from stagewise.losses.survival import Cox, concordance

__all__ = [
    "NAMES", "Absolute", "Cox", "Custom", "Exponential", "Focal", "Gamma", "Gaussian", "Huber",
    "LambdaMART", "Log", "LogCosh", "Loss", "Objective", "Poisson", "Quantile", "Softmax",
    "Squared", "Tweedie", "concordance", "ndcg", "resolve",
]  # fmt: skip

# Searched on first use, so that the names and the links can be had without the rest.
_MODULES = (
    "regression", "classification", "likelihoods", "resolution", "objective", "survival",
    "ranking", "custom",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
