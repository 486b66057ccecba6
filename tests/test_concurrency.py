import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from samples import mixed_table

from stagewise import AdaBoostRegressor, BoostRegressor

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
PRELUDE = """
        import os, signal, threading, numpy as np
        from samples import mixed_table
        from stagewise import BoostRegressor
        from stagewise.native import cores

        cores.available = lambda: 4
        X, y = mixed_table(0, 20_000)
        model = BoostRegressor(n_estimators=60, n_jobs=3).fit(X, y)
        expected = model.predict(X)
"""


def test_fits_from_several_threads_do_not_disturb_each_other(many_cores):
    def fit(seed):
        X, y = mixed_table(seed, 4000)
        return BoostRegressor(n_estimators=15, n_jobs=3).fit(X, y).predict(X)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, range(8))), list(map(fit, range(8))))


def test_one_model_serves_many_threads(many_cores):
    X, y = mixed_table(0, 20_000)
    model = BoostRegressor(n_estimators=60, n_jobs=2).fit(X, y)
    parts = [slice(row, row + 1 + row % 5) for row in range(2000)]
    parts[::200] = [slice(None)] * 10
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda part: model.predict(X[part]), parts))
    whole = model.predict(X)
    assert all(np.array_equal(own, whole[part]) for own, part in zip(found, parts, strict=True))


@pytest.mark.parametrize("pool", ["joblib", pytest.param("fork", marks=posix)])
def test_worker_processes_fit_and_serve_the_same_models(pool):
    X, y = mixed_table(0, 1000)
    named = {"x": X[:, 0], "kind": X[:, 1].astype(str)}
    models = [BoostRegressor(n_estimators=9), BoostRegressor(), AdaBoostRegressor(n_estimators=9)]
    # joblib hands its workers read-only memory maps.
    jobs = [(model, table) for model in models for table in (X, named)]
    expected = [model.fit(table, y).predict(table) for model, table in jobs]
    if pool == "joblib":
        with joblib.Parallel(2, max_nbytes=0) as run:
            fits = run(joblib.delayed(model.fit)(table, y) for model, table in jobs)
            found = run(joblib.delayed(fits[at].predict)(job[1]) for at, job in enumerate(jobs))
    else:
        with multiprocessing.get_context(pool).Pool(2) as workers:
            fits = [workers.apply(model.fit, (table, y)) for model, table in jobs]
            found = [workers.apply(fits[at].predict, job[1:]) for at, job in enumerate(jobs)]
    np.testing.assert_array_equal(found, expected)


@posix
def test_a_child_forked_during_a_fit_can_fit_and_predict(python):
    script = """
        def fork(progress):
            if progress.n_rounds == 5:
                if not (child := os.fork()):
                    signal.alarm(60)
                    same = np.array_equal(model.predict(X), expected)
                    os._exit(not (same and np.array_equal(model.fit(X, y).predict(X), expected)))
                print(os.waitpid(child, 0)[1])

        print(np.array_equal(model.fit(X, y, callbacks=[fork]).predict(X), expected))
    """
    assert python(PRELUDE + script).split() == ["0", "True"]


@posix
def test_a_child_forked_while_a_thread_prepares_a_model_can_predict(python):
    script = """
        import pickle
        from stagewise.trees.route import Route

        preparing, forked, prepare = threading.Event(), threading.Event(), Route.with_values

        def pause(*arguments):
            Route.with_values = prepare
            preparing.set()
            forked.wait()
            return prepare(*arguments)

        Route.with_values, fresh = pause, pickle.loads(pickle.dumps(model))
        threading.Thread(target=fresh.predict, args=[X[:3]]).start()
        preparing.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(not np.array_equal(fresh.predict(X[:3]), expected[:3]))
        forked.set()
        print(os.waitpid(child, 0)[1])
    """
    assert python(PRELUDE + script) == "0"


@posix
def test_ctrl_c_ends_an_endless_fit_and_keeps_the_earlier_model(python):
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        model.set_params(n_estimators=10**9)
        for delay in np.linspace(0.001, 0.06, 20):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                model.fit(X, y)
            except KeyboardInterrupt:
                assert np.array_equal(model.predict(X), expected)
        print(model.n_estimators_)
    """
    assert python(PRELUDE + script) == "60"
