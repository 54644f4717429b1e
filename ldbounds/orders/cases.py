"""A problem after exact substitutions for some of its tuned symbols."""

from dataclasses import dataclass, field, replace

import sympy
from sympy import Dummy, Expr, Symbol

from ldbounds.formulas import Condition
from ldbounds.orders.problem import Problem


@dataclass(frozen=True)
class Case:
    problem: Problem
    sources: tuple[Condition, ...]
    """The problem's conditions as they were given."""
    touched: frozenset[Condition] = frozenset()
    """Those that a substitution of ours changed, and that may now fail."""
    fixed: dict[Symbol, Expr] = field(default_factory=dict)
    slacks: tuple[Symbol, ...] = ()
    """New tuned symbols, each below a small constant."""
    doublings: dict[Symbol, Condition] = field(default_factory=dict)
    """Each tuned symbol S that gave way to a new one, with its definition, such as u = 2^S."""

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        """With conditions such as h = 1/(4L) substituted, so that their constants count."""
        case = cls(problem, problem.where)
        for i in range(len(problem.where)):
            condition = case.problem.where[i]
            if condition.relation == "=" and not condition.up_to_constant:
                for name, value in ((condition.left, condition.right), (condition.right, condition.left)):
                    if name in case.problem.tune and not value.has(name):
                        case = replace(case.substituted(name, value), touched=frozenset())
                        break
        powers = _powers(case.problem)
        for name in (name for name in case.problem.tune if any(power.exp.has(name) for power in powers)):
            case = case._with_doubling(name)
        return case

    def _with_doubling(self, name: Symbol) -> "Case":
        """With u for 2^S, if S doubles one thing as it halves another, or squares the error at each step."""
        powers = _powers(self.problem)
        rates = {power: rate for power in powers if (rate := _rate(power, name))}
        rising = [power for power, rate in rates.items() if rate > 0]
        is_nested = any(outer.exp.has(*rising) for outer in powers)
        if not rising or not (is_nested or len(rising) < len(rates)):
            return self
        if self.problem.error.xreplace({power: Dummy() for power in rates}).has(name):
            return self
        sides = [(c.left, c.right) for c in self.problem.where if c.left.has(name) or c.right.has(name)]
        if any(not low.is_number or high != name for low, high in sides):
            return self  # in S <= log(n), the constant would decide the power of n
        unit = min(map(abs, rates.values()))
        multiples = {power: sympy.expand_log(rate / unit, factor=True) for power, rate in rates.items()}
        if not all(multiple.is_Rational for multiple in multiples.values()):
            return self
        size = Dummy(f"u_{name.name[0]}")
        changes = {power: power.xreplace({name: sympy.S.Zero}) * size**k for power, k in multiples.items()}
        changes[name] = sympy.log(2 + size)
        floor = Condition(sympy.S.One, "<=", size)
        problem = _changed(self.problem, changes, name, (size,))
        fixed = {other: expr.xreplace(changes) for other, expr in self.fixed.items()}
        return replace(
            self,
            problem=replace(problem, where=(*problem.where, floor)),
            sources=(*self.sources, Condition(sympy.S.Zero, "<=", name)),
            fixed=fixed | {name: sympy.log(size) / unit},
            doublings=self.doublings | {name: Condition(size, "=", sympy.exp(unit) ** name)},
        )

    def substituted(self, name: Symbol, value: Expr, zero: Expr | None = None) -> "Case":
        """With `value` for `name`. `zero` is a difference that this makes vanish."""
        changes = {name: value} if zero is None else {name: value, zero: sympy.S.Zero}
        old = self.problem
        slacks = tuple(s for s in value.free_symbols if s.is_Dummy and s not in (*self.slacks, *old.tune))
        problem = _changed(old, changes, name, slacks)
        changed = {s for s, a, b in zip(self.sources, old.where, problem.where, strict=True) if a != b}
        fixed = {other: _put(expr, changes) for other, expr in self.fixed.items()} | {name: value}
        return replace(
            self, problem=problem, touched=self.touched | changed, fixed=fixed, slacks=self.slacks + slacks
        )

    @property
    def conditions(self) -> list[tuple[Condition, Condition]]:
        """Each condition as it now stands, and as it was given."""
        return list(zip(self.problem.where, self.sources, strict=True))

    @property
    def limits(self) -> tuple[Condition, ...]:
        """The conditions that our substitutions meet with equality."""
        return tuple(
            given for now, given in self.conditions if given in self.touched and now.left == now.right
        )


def _put(expr: Expr, changes: dict[Expr, Expr]) -> Expr:
    try:
        return expr.xreplace(changes).replace(lambda e: e.is_Pow and e.base == 0, lambda e: e.base)
    except ValueError:  # min or max of something that has no value
        return sympy.nan


def _changed(problem: Problem, changes: dict[Expr, Expr], old: Symbol, new: tuple[Symbol, ...]) -> Problem:
    """The problem after `changes`, with `new` tuned in place of `old`."""
    return replace(
        problem,
        error=_put(problem.error, changes),
        target=_put(problem.target, changes),
        cost=_put(problem.cost, changes),
        tune=(*(name for name in problem.tune if name != old), *new),
        where=tuple(
            replace(c, left=_put(c.left, changes), right=_put(c.right, changes)) for c in problem.where
        ),
    )


def _powers(problem: Problem) -> set[Expr]:
    """The powers in the bound and the cost whose exponents are not numbers."""
    found = problem.error.atoms(sympy.Pow, sympy.exp) | problem.cost.atoms(sympy.Pow, sympy.exp)
    return {power for power in found if not power.exp.is_Number}


def _rate(power: Expr, name: Symbol) -> Expr | None:
    """The number r for which `power` is a constant times exp(r name), if there is one."""
    base, exponent = power.as_base_exp()
    if not (base.is_number and base.is_positive):
        return None
    slope = exponent.as_independent(name, as_Add=True)[1] / name
    return slope * sympy.log(base) if slope.is_Rational else None
