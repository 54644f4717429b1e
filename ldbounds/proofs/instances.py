"""Choosing the instances of general facts that bear on a goal: at its steps, its points and its indices.

Any instance is true, so a poor choice here can lose a proof but cannot make a wrong one.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, product

from sympy import Add, Expr, Mul

from ldbounds.proofs import hypotheses, lemmas, operators
from ldbounds.proofs import terms as t
from ldbounds.proofs.algebra import Algebra
from ldbounds.proofs.solver import is_parameter
from ldbounds.proofs.terms import Relation, Statement

MAX_POINTS = 8
MAX_PER_STATEMENT = 100


class Instances:
    """`thorough` widens every choice, and adds the facts that few lines need."""

    def __init__(self, algebra: Algebra, goal: Statement, thorough: bool) -> None:
        self.algebra, self.known, self.setting = algebra, algebra.known, algebra.setting
        self.goal, self.thorough = goal, thorough
        self.written: list[Expr] = []
        """The subterms of the goal and of its cited facts. One variable stands for each range of a sum."""
        self.note([goal])

    def note(self, statements: Iterable[Statement]) -> None:
        def walk(term: Expr) -> Iterator[Expr]:
            yield term
            parts = (self._opened(term),) if term.func in t.BINDERS else term.args
            if term.func is t.Estimate and (definition := self.setting.estimate(term.args[0])) is not None:
                parts = (definition,)
            yield from chain.from_iterable(map(walk, parts))

        found = (term for statement in statements for side in statement.sides for term in walk(side))
        self.written = list(dict.fromkeys([*self.written, *filter(self._is_particular, found)]))

    def of(self, *kinds: object) -> list[Expr]:
        return [term for term in self.written if term.func in kinds]

    def _is_particular(self, term: Expr) -> bool:
        """Whether the free vectors in `term` are the goal's, and not a cited fact's own."""
        return all(self.goal.has(part) for part in t.subterms(term) if part.func is t.Vector)

    def _opened(self, binder: Expr) -> Expr:
        return operators.opened(binder, self.known.variable(operators.span(self.algebra, binder), binder))

    def at_steps(self, statements: Iterable[Statement]) -> Iterator[Statement]:
        """Statements about any step, at the goal's step, along its sums, and where their steps match."""
        steps = self.setting.constant("steps")
        targets = list(dict.fromkeys(step for step in map(t.step_of, self.written) if step is not None))
        always = [t.STEP] * self.goal.has(t.STEP) + self.known.step_variables
        if self.goal.has(steps):
            always += [self.known.variable((t.ZERO, steps - 1))] * (self.thorough or not always) + [steps]
        always += [t.ZERO] * self.thorough
        for statement in statements:
            if not statement.has(t.STEP):
                yield statement
                continue
            indices = (t.step_of(term) for side in statement.sides for term in t.subterms(side))
            offsets = sorted({i - t.STEP for i in indices if i is not None and (i - t.STEP).is_Integer})
            matches = [target - offset for target in targets for offset in offsets]
            matches = [m for m in matches if self.thorough or all(m + k in targets for k in offsets)]
            for step in dict.fromkeys([*always, *matches]):
                with suppress(t.Undefined):
                    yield statement.replace({t.STEP: self.algebra.step(step)})

    def all(
        self, cited: list[Statement], properties: Collection[str], goals: list[Expr]
    ) -> Iterator[Statement]:
        """The cited facts, the properties and the lemmas, the likeliest first. `goals` are in normal form."""
        setting, points = self.setting, self._points()
        symbols = {*self.written, *(part for fact in self.known.facts for part in t.subterms(fact.slack))}
        products = (part for goal in goals for part in t.subterms(goal) if part.func is t.Inner)
        directions = list(dict.fromkeys(side for inner in products for side in inner.args))
        for statement in cited:
            for direction in directions if statement.has(t.PROBE) else [t.PROBE]:
                yield from self._at_points(statement.replace({t.PROBE: direction}), points)
        yield from hypotheses.definitions(setting, symbols)
        yield from lemmas.elementary(self.written)
        yield from (t.at_most(0, inner) for inner in self.of(t.Inner) if len(set(inner.args)) == 1)
        yield from chain.from_iterable(map(lemmas.geometric, goals))
        for least in self.of(t.Least):
            _, first, last, _ = least.args
            for step in (first, last, t.STEP, *self.known.step_variables):
                within = (Relation(first, "<=", step), Relation(step, "<=", last))
                yield t.at_most(least, operators.opened(least, step), *within)
        for statement in (s for name in properties for s in hypotheses.stated(setting, name)):
            yield from self._at_points(statement, points)
        if self.thorough:
            others = [t.ZERO, *(r.slack for s in cited if not s.when for r in s.relations)][:MAX_POINTS]
            for goal, other in product(self.goal.relations, others):
                with suppress(t.Undefined):
                    slack = self.algebra.normal(self._pointwise(goal.slack - other))
                    yield from lemmas.completed_squares(self.algebra, slack)
            for statement in hypotheses.consequences(setting, properties):
                yield from self._at_points(statement, points)
            yield from lemmas.geometry(self.written)

    def _pointwise(self, term: Expr) -> Expr:
        """`term` without its expectations and sums: a guess at what was summed to give it."""
        if term.func in t.LINEAR:
            return self._pointwise(self._opened(term) if term.func in t.BINDERS else term.args[-1])
        return term.func(*map(self._pointwise, term.args)) if term.is_Add or term.is_Mul else term

    def _points(self) -> list[Expr]:
        points = [term.args[-1] for term in self.of(t.Value, t.Gradient, t.PartValue, t.PartGradient)]
        points += [t.MINIMISER] if t.MINIMUM in self.written or t.MINIMISER in self.written else []
        points += [vector for vector in self.of(t.Vector) if vector != t.PROBE]
        points += [x for x in self.of(t.Iterate) if self.thorough and x.args[0] == t.POSITION]
        normal = []
        for point in points:
            with suppress(t.Undefined):
                normal.append(self.algebra.normal(point))
        return list(dict.fromkeys(normal))[:MAX_POINTS]

    def _at_points(self, statement: Statement, points: list[Expr]) -> Iterator[Statement]:
        """A statement about any vector holds at a random one only if its expectations treat that as fixed."""
        histories = [m.args[0] if m.func is t.Given else None for m in statement.find(t.Mean, t.Given)]

        def fixed(terms: Iterable[Expr]) -> list[Expr]:
            return [x for x in terms if all(operators.is_settled(self.algebra, x, s) for s in histories)]

        choices = {vector: fixed(points) for vector in statement.find(t.Vector) if vector != t.PROBE}
        for free, kind in ((t.COMPONENT, t.COMPONENTS), (t.COORDINATE, t.COORDINATES)):
            if statement.has(free):
                draws = self.of(t.Draw) if self.setting.drawn == kind else []
                choices[free] = fixed([*draws, free if self.goal.has(free) else self.known.variable((kind,))])
        for values in islice(filter(self._are_near, product(*choices.values())), MAX_PER_STATEMENT):
            yield statement.replace(dict(zip(choices, values, strict=True)))

    def _are_near(self, points: Iterable[Expr]) -> bool:
        """Whether these points belong to neighbouring steps. x_t and x_T seldom meet in one inequality."""
        steps = (x.args[1] for point in points for x in t.subterms(point) if x.func is t.Iterate)
        bases = {base for step in steps if self.known.is_whole(base := step.as_coeff_Add()[1])}
        return len(bases - ({t.ZERO} if self.thorough else set())) <= 1

    def weights(self, variable: Expr) -> list[Expr]:
        """1, and the nonnegative weights such as step sizes that the written sums over this range have."""
        weights = [t.ONE]
        for total in self.of(t.Total):
            if variable in t.subterms(body := self._opened(total)):
                with suppress(t.Undefined):
                    for term in Add.make_args(self.algebra.normal(body)):
                        moving = (f for f in Mul.make_args(term) if variable in t.subterms(f))
                        weights.append(Mul(*filter(is_parameter, moving)))
        return [weight for weight in dict.fromkeys(weights) if self.known.sign(weight) is not None]
