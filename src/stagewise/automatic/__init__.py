"""Automatic mode: derive features, fit a few kinds of tree, blend them, and refit the leaves."""

from typing import Literal

EffortName = Literal["fast", "balanced", "best"]
MOST_ROUNDS = 5000
