"""Random draws as a hash of what they are for, so that no order of work can change them."""

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined


@inlined
def mix(key: int, item: int) -> int:
    """A new key from a key and a number (the SplitMix64 generator)."""
    state = np.uint64(key) + np.uint64(item + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(state ^ (state >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def uniform(key: int, item: int) -> float:
    """The draw in [0, 1) that belongs to `item` under `key`."""
    return (mix(key, item) & (2**53 - 1)) * 2.0**-53


class _Draws(Bundle):
    values: NDArray[np.float64]


def uniforms(seed: int, purpose: int, count: int, first: int = 0) -> NDArray[np.float64]:
    """The draws for `count` items from `first` on; each purpose has its own stream."""
    draws = _Draws(np.empty(count))
    _draw(draws, seed, purpose, first)
    return draws.values


@entry
def _draw(draws: _Draws, seed: int, purpose: int, first: int) -> None:
    key = mix(seed, -2 - purpose)
    for item in range(len(draws.values)):
        draws.values[item] = uniform(key, first + item)
