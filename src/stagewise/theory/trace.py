"""Discrete AdaBoost worked step by step from a stated state, in exact fractions where possible."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.theory import checks
from stagewise.theory.checks import Floats

Number = Fraction | float

# A perfect rule's α would be infinite. It gets the α of an error of 10⁻¹⁰.
PERFECT_RULE_ALPHA = math.log(10**10 - 1) / 2
# Denominators can double in length every round, and Python prints no more than 4,300 digits.
_LARGEST_DENOMINATOR = 10**4000
_FLOAT_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True)
class TraceRound:
    """One round of AdaBoost.

    Attributes:
        error: ε, the weight of the rows that the rule gets wrong, before the update.
        alpha: α = ½·ln((1 − ε)/ε), before shrinkage.
        normalizer: Z, the sum of the weights times exp(−ν·α·y·h).
        weights: The row weights after the update.
        margins: y·F after the update.
        stop_reason: Why boosting ends with this round, if it does.
    """

    error: Number
    alpha: float
    normalizer: float
    weights: tuple[Number, ...]
    margins: tuple[float, ...]
    stop_reason: str | None
    labels: tuple[int, ...]
    rule: tuple[int, ...]
    learning_rate: float
    weights_before: tuple[Number, ...]
    margins_before: tuple[float, ...]


def adaboost_trace(
    y: Iterable[int],
    rules: Iterable[Iterable[int]],
    weights: Iterable[Number | str] | None = None,
    scores: Iterable[Number | str] | None = None,
    learning_rate: Number | str = 1,
) -> list[TraceRound]:
    """Apply the given rules in order, and return each round.

    Weights and scores are separate parts of the state: neither is inferred from the other.

    A rule with ε = 0 gets a capped α and ends the trace. A rule with ε ≥ ½ ends it too, as a last
    round with α = 0 that changes nothing. Either round has a ``stop_reason``.

    Args:
        y: The labels, each −1 or +1.
        rules: For each round, the weak rule's prediction for every row, −1 or +1.
        weights: The starting row weights, which sum to one; equal by default. Fractions, or text
            such as ``"1/12"``, stay exact while ``learning_rate`` is 1, until their common
            denominator passes 4,000 digits. They are floats from then on.
        scores: The starting scores F; zero by default.
        learning_rate: The shrinkage ν. It scales α in the scores and in the reweighting.
    """
    labels = _signs("y", y)
    predictions = [
        _signs(f"rule {number}", rule, len(labels))
        for number, rule in enumerate(_as_list("rules", rules), start=1)
    ]
    rate = float(_number("learning_rate", learning_rate))
    if rate <= 0:
        raise ValueError(f"learning_rate must be above 0, got {learning_rate}")
    current = _starting_weights(weights, len(labels))
    margins = np.zeros(len(labels))
    if scores is not None:
        margins += labels * np.array(_numbers("scores", scores, len(labels)), dtype=np.float64)

    rounds = []
    for rule in predictions:
        step = _round(labels, rule, current, margins, rate)
        rounds.append(step)
        if step.stop_reason:
            break
        current, margins = np.array(step.weights), np.array(step.margins)
    return rounds


def common_denominator(weights: Iterable[Number]) -> int | None:
    """The least denominator that all the weights share, or None if any is a float."""
    denominators = {w.denominator if isinstance(w, Fraction) else 0 for w in weights}
    return math.lcm(*denominators) or None


def _round(
    labels: NDArray[np.int64],
    rule: NDArray[np.int64],
    weights: NDArray[Any],
    margins: Floats,
    rate: float,
) -> TraceRound:
    wrong = rule != labels
    # Multiplying by the mask keeps the number type when a group is empty.
    error, right = sum((weights * wrong).tolist()), sum((weights * ~wrong).tolist())
    tolerance = 0 if isinstance(error, Fraction) else _FLOAT_TOLERANCE
    updated, stop_reason = weights, None
    if right - error <= tolerance:
        alpha, normalizer = 0.0, 1.0
        stop_reason = "the rule is no better than chance (ε ≥ 1/2), so it is not added"
    elif error == 0:
        alpha, normalizer = PERFECT_RULE_ALPHA, math.exp(-rate * PERFECT_RULE_ALPHA)
        stop_reason = "the rule is right on every row that has weight (ε = 0), so α is capped"
    else:
        alpha = (_log(right) - _log(error)) / 2
        log_right, log_wrong = _log(right) - rate * alpha, _log(error) + rate * alpha
        log_normalizer = np.logaddexp(log_right, log_wrong)
        with np.errstate(over="ignore"):
            normalizer = float(np.exp(log_normalizer))
        # Each group is rescaled in proportion to its new total, which is ½ without shrinkage.
        within_group = weights / np.where(wrong, error, right)
        if rate == 1:
            updated = within_group / 2
        else:
            totals = np.exp(np.where(wrong, log_wrong, log_right) - log_normalizer)
            updated = within_group.astype(np.float64) * totals
        if (common_denominator(updated) or 0) > _LARGEST_DENOMINATOR:
            updated = updated.astype(np.float64)
    return TraceRound(
        error=error,
        alpha=alpha,
        normalizer=normalizer,
        weights=tuple(updated.tolist()),
        margins=tuple((margins + rate * alpha * labels * rule).tolist()),
        stop_reason=stop_reason,
        labels=tuple(labels.tolist()),
        rule=tuple(rule.tolist()),
        learning_rate=rate,
        weights_before=tuple(weights.tolist()),
        margins_before=tuple(margins.tolist()),
    )


def _log(value: Number) -> float:
    """Also for a fraction too small to be a float."""
    if isinstance(value, Fraction):
        return math.log(value.numerator) - math.log(value.denominator)
    return math.log(value)


def _starting_weights(weights: Iterable[Number | str] | None, n_rows: int) -> NDArray[Any]:
    if weights is None:
        return np.array([Fraction(1, n_rows)] * n_rows)
    values = _numbers("weights", weights, n_rows)
    if min(values) < 0:
        raise ValueError(f"weights must not be negative, got {min(values)}")
    total = sum(values)
    exact = isinstance(total, Fraction)
    if total != 1 and (exact or abs(float(total) - 1) > _FLOAT_TOLERANCE):
        raise ValueError(
            f'weights must sum to 1, but sum to {total}; fractions can be written as "1/3"'
        )
    return np.array(values, dtype=object if exact else np.float64)


def _signs(name: str, values: object, n_rows: int | None = None) -> NDArray[np.int64]:
    numbers = _numbers(name, values, n_rows)
    for row, value in enumerate(numbers, start=1):
        if abs(value) != 1:
            raise ValueError(f"{name} must hold only -1 and +1, but row {row} is {value}")
    return np.array(numbers, dtype=np.int64)


def _numbers(name: str, values: object, n_rows: int | None) -> list[Number]:
    items = _as_list(name, values)
    if n_rows is not None:
        checks.require_one_per_row(name, len(items), n_rows)
    return [_number(f"row {row} of {name}", item) for row, item in enumerate(items, start=1)]


def _as_list(name: str, values: object) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, got {values!r}")
    items = list(values)
    if not items:
        raise ValueError(f"{name} is empty")
    return items


def _number(name: str, value: object) -> Number:
    """Whole numbers, fractions and text are exact. A float stays a float."""
    if isinstance(value, str):
        try:
            return Fraction(value)
        except (ValueError, ZeroDivisionError):
            raise ValueError(
                f'{name} must be a number or a fraction such as "1/12", got {value!r}'
            ) from None
    approximate = checks.finite_number(name, value)
    if isinstance(value, Integral):
        return Fraction(int(value))
    return Fraction(value) if isinstance(value, Rational) else approximate
