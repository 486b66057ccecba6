"""Everything that a fit produces."""

import pickle
import zlib
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.foreign import Committee
from stagewise.boosting.preparation import predictor_for
from stagewise.boosting.recipe import Fit
from stagewise.data import Schema
from stagewise.guarantees import Evidence
from stagewise.losses.links import LINKS, Link, Shares
from stagewise.sharing.caching import cached_property
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor

if TYPE_CHECKING:  # Imported where they are used, since a fit does without them.
    from stagewise.explanation import Explainer
    from stagewise.model.records import RecordScorer
    from stagewise.trees.few_rows import FewRows


class AdaBoostRun(NamedTuple):
    """What it takes to retrace an AdaBoost fit."""

    variant: str  # For regression, the loss.
    learning_rate: float
    seed: int
    is_cross_fitted: bool
    stop_reason: str | None


@dataclass(eq=False)
class State:
    schema: Schema
    ensemble: Ensemble | Committee
    history: dict[str, NDArray[np.float64]]
    link: str | Link
    classes: NDArray[Any] | None
    metadata: dict[str, Any] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    adaboost: AdaBoostRun | None = None
    loss: str | None = None  # For gradient boosting, the name of its class.
    quantiles: tuple[float, ...] = ()  # The levels, if the loss is for quantiles.
    has_offset: bool = False  # Whether the fit was given one.
    choices: dict[str, Any] | None = None  # What automatic mode chose.

    @property
    def is_survival(self) -> bool:
        return self.loss == "Cox"

    @property
    def is_ranking(self) -> bool:
        return self.loss == "LambdaMART"

    @cached_property
    def predictor(self) -> Predictor | Committee:
        return predictor_for(self.ensemble)

    @cached_property
    def few_rows(self) -> "FewRows | None":
        """The short cut for small numeric arrays, if the model has one."""
        from stagewise.data.derived.few import Derivation
        from stagewise.data.derived.schema import DerivedSchema
        from stagewise.trees.few_rows import FewRows

        own = self.schema.own if isinstance(self.schema, DerivedSchema) else self.schema
        if not (self._summing and own.is_plain) or self.has_offset:
            return None
        derivation = Derivation(self.schema, np.arange(own.n_columns), {})
        return FewRows(self._summing, derivation, self._shares)

    @cached_property
    def records(self) -> "RecordScorer | None":
        """The short cut for records, if the model has one."""
        from stagewise.model.records import RecordScorer

        names = self.column_names
        if not self._summing or len(set(names)) < len(names):
            return None
        return RecordScorer(self.schema, names, self._summing, self._shares)

    @property
    def _summing(self) -> Predictor | None:
        is_median = self.adaboost is not None and self.classes is None
        return self.predictor if isinstance(self.predictor, Predictor) and not is_median else None

    @property
    def _shares(self) -> Shares | None:
        link = LINKS[self.link] if isinstance(self.link, str) else self.link
        return link if isinstance(link, Shares) else None

    @cached_property
    def labels(self) -> list[Any]:
        """The classes in Python's own types, where those can hold them."""
        assert self.classes is not None
        return list(self.classes if self.classes.dtype.kind in "mM" else self.classes.tolist())

    @cached_property
    def column_names(self) -> list[str]:
        return [reading.name for reading in self.schema.describe()]

    @cached_property
    def explainer(self) -> "Explainer":
        from stagewise.explanation import Explainer

        assert isinstance(self.ensemble, Ensemble)
        return Explainer(self.ensemble)

    def as_fit(self) -> Fit:
        return Fit(self.schema, self.ensemble, self.history, self.link)

    def __reduce__(self) -> tuple[Any, ...]:
        # Kernels check no bounds, so a damaged pickle must not reach them.
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        # A function is left to the caller's pickler, which may be able to do more than this one.
        function = {"link": parts.pop("link")} if callable(self.link) else {}
        payload = pickle.dumps(parts)
        return _unpickle, (payload, zlib.crc32(payload), function)


def _unpickle(payload: bytes, checksum: int, function: dict[str, Any]) -> State:
    if zlib.crc32(payload) != checksum:
        raise ValueError("the pickled model is damaged: its checksum does not match")
    return State(**pickle.loads(payload), **function)
