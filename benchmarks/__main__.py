"""Time stagewise against other boosting libraries, and print Markdown tables."""

import argparse
import os
from fnmatch import fnmatchcase
from importlib import import_module

from benchmarks.libraries import LIBRARIES, OURS, THREADS

# Each benchmark's default libraries and repeats.
DEFAULTS = {
    "fit": (list(LIBRARIES), 2),
    "features": (list(LIBRARIES), 2),
    "kernels": ([OURS], 5),
    "defaults": ([OURS, f"{OURS}-fast", "catboost", "chimeraboost", "lightgbm"], 3),
    "predict": (list(LIBRARIES), 3),
    "record": (list(LIBRARIES), 3),
    "explain": ([OURS, "hessboost", "bonsai", "lightgbm", "xgboost", "catboost"], 1),
    "scale": ([OURS], 2),
    "growth": ([OURS], 1),
    "busy": ([OURS], 5),
    "startup": ([OURS, "lightgbm"], 5),
    "report": ([OURS], 2),
    "adaboost": ([OURS, "scikit-learn"], 1),
    "losses": (list(LIBRARIES), 1),
    "cluster": ([OURS, "xgboost", "lightgbm"], 1),
    "quality": ([name for name in LIBRARIES if not name.endswith("-quantized")], 5),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("benchmark", choices=DEFAULTS)
    names = [*LIBRARIES, f"{OURS}-fast", f"{OURS}-best", "chimeraboost"]  # These, for defaults.
    parser.add_argument(
        "--libraries", nargs="+", choices=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        default=["*"],
        metavar="PATTERN",
        help="the start of a case's name, with wildcards: 1Mx28, flights/log, '*/squared'",
    )
    parser.add_argument(
        "--repeats",
        type=int,
        help="turns for each library, of which the best counts; for quality, splits to average",
    )
    parser.add_argument("--rounds", type=int, help="for losses, the rounds at 1M rows (30)")
    options = parser.parse_args()
    extras = {} if options.rounds is None else {"large_rounds": options.rounds}
    if extras and options.benchmark != "losses":
        parser.error("only the losses benchmark takes --rounds")

    # scikit-learn has no thread setting; OpenMP reads this when the import below loads it.
    os.environ["OMP_NUM_THREADS"] = str(THREADS)
    benchmark = import_module(f"benchmarks.{options.benchmark}")
    matched = set()
    for pattern in options.cases:
        found = {case for case in benchmark.CASES if fnmatchcase(case, f"{pattern}*")}
        if not found:
            parser.error(f"no case matches {pattern!r}; there are {', '.join(benchmark.CASES)}")
        matched |= found
    cases = [case for case in benchmark.CASES if case in matched]
    libraries, repeats = DEFAULTS[options.benchmark]
    benchmark.run(options.libraries or libraries, cases, options.repeats or repeats, **extras)


if __name__ == "__main__":
    main()
