"""The domain of the parameters, and its regions.

In logarithms a monomial is a linear form, and "m = O(1)" is a half-space. Logarithms and exponentials of
parameters are coordinates of their own, tied to the parameters by relations that hold for all large values,
such as log(n)^N = O(n). So what holds on the cone is true, though not every point of the cone is attained.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction

import sympy
from sympy import Expr, Symbol

from ldbounds.orders.cones import Cone, Vector
from ldbounds.orders.monomials import ONE, Atom, Kind, Monomial, Undecided, product

FAR = 10**6
"""The N of relations such as log(n)^N = O(n). They are true for every N."""
MAX_WORK = 10**8
EXPONENTIALS = (Kind.EXP, Kind.ANY_EXP)


class Scale:
    """The atoms that are not tuned, and what is known about their sizes. Both can be added to."""

    def __init__(self, large: Iterable[Symbol], small: Iterable[Symbol]) -> None:
        self.parameters = {
            symbol: Atom(Kind.PARAMETER, symbol, sympy.Integer(sign))
            for symbols, sign in ((large, 1), (small, -1))
            for symbol in symbols
        }
        self.atoms = list(self.parameters.values())
        self.relations: list[Monomial] = []
        self._work = 0
        self._changed()

    def _changed(self) -> None:
        self._forms: dict[Monomial, Vector] = {}
        self._monomials: dict[tuple[Vector, int], Monomial] = {}
        self.cone = Cone.orthant(len(self.atoms))
        for relation in self.relations:
            self.cone = self.cone.cut(self.cone.values(self.form(relation)))

    def form(self, monomial: Monomial) -> Vector:
        """A positive multiple of the exponents, in integers."""
        if (form := self._forms.get(monomial)) is None:
            form = self._forms[monomial] = monomial.form(self.atoms)
        return form

    def monomial(self, form: Sequence[int], denominator: int = 1) -> Monomial:
        key = tuple(form), denominator
        if key not in self._monomials:
            pairs = zip(self.atoms, form, strict=True)
            powers = {
                atom: Fraction(entry, denominator) if denominator > 1 else entry for atom, entry in pairs
            }
            self._monomials[key] = Monomial(powers)
        return self._monomials[key]

    def cut(self, cone: Cone, values: Sequence[int]) -> Cone:
        """`cone.cut`, within a budget, since the number of edges can grow exponentially."""
        self._work += len(values) ** 2 + 500
        if self._work > MAX_WORK:
            raise Undecided(
                "The answer", "has too many regimes and boundaries. Leave some parameters constant"
            )
        return cone.cut(values)

    def everywhere(self) -> "Region":
        """The whole domain. A region is valid until the scale is next added to."""
        return Region(self, self.cone, ())

    def is_wide(self, conditions: Iterable[Monomial]) -> bool:
        """Whether the region in which they hold is more than a logarithm wide."""
        return self.everywhere().meet(condition.without_logs() for condition in conditions) is not None

    def bounded(self, monomial: Monomial) -> bool:
        """Whether the monomial is O(1) on the whole domain, whatever values tuned symbols take."""
        return not monomial.is_tuned and self.everywhere().implies(monomial)

    def vanishes(self, monomial: Monomial) -> bool:
        """Whether the monomial tends to 0 once every large parameter is large and every small one small."""
        return self.bounded(monomial) and any(
            self.within_power(Monomial({atom: 1}), monomial**-1)
            for atom in self.atoms
            if atom.kind in (Kind.PARAMETER, Kind.LOG)
        )

    def within_power(self, monomial: Monomial, large: Monomial) -> bool:
        """Whether monomial = O(large^k) for some k, where 1 = O(large)."""
        pairs = zip(self.cone.values(self.form(monomial)), self.cone.values(self.form(large)), strict=True)
        return all(value <= 0 or room > 0 for value, room in pairs)

    def restrict(self, condition: Monomial) -> bool:
        """Shrink the domain to where `condition` is O(1), unless that stops a parameter from growing."""
        if self.bounded(condition):
            return True
        cone = self.cone.cut(self.cone.values(self.form(condition)))
        if not all(any(ray[i] for ray in cone.rays) for i in range(len(self.atoms))):
            return False
        self.relations.append(condition)
        self.cone = cone
        return True

    def include(self, atom: Atom) -> Monomial:
        """Make `atom` a coordinate, with its relations to the others, and return it as a monomial."""
        this = Monomial({atom: 1})
        if atom in self.atoms:
            return this
        for inner in (inner for term in atom.argument for inner in term.powers):
            self.include(inner)
        if atom.kind is Kind.LOG:
            self.relations.append(this**FAR / _envelope(atom))
        elif atom.kind in EXPONENTIALS:
            self.relations += [term**FAR / this for term in atom.argument]
        for other in self.atoms:
            self.relations += self._relations(atom, other) + self._relations(other, atom)
        self.atoms.append(atom)
        self._changed()
        return this

    def _relations(self, low: Atom, high: Atom) -> list[Monomial]:
        """What follows if the argument of `low` is smaller than that of `high`."""
        if low.kind is high.kind is Kind.LOG:
            tops = [term for term in high.argument if self.bounded(term**-1)]
            if all(term in high.argument or self.within_power(term, product(tops)) for term in low.argument):
                return [Monomial({low: 1, high: -1})]
        elif low.kind in EXPONENTIALS and high.kind in EXPONENTIALS:
            if low.kind is high.kind is Kind.EXP and (power := _power_within(low, high)):
                return [Monomial({low: power, high: -1})]
            smaller = self.bounded if high.kind is Kind.ANY_EXP else self.vanishes
            if all(any(smaller(term / top) for top in high.argument) for term in low.argument):
                return [Monomial({low: FAR, high: -1})] if low.kind is Kind.EXP else []
        return []

    def log(self, terms: Iterable[Monomial]) -> list[Monomial]:
        """Monomials whose sum has the order of log(2 + sum of terms)."""
        growing: set[Atom] = set()
        mixed: list[Monomial] = []
        for term in terms:
            if self.bounded(term):
                continue
            if self.bounded(term**-1) and self.within_power(term.numerator(), term):
                growing.update(term.numerator().powers)
            elif term.numerator().has(*EXPONENTIALS):
                raise Undecided(term.expr, "may be large or small, so its logarithm has no simple order")
            elif term not in mixed:
                mixed.append(term)
        outside = [inner for atom in growing if atom.kind in EXPONENTIALS for inner in atom.argument]
        growing = {atom for atom in growing if atom.kind not in EXPONENTIALS}
        growing -= {atom for atom in growing if any(self.bounded(Monomial({atom: 1}) / x) for x in outside)}
        for atom in sorted(growing, key=lambda atom: atom.key, reverse=True):
            if self.within_power(Monomial({atom: 1}), Monomial(dict.fromkeys(growing - {atom}, 1))):
                growing.remove(atom)
        main = Monomial(dict.fromkeys(growing, 1))
        mixed = sorted((term for term in mixed if not self.within_power(term, main)), key=lambda m: m.key)
        argument = (*([main] if growing else []), *mixed)
        if not argument:
            return [*outside, ONE]
        inside: Expr = sympy.Add(*(term.expr for term in argument), 0 if growing else 2)
        return [*outside, self.include(Atom(Kind.LOG, sympy.log(inside, evaluate=False), argument=argument))]

    def log_cases(self) -> list["Region"]:
        """Regions that cover all real values, by the rule log(xy) = O(log x) or log(xy) = O(log y)."""
        logs = [atom for atom in self.atoms if atom.kind is Kind.LOG]
        cases = [self.everywhere()]
        for whole in logs:
            parts = [
                part
                for part in logs
                if len(part.argument) == 1
                and self.bounded(part.argument[0] ** -1)
                and not self.bounded(Monomial({whole: 1, part: -1}))
                and self.within_power(part.argument[0], _envelope(whole))
            ]
            if parts and self.within_power(_envelope(whole), product(part.argument[0] for part in parts)):
                cases = [case.narrow(Monomial({whole: 1, part: -1})) for case in cases for part in parts]
        return cases


def _power_within(low: Atom, high: Atom) -> Fraction | None:
    """A q for which low^q <= high, by exp(x) <= 1/(1 - x) and (1 - x)^-c <= 1/(1 - cx) for c >= 1."""

    def rate(atom: Atom) -> Expr | None:
        if atom.base.is_number:
            return sympy.log(atom.base)
        return atom.base - 1 if atom.base.is_Add and atom.exponent.could_extract_minus_sign() else None

    slow, fast = rate(low), rate(high)
    if slow is None or fast is None:
        return None
    if not low.base.is_number and not ((speed := sympy.cancel(fast / slow)).is_Number and speed >= 1):
        return None
    ratio = sympy.cancel(fast * high.exponent / (slow * low.exponent))
    if ratio.is_Rational:
        return Fraction(int(ratio.p), int(ratio.q))
    return Fraction(int(ratio.evalf(30) * FAR) - 1, FAR) if ratio.is_number and ratio * FAR > 2 else None


def _envelope(log: Atom) -> Monomial:
    """A monomial that is at least 1, and at least the argument of a logarithm."""
    return product(term.numerator() for term in log.argument)


class Region:
    """The part of a scale's domain in which some monomials are O(1). It has a non-empty interior."""

    def __init__(self, scale: Scale, cone: Cone, walls: tuple[tuple[int, Monomial], ...]) -> None:
        self.scale = scale
        self.cone = cone
        self._walls = walls

    @property
    def conditions(self) -> tuple[Monomial, ...]:
        """The conditions, less those that follow from the others."""
        needed = self.cone.facets() if self._walls else set()
        return tuple(condition for wall, condition in self._walls if wall in needed)

    def implies(self, condition: Monomial) -> bool:
        return all(value <= 0 for value in self.cone.values(self.scale.form(condition)))

    def narrow(self, condition: Monomial) -> "Region":
        """The part in which `condition` holds, even if only a face. It is not listed in `conditions`."""
        return Region(self.scale, self.cone.cut(self.cone.values(self.scale.form(condition))), self._walls)

    def meet(self, conditions: Iterable[Monomial]) -> "Region | None":
        """The part in which all conditions hold, or None if it has no interior."""
        cone, walls = self.cone, self._walls
        for condition in conditions:
            values = cone.values(self.scale.form(condition))
            if max(values, default=0) > 0:
                if min(values) >= 0:
                    return None
                cone, walls = self.scale.cut(cone, values), (*walls, (cone.walls, condition))
        return Region(self.scale, cone, walls)

    def minus(self, conditions: Sequence[Monomial]) -> list["Region"]:
        """Regions that make up the part in which some condition fails."""
        if self.meet(conditions) is None:
            return [self]
        rest, parts = self, []
        for condition in conditions:
            if not rest.implies(condition):
                outside, inside = rest.meet([condition**-1]), rest.meet([condition])
                assert outside and inside
                parts.append(outside)
                rest = inside
        return parts


def remainder(regions: Iterable[Region], removed: Iterable[Sequence[Monomial]]) -> list[Region]:
    """What is left of `regions` outside every one of the regions that `removed` describes."""
    left = list(regions)
    for conditions in removed:
        left = [part for region in left for part in region.minus(conditions)]
    return left


def merged(regions: Sequence[Region]) -> list[Region]:
    """The same union in fewer regions: those whose union is convex are joined."""
    if len(regions) > 2 and (whole := _convex_union(regions)):
        return [whole]
    done: list[Region] = []
    pending = list(regions)
    while pending:
        region = pending.pop(0)
        for other in done:
            if joined := _convex_union([other, region]):
                done.remove(other)
                pending.insert(0, joined)
                break
        else:
            done.append(region)
    return done


def _convex_union(regions: Sequence[Region]) -> Region | None:
    walls = [region.conditions for region in regions]
    shared = [c for conditions in walls for c in conditions if all(other.implies(c) for other in regions)]
    hull = regions[0].scale.everywhere().meet(shared)
    return hull if hull and not remainder([hull], walls) else None
