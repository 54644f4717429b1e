"""Exact algebra on sums with negative terms, where orders alone cannot see what cancels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import sympy
from sympy import Add, Expr, Symbol

from ldbounds.orders.monomials import Undecided

MAX_EXPANDED_TERMS = 400
MAX_EXPANDED_POWER = 4


def is_negated(term: Expr) -> bool:
    """Whether a term is written with a minus sign. Symbols are positive."""
    return term.as_coeff_Mul(rational=True)[0].p < 0


def is_difference(expr: Expr) -> bool:
    return bool(expr.is_Add) and any(map(is_negated, expr.args))


def is_plainly_positive(expr: Expr) -> bool:
    """Whether it is made of symbols and positive numbers by sums, products and powers."""
    if expr.is_Add or expr.is_Mul or expr.is_Pow:
        return all(map(is_plainly_positive, [expr.base] if expr.is_Pow else expr.args))
    return bool(expr.is_Symbol or (expr.is_number and expr.is_positive))


@dataclass(frozen=True)
class Difference:
    """(sum of `plus` - sum of `minus`) / denominator."""

    plus: tuple[Expr, ...]
    minus: tuple[Expr, ...]
    denominator: Expr = sympy.S.One
    sure: bool = True
    """False if a term of `plus` has a collected constant factor, such as (a - b), whose sign is not known."""

    @classmethod
    def as_written(cls, expr: Expr) -> "Difference":
        terms = [term for term in Add.make_args(expr) if term != 0]
        plus = tuple(term for term in terms if not is_negated(term))
        return cls(plus, tuple(-term for term in terms if is_negated(term)))

    def negated(self) -> "Difference":
        return Difference(self.minus, self.plus, self.denominator)


def cancelled(expr: Expr, is_constant: Callable[[Expr], bool]) -> Difference:
    """`expr` as written if nothing in it cancels; otherwise multiplied out over one denominator.

    Terms that differ only in constant factors are then collected, so a factor such as (a - b) may appear.
    """
    written = Difference.as_written(expr)
    if not written.plus or not written.minus:
        return written
    masks: dict[Expr, Symbol] = {}
    plus, below_plus = _masked(Add(*written.plus), masks, is_constant).as_numer_denom()
    minus, below_minus = _masked(Add(*written.minus), masks, is_constant).as_numer_denom()
    originals = {mask: original for original, mask in masks.items()}
    coefficients: dict[Expr, list[Expr]] = defaultdict(list)
    for side in (plus * below_minus, -minus * below_plus):
        if _expanded_size(side) > MAX_EXPANDED_TERMS:
            raise Undecided(expr, f"multiplies out to more than {MAX_EXPANDED_TERMS} terms")
        for term in Add.make_args(sympy.expand(side, power_exp=False, power_base=False, log=False)):
            factors = sympy.Mul.make_args(term.xreplace(originals))
            shape = sympy.Mul(*(factor for factor in factors if not is_constant(factor)))
            coefficients[shape].append(sympy.Mul(*filter(is_constant, factors)))
    if all(len(set(map(is_negated, parts))) == 1 for parts in coefficients.values()):
        return written
    sides: dict[bool, list[Expr]] = {False: [], True: []}
    sure = True
    for shape, parts in coefficients.items():
        total = Add(*parts)
        signs = _signs(total)
        sure &= len(signs) < 2
        if signs:
            sides[signs == {True}].append((-total if signs == {True} else total) * shape)
    return Difference(
        tuple(sides[False]), tuple(sides[True]), (below_plus * below_minus).xreplace(originals), sure
    )


def _signs(constant: Expr) -> set[bool]:
    """Whether each part of a sum of constants is negative; the set is empty if the parts cancel."""
    if not is_difference(constant) and not constant.is_number:
        return {is_negated(constant)}
    expanded = sympy.expand(constant) if _expanded_size(constant) <= MAX_EXPANDED_TERMS else constant
    if expanded.is_number:
        return {bool(expanded < 0)} if expanded != 0 else set()
    return set(map(is_negated, Add.make_args(expanded)))


def _masked(expr: Expr, masks: dict[Expr, Symbol], is_constant: Callable[[Expr], bool]) -> Expr:
    """`expr` with a symbol in place of each part that must not be multiplied out."""
    if expr.is_Symbol or expr.is_Rational:
        return expr
    if expr.is_Mul or (expr.is_Add and not (is_constant(expr) and is_difference(expr))):
        return expr.func(*(_masked(argument, masks, is_constant) for argument in expr.args))
    if expr.is_Pow and expr.exp.is_Rational:
        if expr.base.is_Symbol:
            return expr
        if expr.exp.is_Integer and abs(expr.exp) <= MAX_EXPANDED_POWER:
            return _masked(expr.base, masks, is_constant) ** expr.exp
    return masks.setdefault(expr, sympy.Dummy())


def _expanded_size(expr: Expr) -> int:
    if expr.is_Add:
        return sum(map(_expanded_size, expr.args))
    if expr.is_Mul:
        return prod(map(_expanded_size, expr.args))
    return (
        _expanded_size(expr.base) ** int(expr.exp)
        if expr.is_Pow and expr.exp.is_Rational and expr.exp > 1
        else 1
    )


def complement(base: Expr) -> Expr:
    """1 - base, taken inside a maximum, a minimum or an absolute value."""
    if isinstance(base, sympy.Abs):
        return sympy.Min(1 - base.args[0], 1 + base.args[0], evaluate=False)
    if isinstance(base, sympy.Max | sympy.Min):
        opposite = sympy.Min if isinstance(base, sympy.Max) else sympy.Max
        return opposite(*map(complement, base.args), evaluate=False)
    return 1 - base


def saturation(difference: Difference) -> tuple[Expr, Expr] | None:
    """(a, y) if the difference has the order of a min(1, y), and the sign of y.

    Such are 1 - exp(-x), 1 - (1 - x)^K, 1 - sqrt(1 - x) and sqrt(1 + x) - 1.
    """
    if len(difference.plus) != 1 or len(difference.minus) != 1:
        return None
    whole = difference.plus[0]
    ratio = difference.minus[0] / whole
    if isinstance(ratio, sympy.exp):
        return whole, -ratio.exp
    if ratio.is_Pow and ratio.base.is_Add and ratio.exp.is_Rational and not ratio.exp.is_Integer:
        return whole, ratio.base - 1 if ratio.exp < 0 else 1 - ratio.base
    if ratio.is_Pow and not ratio.exp.is_Rational:
        base, exponent = (ratio.base, -ratio.exp) if is_negated(ratio.exp) else (1 / ratio.base, ratio.exp)
        return whole, exponent * sympy.log(base, evaluate=False)
    return None


def grouped(difference: Difference, is_given: Callable[[Expr, Expr], bool]) -> list[Expr] | None:
    """A longer difference as a sum of terms and of pairs a - b, each with b <= a given; if it is one."""
    rest, pairs = list(difference.plus), []
    for low in difference.minus:
        high = next((term for term in rest if is_given(low, term)), None)
        if high is None:
            return None
        rest.remove(high)
        pairs.append(high - low)
    return rest + pairs if len(rest + pairs) > 1 else None


def roots(difference: Difference, tuned: Sequence[Symbol], slack: Symbol) -> Iterator[tuple[Symbol, Expr]]:
    """Tuned symbols, each with a value at which the difference is about `slack` times its positive part."""
    sides = (-1, difference.minus, difference.plus), (1, difference.plus, difference.minus)
    for symbol in tuned:
        for sign, side, other in sides:
            if not any(term.has(symbol) for term in other) and (found := _isolated(symbol, side)):
                coefficient, power, rest = found
                yield symbol, ((Add(*other) - rest) / coefficient * (1 + sign * slack)) ** (1 / power)


def _isolated(symbol: Symbol, terms: Iterable[Expr]) -> tuple[Expr, Expr, Expr] | None:
    """(c, k, r) such that the terms add up to c symbol^k + r."""
    parts = [term.as_independent(symbol, as_Add=False) for term in terms]
    shapes = {shape for _, shape in parts if shape != 1}
    if len(shapes) != 1:
        return None
    base, power = shapes.pop().as_base_exp()
    if base != symbol or not power.is_Rational:
        return None
    return Add(*(c for c, shape in parts if shape != 1)), power, Add(*(c for c, shape in parts if shape == 1))
