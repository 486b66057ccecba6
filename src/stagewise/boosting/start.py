"""The constant that boosting starts from."""

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.objective import Objective

_MOST_STEPS = 100


def refine_constant(objective: Objective) -> NDArray[np.float64]:
    """The shift of all scores that minimises the loss, where offsets rule out a formula."""
    start, shift = objective.scores.copy(), np.zeros(len(objective.scores))
    best, step = objective.update(), None
    for _ in range(_MOST_STEPS):
        if step is None:
            curvatures = objective.curvatures.sum(axis=1)
            # The floor bounds a step taken where the loss is flat.
            floor = objective.loss.negligible * len(objective.targets) * 1e-3
            step = -objective.gradients.sum(axis=1) / np.maximum(curvatures, floor)
        if np.all(shift + step == shift):
            break
        objective.scores[:] = start + (shift + step)[:, None]
        loss = objective.update()
        if loss < best:
            best, shift, step = loss, shift + step, None
        elif loss <= best * (1 + 1e-14):
            break
        else:
            step = step / 2
    return shift
