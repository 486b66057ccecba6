"""Choose the number of rounds on held-out rows, then fit all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent, fit
from stagewise.boosting.holdout import draw_held_out, hold_out
from stagewise.boosting.recipe import Callback, Fit, Recipe

MOST_ROUNDS = 5000
_HELD_OUT_SHARE = 0.15
_FEWEST_HELD_OUT = 30  # Fewer rows say too little about when to stop.
_ROUNDS_WITHOUT_SPLIT = 100
TOLERANCE = 1e-4  # On separable classes the loss would fall for ever.
_MANY_ROWS = 100_000


def settings_for(n_rows: int, rate: float, given: Mapping[str, Any]) -> dict[str, Any]:
    """For a table that is not at hand. Many rows bear deeper trees and longer steps."""
    if n_rows < _MANY_ROWS:
        return {"learning_rate": rate, **given}
    is_open = given.keys().isdisjoint({"max_leaves", "growth", "estimator"})
    return {"learning_rate": 2 * rate, **({"max_depth": 8} if is_open else {}), **given}


def fit_rounds(
    recipe: Recipe,
    descent: Descent,
    rows: Dataset,
    validation: Dataset | None,
    callbacks: Sequence[Callback],
    display: Callback,
) -> Fit:
    """`callbacks` follow the run that chooses the rounds; `display` follows the last run too."""
    callbacks = [*callbacks, display]
    descent = replace(descent, watch=replace(descent.watch, tolerance=TOLERANCE))
    if validation is not None:
        return fit(recipe, descent, rows, validation, callbacks)
    classes = descent.loss.strata(rows.targets)
    kept, held = _split(rows, classes, recipe.trees.seed)
    share, outcomes = rows.share, (rows.targets if classes is None else classes)[held]
    if share.add(len(held)) < _FEWEST_HELD_OUT or share.min(outcomes) == share.max(outcomes):
        return fit(replace(recipe, n_rounds=_ROUNDS_WITHOUT_SPLIT), descent, rows, None, callbacks)
    trial = fit(
        replace(recipe, reserved_rows=None), descent, rows.take(kept), rows.take(held), callbacks
    )
    # The rows that chose the number of rounds are worth more in the trees than left out.
    final = fit(replace(recipe, n_rounds=trial.ensemble.n_rounds), descent, rows, None, [display])
    curves = {name: curve for name, curve in trial.history.items() if name not in final.history}
    return final._replace(history=final.history | curves)


def _split(rows: Dataset, classes: NDArray[Any] | None, seed: int) -> tuple[Any, Any]:
    if rows.share.peers:
        return draw_held_out(rows.table.n_rows, _HELD_OUT_SHARE, seed, classes, rows.share)
    return hold_out(rows.table.n_rows, _HELD_OUT_SHARE, seed, classes, rows.groups)
