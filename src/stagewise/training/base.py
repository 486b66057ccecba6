"""What all trainers share: their parameters, and the reading of a target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Table, encode_labels, label_codes
from stagewise.model.base import Model
from stagewise.warning import warn


class Trainer(Model):
    """A model that holds its parameters as attributes, and has a `fit`."""

    def _store(self, arguments: dict[str, Any]) -> None:
        for name in sorted(arguments.keys() - {"self"}):
            setattr(self, name, arguments[name])

    def _parameters(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_state"}

    @property
    def _is_fitted(self) -> bool:
        return "_state" in vars(self)


def as_vector(y: Any) -> Any:
    """A target given as a single column, flattened with scikit-learn's warning."""
    if not hasattr(y, "shape") and hasattr(y, "__array__") and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if tuple(getattr(y, "shape", ()))[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warn(message, DataConversionWarning)
    return y


def read_labels(
    y: Any, name: str, table: Table, classes: NDArray[Any] | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Class codes and their classes. Known `classes` are kept."""
    if classes is None:
        own, codes = encode_labels(y)
        classes = table.share.combine(own, lambda *two: encode_labels(np.concatenate(two))[0])
        codes = codes if classes is own else label_codes(classes, own, name).take(codes)
    else:
        codes = label_codes(classes, y, name)
    if len(codes) != table.n_rows:
        raise ValueError(f"{name} has {len(codes)} values, but there are {table.n_rows} rows")
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class ({classes[0]}); at least two are needed")
    return codes, classes


def check_callbacks(callbacks: Any) -> None:
    if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
        raise TypeError("callbacks must be a list of functions")
