"""Reading one column out of NumPy, pandas, Arrow, polars or a list."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.data.column import Array, Column, Kind, empty_column
from stagewise.data.objects import (
    COMPLEX_REFUSAL,
    kind_of,
    level_texts,
    object_array,
    read_objects,
)

_MANY_LEVELS = 1000
_NUMPY_KINDS: dict[str, Kind] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: no instance exists before its library is loaded."""
    library = sys.modules.get(module)
    return library is not None and isinstance(
        value, tuple([getattr(library, name, ()) for name in classes])
    )


def is_dask(value: object) -> bool:
    return hasattr(type(value), "__dask_graph__")


def read_column(source: Any) -> Column:
    """Read a one-dimensional container."""
    if isinstance(source, np.ndarray):
        return _read_numpy(source)
    if isinstance(source, list | tuple):
        return read_objects(object_array(source))
    if is_instance(source, "pandas", "Series", "Index"):
        return _read_pandas(source)
    if is_instance(source, "pyarrow", "Array", "ChunkedArray"):
        return _read_arrow(source)
    if hasattr(source, "to_arrow"):
        if is_instance(source.dtype, "polars", "Float32", "Float64"):
            return _read_numpy(source.to_numpy())
        if str(source.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
            return read_column(source.to_list())
        return _read_arrow(source.to_arrow())
    return _read_numpy(np.asarray(source))


def read_as(column: Column, kind: Kind) -> Column:
    """The column without codes, if it holds this kind of value or text that spells it."""
    if column.kind in ("text", "mixed"):
        levels, codes = column.coded()
        parsed = object_array(parse_as(level, kind) for level in levels)
        column = read_objects(parsed).as_levels_of(codes)
    column = column.spread()
    if column.kind == kind or (kind, column.kind) == ("number", "boolean"):
        return column
    present = np.flatnonzero(~column.missing())
    if len(present):
        example = level_texts(column.kind, column.values[present[:1]])[0]
        raise ValueError(f"expected {kind}s, but found the {column.kind} {example}.")
    return empty_column(len(column))


_PARSERS: dict[Kind, tuple[Callable[[str], Any], ...]] = {
    "number": (int, float),
    "date": (dt.datetime.fromisoformat,),
    "time": (dt.time.fromisoformat,),
}


def parse_as(value: Any, kind: Kind) -> Any:
    """A value of this kind as it is, or the one that a text spells."""
    found = kind_of(value)
    if found == kind or (kind, found) == ("number", "boolean"):
        return value
    if isinstance(value, str) and "_" not in value:  # Python would read "1_2" as twelve.
        for parser in _PARSERS.get(kind, ()):
            with suppress(ValueError):
                return parser(value)
    raise ValueError(f"expected {kind}s, but found the {found} {str(value)[:80]!r}.")


def _read_numpy(values: Array) -> Column:
    if is_instance(values, "numpy.ma", "MaskedArray"):
        data, mask = np.ma.getdata(values), np.ma.getmaskarray(values)
        if data.dtype.kind in _NUMPY_KINDS:
            return replace(_read_numpy(data), mask=mask)
        return read_objects(np.where(mask, np.array(None), data.astype(object)))
    if values.dtype.kind == "c":
        raise ValueError(COMPLEX_REFUSAL)
    if values.dtype.kind not in _NUMPY_KINDS:
        return read_objects(values.astype(object, copy=False))
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return Column(_NUMPY_KINDS[values.dtype.kind], native)


def _read_pandas(series: Any) -> Column:
    if isinstance(dtype := series.dtype, np.dtype):
        return _read_numpy(series.values)
    array = series.array
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return _read_dictionary(array.codes, dtype.categories)
    if is_instance(dtype, "pandas", "DatetimeTZDtype"):
        return _read_numpy(np.asarray(array.tz_convert(None)))
    if is_instance(dtype, "pandas", "PeriodDtype"):
        return _read_numpy(np.asarray(array.to_timestamp()))
    if is_instance(array, "pandas.arrays", "ArrowExtensionArray"):
        return _read_arrow(array.__arrow_array__())
    if is_instance(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return replace(_read_numpy(values), mask=array.isna())
    return _read_numpy(np.asarray(array))


def _read_dictionary(codes: Array, levels: Any) -> Column:
    if len(levels) > max(len(codes), _MANY_LEVELS):  # A few rows need not read all the levels.
        used, positions = np.unique(np.maximum(codes, 0), return_inverse=True)
        codes, levels = np.where(codes < 0, -1, positions), levels.take(used)
    if is_instance(getattr(levels, "dtype", None), "pandas", "StringDtype"):
        # The categories of pandas are distinct, and never missing.
        return Column("text", np.asarray(levels.array, object), codes=codes.astype(np.intp))
    return read_column(levels).as_levels_of(codes)


def _read_arrow(array: Any) -> Column:
    import pyarrow as pa

    types, arrow_type = pa.types, array.type
    if array.null_count == len(array) and not types.is_primitive(arrow_type):
        return empty_column(len(array))
    if types.is_string_view(arrow_type):
        return _read_arrow(array.cast(pa.large_string()))
    is_text = types.is_string(arrow_type) or types.is_large_string(arrow_type)
    if is_text:
        array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if types.is_dictionary(array.type):
        indices = _read_arrow(array.indices)
        codes = indices.values.astype(np.intp)
        codes[indices.missing()] = -1
        if is_text:
            return Column("text", object_array(array.dictionary.to_pylist()), codes=codes)
        return _read_dictionary(codes, array.dictionary)
    if types.is_decimal(arrow_type):
        text = array.cast(pa.string())  # The direct cast to float64 is not correctly rounded.
        with suppress(pa.ArrowInvalid):
            return _read_arrow(text.cast(pa.int64()))
        return _read_arrow(text.cast(pa.float64()))
    return _read_arrow_buffers(array)


def _read_arrow_buffers(array: Any) -> Column:
    """View fixed-width values in place. Arrow's own `to_numpy` rounds integers that have gaps."""
    import pyarrow as pa

    types, arrow_type = pa.types, array.type

    def bits(buffer: Any) -> Array:
        stop = array.offset + len(array)
        unpacked = np.unpackbits(np.frombuffer(buffer, np.uint8), count=stop, bitorder="little")
        return unpacked[array.offset :].view(bool)

    def items(code: str) -> Array:
        width = arrow_type.bit_width // 8
        return np.frombuffer(array.buffers()[1], f"{code}{width}", len(array), array.offset * width)

    kind: Kind
    if types.is_boolean(arrow_type):
        kind, values = "boolean", bits(array.buffers()[1])
    elif types.is_floating(arrow_type):
        kind, values = "number", items("f")
    elif types.is_integer(arrow_type):
        kind, values = "number", items("i" if types.is_signed_integer(arrow_type) else "u")
    elif types.is_date(arrow_type):
        kind, values = "date", items("i").astype("M8[D]" if arrow_type == pa.date32() else "M8[ms]")
    elif types.is_timestamp(arrow_type):
        kind, values = "date", items("i").view(f"M8[{arrow_type.unit}]")
    elif types.is_duration(arrow_type) or types.is_time(arrow_type):
        kind = "time" if types.is_time(arrow_type) else "duration"
        values = items("i").astype(f"m8[{arrow_type.unit}]")
    else:
        return read_column(array.to_pylist())
    return Column(kind, values, ~bits(array.buffers()[0]) if array.null_count else None)
