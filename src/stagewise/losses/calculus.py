"""The operations that a user's loss may use, and their derivatives."""

import functools
import math
from collections.abc import Callable
from typing import Any

from stagewise.losses.expressions import Node, apply, as_node, in_order

Rule = Callable[..., Any]
exp, log, sqrt, where, equal, expit, absolute = (
    functools.partial(apply, name)
    for name in ("exp", "log", "sqrt", "where", "equal", "expit", "absolute")
)


def _power(base: Node, exponent: Node) -> Node:
    power = exponent.number
    if exponent.name != "constant":
        is_fixed = not (base.varies or exponent.varies)
        return apply("power", base, exponent) if is_fixed else exp(exponent * log(base))
    if power % 1:
        return sqrt(base) if power == 0.5 else apply("power", base, exponent)
    if power <= 0:
        return 1 / _power(base, -exponent) if power else as_node(1)
    half = _power(base, as_node(power // 2))
    return half * half * (base if power % 2 else 1)


def _either(a: Node, b: Node) -> Node:
    return 1 - equal(a, 0) * equal(b, 0)


def _times_log(a: Node, logarithm: Node) -> Node:
    return where(equal(a, 0), 0, a * logarithm)


def _huber(delta: Node, r: Node) -> Node:
    return where(absolute(r) > delta, delta * (absolute(r) - delta / 2), r * r * 0.5)


# Operations written in terms of others.
COMPOSITES: dict[str, Rule] = {
    "positive": lambda a: a,
    "negative": lambda a: -a,
    "fabs": absolute,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "power": _power,
    "float_power": _power,
    "hypot": lambda a, b: sqrt(a * a + b * b),
    "exp2": lambda a: exp(a * math.log(2)),
    "log2": lambda a: log(a) / math.log(2),
    "log10": lambda a: log(a) / math.log(10),
    "cosh": lambda a: (exp(a) + exp(-a)) * 0.5,
    "sinh": lambda a: (exp(a) - exp(-a)) * 0.5,
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "not_equal": lambda a, b: 1 - equal(a, b),
    **dict.fromkeys(["logical_not", "invert"], lambda a: equal(a, 0)),
    **dict.fromkeys(["logical_or", "bitwise_or"], _either),
    **dict.fromkeys(["logical_and", "bitwise_and"], lambda a, b: 1 - equal(a * b, 0)),
    "fmax": lambda a, b: apply("maximum", a, b),
    "fmin": lambda a, b: apply("minimum", a, b),
    "logit": lambda a: log(a / (1 - a)),
    "log_expit": lambda a: -apply("logaddexp", 0, -a),
    "xlogy": lambda a, b: _times_log(a, log(b)),
    "xlog1py": lambda a, b: _times_log(a, apply("log1p", b)),
    "rel_entr": lambda a, b: _times_log(a, log(a / b)),
    "huber": _huber,
    "pseudo_huber": lambda delta, r: r * r / (1 + sqrt(1 + (r / delta) * (r / delta))),
    "betaln": lambda a, b: apply("gammaln", a) + apply("gammaln", b) - apply("gammaln", a + b),
    "psi": lambda a: apply("polygamma", 0, a),
}


def _first_wins(ahead: Node, behind: Node, da: Node, db: Node) -> Node:
    return where(ahead, da, where(behind, db, (da + db) * 0.5))


def _normal(a: Node, log_divisor: Any = 0) -> Node:
    return exp(a * a * -0.5 - log_divisor) / math.sqrt(2 * math.pi)


# Each rule takes the result, the operands, then the operands' derivatives.
DERIVATIVES: dict[str, Rule] = {
    "add": lambda z, a, b, da, db: da + db,
    "subtract": lambda z, a, b, da, db: da - db,
    "multiply": lambda z, a, b, da, db: da * b + db * a,
    "divide": lambda z, a, b, da, db: (da - z * db) / b,
    "power": lambda z, a, b, da, db: _power(a, b - 1) * b * da,
    "sqrt": lambda z, a, da: da * 0.5 / z,
    "exp": lambda z, a, da: z * da,
    "expm1": lambda z, a, da: exp(a) * da,
    "log": lambda z, a, da: da / a,
    "log1p": lambda z, a, da: da / (1 + a),
    "logaddexp": lambda z, a, b, da, db: da * expit(a - b) + db * expit(-(a - b)),
    "expit": lambda z, a, da: z * expit(-a) * da,
    "tanh": lambda z, a, da: (1 - z * z) * da,
    "absolute": lambda z, a, da: apply("sign", a) * da,
    "maximum": lambda z, a, b, da, db: _first_wins(b < a, a < b, da, db),
    "minimum": lambda z, a, b, da, db: _first_wins(a < b, b < a, da, db),
    "where": lambda z, test, a, b, dtest, da, db: where(test, da, db),
    "sin": lambda z, a, da: apply("cos", a) * da,
    "cos": lambda z, a, da: -apply("sin", a) * da,
    "arctan": lambda z, a, da: da / (1 + a * a),
    "arcsinh": lambda z, a, da: da / sqrt(1 + a * a),
    "erf": lambda z, a, da: exp(-(a * a)) * (2 / math.sqrt(math.pi)) * da,
    "erfc": lambda z, a, da: exp(-(a * a)) * (-2 / math.sqrt(math.pi)) * da,
    "ndtr": lambda z, a, da: _normal(a) * da,
    "log_ndtr": lambda z, a, da: _normal(a, z) * da,
    "gammaln": lambda z, a, da: apply("polygamma", 0, a) * da,
    "polygamma": lambda z, order, a, dorder, da: apply("polygamma", order + 1, a) * da,
    **dict.fromkeys(["less", "less_equal", "equal", "sign", "floor", "ceil"], lambda *_: 0),
}


def differentiate(root: Node, score: Node) -> Node:
    """The derivative of `root` by one score. At a kink it lies between the two sides."""
    found: dict[Node, Node] = {}
    for node in in_order([root]):
        inner = [found[operand] for operand in node.operands]
        if all(derivative.equals(0) for derivative in inner):
            found[node] = as_node(node is score)
        else:
            found[node] = as_node(DERIVATIVES[node.name](node, *node.operands, *inner))
    return found[root]
