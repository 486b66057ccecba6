"""Everything printed for a person to read. Users' text is never taken as markup."""

import sys
from collections.abc import Iterable, Sequence

from stagewise.wording import printable

_LISTED_AT_MOST = 12


def listed(values: Sequence[object]) -> str:
    """Quote the first few values and count the rest."""
    text = ", ".join(map(repr, values[:_LISTED_AT_MOST]))
    rest = len(values) - _LISTED_AT_MOST
    return f"{text} and {rest:,} more" if rest > 0 else text


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def say_lines(text: str) -> None:
    for line in text.splitlines():
        say(line)


def note(text: str) -> None:
    """Tell the user of a choice made for them, away from the results on standard output."""
    print(f"Note: {printable(text)}", file=sys.stderr)


def complain(text: str) -> None:
    print(f"Error: {printable(' '.join(text.splitlines()))}", file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.cells import cell_len

    lines = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (n - cell_len(cell)) for cell, n in zip(line, widths, strict=True))
        say(f" {'  '.join(cells)}".rstrip())
