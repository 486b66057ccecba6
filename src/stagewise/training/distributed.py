"""Send a fit to the cluster when X is a Dask collection, or refuse it before any work starts."""

from typing import Any

from stagewise.boosting.progress_bar import ProgressBar
from stagewise.cluster import for_dask
from stagewise.training.base import check_callbacks


def _fit(estimator: Any, _: str, arguments: dict[str, Any]) -> Any:
    from stagewise.cluster.fitting import fit_on_workers

    check_callbacks(callbacks := arguments.pop("callbacks", ()))
    given = {name: value for name, value in arguments.items() if value is not None}
    if "y" not in given:
        raise ValueError("y should be a 1d array with a value for each row, not None.")
    for what, is_asked_for in estimator._beyond_a_cluster(given).items():
        if is_asked_for:
            raise ValueError(f"{what} is not supported on a cluster; pass X as a table in memory")
    n_rounds = estimator.n_estimators
    with ProgressBar(estimator.verbose, None if n_rounds == "auto" else n_rounds) as bar:
        estimator._state = fit_on_workers(estimator, given, callbacks, bar)
    return estimator


on_cluster = for_dask(_fit)
