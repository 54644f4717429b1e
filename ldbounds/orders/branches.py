"""Orders in normal form: a minimum of branches, each a maximum of terms under side conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import product as choices
from math import prod

from sympy import Expr

from ldbounds.formulas import Condition, to_text
from ldbounds.orders.monomials import ONE, Monomial, Undecided
from ldbounds.orders.scale import Scale

MAX_BRANCHES = 256
MAX_TERMS = 400


class Role(Enum):
    GIVEN = auto()
    """A condition as given, or a term of the cost."""
    LOOSE = auto()
    """The row need only hold with some constant."""
    MARGIN = auto()
    """The row must hold with a constant that is not ours to choose, so the tuning needs room to move."""
    GROWTH = auto()
    """A margin that keeps an exponent O(1). A tuning could exceed it by a logarithm."""


@dataclass(frozen=True)
class Row:
    """The constraint monomial = O(1), and the term or condition that it comes from."""

    monomial: Monomial
    role: Role
    source: Expr | Condition = field(compare=False)
    prefactor: Monomial = field(default=ONE, compare=False)
    """For GROWTH: what multiplies the exponential, over the target."""


@dataclass(frozen=True)
class Term:
    """monomial * exp(sum of growth - sum of decay), with constant factors in the exponent hidden too."""

    monomial: Monomial
    decay: tuple[Expr, ...] = ()
    growth: tuple[Expr, ...] = ()

    def __mul__(self, other: "Term") -> "Term":
        return Term(self.monomial * other.monomial, self.decay + other.decay, self.growth + other.growth)

    @property
    def is_plain(self) -> bool:
        return not self.decay and not self.growth


@dataclass(frozen=True)
class Branch:
    """Where `rows` hold, the largest of `terms` is an upper bound. With no terms it is zero."""

    terms: tuple[Term, ...]
    rows: tuple[Row, ...] = ()


Order = list[Branch]


def single(monomial: Monomial = ONE, rows: Iterable[Row] = ()) -> Order:
    return [Branch((Term(monomial),), tuple(rows))]


def plain_terms(order: Order, source: Expr) -> list[Monomial]:
    """The monomials of an order that is simply their maximum."""
    if len(order) != 1 or order[0].rows or not all(term.is_plain for term in order[0].terms):
        raise Undecided(source, "is not, in order, a sum of products of powers")
    return [term.monomial for term in order[0].terms]


def required(order: Order, role: Role, source: Expr | Condition, prefactor: Monomial = ONE) -> Order:
    """The constant 1, under the side condition that the order is O(1)."""
    if not all(term.is_plain for branch in order for term in branch.terms):
        raise Undecided(source_text(source), "has a tuned exponential where only powers are supported")
    return [
        Branch((Term(ONE),), b.rows + tuple(Row(term.monomial, role, source, prefactor) for term in b.terms))
        for b in order
    ]


def source_text(source: Expr | Condition) -> str:
    return source.text if isinstance(source, Condition) else to_text(source)


def check_count(alternatives: Iterable[Sequence[object]]) -> None:
    if prod(map(len, alternatives)) > MAX_BRANCHES:
        raise Undecided("The problem", f"splits into more than {MAX_BRANCHES} cases, which is the limit")


class Algebra:
    """Maxima, minima and products of orders, without what the domain makes redundant."""

    def __init__(self, scale: Scale) -> None:
        self.scale = scale

    def largest(self, orders: Iterable[Order]) -> Order:
        total = [Branch(())]
        for order in orders:
            check_count((total, order))
            total = self.least([[self._branch(a.terms + b.terms, a, b) for a, b in choices(total, order)]])
        return total

    def product(self, orders: Iterable[Order]) -> Order:
        total, *others = list(orders) or [single()]
        for order in others:
            check_count((total, order))
            pairs = choices(total, order)
            total = self.least(
                [[self._branch([s * t for s in a.terms for t in b.terms], a, b) for a, b in pairs]]
            )
        return total

    def least(self, orders: Iterable[Order]) -> Order:
        kept: Order = []
        for branch in (branch for order in orders for branch in order):
            if not any(self._at_most(other, branch) for other in kept):
                kept = [other for other in kept if not self._at_most(branch, other)] + [branch]
        return kept

    def sum(self, orders: Iterable[Order], positive: bool) -> Order:
        """The order of a power of a sum, from those of the same power of its terms."""
        return self.largest(orders) if positive else self.least(orders)

    def _branch(self, terms: Sequence[Term], first: Branch, second: Branch) -> Branch:
        if len(terms) > MAX_TERMS:
            raise Undecided(
                "The problem", f"multiplies out to more than {MAX_TERMS} terms, which is the limit"
            )
        kept: list[Term] = []
        for term in terms:
            if not any(self._below(term, other) for other in kept):
                kept = [other for other in kept if not self._below(other, term)] + [term]
        return Branch(tuple(kept), tuple(dict.fromkeys(first.rows + second.rows)))

    def _below(self, low: Term, high: Term) -> bool:
        same_exponent = (low.decay, low.growth) == (high.decay, high.growth)
        return same_exponent and self.scale.bounded(low.monomial / high.monomial)

    def _at_most(self, low: Branch, high: Branch) -> bool:
        return set(low.rows) <= set(high.rows) and all(
            any(self._below(term, other) for other in high.terms) for term in low.terms
        )
