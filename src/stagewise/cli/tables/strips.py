"""One column's cells in one batch of rows, cleaned and read at most once in each way."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.tables.characters import LAST_ASCII, byte_range
from stagewise.cli.tables.spellings import Spelling

_TEXT_GAPS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", r"\N")
# These could be a category's name, so they are gaps only among numbers and dates.
_VALUE_GAPS = (
    *("na", "n/a", "n.a.", "nan", "NaT", "null", "none", ".", "-", "--", "–", "—"),
    *("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)


class Gaps:
    """The texts that stand for a missing value."""

    def __init__(self, declared: Sequence[str]) -> None:
        in_text = [*_TEXT_GAPS, *map(str.strip, declared)]
        in_values = [case(gap) for gap in _VALUE_GAPS for case in (str, str.upper, str.title)]
        self.in_text = {gap.encode() for gap in in_text}
        self.in_values = self.in_text | {gap.encode() for gap in in_values}


class Strip:
    def __init__(self, written: pa.Array, gaps: Gaps) -> None:
        self.written, self._gaps = written, gaps
        self._cleaned: pa.Array | None = None
        self._readings: dict[Spelling, pa.Array] = {}

    def text(self) -> pa.Array:
        """Trimmed, and null where a category is missing."""
        return _without(self._gaps.in_text, _trimmed(self.written))

    def cleaned(self) -> pa.Array:
        """Trimmed, and null where a number or a date is missing."""
        if self._cleaned is None:
            self._cleaned = _without(self._gaps.in_values, _trimmed(self.written))
        return self._cleaned

    def read(self, spelling: Spelling) -> pa.Array:
        if spelling not in self._readings:
            self._readings[spelling] = spelling.read(self.cleaned())
        return self._readings[spelling]


def _trimmed(cells: pa.Array) -> pa.Array:
    lowest, highest = byte_range(cells)
    if highest > LAST_ASCII:
        cells = pc.utf8_normalize(pc.replace_substring(cells, "\u00a0", " "), "NFC")
        return pc.utf8_trim_whitespace(cells)
    return cells if lowest > ord(" ") else pc.ascii_trim_whitespace(cells)


def _without(gaps: set[bytes], cells: pa.Array) -> pa.Array:
    # Among numbers, the cells' lengths and characters usually rule out every gap.
    shortest, highest = pc.min(pc.binary_length(cells)).as_py() or 0, byte_range(cells)[1]
    possible = [gap for gap in gaps if len(gap) >= shortest and max(gap, default=0) <= highest]
    if not possible:
        return cells
    is_gap = pc.is_in(cells, pa.array(possible, pa.string()))
    return pc.if_else(is_gap, None, cells) if is_gap.true_count else cells
