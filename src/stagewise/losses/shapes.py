"""Find out the shape of a user's loss, which decides how it is minimised."""

import numpy as np

from stagewise.losses.base import Loss
from stagewise.losses.expressions import Node, in_order, leaf
from stagewise.losses.regression import Quantile
from stagewise.losses.rows import Floats
from stagewise.losses.start import Probe, Sample
from stagewise.losses.tape import evaluate


def is_smooth(probe: Probe, sample: Sample, base: Floats, by_hand: bool) -> bool:
    """Whether nearly all rows have enough curvature, and kinks add little to it."""
    if probe.objective.loss.of_residual and _overshoots(probe, sample, base):
        return False
    secants, curvatures = probe.secants(base), probe.curvatures(base)
    n_curved = probe.objective.share.add(np.count_nonzero(probe.objective.curvatures, axis=1))
    is_curved = n_curved.min() >= 0.99 * probe.objective.n_all_rows
    # A stand-in such as 1, given by hand, can be far too large in the target's units.
    is_overstated = by_hand and (curvatures > 4 * secants).any()
    return bool(is_curved and not is_overstated and not (curvatures < 0.4 * secants).any())


def _overshoots(probe: Probe, sample: Sample, base: Floats) -> bool:
    """Whether most rows' own Newton steps go far past their targets, as on a straight arm."""
    probe.value(base)
    objective, n_rows = probe.objective, len(sample.targets)
    distances = np.abs(sample.errors(base))
    is_far = (
        np.abs(objective.gradients[:, :n_rows]) > 3 * distances * objective.curvatures[:, :n_rows]
    )
    return bool(sample.share.add(is_far.sum(axis=1)).max() > objective.n_all_rows / 2)


def flattens_out(probe: Probe, sample: Sample) -> bool:
    """Whether most rows pull far less at the median than they do close to their targets."""
    objective, centre = probe.objective, np.full(sample.n_outputs, sample.centre)
    residuals = sample.errors(centre)
    probe.value(centre)
    pulls = np.abs(objective.residuals().T)
    objective.scores += 15 / 16 * residuals
    objective.update()
    is_lost = (8 * pulls <= np.abs(objective.residuals().T)) & (residuals != 0)
    return bool(sample.share.add(is_lost.sum(axis=1)).max() > objective.n_all_rows * 2 / 3)


def as_pinball(value: Node) -> Loss | None:
    """The built-in loss that a graph amounts to, if it is the pinball loss times a constant."""
    pair = {leaf("target", 0), leaf("score", 0)}
    for node in in_order([value]):
        uses_inputs = any(operand.name in ("target", "score") for operand in node.operands)
        compares = node.name in ("subtract", "less", "less_equal") and set(node.operands) == pair
        if (uses_inputs and not compares) or (node is value and not node.operands):
            return None
    residuals = np.outer([1, -1], np.logspace(-30, 30, 6001))
    slopes = evaluate([value], [residuals], [0.0])[0] / np.abs(residuals)
    if not (slopes > 0).all() or not np.allclose(slopes, slopes[:, :1], 1e-12, 0):
        return None
    under, over = slopes[:, 0].tolist()
    level, slope = (float(f"{x:.14g}") for x in (under / (under + over), under + over))
    return Quantile(level)._with(slope=slope)
