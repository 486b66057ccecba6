"""Choose the number of rounds on held-out rows, then fit all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from stagewise.automatic.splits import split_for_one_run
from stagewise.automatic.widening import outward_shifts, shifted
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent, fit, fit_again
from stagewise.boosting.recipe import Callback, Fit, Recipe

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

    def widened(result: Fit, trial: Fit, held: Dataset) -> Fit:
        assert trial.loss
        shifts = outward_shifts(trial.loss, trial.schema, trial.ensemble, held, recipe.n_jobs)
        return result._replace(ensemble=shifted(result.ensemble, shifts))

    if validation is not None:
        result = fit(recipe, descent, rows, validation, callbacks)
        return widened(result, result, validation)
    if not (split := split_for_one_run(rows, descent.loss, recipe.trees.seed)):
        return fit(replace(recipe, n_rounds=_ROUNDS_WITHOUT_SPLIT), descent, rows, None, callbacks)
    kept, held = map(rows.take, split)
    trial = fit(replace(recipe, reserved_rows=None), descent, kept, held, callbacks)
    del kept
    # The rows that chose the number of rounds are worth more in the trees than left out.
    final = fit_again(recipe, descent, rows, trial.ensemble, display)
    curves = {name: curve for name, curve in trial.history.items() if name not in final.history}
    return widened(final._replace(history=final.history | curves), trial, held)
