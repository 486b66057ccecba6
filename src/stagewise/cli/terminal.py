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
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(title, overflow="fold") for title in header), box=None)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A log or a pipe has no right margin to fold at.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
