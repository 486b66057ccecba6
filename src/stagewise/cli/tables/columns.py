"""What a command asks of a file's columns, and how names are matched."""

import unicodedata
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

import pyarrow as pa

from stagewise.cli.terminal import listed

BATCH_CELLS = 4_000_000


class Kind(StrEnum):
    """What to make of a column's text."""

    NUMBER = "number"  # Or true and false.
    DATE = "date"
    TIME = "time"
    TEXT = "text"
    VERBATIM = "verbatim"  # Text that is neither trimmed nor searched for gaps.
    DETECT = "detect"
    CATEGORY = "category"  # As DETECT, but text among numbers is expected.


class Request(NamedTuple):
    column: str
    kind: Kind = Kind.DETECT


class Source(Protocol):
    """An open file."""

    names: list[str]
    has_header: bool
    conventions: dict[str, str]
    """The decimal mark and the order of day and month, once a read has needed them."""

    def read(self, requests: Sequence[Request]) -> Iterator[pa.Table]:
        """Give one column per request, in batches of rows in the file's order."""


def batch_rows(n_columns: int) -> int:
    return max(1024, BATCH_CELLS // max(n_columns, 1))


def name_key(name: str) -> str:
    """What is left of a name without its letter case and the breaks between its words."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split()) or name


def find_columns(source: Source, wanted: Sequence[str]) -> list[str]:
    """Give the file's own name for each wanted column."""
    exact = set(source.names)
    by_key: dict[str, list[str]] = {}
    for name in sorted(exact.difference(wanted)):
        by_key.setdefault(name_key(name), []).append(name)

    found, absent = [], []
    claimed: dict[str, str] = {}  # Two wanted names must not land on one column.
    for name in wanted:
        matches = [name] if name in exact else by_key.get(name_key(name), [])
        if len(matches) > 1:
            raise ValueError(f"The name {name!r} could mean any of the columns {listed(matches)}.")
        if matches and claimed.setdefault(matches[0], name) == name:
            found.append(matches[0])
        else:
            absent.append(name)
    if absent:
        has = "its columns are"
        if not source.has_header:
            has = "no header was found (give --header if it has one), so its columns are"
        raise ValueError(f"The file has no column {listed(absent)}; {has} {listed(source.names)}.")
    return found


def split_lists(source: Source, values: Sequence[str] | None) -> list[str]:
    """Allow ``a,b`` for two columns, unless one column has that very name."""
    return [
        name
        for value in values or ()
        for name in ([value] if has_column(source, value) else map(str.strip, value.split(",")))
    ]


def has_column(source: Source, name: str) -> bool:
    return name_key(name) in map(name_key, source.names)


def positions(names: Sequence[str], requests: Sequence[Request]) -> list[int]:
    """Give the place of each requested column, which must be the only one of its name."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    for request in requests:
        if len(places[request.column]) > 1:
            raise ValueError(f"Several columns are named {request.column!r}; rename all but one.")
    return [places[request.column][0] for request in requests]
