"""Tell the user what automatic mode chose, in JSON's types."""

from typing import Any

from stagewise.boosting.recipe import Recipe
from stagewise.data import Schema
from stagewise.data.derived.schema import DerivedSchema
from stagewise.trees.settings import MOST_LEAVES


def describe(members: list[tuple[Recipe, int, float]], schema: Schema) -> dict[str, Any]:
    """Each member is a recipe, its rounds and its weight in the blend."""
    n_own = schema.own.n_features if isinstance(schema, DerivedSchema) else schema.n_features
    wide = [recipe.wide_leaves for recipe, _, _ in members if recipe.wide_leaves]
    sloped = wide[0].ramps["feature"].tolist() if wide else []
    names = schema.feature_names if sloped or n_own < schema.n_features else []
    return {
        "members": [
            {"rounds": rounds, "weight": round(weight, 4), "learning_rate": recipe.learning_rate}
            | ({} if recipe.learner else _trees(recipe))
            for recipe, rounds, weight in members
        ],
        "derived_features": names[n_own:],
        "slopes": [names[feature] for feature in sloped],
    }


def _trees(recipe: Recipe) -> dict[str, Any]:
    trees, wide = recipe.trees, recipe.wide_leaves
    limits = {"max_depth": trees.max_depth, "max_leaves": trees.max_leaves}
    return {
        "growth": trees.growth,
        **{name: limit for name, limit in limits.items() if limit < MOST_LEAVES},
        "leaves": "constant" if wide is None else "linear" if len(wide.ramps) else "vector",
        "colsample": trees.colsample,
        "l2": trees.l2,
        "max_bins": recipe.max_bins,
    }
