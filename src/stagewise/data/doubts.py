"""Saying so when text that is read as categories looks like numbers or dates."""

import re

from stagewise.data.column import Column
from stagewise.warning import warn

_SAMPLE = 200
_FEW_LEVELS = 10  # As categories, so few values lose nothing.
_SPELLINGS = {
    # Leading zeros mark a code.
    "numbers": re.compile(r"\s*[+-]?(?!0\d)[\d,]*\.?\d+(e[+-]?\d+)?\s*", re.IGNORECASE),
    "dates": re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ].*)?"),
}


def warn_of_values_in_text(column: Column, subject: str) -> None:
    """One "?" makes a file reader give a whole column of numbers as text."""
    if column.kind != "text":
        return
    levels = column.values[:: 1 + len(column.values) // _SAMPLE].tolist()
    for kind, spelling in _SPELLINGS.items():
        values = list(filter(spelling.fullmatch, levels))
        if len(values) > max(_FEW_LEVELS, 0.8 * len(levels)):
            warn(
                f"{subject} holds text such as {values[0]!r}, so it is read as categories. "
                f"Convert it to {kind}, or list it in categorical."
            )
