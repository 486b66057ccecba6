"""What ties the mathematics of `stagewise.theory` to a fitted model and the rows it has seen."""

from stagewise.guarantees.evidence import Evidence, record
from stagewise.guarantees.training import certify_if_reserved, with_reserve

__all__ = ["Evidence", "certify_if_reserved", "record", "with_reserve"]
