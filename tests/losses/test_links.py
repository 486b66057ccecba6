import numpy as np
import pytest
from scipy import special

from stagewise.losses.links import apply_link


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("link", "sharpness"), [("softmax", 1), ("half_softmax", 2)])
def test_softmax_is_accurate_however_small_and_alike_for_any_batch(link, sharpness, order):
    scores = np.random.default_rng(0).normal(5000, 40, (600, 7)).copy(order)
    shares = apply_link(link, scores)
    np.testing.assert_allclose(shares, special.softmax(sharpness * scores, axis=1), rtol=1e-13)
    np.testing.assert_array_equal([apply_link(link, row[None])[0] for row in scores], shares)


def test_a_logistic_link_refuses_several_scores():
    with pytest.raises(ValueError, match="one score for each row, not 2"):
        apply_link("logistic", np.zeros((3, 2)))
