"""Everything that a fit produces."""

import pickle
import zlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Schema
from stagewise.guarantees import Evidence
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor


@dataclass(eq=False)
class State:
    schema: Schema
    ensemble: Ensemble
    history: dict[str, NDArray[np.float64]]
    link: str
    classes: NDArray[Any] | None
    metadata: dict[str, Any] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.ensemble)

    def __reduce__(self) -> tuple[Any, ...]:
        # Kernels check no bounds, so a damaged pickle must not reach them.
        payload = pickle.dumps([getattr(self, part.name) for part in fields(self)])
        return _unpickle, (payload, zlib.crc32(payload))


def _unpickle(payload: bytes, checksum: int) -> State:
    if zlib.crc32(payload) != checksum:
        raise ValueError("the pickled model is damaged: its checksum does not match")
    return State(*pickle.loads(payload))
