"""Proving one statement from the facts that it cites.

The facts are instantiated at the steps and points that the statement mentions. Each instance is also summed
over the statement's ranges and put under its expectations, since both preserve inequalities. What remains is
a problem in real arithmetic.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, product

import sympy
from sympy import Add, Dummy, Expr, Mul

from ldbounds.proofs import hypotheses, lemmas, operators
from ldbounds.proofs import terms as t
from ldbounds.proofs.algebra import Algebra
from ldbounds.proofs.known import Known
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import Fact, is_parameter
from ldbounds.proofs.terms import Relation, Statement

MAX_INSTANCES = 400
MAX_POINTS = 8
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
        return Step(setting, goal, grounds).follows(thorough)
    for start in map(sympy.Integer, range(MAX_BASE_CASES)):
        base = Step(setting, goal.replace({t.STEP: start}), grounds)
        if not base.known.is_contradictory():
            onward = goal.replace({t.STEP: t.STEP + 1})
            onward = replace(onward, when=(*onward.when, Relation(start, "<=", t.STEP)))
            return base.follows(thorough) and Step(setting, onward, grounds, goal).follows(thorough)
    return False


def contradicts(setting: Setting, grounds: Grounds, thorough: bool) -> bool:
    """Whether the grounds were found to be contradictory, at the first step, the last, or any two in a row.

    Without `thorough`, the statements are only added up, and compared with the signs of their terms.
    """
    steps = (t.ZERO, t.STEP, t.STEP + 1, setting.constant("steps"))
    mentioned = [t.MINIMUM, *(t.Mean(t.Value(t.Iterate(t.POSITION, step))) for step in steps)]
    try:
        step = Step(setting, Statement(tuple(Relation(term, "=", term) for term in mentioned)), grounds)
        known, false, cited = step.known, Fact("<", t.ZERO), step.cited(thorough=False)
        if known.is_contradictory():
            return True
        if thorough:
            return known.encoder.implies(known.facts, step.facts(cited, [], thorough=False), false)
        return known.encoder.implies_linearly([fact for s in cited for fact in step.normalised(s)], false)
    except (t.Undefined, t.TooLarge):
        return False


class Step:
    """`hypothesis` is an induction hypothesis: it is known at the goal's own step only."""

    def __init__(
        self, setting: Setting, goal: Statement, grounds: Grounds, hypothesis: Statement | None = None
    ):
        self.setting, self.goal, self.grounds, self.hypothesis = setting, goal, grounds, hypothesis
        self.known = Known(setting)
        self.algebra = Algebra(self.known, grounds.update, finite_sum="unbiased" in grounds.properties)
        for condition in grounds.conditions:
            for relation in condition.relations:
                self.known.learn(Fact(relation.op, self.algebra.defined(relation.slack)))
        self.known.facts += self.algebra.domain
        for relation in goal.when:
            self.known.learn(Fact(relation.op, self.algebra.normal(relation.slack)))
        for iterate in goal.find(t.Iterate):
            offset, base = iterate.args[1].as_coeff_Add()
            if offset.is_Integer and offset < self.algebra.earliest.get(base, 0):
                self.algebra.earliest[base] = int(offset)

    def follows(self, thorough: bool) -> bool:
        known, cited = self.known, self.cited(thorough)
        # Nothing that is built from the goal is taken to be defined until the goal is shown to be.
        goals = [Fact(relation.op, self.algebra.normal(relation.slack)) for relation in self.goal.relations]
        goals = [goal for goal in goals if not (goal.slack.is_Rational and known.holds(goal.op, goal.slack))]
        if not goals:
            return True
        facts = self.facts(cited, goals, thorough)
        if (
            self.setting.is_random
            and self.goal.find(t.Mean)
            and not any(t.randomness(g.slack) for g in goals)
        ):
            facts = [fact for fact in facts if not t.randomness(fact.slack)]
        return all(known.encoder.implies(known.facts, facts, goal) for goal in goals)

    def cited(self, thorough: bool) -> list[Statement]:
        """The cited statements at the goal's steps. Those about numbers alone now settle signs too."""
        cited = list(self._at_steps(self.grounds.statements, self._written([self.goal]), thorough))
        cited = list(filter(self._applies, [*cited, *filter(None, [self.hypothesis])]))
        for statement in cited:
            for fact in self.normalised(statement):
                if not any(map(t.is_vector, t.subterms(fact.slack))):
                    self.known.learn(fact)
        return cited

    def facts(self, cited: list[Statement], goals: list[Fact], thorough: bool) -> list[Fact]:
        written = self._written([self.goal, *cited])
        instances = self._instances(cited, written, goals, thorough)
        return self._closure(
            [fact for s in filter(self._applies, instances) for fact in self.normalised(s)], written
        )

    def _written(self, statements: Iterable[Statement]) -> list[Expr]:
        """Their subterms, with each bound variable replaced by one that stands for its whole range."""

        def walk(term: Expr) -> Iterator[Expr]:
            yield term
            parts = (self._opened(term),) if term.func in t.BINDERS else term.args
            if term.func is t.Estimate and (definition := self.setting.estimate(term.args[0])) is not None:
                parts = (definition,)
            yield from chain.from_iterable(map(walk, parts))

        return list(dict.fromkeys(term for s in statements for side in s.sides for term in walk(side)))

    def _opened(self, binder: Expr) -> Expr:
        variable = self.known.variable(operators.span(self.algebra, binder), binder)
        return t.substitute(binder.args[-1], {binder.args[0]: variable})

    def _pointwise(self, term: Expr) -> Expr:
        """`term` without its expectations and sums: a guess at what was summed to give it."""
        if term.func in t.LINEAR:
            return self._pointwise(self._opened(term) if term.func in t.BINDERS else term.args[-1])
        return term.func(*map(self._pointwise, term.args)) if term.is_Add or term.is_Mul else term

    def _at_steps(
        self, statements: Iterable[Statement], written: list[Expr], thorough: bool
    ) -> Iterator[Statement]:
        """The instances of statements about any step that bear on the goal's steps."""
        known, steps = self.known, self.setting.constant("steps")
        targets = list(dict.fromkeys(step for step in map(t.step_of, written) if step is not None))
        always = [t.STEP] if self.goal.has(t.STEP) else []
        always += known.step_variables
        if self.goal.has(steps):
            always += [known.variable((t.ZERO, steps - 1)), steps] if thorough or not always else [steps]
        always += [t.ZERO] if thorough else []
        for statement in statements:
            if not statement.has(t.STEP):
                yield statement
                continue
            indices = (t.step_of(term) for side in statement.sides for term in t.subterms(side))
            offsets = sorted({i - t.STEP for i in indices if i is not None and (i - t.STEP).is_Integer})
            matches = [target - offset for target in targets for offset in offsets]
            matches = [m for m in matches if thorough or all(m + offset in targets for offset in offsets)]
            for step in dict.fromkeys([*always, *matches]):
                with suppress(t.Undefined):
                    yield statement.replace({t.STEP: self.algebra.step(step)})

    def _instances(
        self, cited: list[Statement], written: list[Expr], goals: list[Fact], thorough: bool
    ) -> Iterator[Statement]:
        """The cited facts and the lemmas, at the points and indices that are written."""
        setting, properties = self.setting, self.grounds.properties
        symbols = {*written, *(part for fact in self.known.facts for part in t.subterms(fact.slack))}
        universal = [*cited, *(s for name in properties for s in hypotheses.stated(setting, name))]
        universal += hypotheses.consequences(setting, properties) if thorough else []
        points = self._points(written, thorough)
        directions = [
            side for g in goals for part in t.subterms(g.slack) if part.func is t.Inner for side in part.args
        ]
        universal = [
            statement.replace({t.PROBE: direction})
            for statement in universal
            for direction in (dict.fromkeys(directions) if statement.has(t.PROBE) else [t.PROBE])
        ]
        for statement in universal:
            yield from islice(self._at_points(statement, points, written), MAX_INSTANCES)
        yield from hypotheses.definitions(setting, symbols.__contains__)
        written = [term for term in written if not self._is_generic(term)]
        yield from lemmas.elementary(written)
        yield from (
            t.at_most(0, term) for term in written if term.func is t.Inner and len(set(term.args)) == 1
        )
        yield from (statement for goal in goals for statement in lemmas.geometric(goal.slack))
        for least in (term for term in written if term.func is t.Least):
            variable, first, last, body = least.args
            for step in (
                first,
                last,
                t.STEP,
                *self.known.step_variables,
            ):
                within = (Relation(first, "<=", step), Relation(step, "<=", last))
                yield t.at_most(least, t.substitute(body, {variable: step}), *within)
        if thorough:
            yield from lemmas.geometry(written)
            for goal in self.goal.relations:
                for other in [t.ZERO, *(r.slack for s in cited if not s.when for r in s.relations)][
                    :MAX_POINTS
                ]:
                    with suppress(t.Undefined):
                        slack = self.algebra.normal(self._pointwise(goal.slack - other))
                        yield from lemmas.completed_squares(self.algebra, slack)

    def _is_generic(self, term: Expr) -> bool:
        """Whether `term` has a free vector that belongs to a cited fact and not to the goal."""
        return any(part.func is t.Vector and not self.goal.has(part) for part in t.subterms(term))

    def _points(self, written: list[Expr], thorough: bool) -> list[Expr]:
        kinds = (t.Value, t.Gradient, t.PartValue, t.PartGradient)
        points = [term.args[-1] for term in written if term.func in kinds]
        points += [t.MINIMISER] if t.MINIMUM in written or t.MINIMISER in written else []
        points += [term for term in written if term.func is t.Vector and term != t.PROBE]
        if thorough:
            points += [term for term in written if term.func is t.Iterate and term.args[0] == t.POSITION]
        normal = []
        for point in points:
            with suppress(t.Undefined):
                normal += [] if self._is_generic(point) else [self.algebra.normal(point)]
        return list(dict.fromkeys(normal))[:MAX_POINTS]

    def _at_points(
        self, statement: Statement, points: list[Expr], written: list[Expr]
    ) -> Iterator[Statement]:
        """A statement about any vector holds at a random one only if its expectations treat that as fixed."""
        histories = [
            mean.args[0] if mean.func is t.Given else None for mean in statement.find(t.Mean, t.Given)
        ]

        def fixed(terms: Iterable[Expr]) -> list[Expr]:
            return [
                x for x in terms if all(operators.is_settled(self.algebra, x, step) for step in histories)
            ]

        choices = {vector: fixed(points) for vector in statement.find(t.Vector) if vector != t.PROBE}
        for free, kind in ((t.COMPONENT, t.COMPONENTS), (t.COORDINATE, t.COORDINATES)):
            if statement.has(free):
                draws = [term for term in written if term.func is t.Draw and self.setting.drawn == kind]
                choices[free] = fixed([*draws, free if self.goal.has(free) else self.known.variable((kind,))])
        return (
            statement.replace(dict(zip(choices, values, strict=True)))
            for values in product(*choices.values())
        )

    def _applies(self, statement: Statement) -> bool:
        """Whether the conditions of an instance hold."""
        try:
            slacks = [(condition.op, self.algebra.normal(condition.slack)) for condition in statement.when]
        except t.Undefined:
            return False
        return all(is_parameter(slack) and self.known.holds(op, slack) for op, slack in slacks)

    def normalised(self, statement: Statement) -> list[Fact]:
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

    def _closure(self, facts: list[Fact], written: list[Expr]) -> list[Fact]:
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

        histories = dict.fromkeys(algebra.normal(term.args[0]) for term in written if term.func is t.Given)
        facts = expected(facts, histories)
        # Inner ranges can depend on outer variables, which were made first.
        for variable in reversed(known.variables_in(*(fact.slack for fact in facts))):
            inside = [fact for fact in facts if variable in t.subterms(fact.slack)]
            facts = [fact for fact in facts if variable not in t.subterms(fact.slack)]
            for weight, fact in product(self._weights(variable, written), inside):
                with suppress(t.Undefined, t.TooLarge), algebra.trust():
                    slack = operators.summed(algebra, variable, algebra.multiply(weight, fact.slack))
                    total = Fact("=" if fact.op == "=" else "<=", slack)
                    facts += [total] if self._stands(total, fact.slack.xreplace({variable: Dummy()})) else []
        facts = expected(facts, [None] if any(term.func is t.Mean for term in written) else [])
        return [fact for fact in facts if not known.variables_in(fact.slack)]

    def _weights(self, variable: Expr, written: list[Expr]) -> list[Expr]:
        """1, and the nonnegative weights such as step sizes that the written sums over this range have."""
        weights = [t.ONE]
        for total in written:
            if total.func is t.Total and variable in t.subterms(body := self._opened(total)):
                with suppress(t.Undefined):
                    for term in Add.make_args(self.algebra.normal(body)):
                        moving = (f for f in Mul.make_args(term) if variable in t.subterms(f))
                        weights.append(Mul(*filter(is_parameter, moving)))
        return [weight for weight in dict.fromkeys(weights) if self.known.sign(weight) is not None]
