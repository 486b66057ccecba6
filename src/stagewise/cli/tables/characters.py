"""Questions about all the text of an array at once, far quicker than asking cell by cell."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

LAST_ASCII = 127


def _bytes(cells: pa.StringArray) -> NDArray[np.uint8]:
    """Those of the cells, and any that null cells still hide."""
    _, offsets, text = cells.buffers()
    if not len(cells) or text is None:
        return np.empty(0, np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return np.frombuffer(text, np.uint8)[ends[0] : ends[-1]]


def may_hold(cells: pa.StringArray, character: str) -> bool:
    return character.encode() in _bytes(cells).tobytes()


def byte_range(cells: pa.StringArray) -> tuple[int, int]:
    """No cell has a byte below the first or above the second."""
    text = _bytes(cells)
    return int(text.min(initial=255)), int(text.max(initial=0))
