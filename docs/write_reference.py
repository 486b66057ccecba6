"""Write reference.md from the public names' signatures and docstrings."""

import dataclasses
import inspect
import re
from pathlib import Path

import stagewise
from stagewise import losses, plots, theory
from stagewise.explanation import Explanation

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# API reference

`make reference` writes this page from the docstrings. [Parameters](parameters.md) explains the
estimators' arguments."""
# Public only to the rest of the package.
INTERNAL = {"NAMES", "Objective", "resolve", "holding", "size"}


def exported(module):
    return {name: getattr(module, name) for name in module.__all__ if name not in INTERNAL}


def members(cls):
    """The public methods and properties that stagewise itself gives to a class."""
    found = {}
    for owner in reversed(cls.__mro__):
        if owner.__module__.startswith("stagewise."):
            for name, member in vars(owner).items():
                # scikit-learn adds a set_..._request for each method.
                if not name.startswith(("_", "set_")) and name not in INTERNAL:
                    found[name] = getattr(member, "__func__", member)
    return {
        name: member
        for name, member in sorted(found.items())
        if inspect.isfunction(member) or isinstance(member, property)
    }


def call(name, thing):
    """A signature without its annotations. A property has only its name."""
    if isinstance(thing, property):
        return name
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def prose(name, thing):
    """A docstring as Markdown, with sections such as `Args:` as lists."""
    if not thing.__doc__:
        raise ValueError(f"{name} is public, so it needs a docstring")
    text = inspect.cleandoc(thing.__doc__)
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {4,}", "  ", text, flags=re.MULTILINE).replace("``", "`")


def entry(name, thing, with_members=True):
    is_result = dataclasses.is_dataclass(thing) and thing.__module__.startswith(
        ("stagewise.theory", "stagewise.plots", "stagewise.explanation", "stagewise.boosting")
    )
    yield f"### {name}"
    if is_result:
        fields = [field.name for field in dataclasses.fields(thing) if field.name[0] != "_"]
        yield "Fields: " + ", ".join(f"`{field}`" for field in fields) + "."
    else:
        yield f"`{call(name, thing)}`"
    yield prose(name, thing)
    if with_members and inspect.isclass(thing):
        for key, member in members(thing).items():
            yield f"**`{call(key, member)}`** {prose(f'{name}.{key}', member)}"


def shared_members(estimators):
    """Each method or attribute once, with the estimators that have it."""
    names = sorted({name for cls in estimators.values() for name in members(cls)})
    for name in sorted(names, key=lambda name: name.endswith("_")):
        forms = {}
        for owner, cls in estimators.items():
            if member := members(cls).get(name):
                form = call(name, member), prose(f"{owner}.{name}", member)
                forms.setdefault(form, []).append(owner)
        yield f"### {name}"
        for (signature, text), owners in forms.items():
            where = "" if len(owners) == len(estimators) else f" ({', '.join(owners)})"
            if where or signature != name:
                yield f"`{signature}`{where}"
            yield text


def blocks():
    top = exported(stagewise)
    estimators = {name: thing for name, thing in top.items() if hasattr(thing, "fit")}
    yield INTRODUCTION
    yield "## Estimators"
    for name, cls in estimators.items():
        yield from entry(name, cls, with_members=False)
    yield "## Methods and attributes"
    yield "Every estimator has these, unless some are named. A loaded model has all but `fit`."
    yield from shared_members(estimators)
    yield "## Functions and results"
    for name, thing in (top | {"Explanation": Explanation}).items():
        if name not in estimators:
            yield from entry(name, thing)
    for module in losses, theory, plots:
        yield f"## {module.__name__}"
        for name, thing in exported(module).items():
            yield from entry(name, thing, with_members=module is not losses)


def reference():
    return "\n\n".join(blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
