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
_TREES = 32
_MOST_LISTS = 128
# A step has a byte of each of these for every tree. A list's top bit sends missing values left. If
# the row's entry so far is the step's leaf, and it goes right, the entry changes by so much.
_LIST, _LAST_LEFT, _LEAF, _CHANGE, _STEP = range(0, 5 * _TREES, _TREES)


class TreeLanes(Bundle):
    steps: NDArray[np.int8]
    n_steps: NDArray[np.int64]  # For each group of trees.
    trees: NDArray[np.uint32]  # The rest are by lane.
    first_entries: NDArray[np.uint32]
    masks: NDArray[np.int8]  # Zero for a pattern, which no earlier answer stops.
    keys: NDArray[np.int8]  # Working memory.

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
        steps[at + _LIST] = nodes["line"] >> 1 | nodes["line"] << 7
        steps[at + _LAST_LEFT] = nodes["last_left"]
        steps[at + _LEAF] = leaves = np.where(is_pattern[lanes], 0, nodes["leaf"])
        steps[at + _CHANGE] = np.where(is_pattern[lanes], 1 << (turns & 7), turns + 1 - leaves)
        masks = np.zeros(len(n_steps) * _TREES, np.int8)
        masks[: len(trees)] = np.where(is_pattern, 0, -1)
        firsts = trees["first_entry"].astype(np.uint32)
        return cls(steps, n_steps, chosen.astype(np.uint32), firsts, masks, masks.copy())

    def for_another_thread(self) -> "TreeLanes":
        return replace(self, keys=self.keys.copy())


def fits_lanes(forest: Forest) -> NDArray[np.bool_]:
    """For each tree, whether bytes can number its entries and the lists."""
    is_small: NDArray[np.bool_] = forest.trees["n_steps"] <= MOST_STEPS
    return is_small & (len(forest.features) <= _MOST_LISTS)


@inlined
def step_lanes(lanes: TreeLanes, codes: Any, reached: Any) -> None:
    """Write each tree's entry to `reached`. `codes` are by list, in whole pages."""
    steps = lanes.steps
    for group in range(len(lanes.n_steps)):
        keys, masks = repeat(steps, 0, _TREES), load(lanes.masks, group * _TREES, _TREES)
        for _ in range(lanes.n_steps[group]):
            lists = load(steps, _LIST, _TREES)
            signed = _codes_of(codes, lists) ^ 128
            own = where(lists >= 0, signed, signed + 1)  # The missing code becomes the least.
            goes_right = own > load(steps, _LAST_LEFT, _TREES)
            changes = where(goes_right, load(steps, _CHANGE, _TREES), 0)
            keys += where(keys & masks == load(steps, _LEAF, _TREES), changes, 0)
            steps = steps[_STEP:]
        store(lanes.keys, group * _TREES, keys)
    for lane in range(len(lanes.trees)):
        reached[lanes.trees[lane]] = lanes.first_entries[lane] + (lanes.keys[lane] & 255)


@inlined
def _codes_of(codes: Any, lists: Any) -> Any:
    places = lists & (_MOST_LISTS - 1)
    found = look_up(load(codes, 0, PAGE), places & (PAGE - 1))
    for start in range(PAGE, len(codes), PAGE):
        places -= PAGE
        found = where(places >= 0, look_up(load(codes, start, PAGE), places & (PAGE - 1)), found)
    return found
