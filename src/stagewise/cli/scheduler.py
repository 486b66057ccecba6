"""``fit --scheduler``: the connection to a Dask cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ValueError('--scheduler needs Dask: pip install "stagewise[dask]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address}: {error}") from error
    with client, warnings.catch_warnings():
        # The targets go by way of the scheduler, so that a lost worker's can be sent again.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            yield
        except RuntimeError as error:
            raise ValueError(f"On the cluster, {error}") from error
