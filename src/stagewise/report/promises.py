"""What can be promised about new rows, and what the promise assumes."""

import copy
import math
from decimal import Decimal

import numpy as np

from stagewise.report.case import Case, Seen, Task
from stagewise.report.parts import Section, Tile
from stagewise.theory import Certificate
from stagewise.wording import counted, percent, rounded

COVERAGE = 0.9
_HEADING = "What is guaranteed?"
_ALIKE = (
    "These rows and the new ones are drawn independently, at random, from the same source. That "
    "fails if things change over time, if several rows are about one person or thing, or if the "
    "rows were picked by their outcome, as in a stratified split."
)
_UNCHANGED = "The model is used as it is. Training it again, even on more rows, makes a new model."
_UNWEIGHTED = "Every row counts the same here, whatever its weight."


def promises(case: Case, delta: float, family_size: int) -> Section:
    """The section's one tile belongs beside the scores."""
    model, evidence = case.model, case.model._fitted.evidence
    if case.task is Task.CLASSES:
        if case.seen is not Seen.IN_TRAINING:
            terms = {"delta": delta, "family_size": family_size, "offset": case.offset}
            return _bound(case, model.certify(case.table, case.y, **terms))
        if evidence.certificate:
            return _bound(case, evidence.certificate)
    elif case.task is Task.SURVIVAL:
        return _nothing("The model predicts relative risks, for which there is no guarantee.")
    elif case.output is not None:
        return _nothing("There is no guarantee for a model of several targets.")
    elif case.seen is Seen.NEVER:
        return _interval(case, delta, family_size)
    return _nothing(
        "The model has seen these rows, so they can promise nothing about new ones. "
        "A report on rows that it has never seen includes a guarantee."
    )


def _nothing(reason: str) -> Section:
    return Section(_HEADING, "Nothing.", [reason], [Tile("Guarantee", "None", "see below")])


def _confidence(delta: float) -> str:
    return f"{1 - Decimal(str(delta)):%}"


def _choice(family_size: int) -> str:
    if family_size == 1:
        return "These rows played no part in building the model, or in choosing it among others."
    return (
        f"These rows did no more than choose the model among {family_size:,} candidates, all "
        "fixed beforehand. The guarantee allows for that choice."
    )


def _risk(delta: float) -> str:
    return f"At most {Decimal(str(delta)):%} of such samples of rows would give a false guarantee."


def _bound(case: Case, certificate: Certificate) -> Section:
    wrong = math.ceil(certificate.bound * 1000) / 1000  # A printed bound must still be a bound.
    confidence = _confidence(certificate.delta)
    lead = (
        f"With {confidence} confidence, the model is right on at least "
        f"{percent(1 - wrong)} of new rows."
    )
    if certificate.family_size is None:
        origin = (
            "This comes from the training rows, not from the scores above, and allows for all "
            "that the model could have learned by heart."
        )
        points = [_ALIKE, _UNCHANGED, "It was not picked among fits with other seeds or bins."]
    else:
        origin = (
            f"That is below the share of rows it got right, to allow for luck in drawing "
            f"{counted(certificate.n, 'row')}."
        )
        points = [_ALIKE, _choice(certificate.family_size), _UNCHANGED]
    paragraphs = [f"{origin} {_risk(certificate.delta)}"]
    tile = Tile("Guarantee", percent(1 - wrong), f"or more right, with {confidence} confidence")
    commonest = np.bincount(case.truth).max() / case.n_rows
    if certificate.vacuous:
        paragraphs.append("That is no better than guessing at random, so it promises nothing.")
        tile = Tile("Guarantee", "None", "that is better than guessing")
    elif 1 - wrong <= commonest:
        paragraphs.append("That is no more than the baseline achieves on these rows.")
    paragraphs += [_UNWEIGHTED] * (case.weights is not None)
    return Section(_HEADING, lead, paragraphs, [tile], points, technical=str(certificate))


def _interval(case: Case, delta: float, family_size: int) -> Section:
    # On a copy, so that the model keeps its own calibration, or its lack of one.
    calibrated = copy.copy(case.model).calibrate(case.table, case.y, offset=case.offset)
    threshold = calibrated._calibration().threshold(COVERAGE, delta / family_size)
    if np.isinf(threshold):
        return _nothing(f"A guarantee needs more than {counted(case.n_rows, 'row')}.")
    slack = _rounded_up(threshold)
    if case.forecast.has_scale:
        where = f"within {slack} predicted standard deviations of the predicted mean"
        brief = f"within {slack} standard deviations"
    elif len(case.forecast.quantiles) > 1:
        change = f"{'narrowed' if threshold < 0 else 'widened'} by {slack.removeprefix('−')}"
        where = f"in the range between the outer two quantiles, {change} on each side"
        brief = f"in its range, {change}"
    else:
        where, brief = f"within {slack} of the prediction", f"within ±{slack}"
    confidence = _confidence(delta)
    lead = f"With {confidence} confidence, at least {COVERAGE:.0%} of new values lie {where}."
    paragraphs = [
        "That is a share of all new rows together: some kinds of row may miss more often. "
        + _risk(delta),
        *[_UNWEIGHTED] * (case.weights is not None),
    ]
    detail = f"or more {brief}, with {confidence} confidence"
    tile = Tile("Guarantee", f"{COVERAGE:.0%}", detail)
    points = [_ALIKE, _choice(family_size), _UNCHANGED]
    return Section(_HEADING, lead, paragraphs, [tile], points)


def _rounded_up(value: float) -> str:
    step = min(1.0, 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 2))
    return rounded(math.ceil(value / step) * step)
