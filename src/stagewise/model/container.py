"""A file of a JSON header and named arrays, under one checksum.

It holds a signature line, the header as a line of JSON, each array's bytes in C order and padded to
a multiple of eight, and the CRC-32 of all that. The arrays that are read are views of the bytes.
"""

import functools
import json
import math
import os
import zlib
from collections.abc import Mapping
from io import BufferedReader
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.files import atomic_write

MOST_BYTES = 4 << 30
_SIGNATURE = b"stagewise model\n"
_ALIGNMENT = 8
_CHECKSUM_BYTES = 4


class Refusal(Exception):
    """A file that may be whole, but cannot be opened."""


def write_container(
    path: str | os.PathLike[str], header: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    listing, parts = {}, list[Any]()
    for name, array in arrays.items():
        listing[name] = _described(array.dtype), array.shape
        parts += array.ravel().view(np.uint8), bytes(-array.nbytes % _ALIGNMENT)
    parts.insert(0, _SIGNATURE + json.dumps(header | {"arrays": listing}).encode() + b"\n")
    if sum(map(len, parts)) + _CHECKSUM_BYTES > MOST_BYTES:
        raise ValueError(f"the model is larger than the limit of {MOST_BYTES >> 30} GiB")
    content = bytearray().join([*parts, bytes(_CHECKSUM_BYTES)])  # One write is quicker than many.
    checksum = zlib.crc32(memoryview(content)[:-_CHECKSUM_BYTES])
    content[-_CHECKSUM_BYTES:] = checksum.to_bytes(_CHECKSUM_BYTES, "little")
    with atomic_write(path) as file:
        file.write(content)


@functools.lru_cache
def _described(dtype: np.dtype[Any]) -> object:
    return dtype.descr if dtype.names else dtype.str  # NumPy works `descr` out in Python.


def read_container(file: BufferedReader) -> tuple[dict[str, Any], NDArray[np.uint8]]:
    """The header and the arrays' bytes, once the checksum has matched."""
    size = os.fstat(file.fileno()).st_size
    if file.read(len(_SIGNATURE)) != _SIGNATURE:
        raise ValueError("it does not start as one")
    if not file.seekable():
        raise Refusal("is a pipe, whose length is unknown; copy it to a file first")
    if size > MOST_BYTES:
        raise Refusal(f"is larger than the limit of {MOST_BYTES >> 30} GiB")
    line = file.readline()
    body = np.empty(max(0, size - len(_SIGNATURE) - len(line) - _CHECKSUM_BYTES), np.uint8)
    file.readinto(body.data)
    checksum = zlib.crc32(body.data, zlib.crc32(line, zlib.crc32(_SIGNATURE)))
    if file.read(_CHECKSUM_BYTES) != checksum.to_bytes(_CHECKSUM_BYTES, "little"):
        raise ValueError("its checksum does not match")
    return json.loads(line), body


def arrays_in(header: dict[str, Any], body: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    """Views of the bytes that `read_container` gave."""
    arrays, start = {}, 0
    for name, (description, shape) in header["arrays"].items():
        dtype = description if isinstance(description, str) else list(map(tuple, description))
        # `frombuffer` refuses Python objects, and anything that reaches beyond the bytes.
        array = np.frombuffer(body, dtype, math.prod(shape), start)
        arrays[name] = array.reshape(shape)
        start += array.nbytes + -array.nbytes % _ALIGNMENT
    if start != len(body):
        raise ValueError("its arrays do not fill it")
    return arrays
