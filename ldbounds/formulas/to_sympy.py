"""Trees to sympy expressions, with guards against what sympy would compute for ever or make complex."""

import sympy
from flint import arb, fmpq
from sympy import Expr, Symbol

from ldbounds.errors import InputError
from ldbounds.formulas import arithmetic
from ldbounds.formulas.printing import tree_text
from ldbounds.formulas.programs import compiled
from ldbounds.formulas.spelling import canonical_name
from ldbounds.formulas.tree import EULER, Node, free_names, walk
from ldbounds.formulas.vocabulary import CORE

MAX_BITS = 13_000
"""The length of the longest exact number in an expression. Python refuses to print a much longer one."""
_LARGEST = arb(2) ** 200_000

SYMPY_FUNCTIONS = {
    name: getattr(sympy, name.title() if name in ("abs", "min", "max") else name) for name in CORE
}
_KNOWN = frozenset(SYMPY_FUNCTIONS.values())
_NOT_REAL = (sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo)


def symbol(spelling: str) -> Symbol:
    """The real symbol that `spelling` names."""
    return Symbol(canonical_name(spelling), real=True)


def to_expr(node: Node) -> Expr:
    match node.kind:
        case "symbol":
            return Symbol(node.text, real=True)
        case "constant":
            return sympy.E if node == EULER else sympy.pi
        case "number":
            value = arithmetic.decimal(node.text)
            if type(value) is not fmpq:
                raise _too_large(node)
            return sympy.Rational(int(value.p), int(value.q))
        case "add":
            return _short(sympy.Add(*map(to_expr, node.args)), node)
        case "mul" | "div" | "neg":
            return _short(sympy.Mul(*_factors(node, False)), node)
    args = list(map(to_expr, node.args))
    if node.kind in ("sum", "prod"):
        term, *limits = args
        is_sum = node.kind == "sum"
        total = sympy.Sum(term if is_sum else sympy.log(term, evaluate=False), tuple(limits))
        return total if is_sum else sympy.exp(total, evaluate=False)
    if all(arg.is_number for arg in args):
        _check_constant(node)
    if node.kind == "call":
        return _real(_call(node, args), node)
    base, exponent = args
    if node.kind == "pow":
        return _power(base, exponent, node)
    if base.is_number and base.is_negative and exponent.is_odd:
        return -_power(-base, 1 / exponent, node)
    return _power(base, _real(1 / exponent, node), node)


def _factors(node: Node, inverted: bool) -> list[Expr]:
    """All factors of a product at once, so that sympy does not multiply 2 into (a + b) along the way."""
    if node.kind == "neg":
        return [sympy.S.NegativeOne, *_factors(node.args[0], inverted)]
    if node.kind == "mul":
        return [factor for arg in node.args for factor in _factors(arg, inverted)]
    if node.kind == "div":
        if inverted and to_expr(node.args[1]) == 0:
            raise InputError(f"{tree_text(node)} has no value: division by zero.")
        return _factors(node.args[0], inverted) + _factors(node.args[1], not inverted)
    factor = to_expr(node)
    if inverted and factor == 0:
        raise InputError(f"The divisor {tree_text(node)} is zero.")
    return [sympy.Pow(factor, -1) if inverted else factor]


def _too_large(node: Node) -> InputError:
    return InputError(
        f"{tree_text(node)[:100]} is too large or too small to hold exactly. Use a symbol for it."
    )


def _check_constant(node: Node) -> None:
    """Refuse a constant that has no value, or one that sympy would take too long over."""
    if free_names(node) or any(part.kind == "call" and part.text not in CORE for part in walk(node)):
        return
    try:
        size = abs(arb(compiled(node)({})))
    except arithmetic.Imprecise:
        return
    if size > _LARGEST or 0 < size < 1 / _LARGEST:
        raise _too_large(node)


def _check_power(base: Expr, exponent: Expr, node: Node) -> None:
    """sympy raises the numbers in a product to a rational power at once, and exactly."""
    exponent = exponent.as_coeff_Add()[0]
    if not exponent.is_Rational:
        return
    for factor in sympy.Mul.make_args(base):
        number, inner = factor.as_base_exp()
        if number.is_Rational and inner.is_Rational:
            bits = max(abs(number.p), number.q).bit_length() - 1
            power = inner * exponent
            if bits * abs(power) > MAX_BITS or bits * min(abs(power.p), power.q) > 2_000_000:
                raise _too_large(node)
            if bits > 2000 and power.q > 1:
                raise _too_large(node)


def _power(base: Expr, exponent: Expr, node: Node) -> Expr:
    if base == sympy.E:
        return _exp(exponent, node)
    _check_power(base, exponent, node)
    result = sympy.Pow(base, exponent)
    return _real(sympy.Pow(base, exponent, evaluate=False) if _is_foreign(result) else result, node)


def _exp(exponent: Expr, node: Node) -> Expr:
    for term in sympy.Add.make_args(exponent):  # sympy turns exp(c log x) into x^c
        coefficient, rest = term.as_coeff_Mul()
        if isinstance(rest, sympy.log):
            _check_power(rest.args[0], coefficient, node)
    return sympy.exp(exponent)


def _call(node: Node, args: list[Expr]) -> Expr:
    if node.text not in SYMPY_FUNCTIONS:
        return sympy.Function(node.text, real=True)(*args)
    if node.text == "exp":
        return _exp(args[0], node)
    function = SYMPY_FUNCTIONS[node.text]
    try:
        if node.text in ("min", "max"):  # sympy compares every pair of arguments, slowly
            return function(*args, evaluate=sum(arg.is_number for arg in args) > 1 and len(args) < 12)
        result = function(*args)
    except ValueError:
        raise InputError(f"{tree_text(node)[:100]} has no real value.") from None
    return function(*args, evaluate=False) if _is_foreign(result) else result


def _is_foreign(expr: Expr) -> bool:
    """Whether sympy has brought in a function that the reader does not know, such as re or cot."""
    return any(
        part.func not in _KNOWN and not isinstance(part, sympy.core.function.AppliedUndef)
        for part in expr.atoms(sympy.Function)
    )


def _real(expr: Expr, node: Node) -> Expr:
    if expr.has(*_NOT_REAL, sympy.AccumBounds):
        raise InputError(f"{tree_text(node)[:100]} has no real value.")
    return _short(expr, node)


def _short(expr: Expr, node: Node) -> Expr:
    for term in sympy.Add.make_args(expr):
        coefficient = term.as_coeff_Mul()[0]
        if max(abs(coefficient.p), coefficient.q).bit_length() > MAX_BITS:
            raise _too_large(node)
    return expr
