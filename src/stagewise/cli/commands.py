"""Make a command of a function whose parameters are annotated with `Option` or `Argument`."""

import inspect
import math
from collections.abc import Callable, Iterator
from enum import EnumType
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import click


class Argument:
    def __init__(self, *, help: str) -> None:
        self.help = help


class Option:
    """By default, its flag is the parameter's name. `heading` is its section of the help."""

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str | None = None,
        heading: str = "Options",
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        self.flags, self.help, self.metavar, self.heading = flags, help, metavar, heading
        self.limits = min, max


class Command(click.Command):
    """A parameter that is a dataclass stands for one option per field."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._declared = function, list(_declared(function))
        parameters = list(map(_for_click, self._declared))
        text = function.__doc__
        super().__init__(function.__name__, params=parameters, help=text, short_help=text)

    def invoke(self, ctx: click.Context) -> None:
        _call(self._function, ctx.params)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        notes = {each.name: get_args(each.annotation)[1] for each in self._declared}
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            note = notes.get(str(parameter.name))
            if isinstance(note, Argument):
                sections["Arguments"].append((parameter.human_readable_name, note.help))
            else:
                heading = note.heading if note else "Options"
                sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def _declared(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        group: Any = parameter.annotation
        yield from _declared(group) if _is_group(group) else [parameter]


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {
        name: _call(each.annotation, values) if _is_group(each.annotation) else values[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type)  # Any other is `Annotated`.


def _for_click(parameter: inspect.Parameter) -> click.Parameter:
    name, (kind, note) = parameter.name, get_args(parameter.annotation)
    if isinstance(note, Argument):
        return click.Argument([name], type=click.Path(path_type=Path))
    if isinstance(kind, UnionType):
        kind = get_args(kind)[0]  # The other is None.
    settings: dict[str, Any] = {"help": note.help, "metavar": note.metavar}
    if parameter.default is parameter.empty:
        settings |= {"required": True}
    else:
        settings |= {"default": parameter.default, "show_default": bool(parameter.default)}

    if get_origin(kind) is list:
        settings |= {"multiple": True, "callback": lambda _, __, texts: list(texts) or None}
    elif kind is bool:
        settings |= {"is_flag": True}
    elif isinstance(kind, EnumType):
        members: dict[str, Any] = {str(each): each for each in list[Any](kind)}
        settings |= {"type": click.Choice(members), "callback": lambda _, __, x: members.get(x)}
    elif note.limits != (None, None):
        limited = (click.IntRange if kind is int else click.FloatRange)(*note.limits)
        settings |= {"metavar": note.metavar or "N", "type": limited, "callback": _refuse_nan}
    else:
        settings |= {"type": click.Path(path_type=Path) if kind is Path else kind}
    return click.Option([name, *(note.flags or ["--" + name.replace("_", "-")])], **settings)


def _refuse_nan(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    if isinstance(number, float) and math.isnan(number):  # No comparison puts it out of range.
        raise click.BadParameter("nan is not a number.")
    return number
