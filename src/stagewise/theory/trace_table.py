"""An AdaBoost trace as plain text."""

import math
from collections.abc import Sequence
from fractions import Fraction

from stagewise.theory.trace import Number, TraceRound, common_denominator

# Longer fractions are harder to read than decimals.
_LONGEST_DENOMINATOR = 10**9
_HEADER = ("row", "y", "rule", "verdict", "weight", "new weight", "margin", "new margin", "change")


def format_trace(rounds: Sequence[TraceRound]) -> str:
    """A table per round of `adaboost_trace`, with each row's weight and margin."""
    if not rounds:
        raise ValueError("rounds is empty: there is nothing to print")
    tables = [_format_round(number, step) for number, step in enumerate(rounds, start=1)]
    return "\n\n".join([*tables, _summary(rounds)])


def _format_round(number: int, step: TraceRound) -> str:
    right = [label == vote for label, vote in zip(step.labels, step.rule, strict=True)]
    moves = list(zip(step.margins_before, step.margins, strict=True))
    columns = [
        [str(row) for row in range(1, len(right) + 1)],
        [f"{label:+d}" for label in step.labels],
        [f"{vote:+d}" for vote in step.rule],
        ["right" if is_right else "wrong" for is_right in right],
        _format_weights(step.weights_before),
        _format_weights(step.weights),
        [f"{margin:+.6f}" for margin in step.margins_before],
        [f"{margin:+.6f}" for margin in step.margins],
        ["rose" if new > old else "fell" if new < old else "same" for old, new in moves],
    ]
    aligned = []
    for title, cells in zip(_HEADER, columns, strict=True):
        width = max(len(title), *map(len, cells))
        aligned.append([cell.rjust(width) for cell in (title, *cells)])

    right_total, wrong_total = (
        sum((w for w, verdict in zip(step.weights, right, strict=True) if verdict is wanted), 0)
        for wanted in (True, False)
    )
    shrinkage = "" if step.learning_rate == 1 else f", learning rate = {step.learning_rate:g}"
    lines = [
        f"Round {number}: error ε = {_format_number(step.error)}, α = {step.alpha:.6f}, "
        f"Z = {step.normalizer:.6g}{shrinkage}",
        *("  " + "  ".join(row) for row in zip(*aligned, strict=True)),
        f"  Total new weight: right rows {_format_number(right_total)}, "
        f"wrong rows {_format_number(wrong_total)}",
    ]
    if step.stop_reason:
        lines.append(f"  Boosting stops here: {step.stop_reason}.")
    return "\n".join(lines)


def _summary(rounds: Sequence[TraceRound]) -> str:
    first, last = rounds[0], rounds[-1]
    product = f"Product of Z: {math.prod(step.normalizer for step in rounds):.6g}."
    if any(first.margins_before):
        return f"{product} The scores did not start at 0, so it need not bound the training error."
    share = sum(w for w, m in zip(first.weights_before, last.margins, strict=True) if m <= 0)
    return (
        f"{product} It bounds the starting weight of the rows that end with a margin of 0 or "
        f"less, which is {_format_number(share)}."
    )


def _format_weights(weights: Sequence[Number]) -> list[str]:
    """Over one denominator, so that the rows can be compared at a glance."""
    denominator = common_denominator(weights)
    if denominator is None or denominator > _LONGEST_DENOMINATOR:
        return [f"{float(weight):.6g}" for weight in weights]
    return [f"{weight * denominator}/{denominator}" for weight in weights]


def _format_number(value: Number) -> str:
    if isinstance(value, Fraction) and value.denominator <= _LONGEST_DENOMINATOR:
        return str(value)
    return f"{float(value):.6g}"
