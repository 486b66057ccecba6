"""Models of every kind on one table with columns of every kind, for the tests of serving."""

import functools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
from samples import as_classes

from stagewise import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostClassifier,
    BoostRanker,
    BoostRegressor,
    losses,
)
from stagewise.data import as_table
from stagewise.data.derived.crosses import Cross, Key
from stagewise.data.derived.formulas import PAIR, Formulas
from stagewise.data.derived.ramps import RAMP
from stagewise.data.derived.schema import DerivedSchema, category_of
from stagewise.model import Regressor


def orders(seed, n_rows):
    """A table, and a signal that rewards a cross of two categories and a sum of two numbers."""
    rng = np.random.default_rng(seed)
    width, height = rng.normal(size=(2, n_rows))
    shop, item, size = rng.integers(0, [[14], [14], [6]], (3, n_rows))
    seconds = rng.integers(-(10**8), 10**9, n_rows)
    table = pd.DataFrame(
        {
            "width": width,
            "shop": [f"shop {number}" for number in shop],
            "height": height,
            "item": [f"é{number:02}" for number in item],
            "size": size * 0.5,
            "is new": pd.array(rng.random(n_rows) < 0.4, "boolean"),
            "placed": pd.to_datetime(seconds * 1000 + rng.integers(0, 1000, n_rows), unit="ms"),
            "serial": pd.array(2**60 + rng.integers(0, 50, n_rows), "Int64"),
        }
    )
    signal = 2 * np.tanh(4 * (width - height)) + 2 * np.sin(shop * item * 7.0) + size % 2
    signal += table["placed"].dt.month.to_numpy() % 2 + table["placed"].dt.hour.to_numpy() / 20
    signal += table["is new"].to_numpy(float) + table["serial"].to_numpy(np.int64) % 50 / 40
    return table.mask(rng.random(table.shape) < 0.02), signal + rng.normal(0, 0.1, n_rows)


X, Y = orders(0, 3000)
NEW = pd.concat([orders(1, 140)[0], X[:10]], ignore_index=True)
NEW.loc[:9, "shop"], NEW.loc[5:14, "size"], NEW.loc[20:22, "width"] = "unseen", 7.25, np.inf
LETTERS = np.array(list("zyxwvutsrq"))
FEW = {"n_estimators": 6, "categorical": ["size"]}
MODELS = {
    "default": (BoostRegressor(categorical=["size"]), Y),
    "default, two classes": (BoostClassifier(), Y > 2),
    "default, three classes": (BoostClassifier(), LETTERS[as_classes(Y, 3)]),
    "plain": (BoostRegressor(**FEW), Y),
    "two classes": (BoostClassifier(growth="symmetric", **FEW), LETTERS[as_classes(Y, 2)]),
    "ten classes": (BoostClassifier(max_depth=3, **FEW), 5 * as_classes(Y, 10)),
    "exponential": (BoostClassifier(loss="exponential", **FEW), as_classes(Y, 2)),
    "no splits": (BoostRegressor(min_gain=1e9, **FEW), Y),
    "two targets": (BoostRegressor(**FEW), np.c_[Y, Y**2]),
    "counts": (BoostRegressor(loss="poisson", **FEW), np.abs(Y).round()),
    "shares": (
        BoostRegressor(loss=losses.Custom(lambda y, f: (y - f) ** 2, link="share"), **FEW),
        Y,
    ),
    "quantiles": (BoostRegressor(loss=losses.Quantile([0.45, 0.5, 0.55]), **FEW), Y),
    "mean and scale": (BoostRegressor(loss="gaussian", **FEW), Y),
    "ranker": (BoostRanker(**FEW), as_classes(Y, 4)),
    "two votes": (AdaBoostClassifier(n_estimators=9), as_classes(Y, 2)),
    "real votes": (AdaBoostClassifier(n_estimators=5, variant="real"), as_classes(Y, 2)),
    "many votes": (AdaBoostClassifier(n_estimators=9, max_depth=3), LETTERS[as_classes(Y, 4)]),
    "median": (AdaBoostRegressor(n_estimators=7), Y),
}
NAMES = [*MODELS, "derived"]


def with_every_derived_feature():
    """A model with each kind of formula and key, whatever automatic mode would choose."""
    own, rng = fitted("plain").schema_, np.random.default_rng(0)
    width, shop, height, item, size = range(5)
    ramps = np.array([(width, 0.1, 0.01, -300, 200), (height, 0, 2, -1, 1)], RAMP)
    formulas = Formulas(ramps, rng.normal(size=(2, 2)), np.array([(0, 1, 1), (0, 1, 0)], PAIR))
    edges = tuple(np.sort(X["width"].dropna()[:3]).tolist())
    key = {at: Key(at, len(category_of(own, at).values)) for at in (shop, item, size)}
    key[width] = Key(width, len(edges) + 2, edges)
    crosses = []
    for features, n_lines in ([shop, item], 2), ([width], 1), ([size, width, shop], 3):
        keys = tuple(key[feature] for feature in features)
        cells = np.flatnonzero(rng.random(np.prod([each.size for each in keys])) < 0.9)
        crosses.append(
            Cross(keys, cells, rng.normal(size=(n_lines, len(cells))).astype("f4"), False)
        )
    schema = DerivedSchema(own, formulas, crosses)
    rows = np.hstack(schema.encode(as_table(X)))
    y = np.tanh(rows[:, own.n_features :]).sum(axis=1)
    state = BoostRegressor(n_estimators=30, colsample=0.3).fit(rows, y)._fitted
    assert set(state.ensemble.splits["feature"]) >= set(range(own.n_features, schema.n_features))
    return Regressor.holding(replace(state, schema=schema))


@functools.cache
def fitted(name):
    if name == "derived":
        return with_every_derived_feature()
    model, y = MODELS[name]
    return model.fit(X, y, **({"groups": np.arange(len(X)) // 20} if name == "ranker" else {}))


def as_records(table):
    """The rows as a service would parse them from JSON."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return json.loads(json.dumps(rows, default=pd.Timestamp.isoformat))
