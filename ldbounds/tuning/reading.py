"""Reading a tuning problem, and evaluating its formulas at high precision."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import mpmath
import sympy

from ldbounds.errors import InputError, did_you_mean
from ldbounds.formulas import Condition, canonical_name, evaluate, evaluator, read, read_conditions, symbol
from ldbounds.tuning.pieces import Piece

MAX_TUNED = 12
MAX_CONDITIONS = 100
DIGITS = 50
EQUAL_WITHIN = 1e-12
"""Decimals can meet a condition such as K eta = 1 only to their own precision."""

Names = str | Iterable[str]
Formula: TypeAlias = str | sympy.Expr


class Numbers:
    """The given values. A decimal is exact: 0.1 is 1/10."""

    def __init__(self, at: Mapping[str, str | float]) -> None:
        self.values: dict[str, Any] = {}
        """Fractions, or mpmath numbers where they are irrational."""
        self._compiled: dict[sympy.Expr, Callable[..., mpmath.mpf]] = {}
        self._constants: dict[sympy.Expr, mpmath.mpf] = {}
        for spelling, text in at.items():
            value = _exact(str(text)) or evaluate(spelling, at, 4 * DIGITS).value
            if self.values.setdefault(canonical_name(spelling), value) != value:
                raise InputError(f"{spelling} is given two values, under two spellings. Keep one.")

    def constant(self, expr: sympy.Expr) -> mpmath.mpf:
        """With every digit of its whole part, so that a limit such as B <= n can be met exactly."""
        if expr not in self._constants:
            value = self.value(expr, {})
            if value and 4 < (extra := int(mpmath.log10(abs(value)))) <= 4000:
                value = evaluator(expr, DIGITS + extra)(self.values)
            self._constants[expr] = value
        return self._constants[expr]

    def value(self, expr: sympy.Expr, tuning: Mapping[str, Decimal]) -> mpmath.mpf:
        """Correct to DIGITS digits however much cancels, so its sign is right."""
        if expr not in self._compiled:
            self._compiled[expr] = evaluator(expr, DIGITS)
        return self._compiled[expr](self.values | {name: Fraction(value) for name, value in tuning.items()})

    def holds(self, condition: Condition, tuning: Mapping[str, Decimal]) -> bool:
        try:
            excess = self.value(condition.left - condition.right, tuning)
            if condition.relation == "=" and excess:
                return abs(excess) <= EQUAL_WITHIN * abs(self.value(condition.left, tuning))
        except InputError:  # outside the formula's domain
            return False
        return excess < 0 if condition.relation == "<" else excess <= 0


def _exact(text: str) -> Fraction | None:
    """A plain decimal of ordinary size."""
    try:
        value = Decimal(text)
    except ArithmeticError:
        return None
    return Fraction(value) if value.is_finite() and abs(value.adjusted()) < 10_000 else None


def _symbols(names: Names) -> tuple[sympy.Symbol, ...]:
    spellings = names.split(",") if isinstance(names, str) else names
    return tuple(dict.fromkeys(symbol(name.strip()) for name in spellings if name.strip()))


def read_problem(
    formulas: tuple[Formula, Formula, Formula],
    tune: Names,
    where: str | Iterable[str | Condition],
    integer: Names,
    numbers: Numbers,
) -> Piece:
    """`formulas` are the error, the target and the cost."""
    tuned, whole = _symbols(tune), _symbols(integer)
    if not 1 <= len(tuned) <= MAX_TUNED:
        raise InputError(f"Tune between 1 and {MAX_TUNED} symbols, not {len(tuned)}.")
    names = [*(x.name for x in tuned), *numbers.values]
    error, target, cost = (f if isinstance(f, sympy.Expr) else read(str(f), names=names) for f in formulas)
    conditions: list[Condition] = []
    for item in [where] if isinstance(where, str) else where:
        conditions += read_conditions(item, names=names) if isinstance(item, str) else [item]
    if len(conditions) > MAX_CONDITIONS:
        raise InputError(f"At most {MAX_CONDITIONS} conditions can be given. Drop those that never bind.")
    problem = Piece(_poles_turned(error, tuned), target, cost, tuple(conditions), tuned, frozenset(whole))
    _check_names(problem, whole, numbers)
    if target.free_symbols.isdisjoint(tuned) and numbers.constant(target) <= 0:
        raise InputError(f"The target is {mpmath.nstr(numbers.constant(target))}. Give a positive one.")
    for condition in conditions:
        is_fixed = (condition.left - condition.right).free_symbols.isdisjoint(tuned)
        if is_fixed and not numbers.holds(condition, {}):
            raise InputError(f"The given values break {condition.text}. Change one, or drop the condition.")
    return problem


def _poles_turned(error: sympy.Expr, tuned: Iterable[sympy.Symbol]) -> sympy.Expr:
    """-a/(x - 1) as a/(1 - x), since the search takes a denominator to be positive as it is written."""
    terms = []
    for term in sympy.Add.make_args(error):
        for factor in term.args if term.is_Mul and term.args[0].is_negative else ():
            base, power = factor.as_base_exp()
            if power == -1 and base.is_Add and base.as_independent(*tuned)[0].could_extract_minus_sign():
                term = -term.xreplace({factor: 1 / -base})
                break
        terms.append(term)
    return sympy.Add(*terms)


def _check_names(problem: Piece, whole: Iterable[sympy.Symbol], numbers: Numbers) -> None:
    used = {x.name for expr in problem.expressions() for x in expr.free_symbols}
    tuned = [x.name for x in problem.tuned]
    for name in tuned:
        if name in numbers.values:
            raise InputError(f"{name} is both tuned and given a value. Keep one of the two.")
        if name not in used:
            hint = did_you_mean(name, sorted(used))
            raise InputError(f"The tuned symbol {name} is not in the bound, the cost or a condition. {hint}")
    if stray := [x for x in whole if x not in problem.tuned]:
        raise InputError(f"{stray[0]} is to be an integer, but is not tuned. Add it to the tuned symbols.")
    if missing := sorted(used - {*tuned, *numbers.values}):
        raise InputError(f"No value is given for {', '.join(missing)}. Give one, as in --at {missing[0]}=2.")
