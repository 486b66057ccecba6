"""From a tree's shape to its leaf values and coefficient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stagewise.trees.learner import Shape


@dataclass(frozen=True)
class NewtonStep:
    """Each leaf minimises the loss's quadratic approximation plus its penalties: −G/(H + λ)."""

    learning_rate: float
    l1: float
    l2: float

    def __call__(self, shape: Shape) -> tuple[NDArray[np.float64], float]:
        gradients, curvatures = shape.gradients, shape.curvatures + self.l2
        if self.l1:
            gradients = gradients - np.clip(gradients, -self.l1, self.l1)
        if not self.l2:
            curvatures[curvatures == 0] = np.inf
        return -gradients / curvatures, self.learning_rate
