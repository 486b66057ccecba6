"""Recognise a model's categories and class labels in a file that spells them a little apart."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.tables.columns import Kind, Request

_PLAIN_NUMBER = r"^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$"


def as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    return values.cast(pa.large_string())


def _loosely(text: pa.Array) -> pa.Array:
    """Drop what a reader would not count as a difference. Leading zeros do count."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    return pc.replace_substring_regex(
        pc.replace_substring_regex(text, "^true$", "1"), "^false$", "0"
    )


class Levels:
    """The known values of one column."""

    def __init__(self, levels: Sequence[object]) -> None:
        self.texts = as_text(pa.array(levels))
        keys = _loosely(self.texts).to_pylist()
        uses = Counter(keys)
        # Levels that differ only in such ways can be matched only exactly.
        self._keys = pa.array([key if uses[key] == 1 else None for key in keys], pa.large_string())
        self._numeric = pc.all(pc.match_substring_regex(self.texts, _PLAIN_NUMBER)).as_py()

    def requests(self, column: str) -> list[Request]:
        """Ask for the column as it is written and as it is understood, for ``find``."""
        understood = Kind.CATEGORY if self._numeric else Kind.TEXT
        return [Request(column, Kind.VERBATIM), Request(column, understood)]

    def find(self, written: pa.Array, understood: pa.Array) -> pa.Array:
        """Give each row's position among the levels, or null."""
        exact = pc.index_in(as_text(written), self.texts)
        if exact.null_count == written.null_count:
            return exact
        loose = pc.index_in(_loosely(as_text(understood)), self._keys, skip_nulls=True)
        return pc.coalesce(exact, loose)

    def respell(self, written: pa.Array, understood: pa.Array) -> pa.Array:
        """Give the column with each known value spelled as it was in training."""
        return pc.coalesce(self.texts.take(self.find(written, understood)), as_text(understood))
