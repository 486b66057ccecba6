"""Time from one parsed JSON record of the adult table to its probability.

A peer gets its quickest route in Python: levels become codes through dicts, which fill an array
that is kept between calls, and its low-level booster predicts on one thread. CatBoost takes a
list. These routes check nothing, and the user must keep the dicts beside the model.
"""

import json
import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import read_table
from benchmarks.libraries import LIBRARIES, OURS, TREES, categories
from benchmarks.timing import cell, print_header, print_row, race, speedup, time_cells

Route = Callable[[dict[str, Any]], object]

CASES = ["default", "plain"]
RIVALS = (OURS, "lightgbm", "xgboost", "catboost")
TRAINING_ROWS, RECORDS = 32_561, 500
# What a peer needs, beyond its defaults, to fit quietly and to read categories.
DEFAULTS: dict[str, dict[str, Any]] = {
    "lightgbm": {"verbose": -1},
    "xgboost": {"enable_categorical": True},
    # Its 1,000 rounds would be slower to predict with, and take minutes to fit.
    "catboost": {"iterations": TREES, "verbose": False, "allow_writing_files": False},
}


def from_codes(X: pd.DataFrame, dtype: type, predict: Callable[[Any], object]) -> Route:
    row, numbers = np.empty((1, X.shape[1]), dtype), list(X.select_dtypes("number"))
    codes = {name: {v: i for i, v in enumerate(X[name].cat.categories)} for name in categories(X)}
    assert list(X) == [*numbers, *codes]
    pick, lookups = itemgetter(*numbers), [(name, own.get) for name, own in codes.items()]

    def route(record: dict[str, Any]) -> object:
        row[0] = [*pick(record), *[get(record[name], math.nan) for name, get in lookups]]
        return predict(row)

    return route


def fitted_route(name: str, case: str, X: pd.DataFrame, y: Any) -> Route:
    library, texts = LIBRARIES[name], categories(X)
    settings = library.arguments(X, "log") if case == "plain" else DEFAULTS.get(name, {})
    model = library.estimator("Classifier")(**settings)
    if name == OURS:
        return model.fit(X, y).predict_proba_one
    if name == "catboost":
        model.set_params(cat_features=texts)
        model.fit(X.astype(dict.fromkeys(texts, object)).fillna(dict.fromkeys(texts, "")), y)
        pick = itemgetter(*X)
        return lambda record: model.predict_proba(
            ["" if value is None else value for value in pick(record)], thread_count=1
        )
    if name == "lightgbm":
        booster = model.fit(X, y).booster_
        return from_codes(X, np.float64, lambda row: booster.predict(row, num_threads=1))
    if name == "xgboost":
        booster = model.fit(X, y).get_booster()
        booster.set_param("nthread", 1)
        return from_codes(
            X, np.float32, lambda row: booster.inplace_predict(row, validate_features=False)
        )
    coded = X.assign(**{text: X[text].cat.codes.replace(-1, np.nan) for text in texts})
    model.fit(coded.to_numpy(np.float32), y)
    if name == "hessboost":
        predict_row = model.get_booster().predict_row
        return from_codes(X, np.float32, lambda row: predict_row(row[0]))
    return from_codes(X, np.float32, model.predict_proba)


def run(names: list[str], cases: list[str], repeats: int) -> None:
    names = [name for name in names if not name.endswith("-quantized")]
    table = read_table("adult")
    y = table.pop("income").cat.codes.to_numpy(np.int64)[:TRAINING_ROWS]
    table = table[[*table.select_dtypes("number"), *categories(table)]]
    # Each is parsed apart, as in a service, so that records share no strings.
    lines = table[-RECORDS:].to_json(orient="records", lines=True).splitlines()
    records = list(map(json.loads, lines))

    def one_by_one(route: Route) -> Callable[[], object]:
        route(records[0])
        return lambda: list(map(route, records))

    ratios = "speed-up", "over LightGBM, XGBoost and CatBoost"
    print_header("Microseconds from a dict to its probability", "model", *names, *ratios)
    for case in cases:
        routes = {name: fitted_route(name, case, table[:TRAINING_ROWS], y) for name in names}
        best = race({name: one_by_one(route) for name, route in routes.items()}, repeats)
        times = {name: 1e6 * seconds / RECORDS for name, seconds in best.items()}
        ratio = speedup({name: times[name] for name in names if name in RIVALS})
        print_row(case, *time_cells(times, names, "{:.1f}"), cell(speedup(times)), cell(ratio))
