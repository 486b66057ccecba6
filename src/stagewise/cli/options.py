"""Arguments and options that several commands share."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from stagewise.cli.commands import Argument, Option

ModelFile = Annotated[Path, Argument(help="A saved model.")]
DataFile = Annotated[
    Path, Argument(help="A CSV, Parquet or xlsx file, or a Parquet folder; - is standard input.")
]


def column_option(*flags: str, help: str) -> Any:
    """Declare an option whose value is a column's name."""
    return Option(*flags, metavar="COLUMN", help=help)


Target = Annotated[
    str | None, column_option(help="The true values, if not in the column used in training.")
]
Weight = Annotated[
    str | None, column_option(help="The rows' weights, if not in the column used in training.")
]
Delta = Annotated[float, Option(help="The probability that the certified bound is false.")]


def quantile_levels(text: str | None) -> list[float]:
    """The value of a --quantiles option."""
    if text is None:
        return []
    with suppress(ValueError):
        levels = list(map(float, text.split(",")))
        if all(low < high for low, high in pairwise([0, *levels, 1])):
            return levels
    raise ValueError(
        f"--quantiles takes rising levels between 0 and 1, such as 0.1,0.5,0.9, not {text!r}."
    )


def _file_option(*flags: str, help: str, **more: Any) -> Any:
    return Option(*flags, help=help, heading="Reading the file", **more)


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file. Whatever is None is worked out from the file."""

    separator: Annotated[
        str | None, _file_option(help="The character between fields, or 'tab'.")
    ] = None
    encoding: Annotated[str | None, _file_option(help="Such as utf-8 or cp1252.")] = None
    header: Annotated[
        bool | None,
        _file_option("--header/--no-header", help="Whether a row names the columns."),
    ] = None
    skip_rows: Annotated[int, _file_option(min=0, help="Rows to pass over at the top.")] = 0
    decimal: Annotated[
        DecimalMark | None, _file_option(help="Settles whether 1.234 is near 1 or near 1000.")
    ] = None
    date_order: Annotated[
        DateOrder | None,
        _file_option(metavar="ORDER", help="day-first or month-first, for dates like 01/02/2024."),
    ] = None
    missing: Annotated[
        list[str] | None,
        _file_option(metavar="TEXT", help="Another way the file writes a gap. Repeatable."),
    ] = None
    sheet: Annotated[str | None, _file_option(help="The sheet to read from a workbook.")] = None
