"""The shared table of what users expect of any booster, for every estimator, on two threads."""

import importlib.util
import os
from functools import partial
from pathlib import Path

import pytest

from stagewise import AdaBoostClassifier, AdaBoostRegressor, BoostClassifier, BoostRegressor

PATH = Path(__file__).parents[2] / "shared" / "gauntlet.py"
if not PATH.exists() or os.name != "posix":
    pytest.skip("needs ../shared and a POSIX system", allow_module_level=True)
spec = importlib.util.spec_from_file_location("gauntlet", PATH)
spec.loader.exec_module(gauntlet := importlib.util.module_from_spec(spec))

FAMILIES = {
    "plain": (BoostClassifier, BoostRegressor, 30),
    "automatic": (BoostClassifier, BoostRegressor, "auto"),
    "adaboost": (AdaBoostClassifier, AdaBoostRegressor, 30),
}
# test_concurrency.py has these, without a clock and with fewer interpreters to start.
ELSEWHERE = {"ctrl_c_stops_fit", "pickle_serves_in_new_interpreter"}
CHANGE_THE_PROCESS = {"damaged_model_is_noticed", "works_in_forked_worker"}
CASES = {case.__name__: case for case in gauntlet.CASES if case.__name__ not in ELSEWHERE}


@pytest.mark.filterwarnings("ignore:AdaBoost learned nothing")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("family", FAMILIES)
def test_case_holds(family, case, tmp_path, monkeypatch, many_cores):
    # Left to themselves, such small tables would get one thread.
    monkeypatch.setattr("stagewise.boosting.preparation._CELLS_PER_THREAD", 1)
    monkeypatch.setattr("stagewise.trees.predictor._WORK_PER_THREAD", 1)
    if family == "automatic" and not os.environ.get("STAGEWISE_THOROUGH"):
        pytest.skip("slow; set STAGEWISE_THOROUGH=1")
    *estimators, rounds = FAMILIES[family]
    factories = [partial(each, n_estimators=rounds, n_jobs=2) for each in estimators]
    monkeypatch.chdir(tmp_path)
    if case in CHANGE_THE_PROCESS:
        assert gauntlet.run(CASES[case], factories, timeout=120) is None
    else:
        CASES[case](*factories)
