"""Every feature, on a small and a large input, beside the fastest peer that has it."""

import math
from statistics import geometric_mean

from benchmarks import features_fitting, features_scripts, features_serving
from benchmarks.features_rows import SIZES, Contest
from benchmarks.libraries import OURS
from benchmarks.timing import cell, fastest_peer, print_header, print_row, race, speedup

FEATURES = features_fitting.FEATURES | features_serving.FEATURES | features_scripts.FEATURES
CASES = [f"{feature}/{size}" for feature in FEATURES for size in SIZES]
TURN_SECONDS = 0.04
CLOSE = 1.6  # Of the fastest peer's time on the small input, to be timed on the large one too.


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return cell(seconds * scale, f"{{:.3g}} {unit}")


def measure(label: str, contest: Contest, names: list[str], repeats: int) -> dict[str, float]:
    """Print a row, and give everyone's seconds."""
    entries = {name: contest.enter(name) for name in names if name in contest.rivals}
    best = race({name: entry.call for name, entry in entries.items()}, repeats, TURN_SECONDS, 0)
    times = {name: seconds / contest.n_calls for name, seconds in best.items()}
    peer = min(set(times) - {OURS}, key=times.__getitem__, default="–")
    ours, theirs = (entries[name].check() if name in times else math.nan for name in (OURS, peer))
    print_row(
        label,
        contest.input,
        duration(times.get(OURS, math.nan)),
        peer,
        duration(fastest_peer(times)),
        cell(speedup(times)),
        " / ".join(cell(figure, "{:.4g}") for figure in (ours, theirs)),
    )
    return times


def contenders(times: dict[str, float]) -> list[str]:
    """Ourselves, the two fastest peers and any others that are close."""
    two = sorted(set(times) - {OURS}, key=times.__getitem__)[:2]
    limit = CLOSE * fastest_peer(times)
    return [name for name in times if name in (OURS, *two) or times[name] < limit]


def run(names: list[str], cases: list[str], repeats: int) -> None:
    columns = "input", OURS, "fastest peer", "its time", "speed-up", "check: ours / theirs"
    print_header("Every feature", "feature", *columns)
    speedups = {}
    for feature, prepare in FEATURES.items():
        field = names
        for size in SIZES:
            if (label := f"{feature}/{size}") not in cases:
                continue
            try:
                contest = prepare(size)
            except FileNotFoundError as error:
                print_row(label, f"no data: {error.filename} is absent", *["–"] * 5)
                continue
            times = measure(label, contest, field, repeats)
            field, speedups[label] = contenders(times), speedup(times)
    summarise({label: ratio for label, ratio in speedups.items() if not math.isnan(ratio)})


def summarise(speedups: dict[str, float]) -> None:
    print("\nThe check is the test loss, or else a figure that both sides should agree on.")
    print("XGBoost and hessboost halve softmax steps, so after few rounds their loss is higher.")
    print(f"A large input is given to the two fastest peers on the small, and any within {CLOSE}×.")
    fits = {label: ratio for label, ratio in speedups.items() if label.startswith("fit/")}
    if fits:
        print(f"\nFitting: geometric mean {cell(geometric_mean(fits.values()))}.")
    for title, ratios, goal in ("Fits under 2×", fits, 2), ("Behind", speedups, 1):
        short = [f"{label} {cell(ratio)}" for label, ratio in ratios.items() if ratio < goal]
        print(f"\n{title}: {', '.join(short) or 'none'}.")
