"""Seeded tables that several test files share."""

import hashlib

import numpy as np


def mixed_table(seed, n_rows, n_columns=6, missing=0.1):
    """Smooth, skewed, few-valued and mostly zero columns, and a signal that uses every kind."""
    rng = np.random.default_rng(seed)
    kinds = [
        lambda: rng.normal(size=n_rows),
        lambda: rng.integers(0, 2, n_rows),
        lambda: rng.lognormal(size=n_rows),
        lambda: rng.integers(-2, 3, n_rows),
        lambda: rng.normal(size=n_rows) * (rng.random(n_rows) < 0.2),
    ]
    X = np.column_stack([kinds[column % len(kinds)]() for column in range(n_columns)])
    waves = np.sin(X + rng.normal(size=n_columns))
    signal = waves @ rng.normal(size=n_columns) / n_columns**0.5 + waves[:, 0] * waves[:, -1]
    gaps = (rng.random(X.shape) < missing) & (np.arange(n_columns) % 3 != 2)
    X[gaps] = np.nan
    return X, signal + gaps[:, 0] + rng.normal(0, 0.2, n_rows)


def as_classes(signal, n_classes):
    return np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))


def raw_scores(model, X, **options):
    return getattr(model, "decision_function", model.predict)(X, **options)


def fingerprint(model, path):
    """A digest of every bit that the model saves."""
    model.save(path)
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
