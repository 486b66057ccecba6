import numpy as np
import pytest

from stagewise.automatic.statistics import Queue, _rare_count, means_ahead
from stagewise.data.derived.cells import number_cells

RANDOM = np.random.default_rng(0)
CELLS, GROUPS = RANDOM.integers(0, 9, 400), RANDOM.integers(0, 70, 400)
SUMS, WEIGHTS = RANDOM.normal(size=400), RANDOM.uniform(0.5, 2, 400)


def batches(queue):
    found = np.empty(len(queue.rows), int)
    found[queue.rows] = np.repeat(np.arange(len(queue.starts) - 1), np.diff(queue.starts))
    return found


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_a_row_sees_only_earlier_batches(groups):
    queue = Queue.of(400, groups, seed=3, turn=0)
    sees = (batches(queue)[:, None] > batches(queue)) & (CELLS[:, None] == CELLS)
    found = means_ahead(queue, CELLS, 9, SUMS, WEIGHTS, 2.0)
    np.testing.assert_allclose(found, sees @ SUMS / (sees @ WEIGHTS + 2), atol=1e-12)
    assert groups is None or not (sees & (groups[:, None] == groups)).any()


def test_the_next_turn_reverses_the_queue_but_held_out_rows_stay_last():
    forward, backward = (batches(Queue.of(400, None, 3, turn, range(40))) for turn in (0, 1))
    assert min(forward[:40].min(), backward[:40].min()) > forward[40:].max()
    assert len(set(forward[40:] + backward[40:])) == 1


def test_cells_are_numbered_by_first_appearance():
    codes = RANDOM.integers(-50, 50, 999) << RANDOM.choice([0, 20, 55], 999)
    numbers, distinct, _ = number_cells(codes, len(codes))
    assert distinct.tolist() == list(dict.fromkeys(codes.tolist()))
    np.testing.assert_array_equal(distinct[numbers], codes)


@pytest.mark.parametrize(
    ("counts", "largest"),
    [([200, 1, 23, 2, 8, 50], 23), ([1] * 30 + [5, 90], 1), ([40, 41, 90], 40), ([3, 4], 4)],
)
def test_the_levels_that_count_as_new_hold_at_least_thirty_rows(counts, largest):
    assert _rare_count(np.array(counts)) == largest
