"""A fitted model as an ONNX file."""

import json
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.foreign import Committee
from stagewise.files import atomic_write
from stagewise.model.base import Model

if TYPE_CHECKING:
    from stagewise.export.graph import Value


class Exporting(Model):
    def to_onnx(self, path: str | os.PathLike[str], *, missing_text: str = "") -> None:
        """Write the whole model, with the reading of its columns, as an ONNX file.

        ONNX has no null, so in a text input `missing_text` stands for a missing value.
        """
        state = self._fitted
        if isinstance(state.ensemble, Committee):
            raise ValueError(
                "a model with its own estimator cannot be exported: it needs the built-in trees"
            )
        if not isinstance(state.link, str):
            raise ValueError("a loss whose link is your own function cannot be exported: name one")
        if not isinstance(missing_text, str):
            raise TypeError(f"missing_text must be text, not {missing_text!r}")
        if not find_spec("onnx"):
            raise ImportError("to_onnx needs onnx: pip install 'stagewise[onnx]'")
        from stagewise.export import outputs

        scores, n_scores = self._graph_scores(missing_text), len(state.ensemble.base)
        properties = {"missing_text": missing_text}
        if state.classes is None:
            outputs.add_linked("prediction", scores, n_scores, state.link)
        else:
            labels = outputs.label_array(state.labels)
            outputs.add_label(scores, n_scores, labels)
            outputs.add_linked("probabilities", scores, n_scores, state.link)
            properties["classes"] = json.dumps(labels.tolist())
        with atomic_write(path) as file:
            file.write(scores.graph.model(properties).SerializeToString())

    def _median_weights(self) -> NDArray[np.float64] | None:
        """The trees' weights, if the score is their median and not their sum."""
        return None

    def _graph_scores(self, missing_text: str) -> "Value":
        from stagewise.data.derived.schema import DerivedSchema
        from stagewise.export.columns import own_features
        from stagewise.export.derived import with_derived
        from stagewise.export.graph import Graph
        from stagewise.export.trees import median_scores, summed_scores

        state, schema = self._fitted, self.schema_
        graph = Graph(state.column_names)
        features, slots = own_features(graph, schema, state.column_names, missing_text)
        if isinstance(schema, DerivedSchema):
            features = with_derived(schema, features, slots)
        if (weights := self._median_weights()) is not None:
            return median_scores(self._trees, features, weights)
        scores, n_scores = summed_scores(self._trees, features), len(state.ensemble.base)
        if not state.has_offset:
            return scores
        shape = (n_scores,) if n_scores > 1 else ()
        offset = graph.input(graph.free_name("offset"), np.float64, shape, "added to raw scores")
        return scores + (offset if shape else offset.along_columns("Unsqueeze"))
