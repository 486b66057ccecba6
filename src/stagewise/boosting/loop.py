"""Stagewise fitting: grow a tree on the derivatives, choose its step, add it."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import HeldOutShard, TrainingShard
from stagewise.trees.learner import Shape

Step = Callable[[Shape], tuple[NDArray[np.float64], float]]


class Stage(NamedTuple):
    """One tree as it was added."""

    round: int
    output: int
    shape: Shape
    values: NDArray[np.float64]
    coefficient: float


def boost(
    training: TrainingShard, held_out: HeldOutShard | None, step: Step, first_round: int = 0
) -> Iterator[tuple[list[Stage], float]]:
    """Yield each round's trees and the training loss after it, for as long as asked."""
    n_outputs = len(training.objective.scores)
    training.objective.update()
    for number in itertools.count(first_round):
        stages = []
        for output in range(n_outputs):
            shape = training.fit_tree(number * n_outputs + output, output)
            values, coefficient = step(shape)
            contributions = values * coefficient
            training.add(output, contributions)
            if held_out:
                held_out.route(shape.splits)
                held_out.add(output, contributions)
            stages.append(Stage(number, output, shape, values, coefficient))
        yield stages, training.objective.update()
