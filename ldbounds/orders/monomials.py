"""Monomials with exact rational exponents. Constant factors are never stored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from fractions import Fraction
from functools import cached_property, cmp_to_key
from math import lcm

import sympy
from sympy import Expr

from ldbounds.formulas import to_text


class Undecided(Exception):
    """A term is outside the class of formulas whose order can be found."""

    def __init__(self, term: Expr | str, why: str) -> None:
        super().__init__(f"{term if isinstance(term, str) else to_text(term)} {why}.")


class Kind(IntEnum):
    PARAMETER = 0
    """A large parameter, or the reciprocal of a small one."""
    GAP = 1
    """1/(1 - x), for a function x of the parameters that may come close to 1."""
    EXP = 2
    """A factor such as exp(d) or rho^-d. Its logarithm has the order of `argument`."""
    ANY_EXP = 3
    """exp(O(argument)) in an upper bound: the hidden constant may be as large as is needed."""
    LOG = 4
    """log(2 + argument)."""
    TUNED = 5
    TUNED_LOG = 6
    """log(2 + argument), where the argument holds tuned symbols."""


@dataclass(frozen=True)
class Atom:
    """The factor base^exponent. Unless it is tuned, it is at least 1. `argument` is a sum of monomials."""

    kind: Kind
    base: Expr
    exponent: Expr = sympy.S.One
    argument: tuple["Monomial", ...] = field(default=(), compare=False)

    @cached_property
    def key(self) -> tuple[int, bool, str]:
        """Orders atoms for display: large parameters, small ones, then the rest."""
        name = self.base.name if self.base.is_Symbol else str(self.base)
        return self.kind, self.exponent == -1, name if self.exponent.is_Number else f"{name}^{self.exponent}"

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def is_tuned(self) -> bool:
        return self.kind >= Kind.TUNED


class Monomial:
    """A product of powers of atoms. As a condition, a monomial m stands for m = O(1)."""

    def __init__(self, powers: Mapping[Atom, Fraction | int] = {}) -> None:
        self.powers = {atom: power for atom, power in powers.items() if power}
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:  # numerators are doubled because hash(-1) == hash(-2)
            self._hash = hash(frozenset((a, 2 * p.numerator, p.denominator) for a, p in self.powers.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Monomial) and self.powers == other.powers)

    def __mul__(self, other: "Monomial") -> "Monomial":
        powers = dict(self.powers)
        for atom, power in other.powers.items():
            powers[atom] = powers[atom] + power if atom in powers else power
        return Monomial(powers)

    def __truediv__(self, other: "Monomial") -> "Monomial":
        return self * Monomial({atom: -power for atom, power in other.powers.items()})

    def __pow__(self, exponent: Fraction | int) -> "Monomial":
        return Monomial({atom: power * exponent for atom, power in self.powers.items()})

    def __repr__(self) -> str:
        return to_text(self.expr)

    @property
    def key(self) -> list[tuple[tuple[int, bool, str], Fraction | int]]:
        return sorted((atom.key, power) for atom, power in self.powers.items())

    @property
    def denominator(self) -> int:
        return lcm(*(power.denominator for power in self.powers.values()))

    def form(self, atoms: Iterable[Atom]) -> tuple[int, ...]:
        """The exponents of `atoms`, times the denominator."""
        multiple = self.denominator
        return tuple(int(self.powers.get(atom, 0) * multiple) for atom in atoms)

    @property
    def is_tuned(self) -> bool:
        return any(atom.is_tuned for atom in self.powers)

    @cached_property
    def expr(self) -> Expr:
        powers = [
            (a.base, a.exponent * sympy.Rational(p.numerator, p.denominator)) for a, p in self.powers.items()
        ]
        if self.has(Kind.GAP, Kind.EXP, Kind.ANY_EXP, Kind.TUNED_LOG):
            return sympy.Mul(*(base**exponent for base, exponent in powers))
        # Distinct symbols and logarithms do not combine, and sympy is slow to find that out.
        factors = (base if k == 1 else sympy.Pow(base, k, evaluate=False) for base, k in powers)
        return sympy.Mul(*sorted(factors, key=cmp_to_key(Expr.compare)), evaluate=False)

    def part(self, keep: Callable[[Atom, Fraction | int], bool]) -> "Monomial":
        return Monomial({atom: power for atom, power in self.powers.items() if keep(atom, power)})

    def has(self, *kinds: Kind) -> bool:
        return any(atom.kind in kinds for atom in self.powers)

    def without_logs(self) -> "Monomial":
        return self.part(lambda atom, _: atom.kind not in (Kind.LOG, Kind.TUNED_LOG))

    def numerator(self) -> "Monomial":
        return self.part(lambda _, power: power > 0)

    def substitute(self, values: Mapping[Atom, "Monomial"]) -> "Monomial":
        kept = self.part(lambda atom, _: atom not in values)
        return product([kept, *(values[a] ** power for a, power in self.powers.items() if a in values)])


ONE = Monomial()


def product(factors: Iterable[Monomial]) -> Monomial:
    total = ONE
    for factor in factors:
        total *= factor
    return total


def largest(monomials: Iterable[Monomial]) -> Expr:
    """max(monomials) as a formula, with the factors that they share in front."""
    first, *others = terms = sorted(set(monomials), key=lambda monomial: monomial.key)
    if not others:
        return first.expr
    shared = first.part(lambda atom, power: all(other.powers.get(atom) == power for other in others))
    rest = sympy.Max(*((term / shared).expr for term in terms), evaluate=False)
    return shared.expr * rest if shared.powers else rest
