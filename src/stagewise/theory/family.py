"""Certify a user's own list of fixed classifiers, paying for all of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.theory import checks
from stagewise.theory.certificate import Certificate
from stagewise.theory.holdout import holdout_certificate
from stagewise.theory.margins import margins_from_scores


def certify_family(
    models: Iterable[Any],
    X: Any,
    y: ArrayLike,
    *,
    margin: float | None = None,
    delta: float = 0.05,
    method: str = "binomial",
    classes: ArrayLike | None = None,
) -> list[Certificate]:
    """One certificate per model. They hold all at once, so you may then pick any model.

    Args:
        models: Every candidate, fixed without seeing these rows. Each is a fitted classifier with
            ``classes_`` and ``predict``, or a function from ``X`` to scores: one per row (0 and
            above predicts the second class), or one per row and class.
        X: The held-out rows, passed to each model as they are.
        y: Their labels.
        margin: A level γ ≥ 0 on each model's own scores: a classifier's ``decision_function``,
            or else its ``predict_proba``. By default only actual mistakes count.
        delta: The probability that any of the bounds is false.
        method: A method of `finite_family_bound`.
        classes: The labels that a function's scores stand for, in order. Not needed for labels
            −1 and +1, or for class positions 0, 1, 2 and so on.
    """
    # A fitted ensemble is iterable too, and would be taken for a family of its weak learners.
    if hasattr(models, "predict") or callable(models) or isinstance(models, Mapping):
        raise TypeError(f"models must be a list of candidates, got a {type(models).__name__}")
    family = list(models)
    if not family:
        raise ValueError("models is empty: there is nothing to certify")
    labels = np.asarray(y)
    checks.require_vector("y", labels.shape)

    certificates = []
    for position, model in enumerate(family):
        name = f"models[{position}]"
        if hasattr(model, "classes_") and hasattr(model, "predict"):
            outcomes, n_classes = _judge_classifier(name, model, X, labels, margin is not None)
        elif callable(model):
            outcomes, n_classes = _judge_scores(name, model(X), labels, classes, margin is not None)
        else:
            raise TypeError(
                f"{name} must be a fitted classifier or a score function, "
                f"got a {type(model).__name__} without classes_"
            )
        certificates.append(
            holdout_certificate(
                outcomes,
                margin=margin,
                family_size=len(family),
                delta=delta,
                method=method,
                n_classes=n_classes,
            )
        )
    return certificates


def _judge_classifier(
    name: str, model: Any, X: Any, labels: NDArray[Any], as_margins: bool
) -> tuple[NDArray[Any], int]:
    """Each row's mistake or margin, and the number of classes."""
    classes = np.asarray(model.classes_)
    predicted = _positions(f"the prediction of {name}", np.asarray(model.predict(X)), classes)
    checks.require_one_per_row(f"the prediction of {name}", len(predicted), len(labels))
    wrong = predicted != _positions("y", labels, classes)
    if not as_margins:
        return wrong, len(classes)
    score = getattr(model, "decision_function", None) or getattr(model, "predict_proba", None)
    if score is None:
        raise TypeError(f"margin needs decision_function or predict_proba, which {name} lacks")
    margins, _ = _judge_scores(name, score(X), labels, classes, as_margins=True)
    # A moved decision threshold can make a row wrong although its score looks right.
    return np.where(wrong, np.minimum(margins, 0), margins), len(classes)


def _judge_scores(
    name: str, output: ArrayLike, labels: NDArray[Any], classes: ArrayLike | None, as_margins: bool
) -> tuple[NDArray[Any], int]:
    """Each row's mistake or margin, and the number of classes."""
    if np.asarray(output).dtype == np.bool_:
        raise TypeError(f"{name} must return signed scores: as a score, False predicts positive")
    scores = checks.finite_array(f"the scores of {name}", output)
    if scores.ndim not in (1, 2) or len(scores) != len(labels):
        raise ValueError(f"{name} gave scores of shape {scores.shape} for {len(labels)} labels")
    scores = scores.reshape(len(labels), -1)
    n_classes = max(scores.shape[1], 2)
    if classes is None:
        classes = [-1, 1] if n_classes == 2 and (labels == -1).any() else np.arange(n_classes)
    if np.shape(classes) != (n_classes,):
        raise ValueError(f"{name} scores {n_classes} classes, but classes is {classes}")
    codes = _positions("y", labels, np.asarray(classes))
    if as_margins:
        return margins_from_scores(scores, codes), n_classes
    predicted = scores[:, 0] >= 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
    return predicted != codes, n_classes


def _positions(name: str, labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    labels = labels.ravel()
    positions = np.full(len(labels), -1, dtype=np.intp)
    for position, label in enumerate(classes):
        positions[labels == label] = position
    unknown = labels[positions < 0][:1].tolist()
    if unknown:
        raise ValueError(
            f"{name} holds {unknown[0]!r}, which is not among the classes {classes.tolist()}; "
            "for a score function, name them with classes="
        )
    return positions
