"""One tree, from left to right, so that its words stay level and readable."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from stagewise.data import Schema
from stagewise.data.column import Array
from stagewise.data.encoders import Categories, Dates, Durations, LargeIntegers
from stagewise.plots import reading
from stagewise.plots.display import GREY, INK, Display
from stagewise.theory.checks import whole_number
from stagewise.wording import counted, plain, rounded, shortened, signed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Node = dict[str, Any]
_SPLIT, _RISE, _FALL, _OTHER = "#ffffff", "#fbe3d1", "#d6e9f5", "#eef0f3"
_LISTED = 3


class Box(NamedTuple):
    text: str
    colour: str
    depth: int
    height: float
    branches: tuple[tuple[str, float], ...] = ()  # Each child's answer and height.


@dataclass(eq=False)
class TreeDisplay(Display):
    """A tree's questions and what its leaves add to the score, after shrinkage."""

    boxes: list[Box]

    @classmethod
    def from_estimator(
        cls, model: Any, tree: int = 0, *, max_depth: int = 3, ax: Axes | None = None
    ) -> Self:
        """`tree` is a position in `estimators_`. Deeper branches are folded into one box each."""
        nodes, boxes = model._tree_nodes(tree), list[Box]()
        max_depth, questions = whole_number("max_depth", max_depth, 1), _questions(model.schema_)

        def place(node: Node) -> float:
            if "left" not in node or node["depth"] == max_depth:
                text, colour = _folded(nodes, node) if "left" in node else _leaf(model, node)
                height = float(sum(not box.branches for box in boxes))
                boxes.append(Box(f"{text}\n{_rows(node)}", colour, node["depth"], height))
                return height
            as_number = partial(_at_most, partial(rounded, digits=5), node["feature"])
            text, left_is_yes, tells = questions.get(node["feature"], as_number)(node["threshold"])
            sides = ("left", "right") if left_is_yes else ("right", "left")
            yes, no = (place(nodes[node[side]]) for side in sides)
            gaps = "yes" if node["missing_left"] == left_is_yes else "no"
            foot = _rows(node) if tells else f"{_rows(node)}; missing: {gaps}"
            branches = ("yes", yes), ("no", no)
            boxes.append(Box(f"{text}\n{foot}", _SPLIT, node["depth"], (yes + no) / 2, branches))
            return (yes + no) / 2

        place(nodes[0])
        return cls(boxes).plot(ax)

    @property
    def size(self) -> tuple[float, float]:
        ends = [box for box in self.boxes if not box.branches]
        lines = max(box.text.count("\n") + 1 for box in ends)
        return 2.7 * (0.65 + max(box.depth for box in ends)), 0.4 + len(ends) * (
            0.25 + 0.14 * lines
        )

    def _draw(self, ax: Axes) -> None:
        for box in self.boxes:
            frame = {"boxstyle": "round,pad=0.45", "fc": box.colour, "ec": GREY, "lw": 0.8}
            ax.text(box.depth, box.height, box.text, va="center", size=8, color=INK, bbox=frame)
            for answer, height in box.branches:
                fork = box.depth + 0.83
                xs, ys = [box.depth, fork, fork, box.depth + 1], [box.height] * 2 + [height] * 2
                ax.plot(xs, ys, color=GREY, linewidth=0.9)
                beside: dict[str, Any] = {"textcoords": "offset points", "color": GREY}
                ax.annotate(answer, (fork, height), (4, 3), size=8, **beside)
        ax.set_xlim(-0.05, max(box.depth for box in self.boxes) + 0.6)
        ax.set_ylim(max(box.height for box in self.boxes) + 0.6, -0.6)
        ax.set_axis_off()


def _rows(node: Node) -> str:
    return counted(node["n_rows"], "row")


def _leaf(model: Any, node: Node) -> tuple[str, str]:
    value, names = node["value"], reading.output_names(model)
    if isinstance(value, list):
        return _largest(dict(zip(names, value, strict=True)), "{value} for {name}"), _OTHER
    if model._fitted.adaboost and not reading.is_classifier(model):
        return f"predicts {rounded(value)}", _OTHER
    text = signed(value)
    if len(names) > 1:
        is_binary = len(model._fitted.ensemble.base) == 1
        text += f" for {plain(names[1 if is_binary else node['output']], 18)}"
    if node.get("slopes"):
        return f"{text}\n{_largest(node['slopes'], '{value} per {name}')}", _OTHER
    return text, _RISE if value > 0 else _FALL


def _largest(values: dict[str, float], pattern: str) -> str:
    names = sorted(values, key=lambda name: -abs(values[name]))
    lines = [pattern.format(value=signed(values[n]), name=plain(n, 18)) for n in names[:_LISTED]]
    return "\n".join(lines + [f"and {len(names) - _LISTED:,} more"] * (len(names) > _LISTED))


def _folded(nodes: list[Node], node: Node) -> tuple[str, str]:
    n_leaves, waiting = 0, [node]
    while waiting:
        node = waiting.pop()
        n_leaves += "left" not in node
        waiting += [nodes[node[side]] for side in ("left", "right") if side in node]
    return f"{n_leaves:,} more leaves", _OTHER


class Question(NamedTuple):
    text: str
    left_is_yes: bool = True
    tells_of_gaps: bool = False


def _questions(schema: Schema) -> dict[str, Callable[[float], Question]]:
    """By feature, how to put a threshold in the column's own terms where they differ."""
    readings = schema.describe()
    questions: dict[str, Callable[[float], Question]] = {
        each.name: partial(_is_true, each.name) for each in readings if each.kind == "boolean"
    }
    for place, encoder in schema.encoders.items():
        name = readings[place].name
        if isinstance(encoder, Categories):
            for suffix, values in zip(encoder.suffixes, encoder.values.T, strict=False):
                questions[name + suffix] = partial(_one_of, name, encoder.levels, values)
        elif isinstance(encoder, Dates):
            questions[name] = partial(_at_most, partial(_date, encoder.origin), name)
        elif isinstance(encoder, LargeIntegers):
            questions[name] = partial(_at_most, partial(_integer, encoder.origin), name)
        elif isinstance(encoder, Durations):
            questions[name] = partial(_at_most, reading.clock, name)
    return questions


def _date(origin: int, seconds: float) -> str:
    return str(np.datetime64(origin + round(seconds), "s").astype("M8[m]")).replace("T", " ")


def _integer(origin: int, excess: float) -> str:
    return str(origin + int(excess // 1))


def _at_most(spell: Callable[[float], str], name: str, threshold: float) -> Question:
    if abs(threshold) >= np.finfo(np.float32).max:  # Only the gaps go the other way.
        return Question(f"{plain(name, 28)}\nis missing?", threshold < 0, True)
    return Question(f"{plain(name, 28)}\n≤ {spell(threshold)}?")


def _is_true(name: str, threshold: float) -> Question:
    if 0 <= threshold < 1:
        return Question(f"{plain(name, 28)}\nis true?", left_is_yes=False)
    return _at_most(rounded, name, threshold)


def _one_of(name: str, levels: list[str], values: Array, threshold: float) -> Question:
    """The side without the levels that training never saw is listed."""
    is_left = values <= threshold
    names = np.array([*levels, "missing"][: len(values) - 1], object)
    listed = names[is_left[:-1] != is_left[-1]]
    text = (", " if len(listed) > 2 else " or ").join(shortened(level, 14) for level in listed[:2])
    text += f" or {len(listed) - 2:,} more" * (len(listed) > 2)
    return Question(f"{plain(name, 28)}\nis {plain(text or 'none', 60)}?", not is_left[-1], True)
