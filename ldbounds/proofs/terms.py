"""The terms of a proof: sympy sums and products of the uninterpreted functions below.

sympy never simplifies these functions, so a division stays visible until it is shown to be defined.
Step t starts at x_t and draws its randomness; the history at t is everything drawn before that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy
from sympy import Expr, Function, Symbol


class Uninterpreted(Function):
    """Unlike sympy's undefined functions, these hash and compare by identity, which is far quicker."""

    is_commutative = True


def _function(name: str) -> Any:
    return type(name, (Uninterpreted,), {})


# Vectors.
Iterate = _function("Iterate")  # (name, step): the position, or another vector that the algorithm keeps
Estimate = _function("Estimate")  # (step): the gradient estimate
Noise = _function("Noise")  # (name, step): standard normal
Vector = _function("Vector")  # (name): arbitrary; a statement holds for every value of it
Fixed = _function("Fixed")  # (name): one particular vector that is not random
Sample = _function("Sample")  # (name, step): random, and unrelated to this algorithm's history
Gradient = _function("Gradient")  # (point)
PartGradient = _function("PartGradient")  # (component, point)
Unit = _function("Unit")  # (coordinate)

# Scalars.
Inner = _function("Inner")  # (vector, vector)
Norm = _function("Norm")  # (vector)
Value = _function("Value")  # (point)
PartValue = _function("PartValue")  # (component, point)
Entry = _function("Entry")  # (name, step): of a sequence that is not random
Draw = _function("Draw")  # (step): the component or coordinate drawn, where the batch has one
Curvature = _function("Curvature")  # (coordinate): its own smoothness constant, under Lipschitz sampling
Power = _function("Power")  # (base, exponent); a quotient is a power -1
Root = _function("Root")  # (base, degree), in normal forms
Reciprocal = _function("Reciprocal")  # (sum), in normal forms
Exp, Log, Absolute = _function("Exp"), _function("Log"), _function("Absolute")
Smaller, Larger = _function("Smaller"), _function("Larger")
Opaque = _function("Opaque")  # (name, argument): a function about which there are no rules

# Operators, on scalars and vectors alike. The last argument is the body; a binder's first is its variable.
Mean = _function("Mean")  # (body): total expectation
Given = _function("Given")  # (step, body): expectation given the history at that step
Total = _function("Total")  # (variable, first, last, body): a sum over steps
Least = _function("Least")  # (variable, first, last, body): a minimum over steps
Over = _function("Over")  # (variable, COMPONENT or COORDINATE, body): a sum over all of them
Batch = _function("Batch")  # (variable, step, body): a sum over the batch drawn at that step
BINDERS = (Total, Least, Over, Batch)
LINEAR = (Mean, Given, Total, Over, Batch)
_VECTORS = (Iterate, Estimate, Noise, Vector, Fixed, Sample, Gradient, PartGradient, Unit)

# The names hold a space, so that no symbol of a paper can equal one.
STEP, COMPONENT, COORDINATE = Symbol("any step"), Symbol("any component"), Symbol("any coordinate")
COMPONENTS, COORDINATES = Symbol("all components"), Symbol("all coordinates")
POSITION, SNAPSHOT, STEP_SIZE = Symbol("the position"), Symbol("the snapshot"), Symbol("the step size")
MINIMUM = Symbol("the minimum")
MINIMISER = Fixed(Symbol("the minimiser"))
GIBBS = Sample(Symbol("Gibbs sample"), 0)
PROBE = Vector(Symbol("any direction"))  # u = v is stated as <u - v, PROBE> = 0
ZERO, ONE = sympy.S.Zero, sympy.S.One
CACHE_SIZE = 2**16


class Undefined(Exception):
    """A term may divide by zero, leave a function's domain, or index a step before the first."""

    def __init__(self, problem: str, condition: "Relation | None" = None) -> None:
        super().__init__(problem)
        self.condition = condition
        """What could not be shown."""


class TooLarge(Exception):
    """A limit on the size of a term was reached."""


@dataclass(frozen=True)
class Relation:
    """`left op right`, where op is "<", "<=", "=" or "!="."""

    left: Expr
    op: str
    right: Expr

    @property
    def slack(self) -> Expr:
        return self.right - self.left

    def replace(self, values: Mapping[Expr, Expr]) -> "Relation":
        return Relation(substitute(self.left, values), self.op, substitute(self.right, values))


@dataclass(frozen=True)
class Statement:
    """Holds almost surely, for every free step, component, coordinate and Vector that meets `when`."""

    relations: tuple[Relation, ...]
    when: tuple[Relation, ...] = ()

    def replace(self, values: Mapping[Expr, Expr]) -> "Statement":
        return Statement(*(tuple(r.replace(values) for r in part) for part in (self.relations, self.when)))

    @property
    def sides(self) -> list[Expr]:
        return [side for r in (*self.relations, *self.when) for side in (r.left, r.right)]

    def find(self, *kinds: object) -> list[Expr]:
        """The subterms made by any of these functions, in a fixed order."""
        return list(dict.fromkeys(n for side in self.sides for n in subterms(side) if n.func in kinds))

    def has(self, term: Expr) -> bool:
        return any(term in subterms(side) for side in self.sides)


def at_most(left: Expr | int, right: Expr | int, *when: Relation) -> Statement:
    return Statement((Relation(sympy.S(left), "<=", sympy.S(right)),), when)


def equal(left: Expr | int, right: Expr | int, *when: Relation) -> Statement:
    return Statement((Relation(sympy.S(left), "=", sympy.S(right)),), when)


def square(vector: Expr) -> Expr:
    return Inner(vector, vector)


def over(numerator: Expr | int, denominator: Expr) -> Expr:
    return numerator * Power(denominator, -1)


@lru_cache(CACHE_SIZE)
def subterms(term: Expr) -> dict[Expr, None]:
    """`term` and everything in it, as an ordered set."""
    found = {term: None}
    for argument in term.args:
        found.update(subterms(argument))
    return found


@lru_cache(CACHE_SIZE)
def is_vector(term: Expr) -> bool:
    if term.is_Add or term.is_Mul:
        return any(map(is_vector, term.args))
    return is_vector(term.args[-1]) if term.func in LINEAR else term.func in _VECTORS


def substitute(term: Expr, values: Mapping[Expr, Expr], skip: tuple[object, ...] = ()) -> Expr:
    """`term` with free occurrences replaced, except inside the functions in `skip`."""
    if term in values:
        return values[term]
    if term.func in skip or not any(key in subterms(term) for key in values):
        return term
    if term.func in BINDERS:
        variable, *limits, body = term.args
        inside = {key: value for key, value in values.items() if key != variable}
        limits = [substitute(limit, values, skip) for limit in limits]
        return term.func(variable, *limits, substitute(body, inside, skip))
    return term.func(*(substitute(argument, values, skip) for argument in term.args))


def step_of(term: Expr) -> Expr | None:
    """The step that indexes this very term, if one does."""
    if term.func in (Iterate, Estimate, Noise, Entry, Draw, Sample):
        return term.args[-1]
    return term.args[-2] if term.func in (Given, Batch) else None


@lru_cache(CACHE_SIZE)
def randomness(term: Expr) -> frozenset[tuple[Expr, Expr]]:
    """Each source of randomness in `term`, with the first step whose history determines it."""
    if term.func is Mean or (term.func is Iterate and term.args[1] == 0):
        return frozenset()
    if term.func in (Iterate, Given):
        return frozenset({(term, step_of(term))})
    if term.func in (Estimate, Noise, Draw):
        return frozenset({(term, term.args[-1] + 1)})
    if term.func is Sample:
        return frozenset({(term, sympy.oo)})
    inside = frozenset().union(*map(randomness, term.args))
    if term.func is Batch:
        return inside | {(Draw(term.args[1]), term.args[1] + 1)}
    if term.func in (Total, Least):
        # Steps are affine in the variable, so the latest is at an end of the range.
        variable, *ends, _ = term.args
        return frozenset((term, step.xreplace({variable: end})) for _, step in inside for end in ends)
    return inside


def factors(monomial: Expr) -> Iterator[Expr]:
    """The factors of a product, each as many times as its positive power."""
    for factor in sympy.Mul.make_args(monomial):
        base, exponent = factor.as_base_exp() if factor.is_Pow else (factor, 1)
        yield from [base] * int(exponent) if exponent > 0 else [factor]


def from_formula(formula: Expr) -> Expr:
    """An ordinary formula, as `ldbounds.formulas` reads it, as a term."""
    if formula is sympy.E:
        return Exp(1)
    if formula.is_Float:
        return sympy.Rational(str(formula))
    if formula.is_Symbol or formula.is_Rational or isinstance(formula, Uninterpreted):
        return formula
    if isinstance(formula, sympy.Sum):
        term = from_formula(formula.function)
        for variable, first, last in formula.limits:
            term = Total(variable, first, last, term)
        return term
    arguments = [from_formula(argument) for argument in formula.args]
    known = {sympy.Pow: Power, sympy.exp: Exp, sympy.log: Log, sympy.Abs: Absolute}
    known |= {sympy.Min: Smaller, sympy.Max: Larger, sympy.Add: sympy.Add, sympy.Mul: sympy.Mul}
    if formula.func in known:
        return known[formula.func](*arguments)
    return Opaque(Symbol(type(formula).__name__), *arguments)
