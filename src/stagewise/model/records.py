"""The raw scores of one record at a time."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any

from stagewise.data import Schema
from stagewise.data.derived.few import Derivation
from stagewise.data.derived.record_cells import RecordScoring, score_record
from stagewise.data.record import UNREADABLE, RecordReader
from stagewise.losses.links import Shares
from stagewise.trees.few_rows import FewRows
from stagewise.trees.predictor import Predictor

# Keeps the interpreter lock, which can take milliseconds to win back.
_CALL = ctypes.PYFUNCTYPE(None)


class RecordScorer:
    """Safe to share between threads."""

    def __init__(
        self, schema: Schema, names: list[str], predictor: Predictor, link: Shares | None
    ) -> None:
        self._reader = reader = RecordReader(schema, names)
        derivation = Derivation(schema, reader.feature_cells, reader.slot_cells)
        self._rows = FewRows(predictor, derivation, link, n_rows=1)
        self._idle: list[tuple[Any, ...]] = []
        self.gives_shares = link is not None

    def score(
        self, record: Mapping[str, Any], offset: Any, as_shares: bool = False
    ) -> list[float] | None:
        """The scores or the shares; None if the record or the offset needs a closer look."""
        if type(record) is not dict and hasattr(record, "__missing__"):
            return None  # It would make up a value for a column that it lacks.
        if offset is not None and not (isinstance(offset, float | int) and math.isfinite(offset)):
            return None
        try:
            kit = self._idle.pop()
        except IndexError:
            kit = self._new_kit()
        call, address, holder, offsets, scores, shares, _ = kit
        try:
            holder[0] = record
            if offset:
                offsets[0] = offset
            call(address)
            return (shares if as_shares else scores).tolist()  # type: ignore[no-any-return]
        except UNREADABLE:
            return None
        finally:
            holder[0] = None
            if offset:
                offsets[0] = 0.0
            self._idle.append(kit)

    def _new_kit(self) -> tuple[Any, ...]:
        kit, holder = self._rows.new_kit(), [None]
        work = RecordScoring(self._reader.fields, id(holder), kit.cells[0], kit.job())
        # An argument that is converted beforehand makes the call cheaper.
        call, address = _CALL(score_record.address(work)), ctypes.c_void_p.from_param(work.address)
        # For single values, the buffer protocol is quicker than NumPy's indexing.
        views = (array.data for array in (kit.work.offset, kit.scores[0], kit.shares[0]))
        return call, address, holder, *views, work
