"""The operations of a `Share`, between threads that stand for processes."""

import operator
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest

from stagewise.cluster.reduction import Butterfly
from stagewise.sharing import ALONE, Share
from stagewise.sharing.selection import value_at, weighted_quantiles


def together(size, work):
    """What `work(rank, peers)` gives in each thread, and the bytes of arrays that each received."""
    received = Counter()
    queues = {(a, b): SimpleQueue() for a in range(size) for b in range(size)}

    def run(rank):
        def receive(sender):
            value = queues[sender, rank].get(timeout=60)
            received[rank] += getattr(value, "nbytes", 0)
            return value

        def send(receiver, value):
            queues[rank, receiver].put(value.copy() if hasattr(value, "copy") else value)

        return work(rank, Butterfly(SimpleNamespace(send=send, receive=receive), rank, size, []))

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size))), received


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 8, 13, 64])
def test_what_a_process_receives_does_not_grow_with_their_number(size):
    arrays = np.random.default_rng(size).integers(-(2**50), 2**50, (size, 3, 20_001))
    totals, received = together(size, lambda rank, peers: peers.add(arrays[rank]))
    assert all(np.array_equal(total, arrays.sum(axis=0)) for total in totals)
    assert max(received.values(), default=0) <= (2.1 + (size.bit_count() > 1)) * arrays[0].nbytes
    ranks, _ = together(size, lambda rank, peers: peers.combine({rank}, operator.or_))
    assert ranks == [set(range(size))] * size


@pytest.mark.parametrize("seed", range(6))
def test_answers_are_those_of_the_whole_table(seed):
    rng, size = np.random.default_rng(seed), 2 + seed
    sizes = rng.choice([0, 1, 40, 700], 3 * size)
    ranks = rng.permutation(np.arange(len(sizes)) % size)
    n_rows = sizes.sum()
    values, weights = (rng.normal(size=n_rows) * 9).round(seed), rng.lognormal(0, 3, n_rows)
    integers, levels = rng.integers(-(2**63), 2**63, n_rows), [0.01, 0.5, 0.9]

    def answers(share, rows):
        own, kept = values[rows], np.flatnonzero(values[rows] > 12)
        return [
            weighted_quantiles(own, None, levels, share).tolist(),
            value_at(integers[rows], 0.3, share),
            share.pick(own, np.arange(0, n_rows, 7)).tolist(),
            share.of(kept).gather(own[kept]).tolist(),
            weighted_quantiles(own, weights[rows], levels, share).tolist(),
            share.mean(own, weights[rows]),
            share.gather(share.uniforms(1, 2, len(own))).tolist(),
        ]

    def work(rank, peers):
        share = Share(peers, sizes, np.flatnonzero(ranks == rank))
        return answers(share, np.repeat(ranks, sizes) == rank)

    expected = answers(ALONE, slice(None))
    assert together(size, work)[0] == [expected] * size
    assert expected[:5] == [
        np.quantile(values, levels, method="averaged_inverted_cdf").tolist(),
        np.sort(integers)[int(0.3 * (n_rows - 1))],
        values[::7].tolist(),
        values[values > 12].tolist(),
        np.quantile(values, levels, method="inverted_cdf", weights=weights).tolist(),
    ]


def test_a_resumed_fit_does_not_compute_what_the_journal_holds():
    journal = ["first"]
    peers = Butterfly(None, 0, 1, journal)
    assert [peers.once(lambda: 1 / 0), peers.once(lambda: "second")] == journal
