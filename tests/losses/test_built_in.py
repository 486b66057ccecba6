import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.metrics import mean_tweedie_deviance

from stagewise import losses
from stagewise.losses import NAMES, Objective, resolve
from stagewise.native.team import Team

RNG = np.random.default_rng(0)
N = 203
AMOUNTS, COUNTS = RNG.gamma(3, size=N), RNG.poisson(2, N).astype(float)
CODES = RNG.integers(3, size=N).astype(np.int16)
SURVIVAL = np.column_stack([COUNTS, CODES > 0]).astype(float)
WEIGHTS, LEVELS = RNG.uniform(0.5, 2, N), np.array([0.1, 0.5, 0.8])


def mean_of(formula):
    def mean(y, f, weights):
        by_row = formula(y.reshape(N, -1), f).reshape(N, -1).sum(axis=1)
        return np.average(by_row, weights=weights)

    return mean


def deviance(power):
    return lambda y, f, w: mean_tweedie_deviance(y, np.exp(f), sample_weight=w, power=power) / 2


def cox(y, f, weights):
    at_risk = (y[:, 0] >= y[:, :1]) @ (weights * np.exp(f[:, 0]))
    return np.average(y[:, 1] * (np.log(at_risk) - f[:, 0]), weights=weights)


def focal(y, f):
    right = special.expit((2 * y - 1) * f)
    return -((1 - right) ** 1.5) * np.log(right)


def softmax(y, f):
    return -np.take_along_axis(special.log_softmax(f, axis=1), y, 1)


def gaussian(y, f):
    return -stats.norm.logpdf(y[:, 0], f[:, 0], np.exp(f[:, 1]))


def pinball(y, f):
    return np.maximum(LEVELS * (y - f), (LEVELS - 1) * (y - f))


CASES = [
    (losses.Squared(), AMOUNTS, mean_of(lambda y, f: (y - f) ** 2 / 2)),
    (losses.Squared(), SURVIVAL, mean_of(lambda y, f: (y - f) ** 2 / 2)),
    (losses.Absolute(), AMOUNTS, mean_of(lambda y, f: abs(y - f))),
    (losses.Huber(0.7), AMOUNTS, mean_of(lambda y, f: special.huber(0.7, y - f))),
    (losses.LogCosh(2), AMOUNTS, mean_of(lambda y, f: 4 * np.log(np.cosh((y - f) / 2)))),
    (losses.Quantile(LEVELS), AMOUNTS, mean_of(pinball)),
    (losses.Poisson(), COUNTS, deviance(1)),
    (losses.Gamma(), AMOUNTS, deviance(2)),
    (losses.Tweedie(1.3), COUNTS, deviance(1.3)),
    (losses.Gaussian(), AMOUNTS, mean_of(gaussian)),
    (losses.Log(), CODES % 2, mean_of(lambda y, f: np.logaddexp(0, f) - y * f)),
    (losses.Softmax(3), CODES, mean_of(softmax)),
    (losses.Exponential(), CODES % 2, mean_of(lambda y, f: np.exp((1 - 2 * y) * f))),
    (losses.Focal(1.5), CODES % 2, mean_of(focal)),
    (losses.Cox(), SURVIVAL, cox),
]
each_loss = pytest.mark.parametrize(
    ("loss", "y", "oracle"), CASES, ids=[type(case[0]).__name__ for case in CASES]
)


def normal(loss, y, seed=1):
    return np.random.default_rng(seed).normal(0, 0.5, (N, loss.n_outputs(y)))


def evaluated(loss, y, f, weights=WEIGHTS, team=None):
    objective = Objective(loss, y, weights, f.T.copy(), team or Team())
    n = len(y)
    return objective.update(), objective.gradients[:, :n].T, objective.curvatures[:, :n].T


@each_loss
def test_value_and_gradient_match_an_independent_formula(loss, y, oracle):
    f, direction = normal(loss, y), normal(loss, y, 2) * 1e-6
    value, gradients, curvatures = evaluated(loss.fitted_to(y)[0], y, f)
    assert value == pytest.approx(oracle(y, f, WEIGHTS), rel=1e-12)
    rise = oracle(y, f + direction, WEIGHTS) - oracle(y, f - direction, WEIGHTS)
    assert (gradients * direction).sum() / WEIGHTS.sum() == pytest.approx(rise / 2, 1e-5, 0)
    assert (curvatures >= 0).all()


@each_loss
def test_curvature_is_the_gradients_slope_or_a_stated_stand_in(loss, y, oracle):
    loss, f = loss.fitted_to(y)[0], normal(loss, y)
    step = 1e-6 * (np.arange(f.shape[1]) == 0)
    exact = (evaluated(loss, y, f + step)[1] - evaluated(loss, y, f - step)[1])[:, 0] / 2e-6
    curvatures = evaluated(loss, y, f)[2][:, 0]
    if not loss.smooth:
        assert curvatures == pytest.approx(loss.stiffnesses[0] * WEIGHTS)
    elif isinstance(loss, losses.Huber | losses.LogCosh | losses.Focal | losses.Cox):
        assert (curvatures >= exact - 1e-6).all()
    else:
        assert curvatures == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("has_offset", [False, True])
@each_loss
def test_scipy_finds_no_better_constant(loss, y, oracle, has_offset):
    offset = normal(loss, y) * has_offset
    _, base = loss.fitted_to(y, WEIGHTS, offset if has_offset else None)
    found = optimize.minimize(lambda x: oracle(y, offset + x, WEIGHTS), base + 0.1)
    assert oracle(y, offset + base, WEIGHTS) <= found.fun + 1e-12


@each_loss
def test_threads_and_pickling_change_no_bit(loss, y, oracle):
    rows = np.arange(5000) % N
    loss, f = loss.fitted_to(y)[0], normal(loss, y)[rows]
    with Team(2) as team:
        shared = evaluated(pickle.loads(pickle.dumps(loss)), y[rows], f, None, team)
    np.testing.assert_equal(shared, evaluated(loss, y[rows], f, None))


@pytest.mark.filterwarnings("error")
@each_loss
def test_overflow_is_quiet_and_never_looks_like_progress(loss, y, oracle):
    loss, f = loss.fitted_to(y)[0], normal(loss, y)
    assert not evaluated(loss, y, f * 1e300)[0] < evaluated(loss, y, f)[0]


@pytest.mark.parametrize("name", ["squared", "absolute", "huber", "log_cosh", "quantile"])
def test_newton_steps_follow_the_targets_units(name):
    def step(y):
        loss, base = resolve(name, "regression").fitted_to(y)
        _, gradients, curvatures = evaluated(loss, y, np.full((N, 1), base), None)
        return gradients[:9].sum() / (curvatures[:9].sum() + loss.stiffnesses[0])

    assert step(AMOUNTS * 1024 + 2**20) == pytest.approx(step(AMOUNTS) * 1024, rel=0.01)


def test_names_resolve_within_their_task_only():
    assert all(task in resolve(name, task, 2).tasks for task in NAMES for name in NAMES[task])
    assert resolve(None, "classification", 4) == losses.Softmax(4)
    for wrong in "log", "mse", losses.Log(), losses.Squared, 3:
        with pytest.raises(ValueError, match="'squared', 'absolute'"):
            resolve(wrong, "regression")


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: resolve("focal", "classification", 3), "two classes"),
        (lambda: losses.Quantile([0.9, 0.1]), "must rise"),
        (lambda: losses.Quantile(90), "below 1"),
        (lambda: losses.Huber(0), "delta"),
        (lambda: losses.Tweedie(2), "power"),
        (lambda: losses.Poisson().read_targets([1, -1], "y", 2), "negative.*row 1"),
        (lambda: losses.Gamma().read_targets([0, 1], "y", 2), "above 0.*row 0"),
        (lambda: losses.Cox().read_targets([3, 1], "y", 2), "time and event"),
        (lambda: losses.Cox().read_targets([[1, 5], [0, 7]], "y", 2), "0 or 1"),
    ],
)
def test_bad_settings_and_targets_are_named(act, message):
    with pytest.raises(ValueError, match=message):
        act()
