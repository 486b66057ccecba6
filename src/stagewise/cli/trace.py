"""``stagewise trace``."""

from pathlib import Path
from typing import Annotated

from stagewise.cli.commands import Argument
from stagewise.cli.terminal import say

_REQUIRED_KEYS = ("y", "rules")
_KEYS = (*_REQUIRED_KEYS, "weights", "scores", "learning_rate")


def trace(
    example: Annotated[
        Path,
        Argument(
            help="A TOML file with y and rules (lists of -1 and 1), and optionally weights "
            '(such as "1/12"), scores and learning_rate.'
        ),
    ],
) -> None:
    """Work an AdaBoost example round by round: errors, weights and margins."""
    import tomllib

    from stagewise.theory import adaboost_trace, format_trace

    try:
        state = tomllib.loads(example.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{example} is not valid TOML: {error}") from error
    for key in state:
        if key not in _KEYS:
            raise ValueError(f"{example} has the unknown key {key!r}; use {', '.join(_KEYS)}")
    for key in _REQUIRED_KEYS:
        if key not in state:
            raise ValueError(f"{example} lacks the key {key!r}")
    for line in format_trace(adaboost_trace(**state)).splitlines():
        say(line)
