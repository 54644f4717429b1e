"""What each property of an objective says, as statements about any two points x and y."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

from sympy import Expr, Symbol

from ldbounds.proofs import terms as t
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.terms import Statement, at_most, equal, square

X, Y = t.Vector(Symbol("one point")), t.Vector(Symbol("another point"))
PART = Symbol("each component")

IMPLIES = {
    "strongly-convex": {"convex", "bounded-below"},
    "convex-components": {"convex"},
    "dissipative": {"bounded-below"},
    "polyak-lojasiewicz": {"bounded-below"},
}
"""Properties that follow from others and that have no constant of their own."""

INCOMPATIBLE = [("strongly-convex", "bounded-second-moment"), ("dissipative", "bounded-second-moment")]
"""The first of each pair makes the gradient unbounded on R^d, and the second bounds it."""

SMOOTHNESS = {
    "smooth": "smoothness",
    "smooth-components": "component-smoothness",
    "coordinate-smooth": "coordinate-smoothness",
}


@dataclass(frozen=True)
class Function:
    """The objective, or any one of its components."""

    value: Callable[[Expr], Expr]
    gradient: Callable[[Expr], Expr]

    @property
    def remainder(self) -> Expr:
        """What the tangent at x misses at y."""
        return self.value(Y) - self.value(X) - t.Inner(self.gradient(X), Y - X)

    def consequences(self, low: Expr, high: Expr) -> Iterator[Statement]:
        """For curvature between `low` and `high`. The first holds of exactly the data of such functions."""
        change, move = self.gradient(Y) - self.gradient(X), Y - X
        tight = square(change) + low * high * square(move) - 2 * low * t.Inner(change, move)
        yield at_most(tight / 2, (high - low) * self.remainder)
        yield at_most(-high * square(move) / 2, self.remainder)
        yield at_most(square(change), high**2 * square(move))
        yield at_most(t.Norm(change), high * t.Norm(move))


WHOLE = Function(t.Value, t.Gradient)
ANY_PART = Function(partial(t.PartValue, t.COMPONENT), partial(t.PartGradient, t.COMPONENT))


def with_implied(properties: Collection[str]) -> set[str]:
    return set(properties).union(*(IMPLIES.get(name, ()) for name in properties))


def _mean_over_parts(setting: Setting, body: Expr) -> Expr:
    return t.over(t.Over(PART, t.COMPONENTS, body), setting.count(t.COMPONENTS))


def gradient_sizes(setting: Setting) -> list[Expr]:
    """Terms at any point that are unbounded if the gradient of f is."""
    sizes = [size(f.gradient(X)) for f in (WHOLE, ANY_PART) for size in (square, t.Norm)]
    return [*sizes, _mean_over_parts(setting, square(t.PartGradient(PART, X)))]


def _along_one_coordinate() -> t.Relation:
    return t.Relation(square(Y - X), "=", t.Inner(Y - X, t.Unit(t.COORDINATE)) ** 2)


def stated(setting: Setting, name: str) -> list[Statement]:
    """The usual form of a property. Smoothness is stated as its descent lemma."""
    constant, distance = setting.constant, square(Y - X)
    match name:
        case "smooth":
            return [at_most(WHOLE.remainder, constant("smoothness") * distance / 2)]
        case "smooth-components":
            return [
                at_most(f.remainder, constant(SMOOTHNESS[name]) * distance / 2) for f in (WHOLE, ANY_PART)
            ]
        case "coordinate-smooth":
            highs = [constant(SMOOTHNESS[name])] + [t.Curvature(t.COORDINATE)] * setting.is_weighted
            return [at_most(WHOLE.remainder, high * distance / 2, _along_one_coordinate()) for high in highs]
        case "convex":
            return [at_most(0, WHOLE.remainder)]
        case "convex-components":
            return [at_most(0, f.remainder) for f in (WHOLE, ANY_PART)]
        case "strongly-convex":
            return [at_most(constant("strong-convexity") * distance / 2, WHOLE.remainder)]
        case "dissipative":
            least = constant("dissipativity-slope") * square(X) - constant("dissipativity-offset")
            return [at_most(least, t.Inner(t.Gradient(X), X))]
        case "bounded-second-moment":
            moment = _mean_over_parts(setting, square(t.PartGradient(PART, X)))
            return [at_most(moment, constant("second-moment"))]
        case "bounded-variance":
            variance = _mean_over_parts(setting, square(t.PartGradient(PART, X) - t.Gradient(X)))
            return [at_most(variance, constant("variance"))]
        case "polyak-lojasiewicz":
            gap = t.Value(X) - t.MINIMUM
            return [at_most(2 * constant("pl-constant") * gap, square(t.Gradient(X)))]
        case "bounded-below":
            return [at_most(t.MINIMUM, t.Value(X))]
    return []  # "unbiased" is part of the normal form


def consequences(setting: Setting, properties: Collection[str]) -> Iterator[Statement]:
    """Textbook consequences of these properties together, tried when their usual forms are not enough."""
    constant, has, gap = setting.constant, with_implied(properties), t.Value(X) - t.MINIMUM
    mu = constant("strong-convexity")
    for name in ("smooth", "smooth-components"):
        if name in has:
            high = constant(SMOOTHNESS[name])
            low = mu if "strongly-convex" in has else t.ZERO if "convex" in has else -high
            yield from WHOLE.consequences(low, high)
            if "bounded-below" in has or "convex" in has:
                yield at_most(square(t.Gradient(X)), 2 * high * gap)
    if "smooth-components" in has:
        high = constant("component-smoothness")
        yield from ANY_PART.consequences(t.ZERO if "convex-components" in has else -high, high)
        if any(setting.paper.meaning("gradient-offset")):
            for function in (WHOLE, ANY_PART):
                yield at_most(t.Norm(function.gradient(X)), high * t.Norm(X) + constant("gradient-offset"))
    if "coordinate-smooth" in has:
        high = constant("coordinate-smoothness")
        change = t.Inner(t.Gradient(Y) - t.Gradient(X), t.Unit(t.COORDINATE))
        yield at_most(change**2, high**2 * square(Y - X), _along_one_coordinate())
        yield at_most(-high * square(Y - X) / 2, WHOLE.remainder, _along_one_coordinate())
    if "strongly-convex" in has:
        yield at_most(mu * square(X - t.MINIMISER) / 2, gap)
        yield at_most(2 * mu * gap, square(t.Gradient(X)))
    if "bounded-second-moment" in has:
        yield at_most(square(t.Gradient(X)), constant("second-moment"))


def between_constants(setting: Setting) -> Iterator[Statement]:
    """What the claim's properties and algorithm require of its symbols."""
    has, constant = setting.claim.properties, setting.constant
    for name, low in (("strongly-convex", "strong-convexity"), ("dissipative", "dissipativity-slope")):
        if name in has:
            yield from (
                at_most(constant(low), constant(high)) for key, high in SMOOTHNESS.items() if key in has
            )
    if "polyak-lojasiewicz" in has:  # of a function that is not constant
        for name in (name for name in SMOOTHNESS if name in has):
            steps = setting.count(t.COORDINATES) if name == "coordinate-smooth" else 1
            yield at_most(constant("pl-constant"), steps * constant(SMOOTHNESS[name]))
    if setting.is_weighted:
        yield at_most(constant("strong-convexity"), constant("mean-coordinate-smoothness"))
    if setting.algorithm and setting.drawn is not None and not setting.algorithm.replacement:
        yield at_most(setting.batch, setting.count(setting.drawn))
    for variable in setting.paper.variables.values():
        if variable.below is not None:
            yield Statement((t.Relation(variable.symbol, "<", t.from_formula(t.ONE * variable.below)),))


def definitions(setting: Setting, used: Collection[Expr]) -> Iterator[Statement]:
    """The meaning of each `used` symbol that is computed from the start or the minimiser."""
    start = t.Iterate(t.POSITION, t.ZERO)
    for means, power, value in (
        ("initial-distance", 2, square(start - t.MINIMISER)),
        ("initial-gap", 1, t.Value(start) - t.MINIMUM),
        ("noise-at-minimum", 1, _mean_over_parts(setting, square(t.PartGradient(PART, t.MINIMISER)))),
    ):
        for variable in setting.paper.meaning(means):
            if variable.symbol in used:
                yield equal(variable.symbol ** (variable.power * power), value)
