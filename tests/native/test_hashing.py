import itertools

import numpy as np
import pytest
from scipy import stats

from stagewise.native.hashing import uniforms


def split_mix(key, item):
    state = (key + (item + 1) * 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


@pytest.mark.parametrize(("seed", "purpose"), [(0, 0), (1, 3), (2**63 - 1, 1)])
def test_draws_are_those_of_split_mix(seed, purpose):
    key = split_mix(seed, -2 - purpose)
    expected = [split_mix(key, item) % 2**53 / 2**53 for item in range(100)]
    assert uniforms(seed, purpose, 100).tolist() == expected


def test_streams_are_uniform_and_unrelated():
    streams = [uniforms(*key, 20_001) for key in itertools.product(range(3), repeat=2)]
    assert min(stats.kstest(stream, "uniform").pvalue for stream in streams) > 1e-3
    shifted = [stream[start:][:20_000] for stream in streams for start in (0, 1)]
    assert np.abs(np.corrcoef(shifted) - np.eye(len(shifted))).max() < 0.03
