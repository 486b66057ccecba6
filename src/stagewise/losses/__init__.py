"""Losses: value, derivatives and link. They know nothing of trees."""

from stagewise.losses.base import Loss
from stagewise.losses.classification import Log, Softmax
from stagewise.losses.regression import Squared

__all__ = ["Log", "Loss", "Softmax", "Squared"]
