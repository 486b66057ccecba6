"""AdaBoost: the same loop and trees, with row weights as the target."""

FIGURES = "error", "alpha", "log_normalizer"  # Recorded for every round.
