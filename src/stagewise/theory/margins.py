"""Margins: by how much each row's true class wins or loses."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.theory import checks
from stagewise.theory.checks import Floats

_SIGNS = np.array([-1.0, 1.0])


def margins_from_scores(scores: ArrayLike, codes: ArrayLike) -> Floats:
    """y·F for one score per row; for a score per class, the true class's minus the best other.

    ``codes`` are class positions. With one score per row, 1 is the positive class and 0 the
    negative one.
    """
    table = checks.finite_array("scores", scores)
    if table.ndim == 1:
        table = table[:, np.newaxis]
    if table.ndim != 2 or table.size == 0:
        raise ValueError(f"scores must have shape (rows,) or (rows, classes), got {table.shape}")
    n_rows, n_columns = table.shape
    true_class = checks.class_codes(codes, n_rows, max(n_columns, 2))
    if n_columns == 1:
        return np.asarray(_SIGNS.take(true_class) * table[:, 0])
    is_other = np.arange(n_columns) != true_class[:, np.newaxis]
    best_other: Floats = table.max(axis=1, where=is_other, initial=-np.inf)
    return table[np.arange(n_rows), true_class] - best_other


class MarginDistribution:
    """The margins of a set of rows, raw or normalised, with the usual questions about them."""

    def __init__(self, margins: ArrayLike) -> None:
        self.margins = checks.finite_vector("margins", margins).copy()
        self.margins.flags.writeable = False
        self._ascending = np.sort(self.margins)

    def __len__(self) -> int:
        return len(self.margins)

    def __repr__(self) -> str:
        return (
            f"MarginDistribution({len(self):,} rows, minimum {self.minimum:.4g}, "
            f"median {self.quantile(0.5):.4g}, {self.share_at_or_below(0):.2%} at or below 0)"
        )

    @property
    def minimum(self) -> float:
        """The smallest margin."""
        return float(self._ascending[0])

    def share_at_or_below(self, margin: ArrayLike) -> Floats | float:
        """The share of rows whose margin is at most γ. An array of levels gives the curve."""
        levels = checks.finite_array("margin", margin)
        return np.searchsorted(self._ascending, levels, side="right") / len(self)

    def quantile(self, share: ArrayLike) -> Floats | float:
        """The least margin that has at least this share of the rows at or below it."""
        shares = checks.finite_array("share", share)
        if ((shares < 0) | (shares > 1)).any():
            raise ValueError(f"share must lie between 0 and 1, got {share!r}")
        return np.quantile(self._ascending, shares, method="inverted_cdf")

    def lowest_rows(self, count: int = 10) -> NDArray[np.intp]:
        """Positions of the rows with the lowest margins, worst first: likely label errors."""
        count = checks.whole_number("count", count, 0)
        return np.argsort(self.margins, kind="stable")[:count]
