"""Seconds to fit with each loss, with a user's own loss, and with a line search."""

import math
from collections.abc import Callable
from functools import cache, partial

from sklearn import ensemble

from benchmarks.cases import Case, all_targets, synthetic
from benchmarks.entrants import Entrant, arguments
from benchmarks.libraries import COMMON, OURS, TREES
from benchmarks.objectives import OBJECTIVES
from benchmarks.timing import cell, fastest_peer, print_header, print_row, race, speedup, time_cells

SMALL, MEDIUM, LARGE = "20kx20", "100kx28", "1Mx28"
SHAPES = {SMALL: (20_000, 20), MEDIUM: (100_000, 28), LARGE: (1_000_000, 28)}
TEST_ROWS = 50_000
LARGE_ROUNDS = 30
CLASSIC_ROUNDS = 10  # scikit-learn's GradientBoosting takes minutes for 100.
CLOSE_THIRD = 1.5

RACED = [loss for loss in OBJECTIVES if loss != "exponential"]
SEARCHED = ["squared", "log", "poisson"]
# The shape, our loss and step, and scikit-learn's name for the loss.
CLASSIC = [
    (MEDIUM, "squared", "line_search", "squared_error"),
    (MEDIUM, "log", "line_search", "log_loss"),
    (SMALL, "exponential", "auto", "exponential"),
]
CASES = [
    *(f"{shape}/{loss}" for shape in (SMALL, LARGE) for loss in RACED),
    *(f"line_search/{shape}/{loss}" for shape in (SMALL, LARGE) for loss in SEARCHED),
    *(f"classic/{shape}/{loss}" for shape, loss, *_ in CLASSIC),
]


@cache
def table(shape: str) -> Case:
    return synthetic(*SHAPES[shape], test_rows=TEST_ROWS, targets=all_targets)


def enter(name: str, loss: str, shape: str, rounds: int, **changes: str) -> Entrant:
    case = table(shape)
    return Entrant.of(name, loss, case, arguments(name, loss, case, rounds) | changes)


def classic(loss: str, spelling: str, shape: str, rounds: int) -> Entrant:
    estimator = getattr(ensemble, f"GradientBoosting{OBJECTIVES[loss].role}")
    model = estimator(loss=spelling, n_estimators=rounds, **COMMON)
    return Entrant("scikit-learn", loss, table(shape), model)


def measure(
    rivals: dict[str, Callable[[int], Entrant]], rounds: int, repeats: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Each rival's best seconds and its test loss."""
    for rival in rivals.values():
        rival(2).warm_up()
    entrants = {name: rival(rounds) for name, rival in rivals.items()}
    times = race({name: entrant.fit_call() for name, entrant in entrants.items()}, repeats)
    return times, {name: entrant.test_loss() for name, entrant in entrants.items()}


def finalists(times: dict[str, float]) -> list[str]:
    """Ourselves, the two fastest peers, and the third if it is close."""
    peers = sorted(set(times) - {OURS}, key=times.__getitem__)
    close = [name for name in peers[2:3] if times[name] < CLOSE_THIRD * fastest_peer(times)]
    return [name for name in times if name in (OURS, *peers[:2], *close)]


def race_peers(names: list[str], cases: list[str], rounds: dict[str, int], repeats: int) -> None:
    field = {loss: OBJECTIVES[loss].offered_by(names) for loss in RACED}
    for shape in rounds:
        if chosen := [loss for loss in RACED if f"{shape}/{loss}" in cases]:
            title = f"Seconds to fit {rounds[shape]} rounds on {shape}"
            print_header(title, "loss", *names, "speed-up", "our test loss", "best peer's")
        for loss in chosen:
            rivals = {name: partial(enter, name, loss, shape) for name in field[loss]}
            times, scores = measure(rivals, rounds[shape], repeats)
            field[loss] = finalists(times)
            ours = scores.pop(OURS, math.nan)
            print_row(
                loss,
                *time_cells(times, names, "{:.3f}"),
                cell(speedup(times)),
                cell(ours, "{:.4f}"),
                cell(min(scores.values(), default=math.nan), "{:.4f}"),
            )
    if any(case.startswith(LARGE) for case in cases) and any(c.startswith(SMALL) for c in cases):
        print(f"\nOn {LARGE}, only the two or three peers that were fastest on {SMALL} ran.")


def race_steps(cases: list[str], rounds: dict[str, int], repeats: int) -> None:
    steps = ["line_search", "newton"]
    for shape in rounds:
        if chosen := [loss for loss in SEARCHED if f"line_search/{shape}/{loss}" in cases]:
            title = f"Seconds for our two steps, {rounds[shape]} rounds on {shape}"
            print_header(title, "loss", *steps, "ratio", *(f"{step} test loss" for step in steps))
        for loss in chosen:
            rivals = {step: partial(enter, OURS, loss, shape, step=step) for step in steps}
            times, scores = measure(rivals, rounds[shape], repeats)
            print_row(
                loss,
                *time_cells(times, steps, "{:.3f}"),
                cell(times["line_search"] / times["newton"]),
                *time_cells(scores, steps, "{:.4f}"),
            )


def race_classic(cases: list[str], repeats: int) -> None:
    names = [OURS, "GradientBoosting"]
    if chosen := [row for row in CLASSIC if f"classic/{row[0]}/{row[1]}" in cases]:
        title = f"Seconds against GradientBoosting, only {CLASSIC_ROUNDS} rounds on both sides"
        print_header(title, "case", "our step", *names, "speed-up", "our test loss", "theirs")
    for shape, loss, step, spelling in chosen:
        calls = (
            partial(enter, OURS, loss, shape, step=step),
            partial(classic, loss, spelling, shape),
        )
        times, scores = measure(dict(zip(names, calls, strict=True)), CLASSIC_ROUNDS, repeats)
        print_row(
            f"{shape}/{loss}",
            step,
            *time_cells(times, names, "{:.3f}"),
            cell(speedup(times), "{:.0f}×"),
            *time_cells(scores, names, "{:.4f}"),
        )


def run(names: list[str], cases: list[str], repeats: int, large_rounds: int = LARGE_ROUNDS) -> None:
    rounds = {SMALL: TREES, LARGE: large_rounds}
    race_peers(names, cases, rounds, repeats)
    race_steps(cases, rounds, repeats)
    race_classic(cases, repeats)
