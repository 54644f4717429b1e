"""Derivatives of graphs, and the translation from sympy.

Some compositions get a name of their own, because their textbook derivatives overflow or cancel:
softplus(u) = log(1 + e^u), sigmoid(u) = 1/(1 + e^-u), logcosh, sech, hypot(u) = √(1 + u²), loghypot and
softsign(u) = u/√(1 + u²).

Kinks and jumps are differentiated as distributions: `step` is Heaviside's function, `delta` Dirac's, `comb`
a delta at each integer, and `singular(u, v)` any derivative of v = delta(u) or comb(u).
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import permutations
from math import isqrt

import sympy

from ldbounds.errors import InputError
from ldbounds.objectives.graph import (
    ONE,
    PI,
    ZERO,
    Node,
    Rational,
    apply,
    combination,
    degree,
    expanded,
    factors,
    number,
    product,
    terms,
    total,
    variable,
)

HALF = Fraction(1, 2)

_SLOPES: dict[str, Callable[[Node], Node]] = {
    "exp": lambda u: apply("exp", u),
    "log": lambda u: u**-1,
    "sin": lambda u: apply("cos", u),
    "cos": lambda u: -apply("sin", u),
    "asin": lambda u: (ONE - u**2) ** -HALF,
    "acos": lambda u: -((ONE - u**2) ** -HALF),
    "atan": lambda u: (u**2 + 1) ** -1,
    "sinh": lambda u: apply("cosh", u),
    "cosh": lambda u: apply("sinh", u),
    "tanh": lambda u: apply("sech", u) ** 2,
    "sech": lambda u: -apply("sech", u) * apply("tanh", u),
    "asinh": lambda u: apply("hypot", u) ** -1,
    "erf": lambda u: apply("exp", -(u**2)) * PI**-HALF * 2,
    "softplus": lambda u: apply("sigmoid", u),
    "sigmoid": lambda u: apply("sech", u * HALF) ** 2 * Fraction(1, 4),
    "logcosh": lambda u: apply("tanh", u),
    "hypot": lambda u: apply("softsign", u),
    "softsign": lambda u: apply("hypot", u) ** -3,
    "loghypot": lambda u: apply("softsign", u) * apply("hypot", u) ** -1,
    "abs": lambda u: apply("sign", u),
    "sign": lambda u: apply("delta", u) * 2,
    "step": lambda u: apply("delta", u),
    "floor": lambda u: apply("comb", u),
    "delta": lambda u: apply("singular", u, apply("delta", u)),
    "comb": lambda u: apply("singular", u, apply("comb", u)),
}


def derivative(node: Node, name: str) -> Node:
    """The partial derivative in the variable `name`."""
    if name not in node.variables:
        return ZERO
    if name not in node.derivatives:
        node.derivatives[name] = _differentiate(node, [derivative(arg, name) for arg in node.args])
    return node.derivatives[name]


def _differentiate(node: Node, inner: list[Node]) -> Node:
    if node.op == "variable":
        return ONE
    if node.op == "sum":
        return combination(zip(node.weights, inner, strict=False))
    if node.op == "product":
        return combination(
            (power, _without_idle_deltas(product([(node, 1), (base, -1), (slope, 1)])))
            for (base, power), slope in zip(factors(node), inner, strict=True)
            if slope is not ZERO
        )
    if node.op == "mean":
        return apply("mean", inner[0])
    if node.op == "max":
        first, second = node.args
        return inner[1] + apply("step", first - second) * (inner[0] - inner[1])
    if node.op == "singular":
        return node
    return _SLOPES[node.op](node.args[0]) * inner[0]


def _without_idle_deltas(node: Node) -> Node:
    """Use u·δ(u) = 0, so that |u|³ and max(u, 0)² are seen to have no kink."""
    parts, constant = terms(node)
    if len(parts) != 1 or constant:
        return node
    pairs = factors(parts[0][1])
    kinks = [base for base, _ in pairs if base.op in ("delta", "comb", "singular")]
    if len(kinks) != 1 or kinks[0].op != "delta" or (kinks[0], 1) not in pairs:
        return node
    if any(power < 0 and not _is_positive(base) for base, power in pairs):
        return node
    u = kinks[0].args[0]
    zeros = [v for w in (u, -u) for v in (w, apply("abs", w), apply("max", w, ZERO), apply("max", ZERO, w))]
    return ZERO if any(base in zeros and power >= 1 for base, power in pairs) else node


def _is_positive(node: Node) -> bool:
    """Whether its form shows it, as that of 1 + |u| or 2 + u² does."""
    parts, constant = terms(node)
    return node.op in ("hypot", "cosh", "exp") or (
        constant > 0
        and all(weight > 0 for weight, _ in parts)
        and all(base.op == "abs" or power % 2 == 0 for _, term in parts for base, power in factors(term))
    )


def from_sympy(expr: sympy.Expr) -> Node:
    """The graph of an expression that the formula reader made."""
    if expr.is_Symbol:
        return variable(expr.name)
    if expr.is_Rational or expr.is_Float:
        exact = sympy.Rational(expr)
        return number(Fraction(int(exact.p), int(exact.q)))
    if expr is sympy.pi:
        return PI
    if expr is sympy.E:
        return apply("exp", ONE)
    name = type(expr).__name__.lower()
    if name not in {"add", "mul", "pow", "min", "max", "tan", "ceiling", *_SLOPES}:
        raise InputError(f"An objective cannot contain {expr}. Write a real function of x.")
    args = [from_sympy(arg) for arg in expr.args]
    if name == "add":
        return total(args)
    if name == "mul":
        return _fused(product((arg, 1) for arg in args))
    if name == "pow":
        base, exponent = args
        return (
            _power(base, exponent.weights[0]) if exponent.is_number else apply("exp", exponent * _log(base))
        )
    if name in ("max", "min"):
        sign = 1 if name == "max" else -1
        largest = args[0] * sign
        for arg in args[1:]:
            largest = apply("max", largest, arg * sign)
        return largest * sign
    if name == "tan":
        return apply("sin", args[0]) * apply("cos", args[0]) ** -1
    if name == "ceiling":
        return -apply("floor", -args[0])
    return _log(args[0]) if name == "log" else apply(name, args[0])


def _fused(node: Node) -> Node:
    """Write u/√(1 + u²), e^u/(1 + e^u) and their kin as one bounded function, within a product."""
    parts, constant = terms(node)
    pairs = factors(parts[0][1]) if len(parts) == 1 and not constant else []
    for (base, power), (other, other_power) in permutations(pairs, 2):
        if base.op == "sech" and min(power, other_power) >= 1 and (bounded := _times_sech(other, *base.args)):
            return _fused(product([(node, 1), (base, -1), (other, -1), (bounded, 1)]))
        if base.op in ("sigmoid", "sech") and power == other_power == 1 and other.op == "sum":
            rest = node * other**-1
            each, constant = terms(other)
            if all(term.op == "exp" for _, term in each):  # (e^u - 1)/(e^u + 1), term by term
                return combination((weight, _fused(rest * term)) for weight, term in [*each, (constant, ONE)])
        if base.op == "sigmoid" and other.op == "exp":
            w = base.args[0]
            for k in range(1, min(int(power), 4) + 1):
                if not (kept := expanded(other.args[0] * other_power + w * k)).variables:
                    swap = [
                        (other, -other_power),
                        (apply("exp", kept), 1),
                        (base, -k),
                        (apply("sigmoid", -w), k),
                    ]
                    return product([(node, 1), *swap])
        root = base.args[0] if base.op == "hypot" else _hypot_argument(base)
        if root is None or power > 0 or other_power < 1 or (ratio := other * root**-1).variables:
            continue
        hypot = apply("hypot", root)
        order = power if base is hypot else 2 * power
        scale = ONE if base is hypot else number(terms(base)[1]) ** power
        if k := int(min(other_power, -order)):
            swap = [(base, -power), (hypot, order + k), (other, -k), (ratio, k), (apply("softsign", root), k)]
            return _fused(product([(node, 1), (scale, 1), *swap]))
    return node


def _times_sech(factor: Node, u: Node) -> Node | None:
    """factor/cosh(u), where that is tanh or a sigmoid."""
    if factor.op == "sinh" and factor.args[0] is u:
        return apply("tanh", u)
    if factor.op == "exp" and factor.args[0] in (u, -u):
        return apply("sigmoid", factor.args[0] * 2) * 2
    return None


def _plain_log(node: Node) -> Node | None:
    """The logarithm of a positive factor, where it has a form that cannot overflow."""
    if node.op == "exp":
        return node.args[0]
    if node.op in ("cosh", "sech"):
        return apply("logcosh", *node.args) * (1 if node.op == "cosh" else -1)
    if node.op == "sigmoid":
        return -apply("softplus", -node.args[0])
    return apply("log", node) if node is PI or node.is_number else None


def _exponents(node: Node) -> list[Node] | None:
    """The u_k with node = Σ exp(u_k), if its terms are positive multiples of exponentials and their kin."""
    parts, constant = terms(node)
    found = []
    for weight, term in ([(constant, ONE)] if constant else []) + parts:
        logs = [(power, log) for base, power in factors(term) if (log := _plain_log(base))]
        if weight < 0 or len(logs) < len(factors(term)):
            return None
        found.append(combination(logs) + apply("log", number(weight)))
    return found if any(u.variables for u in found) else None


def _difference(first: Node, second: Node) -> Node:
    """first - second, in which the squares of two Gaussians of one width cancel."""
    gap = first - second
    is_quadratic = first.variables and second.variables and degree(gap, dict.fromkeys(gap.variables, 1)) == 2
    return expanded(gap) if is_quadratic else gap


def _log(node: Node) -> Node:
    parts, constant = terms(node)
    if len(parts) == 1 and constant == 1 and parts[0][0] == -1 and parts[0][1].op == "sigmoid":
        return -apply("softplus", *parts[0][1].args)
    for weight, term in parts:
        if weight == 1 and term.op == "hypot" and node - term in (term.args[0], -term.args[0]):
            return apply("asinh", node - term)
    if root := _hypot_argument(node):
        return apply("log", number(constant)) + apply("loghypot", root) * 2
    if exponents := _exponents(node):
        first, *others = exponents
        excess = ZERO
        for other in others:
            excess = excess + apply("softplus", _difference(other, first) - excess)
        return first + excess
    return apply("log", node)


def _power(base: Node, exponent: Rational) -> Node:
    parts, constant = terms(base)
    if exponent < 0 and base.op == "cosh":
        return apply("sech", *base.args) ** -exponent
    if exponent.denominator == 2 and (root := _hypot_argument(base)):
        return (_root(constant) * apply("hypot", root)) ** (2 * exponent)
    if exponent < 0 and len(parts) == 1 and constant > 0 and parts[0][0] > 0 and parts[0][1].op == "exp":
        shifted = parts[0][1].args[0] + _log(number(Fraction(parts[0][0]) / constant))
        return number(constant) ** exponent * apply("sigmoid", -shifted) ** -exponent
    if exponent < 0 and not constant and len(parts) == 2 and all(w > 0 and t.op == "exp" for w, t in parts):
        (weight, first), (other_weight, second) = parts
        u, v = first.args[0], second.args[0]
        if weight == other_weight and u is -v:
            return number(2 * weight) ** exponent * apply("sech", u) ** -exponent
        relative = apply("exp", _difference(v, u)) * (Fraction(other_weight) / weight) + 1
        return number(weight) ** exponent * apply("exp", u * exponent) * _power(relative, exponent)
    return base**exponent


def _hypot_argument(node: Node) -> Node | None:
    """The u with node = c·(1 + u²) for a number c > 0."""
    parts, constant = terms(node)
    if len(parts) != 1 or constant <= 0 or parts[0][0] < 0:
        return None
    weight, square = parts[0]
    if any(power % 2 for _, power in factors(square)):
        return None
    return _root(Fraction(weight) / constant) * product((base, power // 2) for base, power in factors(square))


def _root(value: Rational) -> Node:
    nearest = Fraction(isqrt(value.numerator), isqrt(value.denominator))
    return number(nearest) if nearest**2 == value else number(value) ** HALF
