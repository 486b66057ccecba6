"""A bound on a classifier's error, together with everything needed to judge it."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from decimal import ROUND_CEILING, Decimal
from typing import Any, Self

from stagewise.theory.checks import failure_probability, finite_number, whole_number

SAME_DISTRIBUTION = (
    "Rows are independent draws from the distribution that new rows come from: no groups, "
    "time order, oversampling or drift."
)

_METHOD_NAMES = {
    "binomial": "exact binomial tail on held-out rows",
    "kl": "relative-entropy (kl) bound on held-out rows",
    "hoeffding": "Hoeffding bound on held-out rows",
    "stratified": "relative-entropy (kl) bound on a stratified hold-out",
    "smoothed_margin": "smoothed-margin (PAC-Bayes) bound on training rows",
    "classical_margin": "classical margin bound on training rows",
}
_LINE_WIDTH = 88


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With probability at least 1 − ``delta``, the error on new rows is at most ``bound``.

    Attributes:
        bound: The upper limit on the error rate, equal to ``empirical + penalty``.
        empirical: What was observed on the ``n`` rows: the share of mistakes, the share of
            margins at or below ``margin``, or the smoothed share of low margins.
        n: The number of rows that the bound rests on.
        delta: The probability δ, over the draw of those rows, that the bound is false.
        method: The inequality that was used.
        assumptions: What must be true for the bound to hold, one sentence each.
        family_size: The number K of models paid for. None for a training-set bound, which pays
            for a whole class of ensembles.
        margin: The level γ at or below which a row counted as a failure, if there was one.
        n_classes: The number of classes, which sets the error of a blind guess.
        details: The method's own intermediate quantities, by name.
        classical: For an ensemble of stumps, the classical margin bound, for comparison.
    """

    bound: float
    empirical: float
    n: int
    delta: float
    method: str
    assumptions: tuple[str, ...]
    family_size: int | None = None
    margin: float | None = None
    n_classes: int = 2
    details: dict[str, float] = field(default_factory=dict, hash=False)
    classical: "Certificate | None" = None

    def __post_init__(self) -> None:
        # A certificate may come from a file. Plain Python numbers also keep it fit for JSON.
        clean: dict[str, object] = {
            "bound": finite_number("bound", self.bound),
            "empirical": finite_number("empirical", self.empirical),
            "n": whole_number("n", self.n, 1),
            "delta": failure_probability(self.delta),
            "assumptions": tuple(map(str, self.assumptions)),
            "n_classes": whole_number("n_classes", self.n_classes, 2),
            "details": {name: finite_number(name, v) for name, v in self.details.items()},
        }
        if self.family_size is not None:
            clean["family_size"] = whole_number("family_size", self.family_size, 1)
        if self.margin is not None:
            clean["margin"] = finite_number("margin", self.margin)
        for name, value in clean.items():
            object.__setattr__(self, name, value)
        if not 0 <= self.empirical <= self.bound <= 1:
            raise ValueError(
                f"a certificate needs 0 ≤ empirical ≤ bound ≤ 1, got empirical={self.empirical} "
                f"and bound={self.bound}"
            )
        if self.method not in _METHOD_NAMES:
            raise ValueError(f"method must be one of {list(_METHOD_NAMES)}, got {self.method!r}")

    @property
    def penalty(self) -> float:
        """What the bound adds to the empirical term for chance and for choice."""
        return self.bound - self.empirical

    @property
    def vacuous(self) -> bool:
        """Whether the bound promises nothing better than guessing a class at random."""
        return self.bound >= self._guessing_error

    @property
    def _guessing_error(self) -> float:
        return 1 - 1 / self.n_classes

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with ``penalty`` and ``vacuous`` spelled out for other readers."""
        return {item.name: getattr(self, item.name) for item in fields(self)} | {
            "assumptions": list(self.assumptions),
            "details": dict(self.details),
            "classical": self.classical.to_dict() if self.classical else None,
            "penalty": self.penalty,
            "vacuous": self.vacuous,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. Anything else raises ValueError."""
        try:
            values = {item.name: data[item.name] for item in fields(cls)}
            if values["classical"] is not None:
                values["classical"] = cls.from_dict(values["classical"])
            return cls(**values)
        except KeyError as error:
            raise ValueError(f"not a certificate: {error} is missing") from error
        except (TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"not a certificate: {error}") from error

    def __str__(self) -> str:
        lines = [
            f"With probability at least {(1 - Decimal(str(self.delta))):%}, the error on new rows "
            f"is at most {_percent_rounded_up(self.bound)}."
        ]
        if self.vacuous:
            lines.append(
                f"This bound is vacuous: guessing at random among {self.n_classes} classes has "
                f"an error of {self._guessing_error:.2%}."
            )
        lines += [f"  {label:<16}{text}" for label, text in self._facts().items()]
        lines.append("It assumes:")
        lines += [
            textwrap.fill(assumption, _LINE_WIDTH, initial_indent="  - ", subsequent_indent="    ")
            for assumption in self.assumptions
        ]
        if self.classical:
            lines.append(
                "For comparison, the classical margin bound is "
                f"{_percent_rounded_up(self.classical.bound)}"
                f"{' (vacuous)' if self.classical.vacuous else ''}.\n"
                "Each holds at its own δ: quoting the smaller of the two doubles δ."
            )
        return "\n".join(lines)

    def _facts(self) -> dict[str, str]:
        if self.method == "smoothed_margin":
            observed = "smoothed share of low margins"
        elif self.margin is None:
            observed = "share of mistakes"
        else:
            observed = f"share of margins at or below {self.margin:g}"
        return {
            "empirical term": f"{self.empirical:.2%} ({observed})",
            "penalty": f"{self.penalty:.2%}",
            "models (K)": _describe_family(self.family_size),
            "rows (n)": f"{self.n:,}",
            "δ": f"{self.delta:g}",
            "method": _METHOD_NAMES[self.method],
        }


def _describe_family(size: int | None) -> str:
    if size is None:
        return "every ensemble of the counted splits, each charged by its size"
    return f"{size:,}" if size < 10**15 else f"about 10^{math.log10(size):.1f}"


def _percent_rounded_up(bound: float) -> str:
    """A printed bound must still be a bound."""
    return f"{Decimal(str(bound)).quantize(Decimal('0.0001'), ROUND_CEILING):%}"
