"""The tables that the libraries are timed on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[Any]
Columns = Callable[[np.random.Generator, tuple[int, int]], Array]

TEST_ROWS = 100_000
INFORMATIVE_COLUMNS = 20
QUERY_ROWS = 25
TABLES = Path(__file__).resolve().parents[2] / "shared/data/tables"
FLIGHTS = TABLES / "flights.parquet"


@dataclass(frozen=True)
class Case:
    """Training and test rows, with targets by name. Beside them may lie "query" and "exposure"."""

    X: Any
    y: dict[str, Array]
    X_test: Any
    y_test: dict[str, Array]


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def missing(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    X = normal(rng, shape)
    X[rng.random(shape) < 0.2] = np.nan
    return X


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """Log-normal columns, of which every second is 70% zeros."""
    X = np.exp(1.5 * normal(rng, shape))
    X[:, ::2] *= rng.random(X[:, ::2].shape) < 0.3
    return X


def few_valued(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """Flags, small counts and the levels of one one-hot variable, in turn."""
    X = np.empty(shape, dtype=np.float32)
    flags, counts, one_hot = X[:, 0::3], X[:, 1::3], X[:, 2::3]
    flags[:] = rng.random(flags.shape) < rng.uniform(0.05, 0.5, flags.shape[1])
    counts[:] = rng.poisson(rng.uniform(0.5, 4, counts.shape[1]), counts.shape)
    levels = one_hot.shape[1]
    one_hot[:] = rng.integers(levels, size=(len(X), 1)) == np.arange(levels)
    return X


def signal(X: Array) -> Array:
    """A sum of waves and pairwise interactions with unit variance, the same at any row count."""
    rng = np.random.default_rng(1)
    used = min(X.shape[1], INFORMATIVE_COLUMNS)

    def standardised(position: int) -> Array:
        column = np.arcsinh(X[:, position])  # Keeps a long tail from drowning the other rows.
        scaled: Array = (column - np.nanmean(column)) / np.nanstd(column)
        return np.nan_to_num(scaled, nan=0.5)

    columns = [standardised(position) for position in range(used)]
    total = np.zeros(len(X))
    for column in columns:
        gate = columns[rng.integers(used)] > rng.normal(scale=0.5)
        total += rng.normal() * np.sin(rng.uniform(0.5, 2) * column + rng.normal())
        total += 0.7 * rng.normal() * column * gate
    total -= total.mean()
    total /= total.std()
    return total


def split(X: Any, targets: dict[str, Array], rows: int) -> Case:
    return Case(
        X[:rows],
        {loss: y[:rows] for loss, y in targets.items()},
        X[rows:],
        {loss: y[rows:] for loss, y in targets.items()},
    )


def plain_targets(rng: np.random.Generator, X: Array) -> dict[str, Array]:
    score = signal(X)
    return {
        "log": (rng.random(len(X)) < expit(2.5 * score)).astype(np.int64),
        "squared": score + rng.normal(scale=0.7, size=len(X)),
    }


def all_targets(rng: np.random.Generator, X: Array) -> dict[str, Array]:
    """A target of every kind that some loss takes."""
    targets = plain_targets(rng, X)
    score, noisy = signal(X), targets["squared"]
    others = np.column_stack([signal(np.roll(X, shift, axis=1)) for shift in (1, 2)])
    mean = np.exp(0.5 * score)
    counts = rng.poisson(mean)
    lifetime, follow_up = rng.exponential(1 / mean), rng.exponential(2, len(X))
    days = np.ceil(365 * np.minimum(lifetime, follow_up))
    logits = np.column_stack([score, -score, others, np.zeros(len(X))])
    return targets | {
        "uneven": score + rng.normal(scale=0.7 * np.exp(0.3 * others[:, 0])),
        "columns": np.column_stack([noisy, rng.normal(others, 0.7)]),
        "counts": counts.astype(np.float64),
        "amounts": rng.gamma(2, mean / 2),
        "claims": rng.gamma(counts),
        "classes": rng.gumbel(2 * logits).argmax(axis=1),
        "survival": np.column_stack([days, lifetime <= follow_up]),
        "grades": np.digitize(noisy, [0, 0.8, 1.5, 2.2]),
        "query": np.arange(len(X)) // QUERY_ROWS,
    }


def synthetic(
    rows: int,
    width: int,
    columns: Columns = normal,
    test_rows: int = TEST_ROWS,
    targets: Callable[[np.random.Generator, Array], dict[str, Array]] = plain_targets,
) -> Case:
    rng = np.random.default_rng(0)
    X = columns(rng, (rows + test_rows, width))
    return split(X, targets(rng, X), rows)


def fortran_float64(rows: int, width: int) -> Case:
    case = synthetic(rows, width)
    return replace(case, X=np.asfortranarray(case.X, dtype=np.float64))


def read_table(name: str, seed: int | None = None) -> pd.DataFrame:
    """A real table with its text columns as categories, shuffled if there is a seed."""
    table = pd.read_parquet(TABLES / f"{name}.parquet")
    if seed is not None:
        table = table.sample(frac=1, random_state=seed, ignore_index=True)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def flights() -> Case:
    """New York's flights of 2013, shuffled, with the five text columns as categories."""
    table = read_table("flights", seed=0)
    delay = table.pop("arr_delay").to_numpy(np.float64)
    return split(table, {"log": (delay >= 15).astype(np.int64), "squared": delay}, 260_000)


GROUPS: dict[str, dict[str, Callable[[], Case]]] = {
    "main": {
        "2kx20": partial(synthetic, 2_000, 20),
        "20kx20": partial(synthetic, 20_000, 20),
        "100kx28": partial(synthetic, 100_000, 28),
        "1Mx28": partial(synthetic, 1_000_000, 28),
        "50kx500": partial(synthetic, 50_000, 500),
        "flights": flights,
    },
    "other": {
        "300kx8": partial(synthetic, 300_000, 8),
        "5kx200": partial(synthetic, 5_000, 200),
        "200kx50-missing": partial(synthetic, 200_000, 50, missing),
        "200kx30-skewed": partial(synthetic, 200_000, 30, skewed),
        "200kx60-few-valued": partial(synthetic, 200_000, 60, few_valued),
        "150kx24-float64-fortran": partial(fortran_float64, 150_000, 24),
    },
}
