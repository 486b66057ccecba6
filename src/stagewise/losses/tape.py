"""Run a traced loss and its derivatives over rows, with nothing to compile for each new loss."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses import calculus
from stagewise.losses.calculus import absolute, equal, where
from stagewise.losses.expressions import LEAVES, Node, apply, function_named, in_order
from stagewise.losses.rows import BLOCK, Floats, LossRows
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry, kernel
from stagewise.native.maths import exp, log
from stagewise.native.team import Job

_STRIP = 256  # Rows at a time, so that the slots stay in the nearest cache.
_OPCODES = (
    "add", "subtract", "multiply", "divide", "less", "less_equal", "equal", "where", "maximum",
    "minimum", "absolute", "sign", "sqrt", "exp", "log", "score", "fixed", "result",
)  # fmt: skip
(
    _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _LESS, _LESS_EQUAL, _EQUAL, _WHERE, _MAXIMUM,
    _MINIMUM, _ABSOLUTE, _SIGN, _SQRT, _EXP, _LOG, _SCORE, _FIXED, _RESULT,
) = range(len(_OPCODES))  # fmt: skip


def _decay(a: Node) -> Node:
    """exp(−|a|), shared between a and −a."""
    is_negated = a.name == "multiply" and a.operands[1].equals(-1)
    return calculus.exp(-absolute(a.operands[0] if is_negated else a))


def _log1p(a: Node) -> Node:
    rounded = 1 + a
    logarithm = calculus.log(rounded)
    return where(absolute(a) < 0.5, logarithm + (a - (rounded - 1)), logarithm)


def _expm1(a: Node) -> Node:
    return where(
        absolute(a) < 1e-3, a * (1 + a * (0.5 + a * (1 / 6 + a / 24))), calculus.exp(a) - 1
    )


def _tanh(a: Node) -> Node:
    shortfall = _expm1(absolute(a) * -2)
    return apply("sign", a) * shortfall / (-2 - shortfall)


# Further operations that the kernel's own can express.
_LOWERINGS: dict[str, calculus.Rule] = {
    "log1p": _log1p,
    "expm1": _expm1,
    "tanh": _tanh,
    "expit": lambda a: where(a < 0, _decay(a), 1) * (1 / (1 + _decay(a))),
    "logaddexp": lambda a, b: apply("maximum", a, b) + _log1p(_decay(a - b)),
    "power": lambda a, b: where(
        equal(a, 0), 0 if b.number > 0 else math.inf, calculus.exp(b * calculus.log(a))
    ),
}


def _varies(node: Node) -> bool:
    return node.varies


def evaluate(roots: Sequence[Node], targets: Any, scores: Any) -> list[Any]:
    """The roots' values by NumPy, for targets and scores as (column, row)."""
    found: dict[Node, Any] = {}
    for node in in_order(roots):
        if node.name in LEAVES:
            source = scores if node.varies else targets
            value = node.number if node.name == "constant" else source[int(node.number)]
        else:
            value = function_named(node.name)(*(found[operand] for operand in node.operands))
        found[node] = np.asarray(value, np.float64)
    return [found[root] for root in roots]


class _Tape(Bundle):
    rows: LossRows
    steps: NDArray[np.int64]  # An opcode, the slot to write, and three to read.
    fixed: Floats  # (column, row): the parts that depend on the target alone.
    slots: Floats  # (worker, slot, row within the strip)


def compile_tape(roots: Sequence[Node], rows: LossRows) -> Job | None:
    """A job that writes the value, then each output's gradient and curvature.

    None if the kernel lacks one of the operations.
    """
    lowered: dict[Node, Node] = {}
    for node in in_order(roots, _varies):
        lowered[node] = node
        if node.varies and node.operands:
            operands, rule = [lowered[part] for part in node.operands], _LOWERINGS.get(node.name)
            lowered[node] = rule(*operands) if rule else apply(node.name, *operands)
    results = [lowered[root] for root in roots]
    nodes = in_order(results, _varies)
    if any(node.varies and node.name not in _OPCODES for node in nodes):
        return None

    constants = [node for node in nodes if node.name == "constant"]
    last_users = {part: node for node in nodes if node.varies for part in node.operands}
    slots = {node: slot for slot, node in enumerate(constants)}
    steps: list[list[int]] = []
    fixed: list[Node] = []
    free: list[int] = []
    n_slots = len(slots)
    for node in (node for node in nodes if node.name != "constant"):
        slots[node] = free.pop() if free else n_slots
        n_slots = max(n_slots, slots[node] + 1)
        if not node.varies:
            steps.append([_FIXED, slots[node], len(fixed), 0, 0])
            fixed.append(node)
            continue
        sources = [slots[part] for part in node.operands] or [int(node.number)]
        steps.append([_OPCODES.index(node.name), slots[node], *sources, 0, 0][:5])
        done = {part for part in node.operands if last_users[part] is node}
        free += sorted(slots[part] for part in done.difference(constants, results))
    steps += [[_RESULT, slots[node], number, 0, 0] for number, node in enumerate(results)]

    memory = aligned_zeros((len(rows.values), n_slots, _STRIP), np.float64)
    memory[:, : len(constants)] = np.array([node.number for node in constants])[:, None]
    columns = np.array(evaluate(fixed, rows.targets, None)).reshape(
        len(fixed), rows.scores.shape[1]
    )
    return Job.of(_run, _Tape(rows, np.array(steps, np.int64), columns, memory))


@entry
def _run(tape: _Tape, block: int, worker: int) -> None:
    rows, slots, first = tape.rows, tape.slots[worker], block * BLOCK
    end = min(first + BLOCK, len(rows.scores[0]))
    for start in range(first, end, _STRIP):
        for number in range(len(tape.steps)):
            step = tape.steps[number]
            opcode, own, which = step[0], slots[step[1]][: min(_STRIP, end - start)], step[2]
            if opcode < _SCORE:
                _operate(opcode, own, slots[which], slots[step[3]], slots[step[4]])
            elif opcode < _RESULT:
                source = rows.scores if opcode == _SCORE else tape.fixed
                _copy(own, source[which][start : start + len(own)])
            elif which == 0:
                _copy(rows.values[worker][start - first :], own)
            else:
                derivatives = rows.gradients if which % 2 else rows.curvatures
                _copy(derivatives[(which - 1) // 2][start:], own)


@kernel
def _copy(out: Floats, source: Floats) -> None:
    for row in range(len(source)):
        out[row] = source[row]


@kernel
def _operate(opcode: int, out: Floats, a: Floats, b: Floats, c: Floats) -> None:
    # A loop for each operation, as a choice inside one loop would not vectorise.
    n = len(out)
    if opcode == _ADD:
        for i in range(n):
            out[i] = a[i] + b[i]
    elif opcode == _SUBTRACT:
        for i in range(n):
            out[i] = a[i] - b[i]
    elif opcode == _MULTIPLY:
        for i in range(n):
            out[i] = a[i] * b[i]
    elif opcode == _DIVIDE:
        for i in range(n):
            out[i] = a[i] / b[i]
    elif opcode == _LESS:
        for i in range(n):
            out[i] = 1.0 if a[i] < b[i] else 0.0
    elif opcode == _LESS_EQUAL:
        for i in range(n):
            out[i] = 1.0 if a[i] <= b[i] else 0.0
    elif opcode == _EQUAL:
        for i in range(n):
            out[i] = 1.0 if a[i] == b[i] else 0.0
    elif opcode == _WHERE:
        for i in range(n):
            chosen, other = b[i], c[i]
            out[i] = chosen if a[i] != 0.0 else other
    elif opcode == _MAXIMUM:
        for i in range(n):
            out[i] = a[i] if (a[i] > b[i]) | (a[i] != a[i]) else b[i]
    elif opcode == _MINIMUM:
        for i in range(n):
            out[i] = a[i] if (a[i] < b[i]) | (a[i] != a[i]) else b[i]
    elif opcode == _ABSOLUTE:
        for i in range(n):
            out[i] = abs(a[i])
    elif opcode == _SIGN:
        for i in range(n):
            out[i] = (1.0 if a[i] > 0.0 else 0.0) - (1.0 if a[i] < 0.0 else 0.0)
    elif opcode == _SQRT:
        for i in range(n):
            out[i] = np.sqrt(a[i])
    elif opcode == _EXP:
        for i in range(n):
            out[i] = exp(a[i]) * (np.inf if a[i] > 708.0 else 1.0) * (0.0 if a[i] < -708.0 else 1.0)
    else:
        for i in range(n):
            x, value = a[i], log(a[i])
            value = value if x < np.inf else x
            value = -np.inf if x == 0.0 else value
            out[i] = np.nan if x < 0.0 else value
