"""Find where the table starts in a text file, how it is separated, and its columns' names."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, tee
from typing import NamedTuple

import pyarrow as pa

from stagewise.cli.options import FileOptions
from stagewise.cli.tables.columns import name_key
from stagewise.cli.tables.database import connect, sniff
from stagewise.cli.tables.text import Text
from stagewise.cli.terminal import note
from stagewise.wording import counted

LONGEST_LINE = 1 << 24
_TOP_ROWS = 100
SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)

Rows = list[list[str]]


class Layout(NamedTuple):
    separator: str
    skip_rows: int
    """Those that the user asked to pass over."""
    rows_above_data: int
    header: list[str] | None
    width: int

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(f"c{place}", pa.string()) for place in range(self.width)])


def find_layout(text: Text, options: FileOptions, expected: Sequence[str]) -> Layout:
    # A name that is a number would also match a row of data.
    keys = {name_key(name) for name in expected if not _NUMBER.fullmatch(name)}
    candidates = [_given_separator(options.separator)] if options.separator else SEPARATORS
    copies = zip(candidates, tee(text.lines(), len(candidates)), strict=True)
    tops = {each: _top_rows(lines, each, options.skip_rows) for each, lines in copies}
    separator = _likeliest_separator(tops, keys, text, options.skip_rows)
    rows = tops[separator]
    start = _first_row_of_table(rows, keys if options.header is not False else set())
    if titles := [row for row in rows[:start] if any(row)]:
        first = next(filter(None, titles[0]))
        note(f"Passed over {counted(len(titles), 'row')} above the table, from {first[:40]!r}.")

    top = rows[start]
    has_header = options.header
    if has_header is None:
        has_header = _count_matches(top, keys) > 0 or not any(map(_NUMBER.fullmatch, top))
    above_data = options.skip_rows + start + has_header
    return Layout(separator, options.skip_rows, above_data, top if has_header else None, len(top))


def _likeliest_separator(tops: dict[str, Rows], keys: set[str], text: Text, skip_rows: int) -> str:
    # Titles and ragged lines mislead the sniffer, so a separator that reveals the expected
    # names, or that divides more rows alike, is believed before it.
    merits = {
        each: (
            max((_count_matches(row, keys) for row in rows), default=0),
            _rows_of_one_width(rows),
        )
        for each, rows in tops.items()
    }
    best = [each for each, merit in merits.items() if merit == max(merits.values())]
    if len(best) == 1:
        return best[0]
    with connect() as database:
        sniffed = sniff(database, text.copy(), skip_rows).separator
    return sniffed if sniffed in best else best[0]


def _given_separator(text: str) -> str:
    separator = "\t" if text in ("tab", r"\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator takes one character or 'tab', not {text!r}.")
    return separator


def _top_rows(lines: Iterable[str], separator: str, skip_rows: int) -> Rows:
    csv.field_size_limit(LONGEST_LINE)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = list(islice(reader, skip_rows, skip_rows + _TOP_ROWS))
    except csv.Error as error:
        raise ValueError(f"A quote is left open near the top of the file: {error}.") from error
    return [[cell.strip() for cell in row] for row in rows]


def _count_matches(row: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, row)))


def _rows_of_one_width(rows: Rows) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _first_row_of_table(rows: Rows, keys: set[str]) -> int:
    filled = {place: sum(map(bool, row)) for place, row in enumerate(rows) if any(row)}
    if not filled:
        raise ValueError("The file holds no table.")
    # A title has a cell or two, and may be padded to the table's width.
    usual = statistics.median_high(filled.values())
    full = [place for place, count in filled.items() if count >= usual / 2]
    # Further down, a row with numbers in it is data even if it holds an expected name.
    headers = [at for at in full if at == full[0] or not any(map(_NUMBER.fullmatch, rows[at]))]
    named = max(headers, key=lambda place: _count_matches(rows[place], keys))
    if _count_matches(rows[named], keys):
        return named
    width = statistics.mode(len(rows[place]) for place in full)
    return next(
        place
        for place in filled
        if len(rows[place]) == width and (place in full or any(map(_NUMBER.fullmatch, rows[place])))
    )
