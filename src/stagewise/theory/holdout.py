"""Certificates from rows that the model never saw."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.theory import checks
from stagewise.theory.bounds import finite_family_bound, round_up
from stagewise.theory.certificate import SAME_DISTRIBUTION, Certificate

# Mixed into the seed, so that the draw differs from data that a user simulated with that seed.
_REJECTION_STREAM = 0x5EED_CE27


def holdout_certificate(
    outcomes: ArrayLike,
    *,
    margin: float | None = None,
    family_size: int = 1,
    delta: float = 0.05,
    method: str = "binomial",
    n_classes: int = 2,
    weights: ArrayLike | None = None,
    weight_cap: float | None = None,
    random_state: int = 0,
) -> Certificate:
    """Certify one of ``family_size`` fixed models from its results on held-out rows.

    Args:
        outcomes: One boolean per row, true for a mistake. With ``margin``, each row's margin.
        margin: A level γ ≥ 0. Rows whose margin is at most γ count as failures.
        family_size: The number K of models that these rows could have chosen among. For early
            stopping that is the configured maximum of rounds, not the number that ran; with no
            maximum, round t costs t(t + 1).
        delta: The probability that the bound is false.
        method: A method of `finite_family_bound`.
        n_classes: Decides when the bound is vacuous.
        weights: With these, the weighted error E[w·mistake]/E[w] is certified. Each row is kept
            with probability w/``weight_cap``, which makes the kept rows a plain sample of the
            weighted distribution.
        weight_cap: The largest weight that any row could have, declared beforehand.
        random_state: Seeds the one draw of rows to keep. Trying several voids the bound.
    """
    failed = _failures(outcomes, margin)
    assumptions = _assumptions(family_size, margin)
    details: dict[str, float] = {}
    if weights is not None or weight_cap is not None:
        if weights is None or weight_cap is None:
            raise ValueError(
                "weights and weight_cap go together: weight_cap is the largest weight that any "
                "row could have, declared before seeing the held-out rows"
            )
        cap = checks.finite_number("weight_cap", weight_cap)
        details = {"weight_cap": cap, "rows_offered": len(failed)}
        assumptions += (
            f"The error is weighted, and no row's weight can exceed {cap:g}, a cap declared "
            f"beforehand. Each of {len(failed):,} rows was kept with probability weight/cap, in "
            "a single draw; n counts the kept rows.",
        )
        failed = failed[_keep_in_proportion(weights, cap, len(failed), random_state)]

    k, n = int(np.count_nonzero(failed)), len(failed)
    return Certificate(
        bound=finite_family_bound(k, n, family_size, delta, method),
        empirical=k / n,
        n=n,
        delta=delta,
        method=method,
        assumptions=assumptions,
        family_size=family_size,
        margin=margin,
        n_classes=n_classes,
        details=details,
    )


def stratified_certificate(
    outcomes: ArrayLike,
    codes: ArrayLike,
    class_counts: ArrayLike,
    *,
    margin: float | None = None,
    family_size: int = 1,
    delta: float = 0.05,
) -> Certificate:
    """Like `holdout_certificate`, for rows that were held out class by class.

    Such rows are independent only given their labels. Half of δ bounds the error at the
    hold-out's own mix of classes. The other half bounds the factor by which any class can be
    more common in the population than in the hold-out, and the two are multiplied.

    Args:
        outcomes: As for `holdout_certificate`.
        codes: Each held-out row's class, as a position in ``class_counts``.
        class_counts: The rows of each class in the whole table, held-out rows included.
    """
    failed = _failures(outcomes, margin)
    k, n = int(failed.sum()), len(failed)
    delta = checks.failure_probability(delta)
    checks.require_vector("class_counts", np.shape(class_counts))
    totals = [checks.whole_number("class_counts", c, 1) for c in np.asarray(class_counts).tolist()]
    held_out = np.bincount(checks.class_codes(codes, n, len(totals)), minlength=len(totals))
    if not held_out.all():
        raise ValueError(f"class {held_out.argmin()} has no held-out row, so its error is unknown")
    if (held_out > totals).any():
        raise ValueError("class_counts must count the whole table, held-out rows included")

    n_table = sum(totals)
    inflation = max(
        finite_family_bound(total, n_table, len(totals), delta / 2) / share
        for total, share in zip(totals, held_out / n, strict=True)
    )
    return Certificate(
        bound=round_up(finite_family_bound(k, n, family_size, delta / 2, "kl") * max(inflation, 1)),
        empirical=k / n,
        n=n,
        delta=delta,
        method="stratified",
        assumptions=(
            *_assumptions(family_size, margin),
            f"The held-out rows were chosen at random within each class from {n_table:,} such "
            f"rows, and new rows belong to the same {len(totals)} classes.",
        ),
        family_size=family_size,
        margin=margin,
        n_classes=len(totals),
        details={"class_share_inflation": inflation},
    )


def _failures(outcomes: ArrayLike, margin: float | None) -> NDArray[np.bool_]:
    values = np.asarray(outcomes)
    checks.require_vector("outcomes", values.shape)
    if (values.dtype == np.bool_) != (margin is None):
        raise TypeError(
            "outcomes must be booleans (true for a mistake) without margin, or the rows' margins "
            f"with it; got {values.dtype} values and margin={margin}"
        )
    if margin is None:
        return values
    if checks.finite_number("margin", margin) < 0:
        raise ValueError(f"margin must be at least 0 or mistakes go uncounted, got {margin}")
    return checks.finite_vector("outcomes", values) <= margin


def _assumptions(family_size: int, margin: float | None) -> tuple[str, ...]:
    if checks.whole_number("family_size", family_size, 1) == 1:
        choice = "The held-out rows played no part in fitting, stopping, tuning or choosing it."
    else:
        choice = (
            "It is one of K candidates that were all fixed without the held-out rows; "
            "those rows may have chosen among them."
        )
    fixed = "δ and the method" if margin is None else "δ, the method and the margin"
    return (
        SAME_DISTRIBUTION,
        f"The model, with its bins and encodings, is used as it is, without refitting. {choice}",
        f"{fixed} were chosen before looking at the held-out rows.",
    )


def _keep_in_proportion(
    weights: ArrayLike, cap: float, n_rows: int, random_state: int
) -> NDArray[np.bool_]:
    values = checks.finite_vector("weights", weights)
    checks.require_one_per_row("weights", len(values), n_rows)
    if values.min() < 0 or values.max() > cap:
        raise ValueError(
            f"weights must lie between 0 and weight_cap={cap:g}, "
            f"but range from {values.min():g} to {values.max():g}"
        )
    seed = checks.whole_number("random_state", random_state, 0)
    kept = np.random.default_rng([seed, _REJECTION_STREAM]).random(n_rows) * cap < values
    if not kept.any():
        raise ValueError(
            f"no held-out row was kept: the weights are zero or tiny beside weight_cap={cap:g}"
        )
    return kept
