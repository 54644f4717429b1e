"""Proving one statement from the facts that it cites.

The facts are instantiated at the steps and points that the statement mentions. Each instance is also summed
over the statement's ranges and put under its expectations, since both preserve inequalities. What remains is
a problem in real arithmetic.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product

import sympy
from sympy import Dummy, Expr

from ldbounds.proofs import operators
from ldbounds.proofs import terms as t
from ldbounds.proofs.algebra import Algebra
from ldbounds.proofs.instances import Instances
from ldbounds.proofs.known import Known
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import Fact, is_parameter
from ldbounds.proofs.terms import Relation, Statement

MAX_FACTS = 200
MAX_BASE_CASES = 8


@dataclass(frozen=True)
class Grounds:
    """What a line may use."""

    conditions: tuple[Statement, ...] = ()
    """The claim's conditions on its symbols."""
    statements: tuple[Statement, ...] = ()
    properties: tuple[str, ...] = ()
    update: bool = False
    induction: bool = False

    def __or__(self, other: "Grounds") -> "Grounds":
        return Grounds(
            self.conditions + other.conditions,
            self.statements + other.statements,
            self.properties + other.properties,
            self.update or other.update,
            self.induction or other.induction,
        )


def follows(setting: Setting, goal: Statement, grounds: Grounds, thorough: bool) -> bool:
    """Whether the goal was proved. `thorough` adds the facts that few lines need. May raise `Undefined`."""
    if not (grounds.induction and goal.has(t.STEP)):
        return Step(setting, goal, grounds, thorough).follows()
    for start in map(sympy.Integer, range(MAX_BASE_CASES)):
        base = Step(setting, goal.replace({t.STEP: start}), grounds, thorough)
        if not base.is_vacuous:
            onward = goal.replace({t.STEP: t.STEP + 1})
            onward = replace(onward, when=(*onward.when, Relation(start, "<=", t.STEP)))
            return base.follows() and Step(setting, onward, grounds, thorough, goal).follows()
    return False


def contradicts(setting: Setting, grounds: Grounds, thorough: bool) -> bool:
    """Whether the grounds were found to be contradictory, at the first step, the last, or any two in a row.

    Without `thorough`, the statements are only added up, and compared with the signs of their terms.
    """
    steps = (t.ZERO, t.STEP, t.STEP + 1, setting.constant("steps"))
    mentioned = [t.MINIMUM, *(t.Mean(t.Value(t.Iterate(t.POSITION, step))) for step in steps)]
    try:
        step = Step(
            setting, Statement(tuple(Relation(term, "=", term) for term in mentioned)), grounds, False
        )
        known, false = step.known, Fact("<", t.ZERO)
        if known.is_contradictory():
            return True
        if thorough:
            return known.encoder.implies(known.facts, step.facts([]), false)
        return known.encoder.linear_core(step.direct, false) is not None
    except (t.Undefined, t.TooLarge):
        return False


class Step:
    """`hypothesis` is an induction hypothesis: it is known at the goal's own step only."""

    def __init__(
        self,
        setting: Setting,
        goal: Statement,
        grounds: Grounds,
        thorough: bool,
        hypothesis: Statement | None = None,
    ) -> None:
        self.setting, self.goal, self.grounds = setting, goal, grounds
        self.known = Known(setting)
        self.algebra = Algebra(self.known, grounds.update, finite_sum="unbiased" in grounds.properties)
        for condition in grounds.conditions:
            for relation in condition.relations:
                self.known.learn(Fact(relation.op, self.algebra.defined(relation.slack)))
        self.known.facts += self.algebra.domain
        for relation in goal.when:
            self.known.learn(Fact(relation.op, self.algebra.normal(relation.slack)))
        self.is_vacuous = bool(goal.when) and self.known.is_contradictory()
        for iterate in goal.find(t.Iterate):
            offset, base = iterate.args[1].as_coeff_Add()
            if offset.is_Integer and offset < self.algebra.earliest.get(base, 0):
                self.algebra.earliest[base] = int(offset)
        self.instances = Instances(self.algebra, goal, thorough)
        cited = [*self.instances.at_steps(grounds.statements), *filter(None, [hypothesis])]
        self.cited = list(filter(self._applies, cited))
        self.direct = [fact for statement in self.cited for fact in self._normalised(statement)]
        for fact in self.direct:
            if not any(map(t.is_vector, t.subterms(fact.slack))):
                self.known.learn(fact)

    def follows(self) -> bool:
        known = self.known
        # Nothing that is built from the goal is taken to be defined until the goal is shown to be.
        normal = self.algebra.normal
        goals = [Fact(r.op, normal(r.right) - normal(r.left)) for r in self.goal.relations]
        goals = [goal for goal in goals if not (goal.slack.is_Rational and known.holds(goal.op, goal.slack))]
        if not goals:
            return True
        facts = self.facts([goal.slack for goal in goals])
        is_averaged = self.setting.is_random and self.goal.find(t.Mean)
        if is_averaged and not any(t.randomness(goal.slack) for goal in goals):
            facts = [fact for fact in facts if not t.randomness(fact.slack)]
        return all(known.encoder.implies(known.facts, facts, goal) for goal in goals)

    def facts(self, goals: list[Expr]) -> list[Fact]:
        self.instances.note(self.cited)
        instances = filter(self._applies, self.instances.all(self.cited, self.grounds.properties, goals))
        facts = (fact for statement in instances for fact in self._normalised(statement))
        return self._closure(list(dict.fromkeys(islice(facts, MAX_FACTS))))

    def _applies(self, statement: Statement) -> bool:
        """Whether the conditions of an instance hold."""
        try:
            slacks = [(condition.op, self.algebra.normal(condition.slack)) for condition in statement.when]
        except t.Undefined:
            return False
        return all(is_parameter(slack) and self.known.holds(op, slack) for op, slack in slacks)

    def _normalised(self, statement: Statement) -> list[Fact]:
        """The relations of an instance that applies, in normal form."""
        # What is defined only inside a range that may be empty is not known to be defined.
        is_defined = not self.known.variables_in(*(condition.slack for condition in statement.when))
        try:
            with self.algebra.trust(is_defined):
                facts = [Fact(r.op, self.algebra.normal(r.slack)) for r in statement.relations]
        except (t.Undefined, t.TooLarge):
            return []
        return [fact for fact in facts if self._stands(fact, *statement.sides)]

    def _stands(self, fact: Fact, *sources: Expr) -> bool:
        """A fact that has lost a variable of its sources holds only if that variable's range is not empty."""
        lost = set(self.known.variables_in(*sources)) - set(self.known.variables_in(fact.slack))
        spans = (span for variable in lost if len(span := self.known.ranges[variable]) == 2)
        is_trivial = fact.slack == 0 and fact.op != "<"
        return not is_trivial and all(self.known.lowest(last - first) >= 0 for first, last in spans)

    def _closure(self, facts: list[Fact]) -> list[Fact]:
        """The facts, with their conditional expectations, then their sums, then their total expectations."""
        algebra, known = self.algebra, self.known

        def expected(facts: list[Fact], steps: Iterable[Expr | None]) -> list[Fact]:
            found = list(facts)
            for step, fact in product(steps, facts):
                if not operators.is_settled(algebra, fact.slack, step):
                    with suppress(t.Undefined, t.TooLarge), algebra.trust():
                        mean = Fact(fact.op, operators.expectation(algebra, step, fact.slack))
                        found += [mean] if self._stands(mean, fact.slack) else []
            return list(dict.fromkeys(found))

        # Under a total expectation, a conditional one adds nothing.
        if self.goal.find(t.Given) or not self.goal.find(t.Mean):
            facts = expected(
                facts, dict.fromkeys(algebra.normal(m.args[0]) for m in self.instances.of(t.Given))
            )
        # Inner ranges can depend on outer variables, which were made first.
        for variable in reversed(known.variables_in(*(fact.slack for fact in facts))):
            inside = [fact for fact in facts if variable in t.subterms(fact.slack)]
            facts = [fact for fact in facts if variable not in t.subterms(fact.slack)]
            for weight, fact in product(self.instances.weights(variable), inside):
                with suppress(t.Undefined, t.TooLarge), algebra.trust():
                    slack = operators.summed(algebra, variable, algebra.multiply(weight, fact.slack))
                    total = Fact("=" if fact.op == "=" else "<=", slack)
                    facts += [total] if self._stands(total, fact.slack.xreplace({variable: Dummy()})) else []
        facts = expected(facts, [None] if self.instances.of(t.Mean) else [])
        return [fact for fact in facts if not known.variables_in(fact.slack)]
