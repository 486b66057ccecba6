"""Fitting and predicting on Dask collections. Dask is imported only once one has been passed."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from stagewise.data.readers import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])


class Decorator(Protocol):
    def __call__(self, method: Method, /) -> Method: ...


def for_dask(handle: Callable[[Any, str, dict[str, Any]], Any]) -> Decorator:
    """Decorate a method: for a Dask `X`, `handle` gets its owner, name and arguments instead."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
            if type(X) is np.ndarray or not is_dask(X):  # Single rows feel every call.
                return method(self, X, *args, **kwargs) if args or kwargs else method(self, X)
            arguments = inspect.signature(method).bind(self, X, *args, **kwargs).arguments
            return handle(arguments.pop("self"), method.__name__, arguments)

        return cast(Method, dispatch)

    return decorate


def _lazily(model: Any, method: str, arguments: dict[str, Any]) -> Any:
    from stagewise.cluster.lazy import lazily

    return lazily(model, method, arguments)


def _collected(model: Any, method: str, arguments: dict[str, Any]) -> Any:
    from stagewise.cluster.lazy import collected

    return collected(model, method, arguments)


per_partition = for_dask(_lazily)
"""For a method that gives an array with an entry for each row: it then gives a Dask array."""

collecting = for_dask(_collected)
"""For a method that gives a tuple of a few such vectors: they are computed and brought back."""
