"""AdaBoost: speed against scikit-learn's, the letter experiment, and bounds on twonorm."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import stagewise
from benchmarks.cases import TABLES, Array, Case, read_table, split, synthetic
from benchmarks.libraries import OURS, THREADS
from benchmarks.timing import cell, print_header, print_row, race, speedup, time_cells

STUMPS = {"max_depth": 1}
DEEP_TREES = {"max_depth": 20, "min_samples_leaf": 2}
LETTER_ROUNDS = [5, 100, 1000]
MARGINS = [0, 0.2, 0.4, 0.5, 0.6, 0.8]
TWONORM_ROWS = {"twonorm/100k": 100_000, "twonorm/1M": 1_000_000}
TWONORM_STUMPS = 200
FRESH_ROWS = 1_000_000


def letter() -> Case:
    table = read_table("letter")
    labels = table.pop("lettr").cat.codes.to_numpy()
    return split(table.to_numpy(np.float32), {"log": labels}, 16_000)


def twonorm(rng: np.random.Generator, rows: int) -> tuple[Array, Array]:
    """Breiman's two unit normals in 20 dimensions, whose least possible error is 2.28%."""
    y = rng.integers(2, size=rows)
    X = rng.standard_normal((rows, 20), dtype=np.float32)
    X += (2 * y[:, None] - 1) * 2 / np.sqrt(20)
    return X, y


RACES = {
    "speed/100kx28": (partial(synthetic, 100_000, 28), 50, STUMPS),
    "speed/letter": (letter, 100, DEEP_TREES),
}
CASES = [*RACES, "margins/letter", *TWONORM_ROWS]


def build(name: str, rounds: int, trees: dict[str, int], **more: bool) -> Any:
    common = {"n_estimators": rounds, "random_state": 0}
    if name == OURS:
        return stagewise.AdaBoostClassifier(**common, **trees, **more, n_jobs=THREADS)
    return ensemble.AdaBoostClassifier(DecisionTreeClassifier(**trees), **common)


def error(model: Any, X: Array, y: Array, **options: int) -> float:
    return float(np.mean(model.predict(X, **options) != y))


def percentages(*shares: float) -> list[str]:
    return [f"{share:.2%}" for share in shares]


def speed(names: list[str], labels: list[str], repeats: int) -> None:
    errors = [f"{name} test error" for name in names]
    print_header("Seconds to fit AdaBoost", "case", "rounds", *names, "speed-up", *errors)
    for label in labels:
        make, rounds, trees = RACES[label]
        case = make()
        X, y = case.X, case.y["log"]
        build(OURS, 2, trees).fit(X, y)  # Compiles the kernels.
        models = {name: build(name, rounds, trees) for name in names}
        times = race({name: partial(model.fit, X, y) for name, model in models.items()}, repeats)
        print_row(
            label.removeprefix("speed/"),
            f"{rounds} of depth {trees['max_depth']}",
            *time_cells(times, names, "{:.3f}"),
            cell(speedup(times), "{:.1f}×"),
            *percentages(*(error(models[name], case.X_test, case.y_test["log"]) for name in names)),
        )


def margins() -> None:
    title = "Letter: errors, and the shares of normalised training margins at or below γ"
    shares = [f"γ = {margin}" for margin in MARGINS]
    print_header(title, "rounds", "test error", "training error", *shares, "least margin")
    case = letter()
    X, y = case.X, case.y["log"]
    model = build(OURS, max(LETTER_ROUNDS), DEEP_TREES).fit(X, y)
    for rounds in LETTER_ROUNDS:
        found = model.margins(X, y, normalize=True, n_rounds=rounds)
        print_row(
            f"{rounds:,}",
            *percentages(
                error(model, case.X_test, case.y_test["log"], n_rounds=rounds),
                error(model, X, y, n_rounds=rounds),
                *(np.mean(found <= margin) for margin in MARGINS),
            ),
            f"{found.min():.3f}",
        )


def bounds(labels: list[str]) -> None:
    """The hold-out bound is for a second model, fitted on 80% of the same rows."""
    title = f"Twonorm, {TWONORM_STUMPS} stumps: error on {FRESH_ROWS:,} fresh rows, and 95% bounds"
    columns = ["test error", "training-set bound", "classical bound"]
    print_header(title, "rows", *columns, "test error, 80% fit", "hold-out bound, other 20%")
    fresh = twonorm(np.random.default_rng(1), FRESH_ROWS)
    for label in labels:
        rows = TWONORM_ROWS[label]
        X, y = twonorm(np.random.default_rng(0), rows)
        whole = build(OURS, TWONORM_STUMPS, STUMPS, certifiable=True).fit(X, y)
        cut = rows * 4 // 5
        part = build(OURS, TWONORM_STUMPS, STUMPS).fit(X[:cut], y[:cut])
        certificate, held_out = whole.certificate_, part.certify(X[cut:], y[cut:])
        print_row(
            f"{rows:,}",
            *percentages(error(whole, *fresh), certificate.bound, certificate.classical.bound),
            *percentages(error(part, *fresh), held_out.bound),
        )


def run(names: list[str], cases: list[str], repeats: int) -> None:
    if not TABLES.exists():
        cases = [case for case in cases if not case.endswith("letter")]
    if labels := [label for label in RACES if label in cases]:
        speed([name for name in names if name in (OURS, "scikit-learn")], labels, repeats)
    if "margins/letter" in cases:
        margins()
    if labels := [label for label in TWONORM_ROWS if label in cases]:
        bounds(labels)
