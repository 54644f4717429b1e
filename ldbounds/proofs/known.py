"""What is known about parameters and indices while one line is checked: signs, ranges and side conditions."""

from collections.abc import Iterable
from functools import cache

import sympy
import z3
from sympy import Dummy, Expr

from ldbounds.proofs import terms as t
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import Encoder, Fact, compare, solve, tractable


class Known:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.facts: list[Fact] = []
        self.ranges: dict[Expr, tuple[Expr, ...]] = {}
        """For each variable of summation: (first, last), or (COMPONENTS,) or (COORDINATES,)."""
        self.in_range: dict[Expr, list[Fact]] = {}
        """What holds for each value of a variable of summation."""
        self.encoder = Encoder(self.sign, setting.whole, setting.context)
        self.lowest = cache(self._lowest)
        self._holds: set[Fact] = set()

    def variable(self, span: tuple[Expr, ...], *outside: Expr) -> Expr:
        """A variable that ranges over `span` and is not in `outside`. The same one wherever possible."""
        for variable, its_span in self.ranges.items():
            if its_span == span and not any(variable in t.subterms(term) for term in outside):
                return variable
        self.ranges[variable := Dummy(f"index{len(self.ranges)}")] = span
        return variable

    def _lowest(self, index: Expr) -> Expr:
        """A lower bound on a whole number that is affine in steps and counts; -oo for any other term."""
        bound = t.ZERO
        for part, weight in index.as_coefficients_dict().items():
            if not weight.is_Integer or (part != 1 and weight < 0):
                return -sympy.oo
            if part == 1 or part in self.setting.whole:
                bound += weight
            elif len(self.ranges.get(part, ())) == 2:
                bound += weight * self.lowest(self.ranges[part][0])
            elif part != t.STEP:
                return -sympy.oo
        return bound

    def is_whole(self, index: Expr) -> bool:
        """Whether `index` is an integer combination of steps and counts."""
        return all(
            weight.is_Integer
            and (part in (1, t.STEP) or part in self.setting.whole or len(self.ranges.get(part, ())) == 2)
            for part, weight in index.as_coefficients_dict().items()
        )

    def sign(self, term: Expr) -> bool | None:
        """From its form alone: True if `term` is positive, False if it is not negative, else None."""
        kind, parts = term.func, term.args
        if term.is_Rational:
            return None if term < 0 else bool(term > 0)
        if term.is_Symbol:
            return self.setting.signs.get(term, None if (low := self.lowest(term)) < 0 else bool(low > 0))
        if term.is_Add or term.is_Mul:
            signs = [self.sign(part) for part in parts]
            return None if None in signs else (any if term.is_Add else all)(signs)
        if term.is_Pow or kind is t.Power:
            base = self.sign(parts[0])
            if base is None and not parts[1].is_Rational and self.holds("<=", parts[0]):
                return self.holds("<", parts[0])
            return False if base is None and parts[1].is_Integer and parts[1] % 2 == 0 else base
        if kind in (t.Exp, t.Curvature) or (kind is t.Entry and parts[0] == t.STEP_SIZE):
            return True
        if kind in (t.Root, t.Absolute):
            return bool(self.sign(parts[0]))
        if kind is t.Norm or (kind is t.Inner and parts[0] == parts[1]):
            return False
        if kind in (t.Reciprocal, t.Mean, t.Given, t.Over, t.Batch):
            return self.sign(parts[-1])
        if kind in (t.Total, t.Least) and (length := self.lowest(parts[2] - parts[1] + 1)) >= 0:
            body = self.sign(t.substitute(parts[3], {parts[0]: self.variable(parts[1:3], term)}))
            return body and bool(length > 0)
        return None

    def learn(self, fact: Fact) -> None:
        """Add a fact about numbers that are not random. Between whole numbers, a < b is a + 1 <= b."""
        if fact.op == "<" and self.is_whole(fact.slack):
            fact = Fact("<=", fact.slack - 1)
        variables = self.variables_in(fact.slack)
        if len(variables) <= 1:
            (self.in_range.setdefault(variables[0], []) if variables else self.facts).append(fact)

    @property
    def step_variables(self) -> list[Expr]:
        """The variables that range over finitely many steps."""
        return [variable for variable, span in self.ranges.items() if len(span) == 2 and span[1] != sympy.oo]

    def variables_in(self, *terms: Expr) -> list[Expr]:
        return [variable for variable in self.ranges if any(variable in t.subterms(term) for term in terms)]

    def assume(self, fact: Fact) -> None:
        """Take a fact about a term that is known to be defined, without letting it prove anything else."""
        self._holds.add(fact)

    def holds(self, op: str, slack: Expr) -> bool:
        """Whether `0 op slack` follows, for every value in range of the variables of summation in it."""
        fact = Fact(op, slack)
        if slack.is_Rational:
            return bool(compare(op, slack))
        sign = self.sign(slack)
        if fact in self._holds or (sign and op != "=") or (sign is False and op == "<="):
            return True
        if t.randomness(slack) or not tractable([fact]):
            return False
        problem = self.encoder.problem(tractable([*self.facts, *self._in_range(slack)]), fact)
        if follows := solve(problem, self.encoder.context)[0] == z3.unsat:
            self._holds.add(fact)
        return follows

    def is_contradictory(self) -> bool:
        encoder = self.encoder
        problem = encoder.problem(tractable(self.facts))
        whole = [
            z3.IsInt(unknown)
            for atom, unknown in encoder.unknowns.items()
            if atom.is_Symbol and self.is_whole(atom)
        ]
        return any(solve(p, encoder.context)[0] == z3.unsat for p in (problem, problem + whole))

    def _in_range(self, term: Expr) -> Iterable[Fact]:
        for variable in t.subterms(term):
            if len(span := self.ranges.get(variable, ())) == 2:
                yield Fact("<=", variable - span[0])
                yield from self.in_range.get(variable, ())
                yield from self._in_range(span[0])
                if span[1] != sympy.oo:
                    yield Fact("<=", span[1] - variable)
                    yield from self._in_range(span[1])
