import numpy as np
import pytest
from scipy import special

from stagewise import losses
from stagewise.losses import Custom, Objective, resolve
from stagewise.losses.calculus import COMPOSITES, DERIVATIVES
from stagewise.losses.expressions import function_named
from stagewise.native.team import Team

RNG = np.random.default_rng(0)
N = 1301
Y, WEIGHTS = RNG.gamma(3, size=N), RNG.uniform(0.5, 2, N)
CODES = RNG.integers(3, size=N).astype(np.int16)
BALANCED = (np.arange(N - 1) % 2).astype(np.int16)
RULES = sorted((set(COMPOSITES) | set(DERIVATIVES)) - {"where", "polygamma"})


def at(loss, targets, scores):
    objective = Objective(loss, targets, None, scores, Team())
    n = len(targets)
    return objective.update(), objective.gradients[:, :n], objective.curvatures[:, :n]


@pytest.mark.parametrize("name", RULES)
def test_every_operation_has_its_value_and_derivatives(name):
    operation = function_named(name)

    def function(y, f):
        operands = [f, f * f * y][: operation.nin]
        if name.startswith(("logical", "bitwise", "invert")):
            operands = [operand > 0.4 for operand in operands]
        return operation(*operands) * f + 1e4 * f * f

    f, step = np.random.default_rng(1).uniform(0.2, 0.8, 300), 1e-6
    y, loss = Y[:300] + 0.1, Custom(function)
    value, gradients, curvatures = at(loss, y, f[None])
    assert value == pytest.approx(function(y, f).mean(), rel=1e-13)
    slopes = (function(y, f + step) - function(y, f - step)) / (2 * step)
    np.testing.assert_allclose(gradients[0], slopes, atol=1e-4, rtol=0)
    above, below = (at(loss, y, f[None] + side)[1] for side in (step, -step))
    np.testing.assert_allclose(curvatures, (above - below) / (2 * step), atol=1e-3, rtol=0)


def softmax_loss(y, f):
    return np.logaddexp.reduce(f, axis=1) - f[np.arange(len(y)), y]


def stable_log_loss(y, f):
    return np.maximum(0, f) - y * f + np.log1p(np.exp(-abs(f)))


def squared_by_hand(y, f):
    return np.asarray(y - f) ** 2 / 2


TWINS = [
    *[
        (loss, twin, Y + shift)
        for shift in (0, 1000)
        for loss, twin in [
            (lambda y, f: (y - f) ** 2 / 2, losses.Squared()),
            (Custom(squared_by_hand, derivatives=lambda y, f: (f - y, 1)), losses.Squared()),
            (lambda y, f: np.abs(y - f), losses.Absolute()),
            (lambda y, f: np.maximum(0.9 * (y - f), 0.1 * (f - y)), losses.Quantile(0.9)),
            (lambda y, f: np.where(y > f, 0.2, -0.8) * (y - f), losses.Quantile(0.2)),
            (Custom(lambda y, f: np.exp(f) - y * f, np.exp), losses.Poisson()),
        ]
    ],
    (lambda y, f: np.logaddexp(0, f) - y * f, losses.Log(), CODES % 2),
    (stable_log_loss, losses.Log(), BALANCED),
    (softmax_loss, losses.Softmax(3), CODES),
]


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize(("loss", "twin", "y"), TWINS)
def test_a_hand_written_loss_settles_as_its_built_in_twin(loss, twin, y, extras):
    n_classes = y.max() + 1 if y.dtype == np.int16 else 0
    loss = resolve(loss, twin.tasks[0], int(n_classes))
    offset = np.random.default_rng(2).normal(0, 0.3, (len(y), twin.n_outputs(y)))
    given = (y, WEIGHTS[: len(y)], offset) if extras else (y,)
    (loss, base), (twin, twin_base) = loss.fitted_to(*given), twin.fitted_to(*given)
    for name in "link", "smooth", "quantiles", "slope", "max_step":
        assert getattr(loss, name) == getattr(twin, name)
    assert loss.stiffnesses == pytest.approx(twin.stiffnesses)
    own, twins = (at(a, y, b[:, None] + 0 * y) for a, b in [(loss, base), (twin, twin_base)])
    np.testing.assert_allclose(own[1:], twins[1:], atol=1e-7)


def test_a_kinked_loss_gets_its_exact_constant_and_a_secant_for_stiffness():
    loss, base = Custom(lambda y, f: np.maximum(y, f) - np.minimum(y, f)).fitted_to(Y * 1e6)
    assert not loss.smooth
    assert base == pytest.approx(np.median(Y) * 1e6, rel=1e-12)
    twin, _ = losses.Absolute().fitted_to(Y * 1e6)
    assert loss.stiffnesses == pytest.approx(twin.stiffnesses, rel=0.01)


def test_several_scores_find_a_mean_and_scale():
    def normal(y, f):
        mean, log_scale = f.T
        return log_scale + ((y - mean) / np.exp(log_scale)) ** 2 / 2

    y = Y * 100 + 1000
    _, base = Custom(normal, n_scores=2).fitted_to(y)
    assert base == pytest.approx([y.mean(), np.log(y.std())])


def test_a_link_of_ones_own_gives_both_classes():
    probit = Custom(lambda y, f: -special.log_ndtr((2 * y - 1) * f), special.ndtr)
    loss, base = probit.fitted_to(CODES % 2)
    assert loss.link(base[None])[0] == pytest.approx(np.bincount(CODES % 2) / N)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, f: np.tan(y - f) ** 2, "uses tan"),
        (lambda y, f: np.asarray(y - f) ** 2, "into an array"),
        (lambda y, f: np.mean((y - f) ** 2), "one value for each row"),
        (lambda y, f: (y - f) ** 2 / y.mean(), "row by row"),
        (lambda y, f: (y - f) ** 2 / len(y), "row by row"),
        (lambda y, f: WEIGHTS * (y - f) ** 2, "row by row"),
        (lambda y, f: np.log(-y) * f, "not finite"),
        (lambda y, f: y - f, "unbounded below"),
        (lambda y, f: -((y - f) ** 2), "unbounded below"),
        (lambda y, f: np.exp(f) - (y - 1) * f, "unbounded below"),
        (lambda y, f: y * y, "does not depend"),
        (Custom(squared_by_hand, derivatives=lambda y, f: (y - f, 1)), "finite differences"),
        (Custom(squared_by_hand, derivatives=lambda y, f: f - y), "a pair"),
    ],
)
def test_a_faulty_loss_is_refused_with_its_fault(loss, message):
    with pytest.raises((ValueError, TypeError), match=message):
        resolve(loss, "regression").fitted_to(Y)
