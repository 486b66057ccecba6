"""Losses: value, derivatives and link. They know nothing of trees."""

from typing import TYPE_CHECKING

from stagewise.lazy import on_first_use
from stagewise.losses.names import NAMES as NAMES
from stagewise.losses.names import PATHS

if TYPE_CHECKING:
    from stagewise.losses.base import Loss as Loss
    from stagewise.losses.classification import *  # noqa: F403
    from stagewise.losses.custom import Custom as Custom
    from stagewise.losses.likelihoods import *  # noqa: F403
    from stagewise.losses.objective import Objective as Objective
    from stagewise.losses.ranking import *  # noqa: F403
    from stagewise.losses.regression import *  # noqa: F403
    from stagewise.losses.resolution import resolve as resolve
    from stagewise.losses.survival import *  # noqa: F403

_PUBLIC = (
    *(path for paths in PATHS.values() for path in paths.values()),
    *("base.Loss", "custom.Custom", "objective.Objective", "resolution.resolve"),
    *("ranking.ndcg", "survival.concordance"),
)
# Imported on first use, so that the names and the links can be had without the rest.
_HOMES = {name: module for module, name in (path.split(".") for path in _PUBLIC)}

if not TYPE_CHECKING:  # Type checkers cannot read a computed list.
    __all__ = sorted(["NAMES", *_HOMES])

__getattr__, __dir__ = on_first_use(__name__, _HOMES)
