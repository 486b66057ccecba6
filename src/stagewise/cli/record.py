"""What ``fit`` leaves in a model file for the commands that come after it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from stagewise.cli.options import DateOrder, DecimalMark

_KEY = "command_line"


@dataclass(frozen=True)
class TrainingRecord:
    target: str | None = None
    weight: str | None = None
    columns: list[str] = field(default_factory=list)
    has_header: bool = True
    conventions: dict[str, str] = field(default_factory=dict)
    baseline: list[float] = field(default_factory=list)
    """The best constant prediction for the training rows."""
    group: str | None = None
    event: str | None = None

    def store(self, metadata: dict[str, Any]) -> None:
        metadata[_KEY] = asdict(self)

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        """A model saved from Python gives an empty record."""
        saved = metadata.get(_KEY, {})
        if not isinstance(saved, dict) or not all(map(_is_valid, saved, saved.values())):
            raise ValueError(f"The model file is damaged: its {_KEY!r} metadata is not from fit.")
        return cls(**saved)


def _is_valid(name: str, value: Any) -> bool:
    match name, value:
        case ("target" | "weight" | "group" | "event", str() | None) | ("has_header", bool()):
            return True
        case "columns", list():
            return all(isinstance(item, str) for item in value)
        case "baseline", list():
            return all(isinstance(item, int | float) for item in value)
        case "conventions", dict():
            return all(item in [*DecimalMark, *DateOrder] for item in value.values())
    return False
