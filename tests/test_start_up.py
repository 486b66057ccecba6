"""What a process does not import, once its kernels are in the cache."""

HEAVY = {"numba", "scipy", "sklearn", "pandas", "joblib", "narwhals", "importlib.metadata"}
PRELUDE = """
    import sys, numpy as np, stagewise
    X = np.sin(np.arange(20_000.0)).reshape(-1, 20)
"""
FIT = """
    stagewise.train(X, X[:, 0] > 0, task="classification", n_estimators=3).save("model")
"""
PREDICT = """
    model = stagewise.load("model")
    model.predict_proba(X), model.predict_proba(X[:1])
"""


def imports_when_warm(python, script):
    script = PRELUDE + script + "    print(*sys.modules)"
    found = set(python(script).split())
    return set(python(script).split()) if "numba" in found else found


def test_fitting_and_predicting_import_only_what_they_use(python):
    unused = "automatic.plan", "boosting.adaboost.votes", "explanation", "theory.trace"
    for script, more in (FIT, ["trees.few_rows"]), (PREDICT, ["trees.gains", "training"]):
        own = {f"stagewise.{name}" for name in [*unused, *more]}
        assert not imports_when_warm(python, script) & (HEAVY | own)


def test_importing_kernels_needs_no_part_of_the_compiler(python):
    script = """
        import importlib, pathlib, sys, stagewise
        root = pathlib.Path(stagewise.__file__).parents[1]
        for file in (root / "stagewise").rglob("*.py"):
            if b"stagewise.native" in file.read_bytes() and file.parent.name != "compiler":
                importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
        print({"numba", "llvmlite"} & set(sys.modules))
    """
    assert python(script) == "set()"
