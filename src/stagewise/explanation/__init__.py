"""Each column's part in a row's score, as Shapley values."""

from stagewise.explanation.explainer import Explainer
from stagewise.explanation.result import Explanation

__all__ = ["Explainer", "Explanation"]
