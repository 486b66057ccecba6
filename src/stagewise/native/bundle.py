"""Named arrays and numbers that Python and kernels share through one pointer."""

import array
import ctypes
import functools
import hashlib
import math
import struct
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from typing import Any, ClassVar, NoReturn, dataclass_transform

import numpy as np

FIELD_SIZE = 32  # An address and up to three lengths, or one number.
_pack_array = [struct.Struct(f"={1 + ndim}q{24 - 8 * ndim}x").pack for ndim in range(4)]
_pack_integer, _pack_float = _pack_array[0], struct.Struct("=d24x").pack
_pointer_at = ctypes.c_size_t.from_address
_DATA_OFFSET = object.__basicsize__


class Constant(int):
    """An integer field that kernels are compiled for, so that it can set a vector's width."""


class Layout:
    """What kernels are compiled for: the kind of each field of a bundle.

    A kind is `int`, `float`, a constant's value, an array's `(dtype, ndim)` or another layout.
    """

    def __init__(self, name: str, kinds: dict[str, Any]) -> None:
        self.kinds = kinds
        # A dtype's `repr` is slow.
        plain = [(_spell(k[0]), k[1]) if isinstance(k, tuple) else k for k in kinds.values()]
        self.name = f"{name}_{hashlib.sha256(repr([*kinds, *plain]).encode()).hexdigest()[:24]}"

    def __repr__(self) -> str:
        return self.name


def _spell(dtype: np.dtype[Any]) -> object:
    if dtype.subdtype:
        return _spell(dtype.base), dtype.shape
    members = [(name, _spell(kind), at) for name, (kind, at, *_) in (dtype.fields or {}).items()]
    return dtype.str, dtype.isalignedstruct, members


@functools.cache
def _layout(name: str, names: tuple[str, ...], *kinds: Any) -> Layout:
    return Layout(name, dict(zip(names, kinds, strict=True)))


@dataclass_transform(frozen_default=True)
class Bundle:
    """Base for frozen records of contiguous arrays, numbers and other bundles.

    Kernels read the fields by name, and may write into the arrays.
    """

    layout: Layout
    address: int
    _names: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        # A dataclass, so that `replace` works. Generating its methods, or a docstring, would take
        # much of the package's import time.
        cls.__doc__ = cls.__doc__ or cls.__name__
        declared = fields(dataclass(init=False, eq=False, repr=False)(cls))  # type: ignore[arg-type]
        cls._names = tuple(field.name for field in declared)
        cls._defaults = {f.name: f.default for f in declared if f.default is not MISSING}

    def __init__(self, *values: Any, **named: Any) -> None:
        if named or len(values) != len(self._names):
            values = self._in_order(values, named)
        kinds: list[Any] = []
        words = []
        for value in values:
            if isinstance(value, np.ndarray):
                flags = value.flags
                if not (flags.c_contiguous and flags.aligned):
                    raise ValueError("kernels take contiguous, aligned arrays only")
                kinds.append((value.dtype, ndim := value.ndim))
                words.append(_pack_array[ndim](address_of(value), *value.shape))
            elif isinstance(value, Bundle):
                kinds.append(value.layout)
                words.append(_pack_integer(value.address))
            elif isinstance(value, float):
                kinds.append(float)
                words.append(_pack_float(value))
            else:
                kinds.append(int(value) if isinstance(value, Constant) else int)
                words.append(_pack_integer(value))
        own, memory = vars(self), array.array("q", b"".join(words))
        own.update(zip(self._names, values, strict=True))
        own["layout"] = _layout(type(self).__name__, self._names, *kinds)
        own["address"], own["_memory"] = memory.buffer_info()[0], memory

    def _in_order(self, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest, known = self._names[len(values) :], self._defaults | named
        if len(values) > len(self._names) or not named.keys() <= set(rest) <= known.keys():
            raise TypeError(f"{type(self).__name__} takes each of {', '.join(self._names)} once")
        return *values, *map(known.__getitem__, rest)

    def __setattr__(self, name: str, *_: object) -> NoReturn:
        raise FrozenInstanceError(f"kernels would not see a change of the field {name!r}")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in a copy, so it is built afresh.
        return type(self), tuple(getattr(self, name) for name in self._names)


def address_of(values: np.ndarray) -> int:
    """`values.ctypes.data`, several times faster: NumPy's C interface fixes where that is kept."""
    return _pointer_at(id(values) + _DATA_OFFSET).value


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % 64)
