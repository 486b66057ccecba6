"""A user's table in, float features out; also labels, weights and groups."""

from stagewise.data.containers import as_table
from stagewise.data.labels import encode_labels, label_codes, labels_from_state, labels_to_state
from stagewise.data.schema import ColumnReading, Schema
from stagewise.data.table import Features, Table
from stagewise.data.target_statistics import Guide
from stagewise.data.vectors import as_numbers, as_weights, group_codes

__all__ = [
    "ColumnReading",
    "Features",
    "Guide",
    "Schema",
    "Table",
    "as_numbers",
    "as_table",
    "as_weights",
    "encode_labels",
    "group_codes",
    "label_codes",
    "labels_from_state",
    "labels_to_state",
]
