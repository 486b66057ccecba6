"""Automatic mode: derive features, fit a few kinds of tree, blend them, and refit the leaves."""

from stagewise.automatic.fitting import fit_automatically
from stagewise.automatic.plan import Freedom
from stagewise.automatic.rounds import MOST_ROUNDS

__all__ = ["MOST_ROUNDS", "Freedom", "fit_automatically"]
