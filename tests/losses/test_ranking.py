import itertools

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import ndcg_score

from stagewise.losses import LambdaMART, Objective, ndcg
from stagewise.native.team import Team

RNG = np.random.default_rng(0)
GRADES, SCORES = RNG.integers(4, size=3000).astype(float), RNG.normal(size=3000)
GROUPS = 3 * RNG.integers(200, size=3000)


def evaluated(team):
    objective = Objective(LambdaMART(5), GRADES, None, SCORES[None], team, GROUPS)
    return objective.update(), objective.gradients[0, :3000], objective.curvatures[0, :3000]


def test_ndcg_and_the_reported_loss_match_scikit_learn():
    queries = [group == GROUPS for group in np.unique(GROUPS)]
    expected = np.mean([ndcg_score([2 ** GRADES[q] - 1], [SCORES[q]], k=5) for q in queries])
    assert ndcg(GRADES, SCORES, GROUPS, 5) == pytest.approx(expected)
    assert evaluated(Team())[0] == pytest.approx(1 - expected)


def test_lambdas_weigh_each_pair_by_what_a_swap_does_to_ndcg():
    rows = np.flatnonzero(GROUPS == 0)
    grades, scores, expected = GRADES[rows], SCORES[rows], np.zeros((2, len(rows)))
    pull = 0
    for i, j in itertools.permutations(range(len(rows)), 2):
        if grades[i] > grades[j]:
            swapped = scores.copy()
            swapped[[i, j]] = scores[[j, i]]
            before, after = (ndcg(grades, s, 0 * rows, 5) for s in (scores, swapped))
            stake = abs(after - before) / (0.01 + abs(scores[i] - scores[j]))
            upset = expit(scores[j] - scores[i])
            expected[:, [i, j]] += stake * upset * np.array([[-1, 1], [1 - upset, 1 - upset]])
            pull += 2 * stake * upset
    found = np.array(evaluated(Team())[1:])[:, rows]
    np.testing.assert_allclose(found, expected * np.log2(1 + pull) / pull, atol=1e-12)


def test_threads_change_no_bit():
    with Team(2) as team:
        np.testing.assert_equal(evaluated(team), evaluated(Team()))


def test_tied_scores_earn_nothing_from_the_order_of_rows():
    assert ndcg([1, 0], [0, 0], [0, 0], 1) == ndcg([0, 1], [0, 0], [0, 0], 1) == 0
