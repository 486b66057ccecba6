"""Choose the shard that holds the rows and fits the weak learner."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.bins import fit_bins
from stagewise.boosting.foreign import Committee, Filler, ForeignShard, Member
from stagewise.boosting.preparation import constraints_for
from stagewise.boosting.recipe import Fit, Recipe
from stagewise.boosting.shard import Floats, Shard, Target
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.boosting.tree_shard import TreeShard
from stagewise.data import Features, Schema
from stagewise.losses import Objective
from stagewise.native.team import Team
from stagewise.sharing import Share
from stagewise.trees.fixed_point import NO_CLASSES


class Lesson(NamedTuple):
    """What a weak learner is fitted to: `target` for trees, and `examples` for an estimator."""

    target: Target
    share: Share
    examples: Callable[[int], tuple[NDArray[Any], Floats | None]] | None = None
    member: Callable[[Any], Member] = Member  # Makes a fitted estimator into a rule.
    stiffnesses: tuple[float, ...] = ()
    # With classes, a tree keeps a sum for each, and a row adds to that of its own.
    n_classes: int = 1
    classes: NDArray[np.int16] = NO_CLASSES


def shard_for(
    recipe: Recipe,
    schema: Schema,
    features: Features,
    lesson: Lesson,
    team: Team,
    earlier: Fit | None = None,
) -> Shard:
    """The shard for any run of gradient boosting or AdaBoost."""
    if recipe.uses_tree_shard:
        return _tree_shard(recipe, schema, features, lesson, team)
    assert recipe.learner
    assert lesson.examples
    if earlier and isinstance(earlier.ensemble, Committee):
        filler = earlier.ensemble.filler
    else:
        filler = Filler.of(features, recipe.learner.takes_missing)
    return ForeignShard(features, filler, recipe.learner, lesson.examples, lesson.member)


def shard_for_loss(
    recipe: Recipe,
    schema: Schema,
    features: Features,
    objective: Objective,
    least_squares: LeastSquares | None,
    team: Team,
    earlier: Fit | None,
) -> Shard:
    """A shard that fits `least_squares` or, without that, the objective's derivatives."""
    if any(recipe.monotone.values()):
        _check_monotone(objective)
    # A few enormous weights must not raise the share of the whole that a leaf needs.
    leaf_share = recipe.trees.leaf_share * objective.n_all_rows / objective.total_weight
    recipe = replace(recipe, trees=replace(recipe.trees, leaf_share=leaf_share))
    lesson = Lesson(objective, objective.share, stiffnesses=objective.loss.stiffnesses)
    if recipe.wide_leaves:
        from stagewise.boosting.wide_shard import WideShard  # A plain fit does without.

        leaves = recipe.wide_leaves.model(objective, features, recipe.trees, team)
        trees = shard_for(recipe, schema, features, lesson._replace(target=leaves.target), team)
        assert isinstance(trees, TreeShard)
        return WideShard(trees, leaves)
    if least_squares:
        units = tuple(least_squares.units.tolist())
        lesson = Lesson(least_squares, objective.share, least_squares.examples, stiffnesses=units)
    return shard_for(recipe, schema, features, lesson, team, earlier)


def n_possible_splits(shard: Shard) -> int:
    """How many splits the shard could choose from; 0 if that is not known."""
    return shard.n_possible_splits if isinstance(shard, TreeShard) else 0


def _tree_shard(
    recipe: Recipe, schema: Schema, features: Features, lesson: Lesson, team: Team
) -> TreeShard:
    sample, sampled, reserved = features, lesson.share, recipe.reserved_rows
    if reserved is not None:
        reserved = lesson.share.locate(reserved)
        sampled = lesson.share.of(reserved)
        is_dense = isinstance(features, list)
        sample = [block[reserved] for block in features] if is_dense else features[reserved]
    bins = fit_bins(sample, recipe.max_bins, team.size, sampled)
    if reserved is not None:
        bins.has_missing.fill(1)  # The other rows may have gaps where the reserve has none.
    return TreeShard(
        features,
        bins,
        lesson.target,
        recipe.trees,
        constraints_for(recipe, schema),
        team,
        lesson.n_classes,
        lesson.share,
        lesson.classes,
        lesson.stiffnesses,
    )


def _check_monotone(objective: Objective) -> None:
    loss, n_outputs = objective.loss, len(objective.scores)
    if not loss.link_rises:
        raise ValueError("monotone needs a link that rises with the score; negate the score")
    if n_outputs > 1 and loss.quantiles is None:
        raise ValueError(
            f"monotone needs a loss with one score per row, and {loss!r} has {n_outputs} scores"
        )
