import numpy as np
import pytest

from stagewise.theory import MarginDistribution, margins_from_scores


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_one_score_per_row_is_signed_by_the_label(shape):
    scores = np.reshape([2.0, 2.0, -0.5], shape)
    assert margins_from_scores(scores, [1, 0, 0]).tolist() == [2, -2, 0.5]


@pytest.mark.parametrize("n_classes", [2, 5])
def test_several_scores_give_the_true_class_minus_the_best_other(n_classes):
    rng = np.random.default_rng(0)
    scores, codes = rng.integers(-3, 3, (50, n_classes)), rng.integers(n_classes, size=50)
    expected = [row[c] - np.delete(row, c).max() for row, c in zip(scores, codes, strict=True)]
    assert margins_from_scores(scores, codes).tolist() == expected


@pytest.mark.parametrize(
    ("scores", "codes", "message"),
    [
        ([1, 2], [1, -1], "from 0 to 1, got -1"),
        ([[1, 2, 3]], [3], "from 0 to 2, got 3"),
        ([1], [0.5], "got 0.5"),
        ([1, 2], [1], "codes has 1 values"),
        ([np.nan], [1], "scores must not hold missing"),
        ([[[1]]], [1], "shape"),
    ],
)
def test_bad_scores_and_codes_are_named(scores, codes, message):
    with pytest.raises(ValueError, match=message):
        margins_from_scores(scores, codes)


def test_distribution():
    margins = np.array([0.5, -0.25, 0.0, 1.0, -0.25])
    distribution = MarginDistribution(margins)
    margins[:] = 9
    assert distribution.minimum == -0.25
    assert distribution.share_at_or_below(0) == 0.6
    assert distribution.share_at_or_below([-1, -0.25, 1]).tolist() == [0, 0.4, 1]
    assert distribution.quantile([0, 0.4, 0.5, 1]).tolist() == [-0.25, -0.25, 0, 1]
    assert distribution.lowest_rows(3).tolist() == [1, 4, 2]
    assert len(distribution.lowest_rows(100)) == len(distribution) == 5
    assert "60.00% at or below 0" in repr(distribution)


def test_distribution_refuses_bad_arguments():
    with pytest.raises(ValueError, match="non-empty"):
        MarginDistribution([])
    with pytest.raises(ValueError, match="between 0 and 1"):
        MarginDistribution([1]).quantile(50)
    with pytest.raises(ValueError, match="count"):
        MarginDistribution([1]).lowest_rows(-1)
