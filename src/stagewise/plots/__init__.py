"""Plots of fitted models, in the manner of scikit-learn's displays."""

from stagewise.plots.calibration import CalibrationDisplay
from stagewise.plots.contributions import ExplanationDisplay, ImportanceDisplay
from stagewise.plots.effect import EffectDisplay
from stagewise.plots.margins import BoundDisplay, MarginDisplay, WeightDisplay
from stagewise.plots.rounds import AdaBoostDisplay, LossDisplay
from stagewise.plots.tree import TreeDisplay

__all__ = [
    "AdaBoostDisplay",
    "BoundDisplay",
    "CalibrationDisplay",
    "EffectDisplay",
    "ExplanationDisplay",
    "ImportanceDisplay",
    "LossDisplay",
    "MarginDisplay",
    "TreeDisplay",
    "WeightDisplay",
]
