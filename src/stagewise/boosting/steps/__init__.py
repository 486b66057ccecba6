"""The ways in which gradient boosting sizes its steps."""

from stagewise.boosting.steps.leaf_search import LeafSearch
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.boosting.steps.line_search import LineSearch, Pace
from stagewise.boosting.steps.newton import Newton

__all__ = ["LeafSearch", "LeastSquares", "LineSearch", "Newton", "Pace"]
