"""The pieces of a page. They hold plain text, which the template escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


class Chart(NamedTuple):
    title: str
    caption: str
    source: str  # A data URL.


@dataclass(frozen=True)
class Grid:
    """A table. `numeric` says which columns are aligned as numbers."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    caption: str = ""
    marks_diagonal: bool = False
    is_narrow: bool = False  # Whether it fits beside a chart.


@dataclass(frozen=True)
class Section:
    heading: str
    lead: str = ""
    paragraphs: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    points: Sequence[str] = ()
    grids: Sequence[Grid] = ()
    charts: Sequence[Chart] = ()
    technical: str = ""
