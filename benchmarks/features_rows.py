"""What a row of the feature table is, and the inputs that the rows share."""

import gzip
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.cases import Array, Case, all_targets, normal, plain_targets, split, synthetic

SMALL, LARGE = SIZES = "small", "large"
WIDTH = 22
TEST_ROWS = 10_000
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.


@dataclass(frozen=True)
class Entry:
    """One library's call to time, and a figure that shows afterwards what the call achieved."""

    call: Callable[[], object]
    check: Callable[[], float]


@dataclass(frozen=True)
class Contest:
    input: str
    rivals: Collection[str]
    enter: Callable[[str], Entry]
    n_calls: int = 1  # That one entry's call makes.


Feature = Callable[[str], Contest]  # From a size.


def shape(X: Any) -> str:
    return "×".join(f"{n // 1000}k" if n % 1000 == 0 else f"{n:,}" for n in X.shape)


def as_frame(X: Array) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{position}" for position in range(X.shape[1])])


INTERFACES: dict[str, Callable[[Array], Any]] = {
    "float32-rows": lambda X: X,
    "float32-columns": np.asfortranarray,
    "float64-rows": lambda X: X.astype(np.float64),
    "float64-columns": lambda X: np.asfortranarray(X, np.float64),
    "pandas": lambda X: as_frame(X.astype(np.float64)),
    "polars": lambda X: import_module("polars").DataFrame(X.astype(np.float64), orient="row"),
}


@cache
def numbers(rows: int) -> Case:
    return synthetic(rows, WIDTH, test_rows=TEST_ROWS, targets=all_targets)


def classes(rows: int, n_classes: int) -> Case:
    """Each class is likeliest in a direction of its own."""
    rng = np.random.default_rng(0)
    X = normal(rng, (rows + TEST_ROWS, WIDTH))
    directions = rng.normal(size=(WIDTH, n_classes))
    logits = np.tanh(X) @ (3 * directions / np.linalg.norm(directions, axis=0))
    return split(X, {"classes": rng.gumbel(logits).argmax(axis=1)}, rows)


def texts(rows: int, levels: list[int]) -> Case:
    """Four number columns, and text columns whose levels shift the target."""
    rng = np.random.default_rng(0)
    X = normal(rng, (rows + TEST_ROWS, 4))
    frame, y = as_frame(X), plain_targets(rng, X)["squared"]
    for position, count in enumerate(levels):
        codes = rng.integers(count, size=len(X))
        names = [f"level {level}" for level in range(count)]
        frame[f"text{position}"] = pd.Categorical.from_codes(codes, names)
        y += rng.normal(size=count)[codes] / np.sqrt(len(levels))
    return split(frame, {"squared": y, "log": (y > 0).astype(np.int64)}, rows)


@lru_cache(1)
def scattered(rows: int, width: int) -> Case:
    """A sparse matrix with 1% of its cells filled, whose first 300 columns matter."""
    rng = np.random.default_rng(0)
    size = rows + TEST_ROWS, width
    X = sparse.csr_matrix(sparse.random_array(size, density=0.01, dtype=np.float32, rng=rng))
    score = X[:, :300] @ rng.normal(size=300)
    return split(X, {"log": (rng.logistic(3 * score) > 0).astype(np.int64)}, rows)


def fashion(rows: int) -> Case:
    def read(name: str, header: int) -> Array:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8)[header:]

    def part(name: str, count: int) -> tuple[Array, dict[str, Array]]:
        images = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:count]
        labels = read(f"{name}-labels-idx1-ubyte.gz", 8)[:count]
        return images.astype(np.float32), {"classes": labels.astype(np.int64)}

    return Case(*part("train", rows), *part("t10k", TEST_ROWS))


def through(interface: str, case: Case) -> Case:
    convert = INTERFACES[interface]
    return replace(case, X=convert(case.X), X_test=convert(case.X_test))
