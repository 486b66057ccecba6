"""A saved model, and a file read the way that model needs it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import stagewise
from stagewise.cli.levels import Levels, as_text
from stagewise.cli.options import FileOptions
from stagewise.cli.record import TrainingRecord
from stagewise.cli.tables.columns import Kind, Request, Source, find_columns
from stagewise.cli.tables.reading import open_table
from stagewise.cli.terminal import note
from stagewise.wording import counted

_KINDS = {"number": Kind.NUMBER, "boolean": Kind.NUMBER, "date": Kind.DATE, "time": Kind.TIME}
_ENOUGH_TO_DOUBT = 20


class ServedModel:
    def __init__(self, path: Path) -> None:
        self.model: Any = stagewise.load(path)
        self.record = TrainingRecord.from_metadata(self.model.metadata_)
        self.classes: NDArray[Any] | None = getattr(self.model, "classes_", None)
        state, schema = self.model._fitted, self.model.schema_
        # The absolute loss has a level too, but its predictions are scored as plain numbers.
        self.quantiles: list[float] = list(state.quantiles) if state.loss == "Quantile" else []
        self._is_named = schema.names is not None
        self._readings = schema.describe()
        self._names: list[str] = [reading.name for reading in self._readings]
        self._levels = {
            entry["column"]: Levels(entry["levels"])
            for entry in schema.to_state()[0]["encoders"]
            if entry.get("levels")
        }

    @contextmanager
    def open(self, path: Path, options: FileOptions, also: Sequence[str]) -> Iterator[Source]:
        """Open a file that has the model's columns and perhaps ``also`` some others."""
        expected = [*self._names, *also]
        with open_table(path, options, expected, self.record.conventions) as source:
            by_place = options.header is False or not self.record.has_header
            if self._is_named and by_place and not source.has_header:
                source.names = self._names_by_place(len(source.names))
            yield source

    def read(
        self, source: Source, extra: Sequence[Request]
    ) -> Iterator[tuple[pa.Table, list[pa.ChunkedArray]]]:
        """Give each batch as the model's inputs and the ``extra`` columns."""
        columns = self._find_inputs(source, [request.column for request in extra])
        requests = list(extra)
        for place, (column, reading) in enumerate(zip(columns, self._readings, strict=True)):
            if place in self._levels:
                requests += self._levels[place].requests(column)
            else:
                requests.append(Request(column, _KINDS.get(reading.kind, Kind.TEXT)))

        for count, batch in enumerate(source.read(requests)):
            arrays = iter(batch.columns[len(extra) :])
            inputs = [
                self._categories(place, next(arrays), next(arrays), is_first=count == 0)
                if place in self._levels
                else next(arrays)
                for place in range(len(columns))
            ]
            yield pa.table(inputs, names=self._names), batch.columns[: len(extra)]

    def predict(self, inputs: pa.Table) -> NDArray[np.float64]:
        """Give a classifier's probabilities or a regressor's values."""
        if not len(inputs):
            state = self.model._fitted
            return np.asarray(self.model._link(state.ensemble.base[None].copy())[:0])
        method = self.model.predict if self.classes is None else self.model.predict_proba
        return np.asarray(method(inputs))

    def prediction_columns(self, inputs: pa.Table) -> dict[str, Any]:
        values = self.predict(inputs)
        if values.ndim == 1:
            return {"prediction": _as_arrow(values)}
        columns = list(map(_as_arrow, values.T))
        if self.classes is None:
            return dict(zip(self._value_names(len(columns)), columns, strict=True))
        labels = _as_arrow(self.classes)
        names = [f"probability_{label}" for label in as_text(labels).to_pylist()]
        # As in the model's own predict, an even chance of two classes goes to the second.
        codes = (values[:, 1] >= values[:, 0]) + 0 if len(labels) == 2 else values.argmax(axis=1)
        likeliest = labels.take(_as_arrow(codes))
        return {"prediction": likeliest} | dict(zip(names, columns, strict=True))

    def _value_names(self, width: int) -> list[str]:
        if self.model._fitted.link == "mean_and_scale":
            return ["prediction", "scale"]
        by_level = [f"quantile_{level}" for level in self.quantiles]
        return by_level or [f"prediction_{place + 1}" for place in range(width)]

    def _names_by_place(self, width: int) -> list[str]:
        columns = self.record.columns
        without_target = [name for name in columns if name != self.record.target]
        for names in (columns, without_target, self._names):
            if len(names) == width:
                note("The file has no header, so its columns are taken in the training order.")
                return names
        raise ValueError(
            f"The file has no header and {counted(width, 'column')}, but the model was trained "
            f"on {len(columns or self._names)}; add a header that names them."
        )

    def _find_inputs(self, source: Source, others: list[str]) -> list[str]:
        if self._is_named:
            return find_columns(source, self._names)
        columns = source.names
        if len(columns) != len(self._names):
            columns = [name for name in columns if name not in others]
        if len(columns) != len(self._names):
            raise ValueError(
                f"The model was trained on {counted(len(self._names), 'column')} without names, "
                f"so the file must have just those, in order; it has {len(columns)}."
            )
        return columns

    def _categories(
        self, place: int, written: pa.ChunkedArray, understood: pa.ChunkedArray, is_first: bool
    ) -> pa.ChunkedArray:
        levels = self._levels[place]
        stored = written.type.value_type if pa.types.is_dictionary(written.type) else written.type
        is_text = stored in (pa.string(), pa.large_string())
        # The model itself matches values of other types to its levels.
        values = levels.respell(written, understood) if is_text else written
        may_be_codes = is_text or pa.types.is_integer(stored)
        if is_first and may_be_codes and len(values) - values.null_count >= _ENOUGH_TO_DOUBT:
            found = levels.find(written, understood)
            if found.null_count == len(found):
                note(
                    f"Column {self._names[place]!r} has values such as "
                    f"{pc.drop_null(values)[0].as_py()!r}, but none that the model knows, such as "
                    f"{levels.texts[0].as_py()!r}."
                )
        return values


def _as_arrow(values: NDArray[Any]) -> pa.Array:
    """As `pa.array`, but numbers do not wait for it to import NumPy's masked arrays."""
    if values.dtype.kind not in "iuf" or not values.dtype.isnative:
        return pa.array(values)
    buffers = None, pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
