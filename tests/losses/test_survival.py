import numpy as np
import pytest

from stagewise.losses import Cox, concordance


@pytest.mark.parametrize("n_risks", [1, 4, 8, 500])
def test_concordance_counts_every_comparable_pair(n_risks):
    time, event, risk = np.random.default_rng(0).integers([[20], [2], [n_risks]], size=(3, 300))
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    credit = (np.sign(risk[:, None] - risk) + 1) / 2
    expected = credit[outlasts & (event[:, None] == 1)].mean()
    assert concordance(time, event, risk) == pytest.approx(expected)


def test_a_structured_target_may_hold_its_event_first():
    y = np.array([(True, 5.0), (False, 7.0)], [("status", bool), ("days", float)])
    assert Cox().read_targets(y, "y", 2).tolist() == [[5, 1], [7, 0]]
