"""Find out which spellings read every cell of a column, one batch of rows at a time."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.tables.spellings import COMMA, CURRENCY, INTEGER, POINT, RIVALS, Spelling
from stagewise.cli.tables.strips import Strip

_GLANCE = 64  # Most spellings fail on a column's first cells, which spares reading the rest.
_SAMPLE = 20_000
_MOSTLY = 0.9  # From this share of readable cells, the others are taken for mistakes.
_FEW = 10
# The start of a number or date in a spelling that is not read: 12 kg, USD 12, R$12, Feb-24.
_VALUE_START = (
    r"^(\W{0,2}|[A-Z]{3} |[A-Z]{1,2}\$ ?|"
    r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"[a-z]*\W+([A-Za-z]{3} +)?)\d"
)


class Cell(NamedTuple):
    row: int
    text: str


class Misfit(NamedTuple):
    """The first cell that the likeliest spelling cannot read."""

    cell: Cell
    spelling: Spelling
    share_readable: float
    is_mistake: bool
    """Whether the unreadable cells look like slips or like a word for a gap."""
    resembles_values: bool


class Survey:
    def __init__(self, candidates: list[Spelling]) -> None:
        self.fitting = candidates
        self.failures: dict[Spelling, Cell] = {}
        self.disagreement: Cell | None = None
        """The first cell that two rival spellings read as different values."""
        self.misfit: Misfit | None = None
        self.only_digits = True
        self.zero_padded: Cell | None = None
        self.currencies: set[str] = set()
        self.n_filled = 0

    def add(self, strip: Strip, start: int) -> None:
        """Take in cells, the first of which is in row ``start``, counting from 0."""
        if not self.fitting:
            return
        cells = strip.cleaned()
        if cells.null_count == len(cells):
            return
        candidates = self.fitting
        values: dict[Spelling, pa.Array] = {}
        top = cells[: _GLANCE + cells.null_count]
        glance = top.drop_null()[:_GLANCE]
        for spelling in candidates:
            if INTEGER in values and spelling in (POINT, COMMA):
                values[spelling] = values[INTEGER]
                continue
            if spelling is not COMMA and (POINT in values or COMMA in values):
                break  # No number is also a date or a boolean, and ruling those out is slow.
            unread = spelling.read(glance).is_null()
            if unread.true_count:
                rows = pc.indices_nonzero(top.is_valid())
                row = rows[pc.index(unread, True).as_py()].as_py()
                self.failures[spelling] = Cell(start + row + 1, cells[row].as_py())
            elif failure := _first_unread(cells, read := strip.read(spelling), start):
                self.failures[spelling] = failure
            else:
                values[spelling] = read
        self.fitting = list(values)
        if not values:
            self.misfit = self._diagnose(cells, candidates)
            return

        self.n_filled += len(cells) - cells.null_count
        for one, other in RIVALS.values():
            if one in values and other in values and not self.disagreement:
                self.disagreement = _first(cells, pc.not_equal(values[one], values[other]), start)
        self.only_digits = self.only_digits and _are_digits(glance) and _are_digits(cells)
        if self.only_digits and not self.zero_padded:
            padded = pc.and_(pc.starts_with(cells, "0"), pc.not_equal(cells, "0"))
            self.zero_padded = _first(cells, padded, start)
        if pc.match_substring_regex(glance, CURRENCY).true_count:
            signs = pc.extract_regex(cells, f"(?P<sign>{CURRENCY})").drop_null().field(0)
            self.currencies.update(pc.unique(signs).to_pylist())

    def _diagnose(self, cells: pa.Array, candidates: list[Spelling]) -> Misfit:
        sample = cells.drop_null()[:_SAMPLE].dictionary_encode()
        distinct = sample.dictionary
        readable = {each: each.read(distinct).is_valid() for each in candidates}
        counts = {each: readable[each].take(sample.indices).true_count for each in candidates}
        best = max(candidates, key=lambda each: (counts[each], self.failures[each].row))
        share = (counts[best] + self.n_filled) / (len(sample) + self.n_filled)
        n_values, n_words = readable[best].true_count, readable[best].false_count
        alike = pc.match_substring_regex(distinct, _VALUE_START).take(sample.indices).true_count
        return Misfit(
            self.failures[best],
            best,
            share,
            is_mistake=share >= _MOSTLY or (n_values > _FEW and n_words <= 2),
            resembles_values=max(share, alike / len(sample)) >= 0.5
            or n_values > max(_FEW, n_words),
        )


def _are_digits(cells: pa.Array) -> bool:
    return not pc.ascii_is_decimal(cells).false_count


def _first_unread(cells: pa.Array, values: pa.Array, start: int) -> Cell | None:
    if values.null_count == cells.null_count:
        return None
    return _first(cells, pc.and_(cells.is_valid(), values.is_null()), start)


def _first(cells: pa.Array, flags: pa.Array, start: int) -> Cell | None:
    row = pc.index(flags, True).as_py()
    return None if row < 0 else Cell(start + row + 1, cells[row].as_py())
