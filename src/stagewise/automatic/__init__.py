"""Automatic mode."""

from stagewise.automatic.rounds import MOST_ROUNDS
from stagewise.automatic.rounds import fit_rounds as fit_automatically

__all__ = ["MOST_ROUNDS", "fit_automatically"]
