"""The ways people write numbers and dates. Each gives null for text that it cannot read."""

import functools
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.options import DateOrder, DecimalMark
from stagewise.cli.tables.characters import LAST_ASCII, byte_range, may_hold
from stagewise.cli.tables.columns import Kind
from stagewise.cli.tables.database import connect

CURRENCY = "[$€£¥₹]"
Reader = Callable[[pa.Array], pa.Array]


@dataclass(frozen=True, eq=False)
class Spelling:
    kind: Kind
    read: Reader
    convention: DecimalMark | DateOrder | None = None
    """Set where a rival spelling may read the same text as another value."""


def _only(cells: pa.Array, wanted: pa.Array) -> pa.Array:
    return pc.if_else(wanted, cells, None) if wanted.true_count < len(cells) else cells


def _shaped(cells: pa.Array, pattern: str) -> pa.Array:
    return _only(cells, pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _integers(cells: pa.Array) -> pa.Array:
    try:
        return _only(cells, pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))).cast(pa.int64())
    except pa.ArrowInvalid:  # Too long.
        return pa.nulls(len(cells), pa.int64())


def _booleans(cells: pa.Array) -> pa.Array:
    return _shaped(cells, "(?i)true|false").cast(pa.bool_())


def _numbers(mark: str, thousands: str, cells: pa.Array) -> pa.Array:
    """Read thousands separators, currency and percent signs, and accountants' negatives."""
    if not (may_hold(cells, thousands) and pc.any(pc.match_substring(cells, thousands)).as_py()):
        with suppress(pa.ArrowInvalid):
            pointed = cells if mark == "." else pc.replace_substring(cells, mark, ".")
            return pointed.cast(pa.float64())

    text = cells
    if byte_range(cells)[1] > LAST_ASCII:
        is_full_width = pc.match_substring_regex(cells, "[０-９．，－]")
        text = pc.coalesce(pc.utf8_normalize(_only(cells, is_full_width), "NFKC"), cells)
        text = pc.replace_substring_regex(text, "[−–]", "-")
    for pattern, replacement in [(f" ?{CURRENCY} ?", ""), (r"^\((.+)\)$|^(.+)-$", r"-\1\2")]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    gap = f"[{thousands} '’\u202f]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{2,3}})*{gap}\d{{3}}"  # India has groups of two.
    text = _shaped(
        text, rf"(?i)[+-]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+| ?%)?|inf(inity)?)"
    )
    text = pc.replace_substring(pc.replace_substring_regex(text, gap, ""), mark, ".")
    return pc.replace_substring(text, "%", "e-2").cast(pa.float64())


def _by_sql(to: pa.DataType, *forms: tuple[str, str]) -> Reader:
    """Read each (pattern, SQL on ``cell``) form. The patterns keep DuckDB from being lenient."""

    def read(cells: pa.Array) -> pa.Array:
        # Dates repeat, and trying formats is slow work that Ctrl-C has to wait for.
        coded = cells.dictionary_encode()
        values = pa.nulls(len(coded.dictionary), to)
        for pattern, sql in forms:
            shaped = _shaped(_only(coded.dictionary, values.is_null()), pattern)
            if shaped.null_count < len(shaped):
                with _calculating:
                    rows = _calculator().from_arrow(pa.table({"cell": shaped}))
                    found = rows.project(sql).to_arrow_table().column(0).combine_chunks()
                values = pc.coalesce(values, found.cast(to))
        return values.take(coded.indices)

    return read


_calculator, _calculating = functools.cache(connect), threading.Lock()


def _formats(days: Iterable[str]) -> str:
    clocks = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
    # %Y would read 24 as the year 24, so %y is tried first.
    formats = [
        day.replace("YEAR", year) + clock
        for day in days
        for year in ("%y", "%Y")
        for clock in clocks
    ]
    return f"try_strptime(replace(cell, ',', ''), {list(dict.fromkeys(formats))})"


def _plainly(read: Reader) -> Reader:
    """Read what `read` cannot once more, without the ornaments of dates written for people."""

    def read_twice(cells: pa.Array) -> pa.Array:
        values = read(cells)
        if values.null_count == cells.null_count:
            return values
        text = _only(cells, values.is_null())
        for pattern, replacement in _ORNAMENTS:
            text = pc.replace_substring_regex(text, pattern, replacement)
        return pc.coalesce(values, read(text))

    return read_twice


_ISO_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_CLOCK = r"([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"
_STRICTLY_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_YEAR = r"(\d\d|\d{4})(,? .*)?"
_ORNAMENTS = [
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"([A-Za-z]{3})\. ", r"\1 "),
    (r"(\d\.) (\d\d?\.) ", r"\1\2"),
    (r"(?i)(\d)([ap]m)$", r"\1 \2"),
    (r"^(\d\d?)/?([A-Za-z]{3})/?(\d)", r"\1 \2 \3"),
    (r"^(\d{4})-([A-Za-z]{3})-(\d\d?)", r"\3 \2 \1"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", r"\1-\2-\3"),
    (r"^(\d\d?)/((19|20)\d\d)$", r"\2-\1-1"),
]
_NAMED_MONTHS = [
    day.replace("MONTH", month)
    for day in ("%d MONTH YEAR", "%d-MONTH-YEAR", "MONTH %d YEAR")
    for month in ("%b", "%B")
]


def _dates(first: str, second: str) -> Reader:
    """Read one order of day and month, and every form in which the order is plain."""
    read = _by_sql(
        pa.timestamp("us"),
        (f"{_ISO_DAY}([T ]{_CLOCK})?", "TRY_CAST(cell AS TIMESTAMP)"),
        (r"\d{4}[-/.]\d\d?[-/.]\d.*", _formats(f"%Y{mark}%m{mark}%d" for mark in "-/.")),
        (
            rf"\d\d?[-/]\d\d?[-/]{_YEAR}",
            _formats(f"{first}{mark}{second}{mark}YEAR" for mark in "/-"),
        ),
        (rf"\d\d\.\d\d\.{_YEAR}|\d\d?\.\d\d?\.\d{{4}}( .*)?", _formats(["%d.%m.YEAR"])),
        (
            rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? ){_YEAR}",
            _formats(_NAMED_MONTHS),
        ),
        (
            rf"(19|20)\d\d-\d\d|{_MONTH} \d{{4}}",
            "try_strptime(cell, ['%Y-%m', '%b %Y', '%B %Y'])",
        ),
    )
    return _iso_first(_plainly(read))


def _iso_first(read: Reader) -> Reader:
    """Spare the commonest form of date the wait for DuckDB."""

    def read_any(cells: pa.Array) -> pa.Array:
        if _shaped(cells, _STRICTLY_ISO).null_count == cells.null_count:
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.timestamp("us"))
        return read(cells)

    return read_any


_ZONED = (
    rf"{_ISO_DAY}[T ]{_CLOCK} ?(Z|UTC|[+-]\d\d(:?\d\d)?)",
    r"TRY_CAST(regexp_replace(cell, ' ([+Z-])', '\1') AS TIMESTAMPTZ)",
)
_TIMES = [
    (_CLOCK, "TRY_CAST(cell AS TIME)"),
    (f"(?i){_CLOCK} [ap]m", "try_strptime(cell, ['%I:%M %p', '%I:%M:%S %p'])::TIME"),
]

INTEGER = Spelling(Kind.NUMBER, _integers)
POINT = Spelling(Kind.NUMBER, functools.partial(_numbers, ".", ","), DecimalMark.POINT)
COMMA = Spelling(Kind.NUMBER, functools.partial(_numbers, ",", "."), DecimalMark.COMMA)
DAY_FIRST = Spelling(Kind.DATE, _dates("%d", "%m"), DateOrder.DAY_FIRST)
MONTH_FIRST = Spelling(Kind.DATE, _dates("%m", "%d"), DateOrder.MONTH_FIRST)

SPELLINGS = (
    INTEGER,
    POINT,
    COMMA,
    Spelling(Kind.NUMBER, _booleans),
    DAY_FIRST,
    MONTH_FIRST,
    Spelling(Kind.DATE, _by_sql(pa.timestamp("us", "UTC"), _ZONED)),
    Spelling(Kind.TIME, _plainly(_by_sql(pa.time64("us"), *_TIMES))),
)
"""In order of preference, where several read a whole column."""

RIVALS = {"decimal": (POINT, COMMA), "date_order": (DAY_FIRST, MONTH_FIRST)}
"""Pairs of spellings that can be mistaken for each other, by the option that settles it."""
