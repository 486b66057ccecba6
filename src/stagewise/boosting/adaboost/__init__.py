"""AdaBoost: the same loop and trees, with row weights as the target."""

from typing import Literal

Variant = Literal["discrete", "m1", "real", "gentle", "max_margin"]
FIGURES = "error", "alpha", "log_normalizer"  # Recorded for every round.
