"""What ``fit`` leaves in a model file for the commands that come after it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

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
    quantiles: list[float] = field(default_factory=list)

    def store(self, metadata: dict[str, Any]) -> None:
        metadata[_KEY] = asdict(self)

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Self:
        """A model saved from Python gives an empty record."""
        return cls(**metadata.get(_KEY, {}))
