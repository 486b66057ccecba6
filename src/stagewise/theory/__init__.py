"""The mathematics of boosting on plain arrays: AdaBoost by hand, margins and error bounds."""

from typing import TYPE_CHECKING

from stagewise.lazy import on_first_use

if TYPE_CHECKING:
    from stagewise.theory.bounds import finite_family_bound
    from stagewise.theory.certificate import Certificate
    from stagewise.theory.family import certify_family
    from stagewise.theory.holdout import holdout_certificate, stratified_certificate
    from stagewise.theory.margins import MarginDistribution, margins_from_scores
    from stagewise.theory.trace import TraceRound, adaboost_trace
    from stagewise.theory.trace_table import format_trace
    from stagewise.theory.training_bounds import stump_certificate, tree_certificate

__all__ = [
    "Certificate",
    "MarginDistribution",
    "TraceRound",
    "adaboost_trace",
    "certify_family",
    "finite_family_bound",
    "format_trace",
    "holdout_certificate",
    "margins_from_scores",
    "stratified_certificate",
    "stump_certificate",
    "tree_certificate",
]

# Imported on first use, since every model needs a little of this package.
_HOMES = {
    "finite_family_bound": "bounds",
    "Certificate": "certificate",
    "certify_family": "family",
    "holdout_certificate": "holdout",
    "stratified_certificate": "holdout",
    "MarginDistribution": "margins",
    "margins_from_scores": "margins",
    "TraceRound": "trace",
    "adaboost_trace": "trace",
    "format_trace": "trace_table",
    "stump_certificate": "training_bounds",
    "tree_certificate": "training_bounds",
}
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
