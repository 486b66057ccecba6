"""Seconds in the public `fit`, binning included, and the test loss that they buy."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean

from sklearn.metrics import log_loss, mean_squared_error

from benchmarks.cases import FLIGHTS, GROUPS, Case
from benchmarks.libraries import LIBRARIES, OURS, categories
from benchmarks.objectives import family
from benchmarks.timing import WARM_UP_ROWS, cell, print_header, print_row, race, speedup, time_cells

LOSSES = {"log": log_loss, "squared": mean_squared_error}
COMPARED = OURS, "lightgbm", "xgboost", "catboost"
CASES = [f"{shape}/{loss}" for group in GROUPS.values() for shape, loss in product(group, LOSSES)]


def measure(
    case: Case, loss: str, names: list[str], repeats: int
) -> tuple[dict[str, float], float]:
    """Every library's best seconds, and our test loss over XGBoost's."""
    models, fits = {}, {}
    for name in names:
        library = LIBRARIES[name]
        given = library.encode_categories(case, loss) if categories(case.X) else case
        X, y = given.X, given.y[loss]
        # Our kernels compile on first use, and which ones run depends on the whole table.
        warm_up = (X, y) if name == OURS else (X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
        library.build(X, loss, trees=2).fit(*warm_up)
        models[name] = library.build(X, loss)
        fits[name] = partial(models[name].fit, X, y)
    times = race(fits, repeats)

    def test_loss(name: str) -> float:
        if name not in models:
            return math.nan
        predictions = LIBRARIES[name].predict(models[name], case.X_test, loss)
        return float(LOSSES[loss](case.y_test[loss], predictions))

    return times, test_loss(OURS) / test_loss("xgboost")


def chosen(group: str, cases: list[str]) -> Iterator[tuple[str, str, Case]]:
    for shape, make in GROUPS[group].items():
        losses = [loss for loss in LOSSES if f"{shape}/{loss}" in cases]
        if losses and (shape != "flights" or FLIGHTS.exists()):
            case = make()
            yield from ((shape, loss, case) for loss in losses)


def run(names: list[str], cases: list[str], repeats: int) -> None:
    for group in GROUPS:
        speedups: list[float] = []
        over_three: list[float] = []
        for shape, loss, case in chosen(group, cases):
            if not speedups:
                title = f"Seconds to fit, {group} shapes"
                print_header(title, "case", *names, "speed-up", "test loss against XGBoost")
            times, relative_loss = measure(case, loss, names, repeats)
            speedups.append(speedup(times))
            over_three.append(speedup({k: v for k, v in times.items() if family(k) in COMPARED}))
            print_row(
                f"{shape}/{loss}",
                *time_cells(times, names, "{:.3f}"),
                cell(speedups[-1]),
                cell(relative_loss - 1, "{:+.2%}"),
            )
        if speedups and not math.isnan(speedups[0]):
            mean, least = cell(geometric_mean(speedups)), cell(min(speedups))
            print(f"\nSpeed-up over the fastest peer: geometric mean {mean}, least {least}.")
            print(f"Over LightGBM, XGBoost and CatBoost: {cell(geometric_mean(over_three))}.")
