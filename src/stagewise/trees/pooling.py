"""Add other processes' rows to the counts and histograms of a tree that is being grown."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from stagewise.sharing import Share
from stagewise.trees.frontier import IS_CUT_OFF, POOL_HISTOGRAMS

_CALLBACK = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)


class Pool:
    """The compiled grower calls `address` at each step. The arrays are those of its `Frontier`."""

    def __init__(
        self,
        share: Share,
        histograms: NDArray[np.int64],
        requests: NDArray[np.void],
        splits: NDArray[np.void],
        leaves: NDArray[np.void],
        state: NDArray[np.int64],
    ) -> None:
        errors: list[BaseException] = []
        slots, parents, counts = requests["slot"], splits["leaf"], leaves["n_rows"]

        def add(what: int, start: int, end: int) -> None:
            if errors:
                return
            try:
                if what == POOL_HISTOGRAMS:
                    histograms[slots[start:end]] = share.add(histograms[slots[start:end]])
                else:
                    children = np.append(parents[start:end], np.arange(start, end) + 1)
                    counts[children] = share.add(counts[children])
            except BaseException as error:  # It cannot pass through compiled code.
                errors.append(error)
                state[IS_CUT_OFF] = 1

        self._errors, self._callback = errors, _CALLBACK(add)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def check(self) -> None:
        """Raise whatever cut the latest tree short."""
        if self._errors:
            raise self._errors.pop()
