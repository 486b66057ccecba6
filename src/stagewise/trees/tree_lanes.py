"""Take one row through many trees at once, with a tree in each vector lane.

Every step is taken, whether or not the row comes by it. That is many more comparisons than a walk
makes, but they are read in order and none waits for memory.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import inlined
from stagewise.native.lanes import load, look_up, repeat, store, where
from stagewise.trees.forest import MOST_STEPS, Forest

PAGE = 16  # Lists whose codes are looked up at once.
_TREES = 128  # Each step waits for the one before, so it fills several registers.
_MOST_LISTS = 128
# A step has a byte of each of these for every tree. A list's top bit sends missing values left. If
# the row's key so far is the step's leaf, and it goes right, it moves to the step's new leaf.
_LIST, _LAST_LEFT, _LEAF, _STEP = range(0, 4 * _TREES, _TREES)


class TreeLanes(Bundle):
    steps: NDArray[np.int8]
    n_steps: NDArray[np.int64]  # For each group of trees.
    places: NDArray[np.uint32]  # Each tree's lane. The trees in none share a last, idle one.
    is_pattern: NDArray[np.int8]  # By lane. Then no earlier answer stops a step.
    keys: NDArray[np.int8]  # Working memory, by lane.

    @classmethod
    def of(cls, forest: Forest, chosen: NDArray[np.int64]) -> "TreeLanes":
        chosen = chosen[np.argsort(-forest.trees["n_steps"][chosen], kind="stable")]
        trees = forest.trees[chosen]
        sizes, is_pattern = trees["n_steps"], trees["n_conditions"] > 0
        n_steps, lanes = sizes[::_TREES].copy(), np.arange(len(trees)).repeat(sizes)
        turns = np.arange(len(lanes)) - (np.cumsum(sizes) - sizes)[lanes]
        nodes = forest.steps[trees["first_step"][lanes] + turns]
        at = ((np.cumsum(n_steps) - n_steps)[lanes // _TREES] + turns) * _STEP + lanes % _TREES
        steps = aligned_zeros((n_steps.sum() * _STEP,), np.int8)
        steps.reshape(-1, _STEP)[:, _LAST_LEFT:_LEAF] = 127  # No row goes right in an idle lane.
        steps[at + _LIST] = nodes["line"] >> 1 | nodes["line"] << 7
        steps[at + _LAST_LEFT] = nodes["last_left"]
        steps[at + _LEAF] = nodes["leaf"]
        flags = np.pad(is_pattern, (0, -len(trees) % _TREES)).astype(np.int8)
        places = np.full(len(forest.trees), len(flags), np.uint32)
        places[chosen] = np.arange(len(chosen))
        return cls(steps, n_steps, places, flags, np.zeros(len(flags) + 1, np.int8))

    def for_another_thread(self) -> "TreeLanes":
        return replace(self, keys=self.keys.copy())


def fits_lanes(forest: Forest) -> NDArray[np.bool_]:
    """For each tree, whether bytes can number its entries and the lists."""
    is_small: NDArray[np.bool_] = forest.trees["n_steps"] <= MOST_STEPS
    return is_small & (len(forest.features) <= _MOST_LISTS)


@inlined
def step_lanes(lanes: TreeLanes, codes: Any) -> None:
    """Find the row's key in each tree. `codes` are by list, in whole pages."""
    steps = lanes.steps
    for group in range(len(lanes.n_steps)):
        keys = patterns = repeat(steps, 0, _TREES)
        for turn in range(lanes.n_steps[group]):
            lists = load(steps, _LIST, _TREES)
            signed = _codes_of(codes, lists) ^ 128
            own = where(lists >= 0, signed, signed + 1)  # The missing code becomes the least.
            goes_right = own > load(steps, _LAST_LEFT, _TREES)
            keys = where(goes_right & (keys == load(steps, _LEAF, _TREES)), turn + 1, keys)
            patterns = where(goes_right, patterns + (1 << (turn & 7)), patterns)
            steps = steps[_STEP:]
        is_pattern = load(lanes.is_pattern, group * _TREES, _TREES) > 0
        store(lanes.keys, group * _TREES, where(is_pattern, patterns, keys))


@inlined
def key_in(lanes: TreeLanes, tree: int) -> Any:
    """How far the row's entry is from the tree's first; 0 for a tree in no lane."""
    return lanes.keys[lanes.places[tree]] & 255


@inlined
def _codes_of(codes: Any, lists: Any) -> Any:
    places = lists & (_MOST_LISTS - 1)
    found = look_up(load(codes, 0, PAGE), places & (PAGE - 1))
    for start in range(PAGE, len(codes), PAGE):
        places -= PAGE
        found = where(places >= 0, look_up(load(codes, start, PAGE), places & (PAGE - 1)), found)
    return found
