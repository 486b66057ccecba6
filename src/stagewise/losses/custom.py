"""A loss that a user writes in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import LOG_STEP, Loss, read_columns
from stagewise.losses.calculus import differentiate, where
from stagewise.losses.checks import Trial, agree, as_given, check_link, checked_shape
from stagewise.losses.expressions import Node, as_node, leaf
from stagewise.losses.links import LINKS, Link, identity
from stagewise.losses.rows import Evaluation, Floats, LossRows, Stored
from stagewise.losses.shapes import as_pinball, flattens_out, is_smooth
from stagewise.losses.start import Probe, Sample, minimise
from stagewise.losses.tape import compile_tape, evaluate
from stagewise.losses.tracing import ROW_BY_ROW, trace
from stagewise.native.team import Team
from stagewise.warning import warn

_CHUNK = 16384  # Rows given to NumPy at a time, so that its temporaries stay in cache.
_TOO_NARROW = (
    "the loss has almost no slope at most rows' residuals, so the model may learn little; "
    "write it in terms of (y - f) / s, with s near the size of a usual error"
)


@dataclass(frozen=True)
class _OwnLink:
    """Gives a user's link the scores as the loss saw them."""

    function: Link
    for_classes: bool

    def __call__(self, scores: Floats) -> Floats:
        result = np.asarray(self.function(identity(scores)), np.float64)
        is_share = self.for_classes and result.ndim == 1
        return np.column_stack([1 - result, result]) if is_share else result


@dataclass(frozen=True)
class Custom(Loss):
    """`function(y, f)` gives each row's loss, and is differentiated automatically.

    `link` turns scores into predictions: a name such as "exp", or a function. `derivatives(y, f)`
    may give the gradient and curvature by hand. With several `n_scores`, f is (row, score).
    """

    function: Callable[..., Any]
    link: str | Link | None = None  # type: ignore[assignment]
    derivatives: Callable[..., tuple[Any, Any]] | None = None
    n_scores: int = 1

    tasks = ("regression", "classification")
    may_overshoot = True

    def __post_init__(self) -> None:
        if not callable(self.function) or not callable(self.derivatives or self.function):
            raise TypeError("Custom's function and derivatives must be functions of (y, f)")
        if not (self.link is None or callable(self.link) or self.link in tuple(LINKS)):
            names = ", ".join(map(repr, LINKS))
            raise ValueError(f"Custom's link must be a function or {names}, not {self.link!r}")
        wanted = "a whole number of at least 1"
        self._require("n_scores", self.n_scores, wanted, lambda x: x >= 1 and x % 1 == 0)

    def read_targets(self, y: Any, name: str, n_rows: int) -> Floats:
        return read_columns(y, name, n_rows)

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return int(self.n_scores)

    @np.errstate(all="ignore")
    def _fitted(self, sample: Sample) -> tuple[Loss, Floats]:
        trial, link = Trial(self.function, sample), self._link_for(sample)
        start = trial.finite_start()
        scattered = trial.scores(start, 1.0)
        trial.check_row_by_row(scattered)
        if self.derivatives is None:
            value = trace(self.function, len(trial.targets), sample.n_outputs)
            if not value.varies:
                raise ValueError("the loss does not depend on the score f")
            if not agree(trial.values(scattered), evaluate([value], trial.targets, scattered)[0]):
                raise ValueError(ROW_BY_ROW)
            if not sample.has_classes and (pinball := as_pinball(value)):
                loss, base = pinball._with(link=link)._fitted(sample)
                return loss._with(link_rises=check_link(link, sample, base, sample.spread)), base

        # Penalties suit a loss of about log loss's size, and follow one that is far from it.
        pull = trial.class_pull() if sample.has_classes else 1.0
        pull = 1.0 if 0.25 <= pull <= 4 else pull
        is_logarithm = sample.has_classes or link == "exp"
        loss = self._with(
            link=link,
            smooth=True,
            of_residual=trial.is_of_residual(),
            in_target_units=start.tolist() == [sample.centre] and sample.centre not in (0, 0.5, 1),
            max_step=LOG_STEP if is_logarithm else np.inf,
            negligible=0.01 * pull if sample.has_classes else 0.0,
            class_stiffness=pull,
        )
        probe = Probe(loss, sample)
        _check_finite(probe, start)
        if sample.n_outputs == 1:
            trial.check_bounded(start, probe.unit)
        if self.derivatives:  # Wrong ones would mislead the search for the constant.
            trial.check_gradients(trial.scores(start), _gradients(probe, trial), probe.unit)
        if loss.of_residual and flattens_out(probe, sample):
            warn(_TOO_NARROW)
            # Such a loss has a dip at every target, and a search would end in any one of them.
            base = np.full(sample.n_outputs, sample.centre)
        else:
            base = minimise(loss, sample, start)
        # Stable forms of smooth losses are often pieced together at 0, and lose curvature there.
        base[base == 0] = 1e-15 * probe.unit
        _check_finite(probe, base)
        trial.check_gradients(trial.scores(base), _gradients(probe, trial), probe.unit)
        if not sample.share.any(probe.objective.gradients) and np.ptp(
            trial.values(trial.scores(base))
        ):
            raise ValueError(
                "the loss has no slope at the starting scores, so it gives no direction"
            )
        smooth = is_smooth(probe, sample, base, by_hand=bool(self.derivatives))
        link_rises = check_link(link, sample, base, probe.unit)
        return loss._with(smooth=smooth, link_rises=link_rises), base

    @np.errstate(all="ignore")
    def evaluation(
        self, rows: LossRows, weights: Floats | None, groups: NDArray[np.int64] | None, team: Team
    ) -> Evaluation:
        roots = [] if self.derivatives else self._roots(len(rows.targets), len(rows.scores))
        if roots and (job := compile_tape(roots, rows)):
            return Evaluation(job)
        n_rows = rows.scores.shape[1]
        stored = Stored(rows, np.zeros(n_rows))
        pairs = zip(rows.gradients, rows.curvatures, strict=True)
        outs = [stored.values, *(out[:n_rows] for pair in pairs for out in pair)]

        def by_numpy() -> None:
            for start in range(0, n_rows, _CHUNK):
                part = slice(start, start + _CHUNK)
                given = rows.targets[:, part], rows.scores[:, part]
                results = evaluate(roots, *given) if roots else self._by_hand(*given)
                for out, result in zip(outs, results, strict=True):
                    out[part] = result

        return Evaluation(stored.job(), by_numpy)

    def _roots(self, n_columns: int, n_scores: int) -> list[Node]:
        """The value, then each output's gradient and curvature."""
        roots = [trace(self.function, n_columns, n_scores)]
        for output in range(n_scores):
            score = leaf("score", output)
            gradient = differentiate(roots[0], score)
            exact = differentiate(gradient, score)
            curvature = where(exact > 0, where(exact < np.inf, exact, 0), 0)
            roots += [gradient, curvature if self.smooth else as_node(self._stand_in(output))]
        return roots

    def _by_hand(self, targets: Floats, scores: Floats) -> list[Any]:
        assert self.derivatives
        y, f = as_given(targets), as_given(scores)
        pair = self.derivatives(y, f)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError("derivatives must return a pair: the gradient and the curvature")
        curvature = np.full(f.shape, pair[1]) if np.ndim(pair[1]) == 0 else pair[1]
        gradients, curvatures = (
            checked_shape(part, f.shape, f"derivatives must return a {name}").reshape(len(f), -1).T
            for name, part in [("gradient", pair[0]), ("curvature", curvature)]
        )
        results = [self.function(as_given(targets), as_given(scores))]
        for output, gradient in enumerate(gradients):
            positive = np.fmax(curvatures[output], 0)
            results += [gradient, positive if self.smooth else self._stand_in(output)]
        return results

    def _link_for(self, sample: Sample) -> str | Link:
        if self.link is np.exp and not sample.has_classes:
            return "exp"
        if self.link == "logistic" and not sample.has_classes:
            return "share"
        if isinstance(self.link, str | _OwnLink):
            return self.link
        if self.link:
            return _OwnLink(self.link, sample.has_classes)
        if sample.has_classes:
            return "logistic" if self.n_scores == 1 else "softmax"
        return "identity"


def _check_finite(probe: Probe, base: Floats) -> None:
    value, objective = probe.value(base), probe.objective
    wrong = ~np.isfinite(objective.gradients).all(axis=0)
    if wrong.any() or not np.isfinite(value):
        what = "loss's gradient" if np.isfinite(value) else "loss"
        place = f", first in row {wrong.argmax()}" if wrong.any() else ""
        raise ValueError(
            f"the {what} is not finite (NaN or infinity) at the starting scores "
            f"{base.round(6).tolist()}{place}"
        )


def _gradients(probe: Probe, trial: Trial) -> Floats:
    return -trial.pick(probe.objective.residuals())
