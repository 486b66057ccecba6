"""The mathematics of boosting on plain arrays: AdaBoost by hand, margins and error bounds."""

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
