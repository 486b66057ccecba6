"""A cached property that takes no lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached_property(Generic[T]):
    """Python 3.11's own holds one lock for all instances.

    Two fits that wait for other processes could deadlock on it, and a fork could inherit it held.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        # Threads that compute it at once all get the first value.
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
