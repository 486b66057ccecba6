"""The raw scores of one record at a time."""

import math
from collections.abc import Mapping
from typing import Any

from stagewise.data import Schema
from stagewise.data.derived.few import Derivation
from stagewise.data.record import UNREADABLE, RecordReader
from stagewise.trees.few_rows import FewRows
from stagewise.trees.predictor import Predictor


class RecordScorer:
    """Safe to share between threads."""

    def __init__(
        self, schema: Schema, names: list[str], predictor: Predictor, sharpness: float
    ) -> None:
        reader = RecordReader(schema, names)
        derivation = Derivation(schema, reader.feature_cells, reader.slot_cells)
        self._rows, self._write = FewRows(predictor, derivation, sharpness, n_rows=1), reader.write
        self._idle, self.gives_shares = self._rows.idle, bool(sharpness)

    def score(
        self, record: Mapping[str, Any], offset: Any, as_shares: bool = False
    ) -> list[float] | None:
        """The scores or the two shares; None if the record or the offset needs a closer look."""
        if offset is None:
            offset = 0.0
        elif not (isinstance(offset, float | int) and math.isfinite(offset)):
            return None
        try:
            kit = self._idle.pop()
        except IndexError:
            kit = self._rows.new_kit()
        try:
            self._write(record, kit.first_cells)
            kit.offset[0] = offset
            kit.score(1)
            return (kit.first_shares if as_shares else kit.first_scores).tolist()  # type: ignore[no-any-return]
        except UNREADABLE:
            return None
        finally:
            self._idle.append(kit)
