"""A problem after exact substitutions for some of its tuned symbols."""

from dataclasses import dataclass, field, replace

import sympy
from sympy import Expr, Symbol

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
        return case

    def substituted(self, name: Symbol, value: Expr, zero: Expr | None = None) -> "Case":
        """With `value` for `name`. `zero` is a difference that this makes vanish."""
        changes = {name: value} if zero is None else {name: value, zero: sympy.S.Zero}

        def change(expr: Expr) -> Expr:
            try:
                return expr.xreplace(changes).replace(lambda e: e.is_Pow and e.base == 0, lambda e: e.base)
            except ValueError:  # min or max of something that has no value
                return sympy.nan

        old = self.problem
        slacks = tuple(s for s in value.free_symbols if s.is_Dummy and s not in self.slacks)
        problem = replace(
            old,
            error=change(old.error),
            target=change(old.target),
            cost=change(old.cost),
            tune=(*(other for other in old.tune if other != name), *slacks),
            where=tuple(replace(c, left=change(c.left), right=change(c.right)) for c in old.where),
        )
        changed = {s for s, a, b in zip(self.sources, old.where, problem.where, strict=True) if a != b}
        fixed = {other: change(expr) for other, expr in self.fixed.items()} | {name: value}
        return Case(problem, self.sources, self.touched | changed, fixed, self.slacks + slacks)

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
