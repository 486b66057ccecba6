"""Choose the shard that holds the rows and fits the weak learner in gradient boosting."""

from dataclasses import replace

from stagewise.boosting.foreign import Committee, Filler, ForeignShard
from stagewise.boosting.preparation import tree_shard
from stagewise.boosting.recipe import Fit, Recipe
from stagewise.boosting.shard import Shard, Target
from stagewise.boosting.steps import LeastSquares
from stagewise.boosting.wide_shard import WideShard
from stagewise.data import Features, Schema
from stagewise.losses import Objective
from stagewise.native.team import Team


def shard_for(
    recipe: Recipe,
    schema: Schema,
    features: Features,
    objective: Objective,
    least_squares: LeastSquares | None,
    team: Team,
    earlier: Fit | None,
) -> Shard:
    """A shard that fits `least_squares` or, without that, the objective's derivatives."""
    if recipe.learner:
        assert least_squares is not None
        if earlier and isinstance(earlier.ensemble, Committee):
            filler = earlier.ensemble.filler
        else:
            filler = Filler.of(features, recipe.learner.takes_missing)
        return ForeignShard(features, filler, recipe.learner, least_squares.examples)
    if any(recipe.monotone.values()):
        _check_monotone(objective)
    # A few enormous weights must not raise the share of the whole that a leaf needs.
    leaf_share = recipe.trees.leaf_share * objective.n_all_rows / objective.total_weight
    recipe = replace(recipe, trees=replace(recipe.trees, leaf_share=leaf_share))
    target: Target = objective
    stiffnesses = objective.loss.stiffnesses
    if recipe.wide_leaves:
        leaves = recipe.wide_leaves.model(objective, features, recipe.trees, team)
        trees = tree_shard(recipe, schema, features, leaves.target, team, stiffnesses=stiffnesses)
        return WideShard(trees, leaves)
    if least_squares:
        target, stiffnesses = least_squares, tuple(least_squares.units.tolist())
    return tree_shard(
        recipe, schema, features, target, team, share=objective.share, stiffnesses=stiffnesses
    )


def _check_monotone(objective: Objective) -> None:
    loss, n_outputs = objective.loss, len(objective.scores)
    if not loss.link_rises:
        raise ValueError("monotone needs a link that rises with the score; negate the score")
    if n_outputs > 1 and loss.quantiles is None:
        raise ValueError(
            f"monotone needs a loss with one score per row, and {loss!r} has {n_outputs} scores"
        )
