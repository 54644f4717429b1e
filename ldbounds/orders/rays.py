"""Exact growth along a ray, where each parameter is a power of t. It confirms failing directions."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import lcm

from ldbounds.orders.cones import primitive
from ldbounds.orders.monomials import Atom, Kind, Monomial
from ldbounds.orders.scale import EXPONENTIALS, Region, Scale

DEPTH = 5
Growth = tuple[Fraction | int, ...]
"""The powers of t, log t, log log t and so on."""
STILL: Growth = (0,) * DEPTH


class Ray:
    """Each large parameter is t^power and each small one t^-power, as t grows. Power 0 holds it fixed."""

    def __init__(self, scale: Scale, powers: dict[Atom, int]) -> None:
        self.scale = scale
        self.powers = powers

    def sign(self, monomial: Monomial) -> int | None:
        """1 if the monomial tends to infinity, -1 if to 0, 0 if it is of order 1; None if unknown."""
        steep: dict[Growth, dict[Atom, Fraction | int]] = {}
        for atom, power in monomial.powers.items():
            if atom.kind in EXPONENTIALS:
                size = self._largest(atom.argument)
                if size is None or (size > STILL and size[0] == 0):
                    return None
                if size > STILL:
                    steep.setdefault(size, {})[atom] = power
        growth = self._growth(monomial.part(lambda atom, _: atom.kind not in EXPONENTIALS))
        if growth is None:
            return None
        if steep:
            return self._steep_sign(Monomial(steep[max(steep)]))
        return (growth > STILL) - (growth < STILL)

    def _steep_sign(self, leading: Monomial) -> int | None:
        """The sign for a product of exponentials whose exponents all grow at one rate."""
        if not leading.has(Kind.ANY_EXP):
            for sign in (1, -1):
                rising = leading**sign
                if self.scale.bounded(rising**-1) and any(
                    self.scale.within_power(Monomial({atom: 1}), rising) for atom in leading.powers
                ):
                    return sign
        return None

    def satisfies(self, conditions: Iterable[Monomial]) -> bool:
        return all(self.sign(condition) in (0, -1) for condition in conditions)

    def _growth(self, monomial: Monomial) -> Growth | None:
        total = STILL
        for atom, power in monomial.powers.items():
            if (growth := self._atom_growth(atom)) is None:
                return None
            total = tuple(so_far + power * entry for so_far, entry in zip(total, growth, strict=True))
        return total

    def _largest(self, terms: Iterable[Monomial]) -> Growth | None:
        sizes = [self._growth(term) for term in terms]
        return None if None in sizes else max(size for size in sizes if size)

    def _atom_growth(self, atom: Atom) -> Growth | None:
        if atom.kind is Kind.PARAMETER:
            return (self.powers[atom], *STILL[1:])
        size = self._largest(atom.argument)
        if size is None:
            return None
        if size < STILL or (size == STILL and atom.kind is not Kind.GAP):
            return STILL
        if atom.kind is not Kind.LOG:
            return None
        depth = 1 + next(i for i, entry in enumerate(size) if entry)
        return tuple(int(i == depth) for i in range(DEPTH)) if depth < DEPTH else None


def rays_of(region: Region) -> Iterator[Ray]:
    """Rays of the domain with small powers, in or near the region: the central ones, then the edges."""
    scale = region.scale
    atoms = list(scale.parameters.values())
    edges: dict[tuple[int, ...], None] = {}
    for edge in region.cone.rays:
        if top := max(edge[: len(atoms)], default=0):
            shares = [Fraction(entry, top).limit_denominator(1000) for entry in edge[: len(atoms)]]
            multiple = lcm(*(share.denominator for share in shares))
            edges[tuple(int(share * multiple) for share in shares)] = None
    centre = primitive([sum(column) for column in zip(*edges, strict=True)])
    pairs = (primitive([a + b for a, b in zip(p, q, strict=True)]) for p in edges for q in edges if p < q)
    given = [relation for relation in scale.relations if not relation.has(*EXPONENTIALS, Kind.GAP)]
    for powers in (centre, *edges, *pairs) if edges else ():
        ray = Ray(scale, dict(zip(atoms, powers, strict=True)))
        if ray.satisfies(given) and all(ray.sign(relation) != 1 for relation in scale.relations):
            yield ray
