import numpy as np
import pytest

from stagewise.boosting.holdout import hold_out


@pytest.mark.parametrize("seed", range(40))
def test_groups_stay_whole_and_no_class_leaves_the_training_rows(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(1, 300))
    classes = np.unique(rng.zipf(2, n_rows), return_inverse=True)[1]
    groups = rng.integers(0, rng.integers(1, 60), n_rows) * 7
    kept, held = hold_out(n_rows, rng.uniform(0.1, 0.9), seed, classes, groups)
    assert sorted([*kept, *held]) == list(range(n_rows))
    assert not set(groups[kept]) & set(groups[held])
    assert set(classes[kept]) == set(classes)


def test_each_class_gives_its_share():
    sizes = np.array([2000, 300, 20, 1])
    classes = np.random.default_rng(0).permutation(np.repeat(range(4), sizes))
    held = hold_out(len(classes), 0.15, 0, classes)[1]
    np.testing.assert_allclose(np.bincount(classes[held], minlength=4), 0.15 * sizes, atol=0.5)


def test_the_share_is_of_rows_whatever_the_sizes_of_groups():
    groups = np.repeat(range(300), np.random.default_rng(0).integers(1, 40, 300))
    held = hold_out(len(groups), 0.2, 0, groups=groups)[1]
    assert len(held) == pytest.approx(0.2 * len(groups), abs=20)


def test_the_seed_alone_decides():
    first, again, other = (set(hold_out(2000, 0.5, seed)[1]) for seed in (0, 0, 1))
    assert first == again
    assert len(first & other) == pytest.approx(500, abs=60)
