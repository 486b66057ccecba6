"""What a model remembers of the rows that shaped it, and what has been proved about it since."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.data import Schema
from stagewise.data.state import State, require, saved_field, saved_list
from stagewise.guarantees.calibration import Calibration
from stagewise.guarantees.hashing import row_hashes
from stagewise.guarantees.sketch import SAMPLE_SIZE, Hashes, Sketch
from stagewise.theory import Certificate

_MOST_HASHES = 4 * SAMPLE_SIZE  # However many tables a chain of warm starts has seen.


@dataclass(frozen=True, eq=False)
class StoppingRows:
    """Rows that did no more than choose one of `family_size` models."""

    sketch: Sketch
    family_size: int


@dataclass(frozen=True, eq=False)
class Evidence:
    spent: tuple[Sketch, ...] = ()  # Rows that can prove nothing about the model.
    stopping: StoppingRows | None = None
    certificate: Certificate | None = None
    calibration: Calibration | None = None

    def admit(self, hashes: Hashes, purpose: str) -> StoppingRows | None:
        """Refuse spent rows. Gives the stopping rows if some of those are among `hashes`."""
        if any(sketch.overlaps(hashes) for sketch in self.spent):
            raise ValueError(
                f"cannot {purpose} on these rows: some or all of them were used to fit or tune "
                "the model. Use rows that it has never seen."
            )
        return self.stopping if self.stopping and self.stopping.sketch.overlaps(hashes) else None

    def to_state(self) -> State:
        """A header for JSON, and arrays that need no pickle."""
        arrays = self.calibration.arrays() if self.calibration else {}

        def store(name: str, sketch: Sketch) -> dict[str, Any]:
            entry, own = sketch.to_state(name)
            arrays.update(own)
            return entry

        header: dict[str, Any] = {
            "spent": [store(f"spent_{i}", sketch) for i, sketch in enumerate(self.spent)],
            "stopping": None,
            "certificate": self.certificate.to_dict() if self.certificate else None,
            "is_calibrated": self.calibration is not None,
        }
        if self.stopping:
            sketch = store("stopping", self.stopping.sketch)
            header["stopping"] = vars(self.stopping) | {"sketch": sketch}
        return header, arrays

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `to_state`. Anything inconsistent raises ValueError."""
        entries = enumerate(saved_list(header, "spent", dict))
        spent = tuple(Sketch.from_state(f"spent_{i}", entry, arrays) for i, entry in entries)
        stopping = certificate = calibration = None
        if (entry := header.get("stopping", {})) is not None:
            stopping = StoppingRows(
                Sketch.from_state("stopping", saved_field(entry, "sketch", dict), arrays),
                saved_field(entry, "family_size", int),
            )
            require(stopping.family_size >= 1, "family size")
        if (entry := header.get("certificate", {})) is not None:
            certificate = Certificate.from_dict(entry)
        if saved_field(header, "is_calibrated", bool):
            calibration = Calibration.from_arrays(arrays)
        return cls(spent, stopping, certificate, calibration)


def record(
    schema: Schema,
    training: Dataset,
    validation: Dataset | None,
    *,
    family_size: int | None,
    earlier: Evidence | None,
) -> Evidence:
    """The evidence of a fit, with no certificate or calibration.

    Args:
        training: Every row that shaped the model.
        validation: The user's rows for early stopping.
        family_size: The configured maximum of rounds, or None if no number that was fixed
            beforehand counts the models among which the validation rows could choose.
        earlier: The evidence of the model that a warm start continued.
    """

    def sketch(rows: Dataset) -> Sketch:
        return Sketch.of(row_hashes(schema, rows.table, rows.targets), rows.share)

    spent, stopping = [], None
    if earlier:
        # The round at which the earlier fit stopped has shaped every tree since.
        spent = [*earlier.spent, *([earlier.stopping.sketch] if earlier.stopping else [])]
    spent.append(sketch(training))
    if validation and family_size is None:
        spent.append(sketch(validation))
    elif validation and family_size:
        stopping = StoppingRows(sketch(validation), family_size)
    distinct = {(item.n_rows, item.digest): item for item in spent}.values()
    return Evidence(
        tuple(item.thinned(_MOST_HASHES // len(distinct)) for item in distinct), stopping
    )
