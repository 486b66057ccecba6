"""Read and write model files as the manual describes them, without the library."""

import json
import zlib

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr


def unpack(path):
    """The header and the arrays."""
    content = path.read_bytes()
    signature, line, body = content[:-4].split(b"\n", 2)
    assert signature == b"stagewise model"
    assert zlib.crc32(content[:-4]) == int.from_bytes(content[-4:], "little")
    header, arrays, start = json.loads(line), {}, 0
    for name, (description, shape) in header["arrays"].items():
        arrays[name] = np.ndarray(shape, descr_to_dtype(description), body, start).copy()
        start += (arrays[name].nbytes + 7) // 8 * 8
    return header, arrays


def listing(arrays):
    return {name: [dtype_to_descr(array.dtype), array.shape] for name, array in arrays.items()}


def pack(path, header, arrays):
    """Write a file whose checksum matches, whatever it holds."""
    content = b"stagewise model\n" + json.dumps(header).encode() + b"\n"
    for array in arrays.values():
        content += array.tobytes() + bytes(-array.nbytes % 8)
    path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
