"""A finite world in which terms have values: explicit coordinates, and a few equally likely runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import combinations, product
from operator import add, mul
from typing import Any

import sympy
import z3
from sympy import Expr

from ldbounds.formulas import name_latex
from ldbounds.proofs import terms as t
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import compare
from ldbounds.proofs.step import Grounds
from ldbounds.proofs.terms import Relation, Statement

MAX_PATHS = 16
MAX_POINTS = 10
MAX_TERMS = 128
MAX_EXPONENT = 200
MAX_BITS = 4000
Path = tuple[tuple[int, ...], ...]
"""The batch that each step drew."""


class Unrealisable(Exception):
    """The term has no value in a world this small, or in any finite one."""


class World:
    """A scalar's value is a z3 term, and a vector's is a tuple of them."""

    def __init__(
        self, setting: Setting, sizes: dict[Expr, Any], grounds: Grounds, context: z3.Context
    ) -> None:
        self.setting, self.sizes, self.grounds, self.context = setting, sizes, grounds, context
        self.dimension = sizes.get(setting.count(t.COORDINATES), 1)
        self.horizon = 0
        self.unknowns: dict[str, Any] = {}
        self.symbols: dict[Expr, Any] = {}
        self.points: dict[tuple[int, ...], tuple[str, Any]] = {}
        self.domain: list[Any] = []
        self.is_rounded = False
        self.unevaluated: list[tuple[Any, Callable[..., Expr], list[Any]]] = []
        """Each exp, log or real power of unknowns: its unknown, the function and its arguments."""
        self._at: dict[str, list[tuple[Any, Any]]] = {}
        self._values: dict[tuple[Expr, Path], Any] = {}
        self.outcomes: list[tuple[int, ...]] = [(1,), (2,)] if setting.is_random else [(1,)]
        if setting.algorithm and setting.drawn is not None:
            indices, size = self._indices(setting.drawn), self.whole(setting.batch)
            if size > MAX_PATHS or setting.is_weighted:
                raise Unrealisable
            with_repeats = setting.algorithm.replacement
            self.outcomes = list(
                product(indices, repeat=size) if with_repeats else combinations(indices, size)
            )

    def whole(self, term: Expr) -> int:
        if not (value := sympy.S(term.xreplace(self.sizes))).is_Integer:
            raise Unrealisable
        return int(value)

    def _indices(self, kind: Expr) -> range:
        count = self.sizes.get(self.setting.count(kind), 1)
        if count > MAX_PATHS:
            raise Unrealisable
        return range(1, count + 1)

    def look_ahead(self, goal: Statement, cited: Iterable[Statement]) -> None:
        """Make runs long enough for the goal, and for the cited facts at each step that it could use."""
        own = max(map(self._latest, goal.sides))
        step = self.sizes.get(t.STEP, max(0, self.sizes.get(self.setting.constant("steps"), own + 1) - 1))
        facts = (statement.replace({t.STEP: sympy.Integer(step)}) for statement in cited)
        self.horizon = max([own, *(self._latest(side) for fact in facts for side in fact.sides)])
        if self.horizon > MAX_POINTS or not 0 < len(self.outcomes) ** self.horizon <= MAX_PATHS:
            raise Unrealisable

    def _latest(self, term: Expr) -> int:
        """The number of steps that `term` looks at."""
        parts = term.args
        if term.func in (t.Total, t.Least):
            parts = [t.substitute(parts[3], {parts[0]: end}) for end in parts[1:3]]
        step = None if term.func in (t.Entry, t.Sample) else t.step_of(term)
        own = 0 if step is None else self.whole(step) + (term.func not in (t.Iterate, t.Given))
        return max([own, *map(self._latest, parts)])

    def _continuations(self, path: Path) -> list[Path]:
        return [path + rest for rest in product(self.outcomes, repeat=self.horizon - len(path))]

    def cases(self, statement: Statement, steps: Iterable[int]) -> Iterator[tuple[Statement, Path]]:
        """The statement at each of these steps, each component and coordinate, and each run."""
        ranges = {
            t.STEP: steps,
            t.COMPONENT: self._indices(t.COMPONENTS),
            t.COORDINATE: self._indices(t.COORDINATES),
        }
        ranges = {free: values for free, values in ranges.items() if statement.has(free)}
        paths = self._continuations(())[: None if any(map(t.randomness, statement.sides)) else 1]
        for values, path in product(product(*ranges.values()), paths):
            yield statement.replace(dict(zip(ranges, map(sympy.Integer, values), strict=True))), path

    def assert_all(self, statements: Iterable[Statement]) -> list[Any]:
        """That each holds at every point so far, and at every step within the runs."""
        facts = []
        last = max(
            self.horizon, self.sizes.get(t.STEP, 0) + 1, self.sizes.get(self.setting.constant("steps"), 0)
        )
        for statement in sorted(statements, key=lambda s: len(s.find(t.Vector))):
            vectors = [vector for vector in statement.find(t.Vector) if vector != t.PROBE]
            points = [t.Fixed(sympy.Integer(number)) for number in range(len(self.points))]
            choices = {**dict.fromkeys(vectors, points), t.PROBE: [t.Unit(t.COORDINATE)]}
            for values in product(*choices.values()):
                for case, path in self.cases(
                    statement.replace(dict(zip(choices, values, strict=True))), range(last + 1)
                ):
                    with suppress(IndexError):  # it is about a step outside the runs
                        when = [z3.simplify(self.holds(relation, path)) for relation in case.when]
                        if not any(map(z3.is_false, when)):
                            holds = z3.And([self.holds(relation, path) for relation in case.relations])
                            facts.append(z3.Implies(z3.And(when), holds) if when else holds)
        return facts

    def holds(self, relation: Relation, path: Path) -> Any:
        return compare(relation.op, self.value(relation.slack, path))

    def axioms(self) -> list[Any]:
        """Every term is defined, and a function has one value at each point."""
        return self.domain + [
            z3.Implies(_same(first[0], second[0]), _same(first[1], second[1]))
            for graph in self._at.values()
            for first, second in combinations(graph, 2)
        ]

    def _constant(self, value: object) -> Any:
        return z3.RealVal(str(value), self.context)

    def _unknown(self, latex: str, is_vector: bool = False) -> Any:
        if latex not in self.unknowns:
            parts = tuple(z3.Real(f"{latex} {j}", self.context) for j in range(self.dimension))
            self.unknowns[latex] = parts if is_vector else parts[0]
        return self.unknowns[latex]

    def value(self, term: Expr, path: Path) -> Any:
        key = (term, path if t.randomness(term) else ())
        if key not in self._values:
            self._values[key] = self._evaluate(term, path)
        return self._values[key]

    def _vector(self, term: Expr, path: Path) -> Any:
        return self.value(term, path) if t.is_vector(term) else (self._constant(0),) * self.dimension

    def _evaluate(self, term: Expr, path: Path) -> Any:
        kind, parts = term.func, term.args
        if term.is_Rational or term in self.sizes:
            return self._constant(self.sizes.get(term, term))
        if term == t.MINIMUM:
            return self.value(t.Value(t.MINIMISER), path)
        if term.is_Symbol:
            unknown = self.symbols[term] = self._unknown(self._spelling(term))
            if (positive := self.setting.signs.get(term)) is not None:
                self.domain.append(unknown > 0 if positive else unknown >= 0)
            return unknown
        if term.is_Add or term.is_Mul:
            return _combine(add if term.is_Add else mul, [self.value(part, path) for part in parts])
        if kind in (*t.LINEAR, t.Least):
            return self._operator(term, path)
        if kind in (t.Value, t.Gradient, t.PartValue, t.PartGradient):
            return self._objective(term, path)
        if kind is t.Inner:
            return reduce(add, map(mul, *(self._vector(part, path) for part in parts)))
        if kind is t.Unit:
            index = self._index(parts[0], path)
            return tuple(self._constant(int(j + 1 == index)) for j in range(self.dimension))
        if kind is t.Fixed and parts[0].is_Integer:
            return list(self.points.values())[parts[0]][1]
        if kind in (t.Fixed, t.Vector, t.Sample, t.Iterate, t.Estimate, t.Entry):
            return self._leaf(term, path)
        return self._function(term, path)

    def _function(self, term: Expr, path: Path) -> Any:
        kind = t.Power if term.is_Pow else term.func
        if kind is t.Norm:
            return self.value(t.Power(t.square(term.args[0]), sympy.S.Half), path)
        if kind not in (t.Power, t.Absolute, t.Smaller, t.Larger, t.Exp, t.Log):
            raise Unrealisable
        parts = [z3.simplify(self.value(part, path)) for part in term.args]
        if kind in (t.Absolute, t.Smaller, t.Larger):
            options = [*parts, -parts[0]] if kind is t.Absolute else parts
            return reduce(lambda a, b: z3.If((a <= b) if kind is t.Smaller else (a >= b), a, b), options)
        unknown = z3.Real(f"{kind} {[part.get_id() for part in parts]}", self.context)
        function = {t.Exp: sympy.exp, t.Log: sympy.log}.get(kind, sympy.Pow)
        if all(map(z3.is_rational_value, parts)):
            return self.evaluate(function, parts)
        if kind is not t.Power or not z3.is_rational_value(parts[1]):
            self.domain += [] if kind is t.Exp else [parts[0] > 0]
            self.is_rounded = True
            self.unevaluated.append((unknown, function, parts))
            return unknown
        base, exponent, one = parts[0], parts[1].as_fraction(), self._constant(1)
        if max(abs(exponent.numerator), exponent.denominator) > MAX_TERMS:
            raise Unrealisable
        power = reduce(mul, [base] * abs(exponent.numerator), one)
        if exponent.denominator == 1 and exponent >= 0:
            return power
        raised = reduce(mul, [unknown] * exponent.denominator)
        self.domain.append(raised == power if exponent > 0 else raised * power == 1)
        self.domain += [unknown >= 0, base >= 0] if exponent.denominator > 1 else []
        return unknown

    def evaluate(self, function: Callable[..., Expr], arguments: list[Any]) -> Any:
        """exp, log or a power of numbers: exactly if it is rational, and else to 40 digits."""
        if not all(map(z3.is_rational_value, arguments)):
            raise Unrealisable
        numbers = [sympy.Rational(argument.as_fraction()) for argument in arguments]
        if function is not sympy.log and abs(numbers[-1]) > MAX_EXPONENT:
            raise Unrealisable
        bits = max(abs(number.p) + number.q for number in numbers).bit_length()
        if bits * (1 + abs(numbers[1]) if function is sympy.Pow else 1) > MAX_BITS:
            raise Unrealisable
        is_exact = function is sympy.Pow and numbers[1].is_Integer
        value = function(*numbers, evaluate=is_exact)
        value = value if is_exact else value.evalf(40)
        if not (value.is_real and value.is_finite):
            raise Unrealisable
        exact = sympy.Rational(value) if is_exact else sympy.Rational(str(value))
        self.is_rounded |= not is_exact and exact.q > 10**12
        return self._constant(exact)

    def _step(self, index: Expr) -> int:
        if (step := self.whole(index)) < 0:
            raise IndexError
        return step

    def _index(self, index: Expr, path: Path) -> int:
        return path[self._step(index.args[0])][0] if index.func is t.Draw else self.whole(index)

    def _operator(self, term: Expr, path: Path) -> Any:
        kind, body = term.func, term.args[-1]
        if kind in (t.Mean, t.Given):
            runs = self._continuations(path[: self._step(term.args[0])] if kind is t.Given else ())
            return _combine(
                mul, [self._constant(f"1/{len(runs)}"), _combine(add, [self.value(body, r) for r in runs])]
            )
        indices: Sequence[int]
        if kind in (t.Over, t.Batch):
            indices = self._indices(term.args[1]) if kind is t.Over else path[self._step(term.args[1])]
        elif len(indices := range(self.whole(term.args[1]), self.whole(term.args[2]) + 1)) > MAX_TERMS:
            raise Unrealisable
        values = [self.value(t.substitute(body, {term.args[0]: sympy.Integer(i)}), path) for i in indices]
        if not values:
            return self._vector(t.ZERO, path) if t.is_vector(body) else self._constant(0)
        return reduce(lambda a, b: z3.If(a <= b, a, b), values) if kind is t.Least else _combine(add, values)

    def _spelling(self, name: Expr) -> str:
        own = {
            t.POSITION: "x",
            t.SNAPSHOT: r"\tilde{x}",
            t.MINIMISER.args[0]: r"x^\star",
            t.PROBE.args[0]: "p",
        }
        own[t.STEP_SIZE] = self.setting.paper.label("step-size")
        plain = rf"\text{{{name.name}}}" if " " in name.name else name_latex(name.name)
        return own.get(name) or self.setting.paper.spellings.get(name.name, plain)

    def _leaf(self, term: Expr, path: Path) -> Any:
        kind, setting = term.func, self.setting
        if kind in (t.Fixed, t.Vector):
            vector = self._unknown(self._spelling(term.args[0]), is_vector=True)
            if kind is t.Vector and term != t.PROBE:
                self._point(vector)
            return vector
        step = self._step(term.args[-1])
        is_updated = kind is t.Iterate and self.grounds.update and step > 0 and term.args[0] != t.SNAPSHOT
        if is_updated or (kind is t.Estimate and setting.algorithm):
            at = sympy.Integer(step)
            definition = setting.updated(term.args[0], at - 1) if is_updated else setting.estimate(at)
            if definition is None:
                raise Unrealisable
            return self._vector(definition, path)
        latex = f"{'g' if kind is t.Estimate else self._spelling(term.args[0])}_{{{step}}}"
        if (
            kind in (t.Iterate, t.Estimate)
            and len(self.outcomes) > 1
            and (time := step + (kind is t.Estimate))
        ):
            latex += "[" + "; ".join(",".join(map(str, path[k])) for k in range(time)) + "]"
        unknown = self._unknown(latex, is_vector=kind is not t.Entry)
        self.domain += [unknown > 0] if term.args[0] == t.STEP_SIZE else []
        return unknown

    def _point(self, value: Any) -> tuple[str, Any]:
        """The name and the coordinates of a point, the same for points that are written alike."""
        point = tuple(z3.simplify(part, som=True, sort_sums=True) for part in value)
        key = tuple(part.get_id() for part in point)
        if key not in self.points:
            if len(self.points) == MAX_POINTS:
                raise Unrealisable
            names = (name for name, unknown in self.unknowns.items() if unknown is value)
            self.points[key] = (name := next(names, f"p_{{{len(self.points)}}}"), point)
            self.unknowns.setdefault(name, point)
        return self.points[key]

    def _objective(self, term: Expr, path: Path) -> Any:
        kind, is_vector = term.func, t.is_vector(term)
        name, point = self._point(self._vector(term.args[-1], path))
        indices = self._indices(t.COMPONENTS)

        def at(index: int | None) -> Any:
            function = ("\\nabla f" if is_vector else "f") + (f"_{{{index}}}" if index else "")
            is_new = (latex := f"{function}({name})") not in self.unknowns
            value = self._unknown(latex, is_vector)
            if is_new:
                self._at.setdefault(function, []).append((point, value))
                if is_vector and not index and name == r"x^\star" and self.setting.is_smooth:
                    self.domain += [part == 0 for part in value]
            return value

        if kind in (t.Value, t.Gradient):
            return at(None)
        index = self._index(term.args[0], path)
        if index != indices[-1] or "unbiased" not in self.grounds.properties:
            return at(index)
        others = [_combine(mul, [self._constant(-1), at(other)]) for other in indices[:-1]]
        last = _combine(add, [_combine(mul, [self._constant(len(indices)), at(None)]), *others])
        return self.unknowns.setdefault(("\\nabla f" if is_vector else "f") + f"_{{{index}}}({name})", last)

    def number(self, model: Any, term: Any) -> str:
        if isinstance(term, tuple):
            parts = ", ".join(self.number(model, part) for part in term)
            return f"({parts})" if len(term) > 1 else parts
        value = model.eval(term, True)
        fraction = (value if z3.is_rational_value(value) else value.approx(20)).as_fraction()
        return str(fraction) if len(str(fraction)) <= 12 else f"{sympy.Rational(fraction).evalf(8)}"

    def describe(self, model: Any) -> dict[str, str]:
        own = {t.STEP: "t", self.setting.count(t.COORDINATES): "d", self.setting.count(t.COMPONENTS): "n"}
        sizes = {own.get(name) or self._spelling(name): str(size) for name, size in self.sizes.items()}
        return sizes | {latex: self.number(model, unknown) for latex, unknown in self.unknowns.items()}


def _combine(operation: Callable[[Any, Any], Any], values: list[Any]) -> Any:
    """Add or multiply values coordinate by coordinate. A scalar scales a vector."""
    size = max((len(value) for value in values if isinstance(value, tuple)), default=0)
    if not size:
        return reduce(operation, values)
    return tuple(
        reduce(operation, (v[j] if isinstance(v, tuple) else v for v in values)) for j in range(size)
    )


def _same(first: Any, second: Any) -> Any:
    return (
        z3.And([a == b for a, b in zip(first, second, strict=True)])
        if isinstance(first, tuple)
        else first == second
    )
