"""Test scores on real tables, loss by loss, against every peer that has the loss.

The settings are those of `fit`, with shallower trees on the two noisiest tables. Each peer runs
twice: matched in everything, and matched only in rounds, rate, depth and L2.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import TABLES, Array, Case, read_table, split
from benchmarks.entrants import Entrant, arguments
from benchmarks.libraries import OURS, TREES, Settings
from benchmarks.objectives import LEVEL, OBJECTIVES
from benchmarks.timing import print_header, print_row, time_cells
from stagewise.losses import Custom, Quantile

TRAINING_SHARE = 0.8
COVERAGE = 0.9
# What a peer is left to choose for itself in its second run.
LEFT_OPEN = {
    *("min_child_weight", "min_child_samples", "min_samples_leaf"),
    *("tree.min_child_hess", "tree.min_data_in_leaf"),
    *("lambdarank_pair_method", "lambdarank_num_pair_per_sample", "lambdarank_truncation_level"),
    *("boosting_type", "bootstrap_type", "random_strength", "one_hot_max_size"),
    *("leaf_estimation_iterations", "leaf_estimation_backtracking"),
    *("max_ctr_complexity", "simple_ctr", "combinations_ctr"),
}


def hold_out(table: pd.DataFrame, targets: dict[str, Array]) -> Case:
    return split(table, targets, int(TRAINING_SHARE * len(table)))


def bemtpl97(seed: int) -> Case:
    table = read_table("bemtpl97", seed)
    counts, years = (table.pop(name).to_numpy(np.float64) for name in ("nclaims", "expo"))
    # In units of one expected claim, a peer that starts from a score of 0 starts well.
    rows = int(TRAINING_SHARE * len(table))
    exposure = years * counts[:rows].sum() / years[:rows].sum()
    return split(table, {"counts": counts, "exposure": exposure}, rows)


def rank(seed: int) -> Case:
    table = read_table("rank")
    codes, queries = pd.factorize(table.pop("qid"))
    shuffled = np.random.default_rng(seed).permutation(len(queries))[codes]
    order = np.argsort(shuffled, kind="stable")
    targets = {"grades": table.pop("relevance").to_numpy()[order], "query": shuffled[order]}
    return split(table.to_numpy()[order], targets, np.sum(shuffled < TRAINING_SHARE * len(queries)))


def flchain(seed: int) -> Case:
    table = read_table("flchain", seed)
    # The peers mark censoring by the time's sign, so no time may be 0.
    survival = np.column_stack([table.pop("futime") + 1.0, table.pop("death")])
    return hold_out(table, {"survival": survival})


def california(seed: int) -> Case:
    """House values in units of $100,000, and targets made from them for other losses."""
    table = read_table("california", seed)
    value = table.pop("median_house_value").to_numpy() / 1e5
    targets = {"squared": value, "uneven": value, "counts": value}
    return hold_out(table, targets | {"log": (value > 2).astype(np.int64)})


@dataclass(frozen=True)
class Contest:
    make: Callable[[int], Case]
    loss: str
    depth: int
    measure: str
    higher_is_better: bool = False
    splits_per_repeat: float = 1


CONTESTS = {
    "bemtpl97": Contest(bemtpl97, "poisson", 4, "Poisson deviance", splits_per_repeat=0.4),
    "rank": Contest(rank, "lambdamart", 6, "NDCG@10", higher_is_better=True),
    "flchain": Contest(flchain, "cox", 3, "concordance", higher_is_better=True),
    "california": Contest(california, "quantile", 6, f"pinball loss at {LEVEL}"),
}
BY_HAND = {
    "squared": lambda y, f: (y - f) ** 2 / 2,
    "log": lambda y, f: np.logaddexp(0, f) - y * f,
    "poisson": Custom(lambda y, f: np.exp(f) - y * f, link="exp"),
    "absolute": lambda y, f: np.abs(y - f),
    "quantile": lambda y, f: np.maximum(LEVEL * (y - f), (LEVEL - 1) * (y - f)),
}
CASES = [*CONTESTS, "intervals", *(f"by-hand/{loss}" for loss in BY_HAND)]


def left_open(settings: Settings) -> Settings:
    return {
        key: left_open(value) if key == "params" else value
        for key, value in settings.items()
        if key not in LEFT_OPEN
    }


def fitted(name: str, loss: str, case: Case, /, matched: bool = True, **changes: Any) -> Entrant:
    settings = arguments(name, loss, case, TREES) | changes
    entrant = Entrant.of(name, loss, case, settings if matched else left_open(settings))
    entrant.fit_call()()
    return entrant


def against_peers(names: list[str], labels: list[str], repeats: int) -> None:
    title = f"Mean test scores after {TREES} rounds, over random 80/20 splits"
    lead = "our lead over the best peer ± standard error"
    print_header(title, "table", "measure", "splits", "peers' other settings", *names, lead)
    for label in labels:
        contest = CONTESTS[label]
        seeds = range(max(2, round(repeats * contest.splits_per_repeat)))
        splits = [contest.make(seed) for seed in seeds]
        for matched in (True, False):
            losses = pd.DataFrame(
                {
                    name: fitted(
                        name, contest.loss, case, matched, max_depth=contest.depth
                    ).test_loss()
                    for name in OBJECTIVES[contest.loss].offered_by(names)
                }
                for case in splits
            )
            scores = 1 - losses if contest.higher_is_better else losses
            print_row(
                label,
                contest.measure,
                str(len(splits)),
                "matched" if matched else "their defaults",
                *time_cells(scores.mean().to_dict(), names, "{:.4f}"),
                our_lead(losses),
            )


def our_lead(losses: pd.DataFrame) -> str:
    if OURS not in losses or losses.shape[1] == 1:
        return "–"
    leads = losses[losses.drop(columns=OURS).mean().idxmin()] - losses[OURS]
    return f"{leads.mean():+.4f} ± {leads.sem():.4f}"


def intervals(repeats: int) -> None:
    """Half of the held-out rows calibrate, and the other half are counted."""
    title = f"{COVERAGE:.0%} conformal intervals on california, over {repeats} splits"
    print_header(title, "loss", "coverage", "sampling error", "mean width")
    tail = (1 - COVERAGE) / 2
    choices = {"squared": "squared", "gaussian": "gaussian", "quantile": Quantile([tail, 1 - tail])}
    for label, loss in choices.items():
        covered, widths = [], []
        for case in map(california, range(repeats)):
            model = fitted(OURS, label, case, loss=loss).model
            X, y = case.X_test, case.y_test["squared"]
            low, high = model.calibrate(X[::2], y[::2]).predict_interval(X[1::2], COVERAGE).T
            covered.extend((low <= y[1::2]) & (y[1::2] <= high))
            widths.extend(high - low)
        # The calibration rows add as much variance as the counted ones.
        error = np.sqrt(2 * COVERAGE * (1 - COVERAGE) / len(covered))
        print_row(label, f"{np.mean(covered):.2%}", f"{error:.2%}", f"{np.mean(widths):.3f}")


def moved(case: Case, loss: str, centre: float) -> Case:
    """The table with its target near `centre`. Counts are scaled, and go no nearer 0 than 1."""
    target = OBJECTIVES[loss].target
    mean = case.y[target].mean()

    def move(y: Array) -> dict[str, Array]:
        return {target: y * max(centre, 1) / mean if loss == "poisson" else y - mean + centre}

    return replace(case, y=move(case.y[target]), y_test=move(case.y_test[target]))


def by_hand(chosen: list[str], repeats: int) -> None:
    title = f"Test loss of hand-written and built-in losses on california, over {repeats} splits"
    print_header(title, "loss", "target near", "built in", "by hand", "difference")
    splits = [california(seed) for seed in range(repeats)]
    for loss in chosen:
        for centre in [None] if loss == "log" else [0, 1000]:
            pairs = []
            for original in splits:
                case = original if centre is None else moved(original, loss, centre)
                both = fitted(OURS, loss, case), fitted(OURS, loss, case, loss=BY_HAND[loss])
                pairs.append([entrant.test_loss() for entrant in both])
            built_in, written = np.mean(pairs, axis=0)
            near = "–" if centre is None else f"{centre:,}"
            print_row(
                loss, near, f"{built_in:.5g}", f"{written:.5g}", f"{written / built_in - 1:+.2%}"
            )


def run(names: list[str], cases: list[str], repeats: int) -> None:
    if not TABLES.exists():
        raise SystemExit(f"the quality benchmark needs the tables in {TABLES}")
    if labels := [label for label in CONTESTS if label in cases]:
        against_peers(names, labels, repeats)
    if "intervals" in cases:
        intervals(repeats)
    if chosen := [loss for loss in BY_HAND if f"by-hand/{loss}" in cases]:
        by_hand(chosen, repeats)
