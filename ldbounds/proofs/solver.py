"""Deciding polynomial inequalities with z3. Each atom of a normal form is one real unknown.

Effort is counted in z3's resource units and not in seconds, so a verdict is the same on every machine.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Any

import z3
from sympy import Add, Expr

from ldbounds.proofs import terms as t

EFFORT = 200_000
MAX_DEGREE = 14
LAST_RESORT_SECONDS = 10
"""z3 counts an operation on a huge polynomial as one unit. A line that runs this long is undecided."""
ROUNDS = 8


@dataclass(frozen=True)
class Fact:
    """`0 op slack`, where slack is in normal form and op is "<", "<=", "=" or "!="."""

    op: str
    slack: Expr


def compare(op: str, slack: Any) -> Any:
    return {"<": slack > 0, "<=": slack >= 0, "=": slack == 0, "!=": slack != 0}[op]


def _check(solver: Any, *assumptions: Any) -> Any:
    solver.set("rlimit", EFFORT)
    solver.set("timeout", LAST_RESORT_SECONDS * 1000)
    start = time.monotonic()
    answer = solver.check(*assumptions)
    if answer == z3.unknown and time.monotonic() - start >= LAST_RESORT_SECONDS:
        raise t.TooLarge("the solver was stopped on a polynomial problem of high degree")
    return answer


def solve(constraints: Sequence[Any], context: z3.Context, on_grid: bool = False) -> tuple[Any, Any]:
    """z3's answer, and a model if it is sat. Unknowns with a few values each suit the incremental method."""
    solver = _incremental(context) if on_grid else z3.Tactic("qfnra-nlsat", context).solver()
    solver.add(*constraints)
    answer = _check(solver)
    return answer, solver.model() if answer == z3.sat else None


def _incremental(context: z3.Context) -> Any:
    """Linear arithmetic with lemmas about products. Its calls to the complete method evade the limit."""
    solver = z3.SimpleSolver(ctx=context)
    solver.set("arith.nl.nra", False)
    return solver


def degree(polynomial: Expr) -> int:
    """The degree of the z3 terms for a normal form, with the axioms of its atoms."""
    if polynomial.is_Add or polynomial.is_Mul:
        return (max if polynomial.is_Add else sum)(map(degree, polynomial.args))
    if polynomial.is_Pow:
        return degree(polynomial.base) * abs(int(polynomial.exp))
    if polynomial.func in (t.Root, t.Reciprocal, t.Absolute, t.Smaller, t.Larger):
        return max(map(degree, polynomial.args)) or 1
    return int(not polynomial.is_Rational)


def tractable(facts: Iterable[Fact]) -> list[Fact]:
    return [fact for fact in facts if degree(fact.slack) <= MAX_DEGREE]


class Encoder:
    """Normal forms as z3 terms. `axioms` holds what each atom met so far means."""

    def __init__(
        self, sign: Callable[[Expr], bool | None], whole: Iterable[Expr], context: z3.Context
    ) -> None:
        self.sign, self.whole, self.context = sign, set(whole), context
        self.unknowns: dict[Expr, Any] = {}
        self.axioms: dict[Expr, list[Any]] = {}
        self._terms: dict[Expr, Any] = {}

    def fact(self, fact: Fact) -> Any:
        return compare(fact.op, self.term(fact.slack))

    def term(self, polynomial: Expr) -> Any:
        if polynomial not in self._terms:
            self._terms[polynomial] = self._encode(polynomial)
        return self._terms[polynomial]

    def _encode(self, term: Expr) -> Any:
        if term.is_Rational:
            return z3.RealVal(str(term), self.context)
        if term.is_Add:
            return z3.Sum([self.term(part) for part in term.args])
        if term.is_Mul:
            return reduce(mul, map(self.term, term.args))
        if term.is_Pow:
            base = term.base if term.exp > 0 else t.Reciprocal(term.base)
            return reduce(mul, [self.term(base)] * abs(int(term.exp)))
        unknown = self._terms[term] = self.unknowns[term] = z3.Real(f"a{len(self.unknowns)}", self.context)
        self.axioms[term] = self._meaning(term, unknown)
        return unknown

    def _meaning(self, atom: Expr, unknown: Any) -> list[Any]:
        if atom in self.whole:
            return [unknown >= 1]
        if atom.func is t.Reciprocal:
            inverted = self.term(atom.args[0])
            is_inverse = unknown * inverted == 1
            return [is_inverse, unknown > 0] if self.sign(atom) else [z3.Or(inverted == 0, is_inverse)]
        if atom.func is t.Root:
            base = self.term(atom.args[0])
            return [unknown >= 0, z3.Or(base < 0, reduce(mul, [unknown] * int(atom.args[1])) == base)]
        if atom.func in (t.Absolute, t.Smaller, t.Larger):
            options = [self.term(argument) for argument in atom.args]
            options += [-options[0]] if atom.func is t.Absolute else []
            bounds = [unknown <= o if atom.func is t.Smaller else unknown >= o for o in options]
            return [*bounds, z3.Or([unknown == option for option in options])]
        positive = self.sign(atom)
        return [] if positive is None else [unknown > 0 if positive else unknown >= 0]

    def axioms_for(self, polynomials: Iterable[Expr]) -> list[Any]:
        """The axioms of everything that occurs in these encoded polynomials."""
        occurring = set().union(*map(t.subterms, polynomials))
        occurring |= {t.Reciprocal(term.base) for term in occurring if term.is_Pow and term.exp < 0}
        return [axiom for atom, axioms in self.axioms.items() if atom in occurring for axiom in axioms]

    def problem(self, facts: Sequence[Fact], goal: Fact | None = None) -> list[Any]:
        """Constraints that have no solution if the facts imply the goal."""
        constraints = [self.fact(fact) for fact in facts] + ([z3.Not(self.fact(goal))] if goal else [])
        return constraints + self.axioms_for(fact.slack for fact in [*facts, *([goal] if goal else [])])

    def implies(self, known: Sequence[Fact], facts: Sequence[Fact], goal: Fact) -> bool:
        """Whether the goal follows. `known` are the facts about parameters.

        With the parameters fixed the facts are nearly linear, and an unsatisfiable core names the few that
        matter there. The nonlinear problem is then solved with those alone. If it has a solution, that
        gives the next values of the parameters.
        """
        if self.implies_linearly([*known, *facts], goal):
            return True
        if not tractable([goal]):
            return False
        known, facts = tractable(known), tractable(facts)
        chosen: list[Fact] = []
        encoded = [self.fact(fact) for fact in facts]
        for _ in range(ROUNDS):
            answer, model = solve(self.problem([*known, *chosen], goal), self.context)
            if answer == z3.unsat or len(chosen) == len(facts):
                return answer == z3.unsat
            if answer == z3.unknown:
                break
            answer, core = self._core(known, facts, encoded, goal, model)
            if answer == z3.sat:
                return False
            if answer == z3.unknown:
                break
            chosen = list(dict.fromkeys([*chosen, *core]))
        return solve(self.problem([*known, *facts], goal), self.context)[0] == z3.unsat

    def implies_linearly(self, facts: Sequence[Fact], goal: Fact) -> bool:
        """Whether the goal follows with each monomial as an unknown, of which only the sign is known."""
        solver, monomials = z3.SimpleSolver(ctx=self.context), dict[Expr, Any]()

        def linear(polynomial: Expr) -> Any:
            terms = (term.as_coeff_Mul() for term in Add.make_args(polynomial))
            return z3.Sum([self.term(weight) * unknown(monomial) for weight, monomial in terms])

        def unknown(monomial: Expr) -> Any:
            if monomial not in monomials:
                x = monomials[monomial] = (
                    self.term(t.ONE) if monomial == 1 else z3.Real(f"m{len(monomials)}", self.context)
                )
                if (positive := self.sign(monomial)) is not None:
                    solver.add(x > 0 if positive else x >= 0)
                if monomial.func is t.Absolute:
                    solver.add(x >= linear(monomial.args[0]), x >= linear(-monomial.args[0]))
            return monomials[monomial]

        solver.add(*(compare(fact.op, linear(fact.slack)) for fact in facts))
        solver.add(z3.Not(compare(goal.op, linear(goal.slack))))
        return _check(solver) == z3.unsat

    def _core(
        self, known: Sequence[Fact], facts: Sequence[Fact], encoded: list[Any], goal: Fact, model: Any
    ) -> tuple[Any, list[Fact]]:
        """z3's answer at the model's values of the parameters; if unsat, facts that imply the goal there."""
        values = [(x, model[x]) for atom, x in self.unknowns.items() if is_parameter(atom)]
        values = [(x, value) for x, value in values if value is not None and z3.is_rational_value(value)]
        solver = _incremental(self.context)
        solver.set("arith.nl", False)
        labels = [z3.Bool(f"fact{number}", self.context) for number in range(len(facts))]
        constraints = [*self.problem(known, goal), *self.axioms_for(fact.slack for fact in facts)]
        solver.add(z3.substitute(z3.And(*constraints, *map(z3.Implies, labels, encoded)), *values))
        answer = _check(solver, *labels)
        core = {str(label) for label in solver.unsat_core()} if answer == z3.unsat else set()
        return answer, [fact for fact, label in zip(facts, labels, strict=True) if str(label) in core]


def is_parameter(term: Expr) -> bool:
    """Whether `term` is made of symbols and step sizes alone."""
    return not any(
        t.is_vector(part) or part == t.MINIMUM or (part.func is t.Entry and part.args[0] != t.STEP_SIZE)
        for part in t.subterms(term)
    )
