"""Check an estimator's parameters, and fill in those left open."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np

from stagewise.automatic import EffortName
from stagewise.binning.bins import MAX_BINS
from stagewise.boosting.adaboost import Variant
from stagewise.boosting.steps import STEP_NAMES
from stagewise.trees.gains import CRITERIA
from stagewise.trees.settings import MOST_LEAVES, Growth, TreeSettings

MOST_DEPTH = 64
MOST_SYMMETRIC_DEPTH = 12
_TREES_ONLY = (
    *("growth", "max_depth", "max_leaves", "min_samples_leaf", "min_gain", "l1", "l2"),
    *("colsample", "max_bins", "monotone", "interactions"),
)
Rule = tuple[str, Callable[[Any], bool]]


def _whole(least: int, most: float = math.inf) -> Rule:
    wanted = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return f"a whole number {wanted}", lambda x: _is(x, numbers.Integral) and least <= x <= most


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _one_of(*choices: Any) -> Rule:
    wanted = "one of " + ", ".join(map(repr, choices))
    return wanted, lambda x: np.ndim(x) == 0 and x in choices


def _either(first: Rule, second: Rule) -> Rule:
    return f"{first[0]} or {second[0]}", lambda x: first[1](x) or second[1](x)


_NOT_NEGATIVE: Rule = "a number of at least 0", lambda x: _is(x, numbers.Real) and 0 <= x < math.inf
_POSITIVE: Rule = "a number above 0", lambda x: _is(x, numbers.Real) and 0 < x < math.inf
_SHARE: Rule = "a number above 0 and at most 1", lambda x: _is(x, numbers.Real) and 0 < x <= 1
_AUTO: Rule = "'auto'", lambda x: isinstance(x, str) and x == "auto"
_GENERATOR: Rule = (
    "a NumPy random generator",
    lambda x: isinstance(x, np.random.RandomState | np.random.Generator),
)
_LISTS = list, tuple, set, range, np.ndarray
_RULES: dict[str, Rule] = {
    "n_estimators": _either(_AUTO, _whole(1, 2**31 - 1)),
    "learning_rate": _POSITIVE,
    "growth": _one_of(*get_args(Growth)),
    "max_depth": _whole(1, MOST_DEPTH),
    "max_leaves": _whole(2, MOST_LEAVES),
    "min_samples_leaf": _whole(1),
    "min_gain": _NOT_NEGATIVE,
    "l1": _NOT_NEGATIVE,
    "l2": _NOT_NEGATIVE,
    "subsample": _SHARE,
    "colsample": _SHARE,
    "max_bins": _whole(2, MAX_BINS),
    "patience": _whole(1),
    "effort": _one_of(*get_args(EffortName)),
    "time_limit": _POSITIVE,
    "step": _one_of("auto", *STEP_NAMES),
    "variant": _one_of(*get_args(Variant)),
    "precision": ("a number above 0 and below 1", lambda x: _is(x, numbers.Real) and 0 < x < 1),
    "criterion": _one_of(*CRITERIA),
    "monotone": (
        "a dict from columns to 1, -1 or 0",
        lambda x: isinstance(x, Mapping) and all(map(_one_of(1, -1, 0)[1], x.values())),
    ),
    "interactions": (
        "a list of lists of columns",
        lambda x: isinstance(x, _LISTS) and all(isinstance(group, _LISTS) for group in x),
    ),
    "certifiable": _one_of(False, True),
    "warm_start": _one_of(False, True),
    "n_jobs": ("a whole number other than 0", lambda x: _is(x, numbers.Integral) and x != 0),
    "random_state": _either(_whole(0, 2**63 - 1), _GENERATOR),
    "verbose": _either(_one_of(False, True), _whole(0)),
}


def given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that the user has set, once checked."""
    chosen = {name: value for name, value in parameters.items() if value is not None}
    for name, value in chosen.items():
        if name in _RULES and not _RULES[name][1](value):
            raise ValueError(f"{name} must be {_RULES[name][0]}, not {value!r}")
    if not len(chosen.get("interactions", [])):  # An empty list constrains nothing.
        chosen.pop("interactions", None)
    return chosen


def tree_settings(chosen: Mapping[str, Any]) -> TreeSettings:
    if "estimator" in chosen and (idle := [name for name in _TREES_ONLY if name in chosen]):
        raise ValueError(
            f"{idle[0]} is for the built-in trees, so it cannot hold with an estimator"
        )
    growth = chosen.get("growth", "depthwise")
    # A limit on one of depth and leaves lifts the default limit on the other.
    depth, leaves = chosen.get("max_depth"), chosen.get("max_leaves")
    if depth is None and leaves is None:
        depth, leaves = (None, 31) if growth == "leafwise" else (6, None)
    if growth == "symmetric":
        depth = min(depth or MOST_DEPTH, int(leaves or MOST_LEAVES).bit_length() - 1)
        if depth > MOST_SYMMETRIC_DEPTH:
            raise ValueError(f"max_depth is limited to {MOST_SYMMETRIC_DEPTH} for symmetric trees")
        if "interactions" in chosen:
            raise ValueError("interactions needs growth='depthwise' or 'leafwise', not 'symmetric'")
    return TreeSettings(
        growth=growth,
        max_depth=int(depth or MOST_LEAVES),
        max_leaves=int(leaves or MOST_LEAVES),
        min_samples_leaf=int(chosen.get("min_samples_leaf", 1)),
        # Just under one row's worth, so that rounding cannot decide. Whoever counts a leaf's rows
        # has said how small it may be.
        min_curvature=1e-3 if "min_samples_leaf" in chosen else 0.999,
        min_gain=float(chosen.get("min_gain", 0)),
        l1=float(chosen.get("l1", 0)),
        l2=float(chosen.get("l2", 1)),
        subsample=float(chosen.get("subsample", 1)),
        colsample=float(chosen.get("colsample", 1)),
        seed=seed_of(chosen),
    )


def seed_of(chosen: Mapping[str, Any]) -> int:
    random_state = chosen.get("random_state", 0)
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int.from_bytes(random_state.bytes(7))
