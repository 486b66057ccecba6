"""A table as byte codes, kept twice: by row for histograms and by column for partitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.bins import Bins
from stagewise.binning.coder import Coder, find_bins
from stagewise.binning.fields import Fields
from stagewise.data import Features
from stagewise.data.stored import in_memory
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.columns import locate_columns, read_column
from stagewise.native.jit import entry, kernel
from stagewise.native.team import Team

_CHUNK = 256
_TASK_ROWS = 16 * _CHUNK


class DenseCodes(Bundle):
    n_rows: int
    by_column: NDArray[np.uint8]  # (field, row)
    by_row: NDArray[np.uint32]  # (panel, row, word of four lanes); empty for held-out rows


class SparseCodes(Bundle):
    """Only the stored values of a sparse matrix. All other cells are in their field's zero bin."""

    n_rows: int
    zero_codes: NDArray[np.uint8]
    column_starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    codes: NDArray[np.uint8]
    row_starts: NDArray[np.int64]  # (panel, row)
    sources: NDArray[np.uint32]  # For each value, in row order, its bin in the panel's tally.


Codes = DenseCodes | SparseCodes


class _DenseCoding(Bundle):
    places: NDArray[np.int64]  # Of the features from `first_feature` on that are to be coded.
    first_feature: int
    coder: Coder
    fields: Fields
    codes: DenseCodes
    values: NDArray[np.float64]
    work: NDArray[np.int32]


class _SparseCoding(Bundle):
    values: NDArray[np.float64]
    column_starts: NDArray[np.int64]
    coder: Coder
    fields: Fields
    codes: NDArray[np.uint8]
    work: NDArray[np.int32]


def encode(features: Features, bins: Bins, fields: Fields, team: Team, training: bool) -> Codes:
    """The codes of a table. Rows that are not for training only need to be partitioned."""
    coder = Coder.of(bins.edges, bins.starts)
    if not isinstance(features, list):
        return _encode_sparse(features, coder, fields)
    n_rows, n_words = len(features[0]), -(-fields.n_lanes // 4)
    # Rows that do not straddle cache lines are worth a little padding.
    shape = fields.n_panels * training, n_rows, n_words + (n_words in (3, 7))
    by_column = np.empty((len(fields.table), n_rows), np.uint8)
    codes = DenseCodes(n_rows, by_column, aligned_zeros(shape, np.uint32))
    values, work = (aligned_zeros((team.size, _CHUNK), kind) for kind in (np.float64, np.int32))
    for first, blocks in in_memory(features):
        coding = _DenseCoding(locate_columns(blocks), first, coder, fields, codes, values, work)
        team.run(_encode_rows, coding, -(-n_rows // _TASK_ROWS))
    return codes


@entry
def _encode_rows(coding: _DenseCoding, task: int, worker: int) -> None:
    fields, codes = coding.fields, coding.codes
    end = min((task + 1) * _TASK_ROWS, codes.n_rows)
    for panel in range(len(fields.panel_starts) - 1):
        for start in range(task * _TASK_ROWS, end, _CHUNK):
            values = coding.values[worker][: min(_CHUNK, end - start)]
            for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
                field, column = fields.table[position], codes.by_column[position][start:]
                if not 0 <= field.feature - coding.first_feature < len(coding.places):
                    continue
                read_column(coding.places[field.feature - coding.first_feature], start, values)
                find_bins(coding.coder, field.feature, values, coding.work[worker], column)
                if len(codes.by_row):
                    rows, word, last = codes.by_row[panel][start:], field.lane // 4, field.n_bins
                    place_value = field.stride << 8 * (field.lane % 4)
                    for row in range(len(values)):
                        rows[row, word] += min(column[row], last) * place_value


def _encode_sparse(matrix: Any, coder: Coder, fields: Fields) -> SparseCodes:
    table, n_rows = fields.table, matrix.shape[0]
    columns = matrix.tocsc()[:, table["feature"]]
    starts = columns.indptr.astype(np.int64)
    codes = _code_columns(columns.data, starts, coder, fields)
    zero_codes = _code_columns(np.zeros(len(table)), np.arange(len(table) + 1), coder, fields)
    first, last = (
        np.repeat(table[name].astype(kind), np.diff(starts))
        for name, kind in (("source", np.uint32), ("n_bins", np.uint8))
    )
    columns.data = first + np.minimum(codes, last)  # The missing code is the largest.
    panel_ends = zip(fields.panel_starts[:-1], fields.panel_starts[1:], strict=True)
    panels = [columns[:, start:end].tocsr() for start, end in panel_ends]
    offsets = starts[fields.panel_starts[:-1], None]
    row_starts = np.array([panel.indptr for panel in panels]) + offsets
    sources = np.concatenate([panel.data for panel in panels])
    rows = columns.indices.astype(np.int64)
    return SparseCodes(n_rows, zero_codes, starts, rows, codes, row_starts, sources)


def _code_columns(
    values: NDArray[Any], starts: NDArray[np.int64], coder: Coder, fields: Fields
) -> NDArray[np.uint8]:
    codes, work = np.empty(len(values), np.uint8), np.empty(np.diff(starts).max(), np.int32)
    _encode_columns(_SparseCoding(values.astype(np.float64), starts, coder, fields, codes, work))
    return codes


@entry
def _encode_columns(coding: _SparseCoding) -> None:
    for field in range(len(coding.fields.table)):
        start, end = coding.column_starts[field], coding.column_starts[field + 1]
        feature, values = coding.fields.table[field].feature, coding.values[start:end]
        find_bins(coding.coder, feature, values, coding.work, coding.codes[start:end])


@kernel
def dense_column(codes: DenseCodes, field: int, first_row: int, spare: Any) -> Any:
    """A field's codes for `len(spare)` rows from `first_row` on."""
    return codes.by_column[field][first_row : first_row + len(spare)]


@kernel
def sparse_column(codes: SparseCodes, field: int, first_row: int, spare: Any) -> Any:
    """As `dense_column`, written out into `spare`."""
    zero_code, rows = codes.zero_codes[field], codes.rows
    for row in range(len(spare)):
        spare[row] = zero_code
    value, end = codes.column_starts[field], codes.column_starts[field + 1]
    above = end
    while value < above:
        middle = (value + above) // 2
        value, above = (middle + 1, above) if rows[middle] < first_row else (value, middle)
    while value < end and rows[value] < first_row + len(spare):
        spare[rows[value] - first_row] = codes.codes[value]
        value += 1
    return spare
