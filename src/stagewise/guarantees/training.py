"""The certificate that needs no hold-out, for a model whose splits were fixed on a reserve."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.foreign import Committee
from stagewise.boosting.recipe import Fit, Recipe
from stagewise.data import Schema
from stagewise.guarantees.evidence import Evidence
from stagewise.theory import Certificate
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor

_RESERVED_SHARE = 0.1
_MOST_RESERVED = 10_000
_FEWEST_ROWS = 20
# Mixed into the seed, so that the draw differs from data that a user simulated with that seed.
_RESERVE_STREAM = 0x2E5E_27E0
_RULE = ["feature", "threshold", "missing_left"]


class Fitted(Protocol):
    schema: Schema
    ensemble: Ensemble | Committee
    evidence: Evidence


def reserve(n_rows: int, seed: int) -> NDArray[np.intp]:
    """The rows, in rising order, that alone may fix the bins and encodings."""
    count = max(1, min(int(n_rows * _RESERVED_SHARE), _MOST_RESERVED))
    generator = np.random.default_rng([seed % 2**64, _RESERVE_STREAM])
    return np.sort(generator.choice(n_rows, count, replace=False))


def with_reserve(
    recipe: Recipe,
    training: Dataset,
    n_rows_given: int,
    classes: NDArray[Any] | None,
    warm_start: bool = False,
) -> Recipe:
    """The recipe of a certifiable fit, if the bound can cover it."""
    check_certifiable(
        training,
        n_rows_given=n_rows_given,
        n_classes=None if classes is None else len(classes),
        warm_start=warm_start,
        foreign_learner=not recipe.uses_tree_shard,
    )
    return replace(recipe, reserved_rows=reserve(n_rows_given, recipe.trees.seed))


def certify_if_reserved(state: Fitted, recipe: Recipe, training: Dataset, result: Fit) -> None:
    """Give a model whose recipe came from `with_reserve` its certificate."""
    if recipe.reserved_rows is not None:
        stumps = recipe.trees.max_depth == 1
        certify_training(state, training, recipe.reserved_rows, result.n_possible_splits, stumps)


def check_certifiable(
    training: Dataset,
    *,
    n_rows_given: int,
    n_classes: int | None,
    warm_start: bool = False,
    foreign_learner: bool = False,
) -> None:
    """Refuse a fit that the training-set bound would not cover.

    `n_rows_given` includes rows of weight zero, and `n_classes` is None for a regressor.
    """
    reasons = {
        "is for classifiers: an unbounded loss gets no certificate": n_classes is None,
        f"needs two classes, but y has {n_classes}": n_classes != 2,
        "cannot be combined with warm_start, which keeps the earlier fit's splits": warm_start,
        "needs the built-in trees: the rules of another estimator cannot be counted": (
            foreign_learner
        ),
        "needs independent rows, which rows that share groups are not": (
            training.groups is not None
        ),
        "cannot be combined with offset, which the bound does not count": (
            training.offset is not None
        ),
        "needs every row, but a sample_weight or class_weight of zero leaves some out": (
            training.share.count(training.table.n_rows) < n_rows_given
        ),
        f"needs at least {_FEWEST_ROWS} rows, but X has {n_rows_given}": n_rows_given
        < _FEWEST_ROWS,
    }
    for reason, applies in reasons.items():
        if applies:
            raise ValueError(f"certifiable=True {reason}")


def certify_training(
    state: Fitted, training: Dataset, reserved_rows: NDArray[np.intp], n_splits: int, stumps: bool
) -> None:
    """Give a two-class model the certificate from its unreserved training rows.

    Args:
        n_splits: The number of splits that the reserve allowed, each threshold counted once for
            either side that missing values can take. The constant rule is added here.
        stumps: Whether to count the trees as a vote of stumps, with the classical bound beside.
    """
    from stagewise.theory import margins_from_scores, stump_certificate

    ensemble = state.ensemble
    if not isinstance(ensemble, Ensemble) or len(ensemble.base) != 1:
        raise ValueError("the training-set bound counts only built-in trees for two classes")
    if stumps and np.any(ensemble.trees["n_splits"] > 1):
        raise ValueError("the model has deeper trees than the stumps that were counted")
    if len(np.unique(ensemble.splits[_RULE])) > n_splits:
        raise ValueError(f"the model uses more than the {n_splits} splits that were counted")
    scores = starting_scores(ensemble.base, training.table.n_rows, None)
    Predictor(ensemble).add_scores(state.schema.encode(training.table), scores, 1)
    margins = training.share.gather(margins_from_scores(scores.T, training.targets))
    margins = np.delete(margins, reserved_rows)
    if stumps:
        certificate = stump_certificate(margins, _stump_coefficients(ensemble), n_splits + 1)
    else:
        certificate = _tree_certificate(margins, ensemble, n_splits)
    if training.weights is not None:
        note = "The error is not weighted: the training weights only shaped the model."
        certificate = replace(certificate, assumptions=(*certificate.assumptions, note))
    state.evidence = replace(state.evidence, certificate=certificate)


def _tree_certificate(
    margins: NDArray[np.float64], ensemble: Ensemble, n_splits: int
) -> Certificate:
    from stagewise.theory import tree_certificate

    values = ensemble.base.copy()
    if len(ensemble.trees):
        values = ensemble.contributions[:, 0].copy()
        values[: ensemble.first_leaves[1]] += ensemble.base[0]
    return tree_certificate(margins, values, max(len(ensemble.trees), 1), max(n_splits, 1))


def _stump_coefficients(ensemble: Ensemble) -> NDArray[np.float64]:
    """The model as a sum of distinct ±1 rules, the constant one among them."""
    values, first_leaves = ensemble.contributions[:, 0], ensemble.first_leaves
    # A tree without a split has the same leaf on both sides.
    left, right = values[first_leaves[:-1]], values[first_leaves[1:] - 1]
    rules = np.unique(ensemble.splits[_RULE], return_inverse=True)[1]
    merged = np.bincount(rules, ((right - left) / 2)[ensemble.trees["n_splits"] == 1])
    coefficients = np.append(merged, ensemble.base[0] + ((left + right) / 2).sum())
    return coefficients[coefficients != 0] if coefficients.any() else coefficients[-1:]
