"""The supremum over all of R^d, for d ≤ 3: a bound on the tails, and branch and bound inside them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ldbounds.certify import intervals as iv
from ldbounds.certify.constant import Box, Constant, at_most, unbounded
from ldbounds.certify.patterns import U, direction, frequency, ridge, waves
from ldbounds.certify.search import QUICK, RIGOROUS, Boxes, Incumbent, Target, maximise, scattered, shells
from ldbounds.certify.tails import FAR, escape, faces, outside, rays
from ldbounds.objectives.graph import (
    Node,
    Program,
    apply,
    degree,
    factors,
    number,
    product,
    rebuilt,
    terms,
    total,
)

MAX_DIMENSION = 3
_BOX_RADIUS = 128.0  # of the cube that is searched when the tails cannot be bounded
_RADII = np.array([*2.0 ** np.arange(12), *2.0 ** np.arange(12, 24, 2), *2.0 ** np.arange(24, 64, 4), FAR])
_FINENESS = {1: (1,), 2: (8, 64, 512), 3: (4, 16, 48)}  # how finely the directions are cut, in turn


@dataclass(frozen=True, eq=False)
class Supremum:
    constant: Constant
    point: np.ndarray
    """Where the lower end is attained."""
    candidates: Boxes | None = None
    """If a maximiser is known to exist: boxes, one of which holds it."""


class _Tail(NamedTuple):
    """Outside the cube of this radius, the function stays below `bound`, or repeats itself."""

    radius: float
    bound: float
    confirmed: bool = True


@np.errstate(all="ignore")
def supremum(
    node: Node,
    names: tuple[str, ...],
    data: Mapping[str, np.ndarray] | None = None,
    *,
    cap: float = math.inf,
    start: np.ndarray | None = None,
    locate: bool = False,
) -> Supremum:
    """The supremum of `node` over `names`. `cap` is a known upper bound, and `start` a promising point."""
    target = Target(node, names, data or {})
    if node.variables.isdisjoint(names):
        origin = np.zeros(len(names))
        constant = at_most(*iv.ends(target.at(origin[None], RIGOROUS)), "exact", "it overflows")
        return Supremum(constant, origin, np.zeros((2, 1, len(names))))
    best = _probed(target, start)
    if period := _period(target):
        result = _searched(target, best, _Tail(period, -math.inf), cap, locate)
        return replace(result, constant=replace(result.constant, box=None))
    if len(names) > 1 or waves(node, names):
        target = Target(node, names, data or {}, with_known_ranges(node, names))
    tail = _tail(target, best)
    if tail.bound == math.inf and (heading := escape(target)) is not None:
        ray = f"t·({', '.join(f'{v:g}' for v in heading)})"
        towards = f"x → {'-' if heading[0] < 0 else ''}∞" if len(names) == 1 else f"t → ∞ along x = {ray}"
        return Supremum(unbounded(f"no bound holds as {towards}"), best.point)
    result = _searched(target, best, tail, cap, locate)
    # A bound on the tails that is not yet attained may be approached further out.
    for wider in (32, 1024) if len(names) == 1 and waves(node, names) and tail.radius < 2**20 else ():
        if best.enough < tail.bound < math.inf and result.constant.high <= tail.bound:
            result = _searched(target, best, tail._replace(radius=tail.radius * wider), cap, locate)
    return result


@lru_cache(maxsize=4096)
def profile_supremum(profile: Node) -> Supremum:
    """The supremum of a function of U alone."""
    return supremum(profile, (U.name,), locate=True)


def _probed(target: Target, start: np.ndarray | None) -> Incumbent:
    """The best of some points at every scale."""
    dimension = len(target.names)
    exponents = np.arange(-10, 64, 0.5 if dimension * target.rows == 1 else 3)
    points = (2.0 ** exponents[:, None, None] * rays(dimension)).reshape(-1, dimension)
    points = np.vstack([np.zeros(dimension), *([] if start is None else [start]), points])
    if dimension > 1:  # rays miss most of the space, so add the best of a cloud, judged in plain floats
        cloud = scattered(dimension, min(4000, 100_000 // target.rows))
        points = np.vstack([points, cloud[np.argsort(-target.estimate(cloud))[:16]]])
    values = target.at(points)[0]
    near = np.abs(values[(np.abs(points).max(axis=1) <= 1) & np.isfinite(values)])
    best = Incumbent(-math.inf, points[0], 1e-15 * min(near.max(initial=0), 100))
    best.update(points, values)
    return best


def _period(target: Target) -> float | None:
    """A power of two no smaller than its periods, for a function that is periodic in each variable."""
    longest = 0.0
    for name in target.node.variables.intersection(target.names):
        if (found := frequency(target.node, name)) is None:
            return None
        step, unit = found
        slowest = iv.magnitude(Program(unit * step).run(QUICK, {})[0])[0].item()
        if not 1e-18 < slowest < 1e18:
            return None
        longest = max(longest, 6.3 / slowest)
    return 2.0 ** math.ceil(math.log2(longest))


def fineness(target: Target) -> list[int]:
    """Into how many parts the directions can be cut, at an affordable cost."""
    dimension = len(target.names)
    coarsest, *finer = _FINENESS[dimension]
    return [coarsest, *(parts for parts in finer if faces(dimension, parts).shape[1] * target.cost <= 3e6)]


def _blocks(target: Target, radii: np.ndarray, parts: int) -> list[np.ndarray]:
    """The radii in groups that are small enough to try at once."""
    cells = len(radii) * faces(len(target.names), parts).shape[1] * target.rows
    return np.array_split(radii, min(len(radii), 1 + cells // 1024))


def _tail(target: Target, best: Incumbent) -> _Tail:
    """The least cube outside which the bound is as good as it needs to be, or can be."""
    dimension = len(target.names)
    radii = _RADII if dimension == 1 else np.append(_RADII[:-1:2], FAR)

    @cache
    def bounds(parts: int, block: int) -> dict[float, float]:
        some = _blocks(target, radii, parts)[block]
        return dict(zip(some.tolist(), outside(target, some, parts), strict=True))

    parts, furthest = 0, math.inf
    for finer in fineness(target):
        bound = bounds(finer, len(_blocks(target, radii, finer)) - 1)[FAR]
        if parts and bound > furthest - 0.1 * (furthest - best.value):
            break  # finer directions hardly help
        parts, furthest = finer, bound
        if furthest <= best.enough:
            break
    if furthest == math.inf:
        return _Tail(_BOX_RADIUS, math.inf)
    goal = max(best.enough, replace(best, value=furthest).enough)
    blocks = range(len(_blocks(target, radii, parts)))
    radius = next(r for block in blocks for r, bound in bounds(parts, block).items() if bound <= goal)
    thorough = faces(dimension, parts).shape[1] * target.rows <= 1024
    bound = outside(target, np.array([radius]), parts, RIGOROUS if thorough else QUICK)[0]
    return _Tail(2 * radius, float(bound), thorough)  # twice, so that no maximiser is at the very edge


def _searched(target: Target, best: Incumbent, beyond: _Tail, cap: float, locate: bool) -> Supremum:
    dimension, radius, tail = len(target.names), beyond.radius, beyond.bound
    boxes = shells(dimension, min(radius / 16, 2.0**-8 if dimension == 1 else 1), radius)
    if tail == math.inf and cap == math.inf:  # only the cube can be certified, so forget the points beyond it
        known, best = best, Incumbent(-math.inf, np.zeros(dimension), best.negligible)
    else:
        known = best
    found = maximise(target, boxes, best, cap, min(tail, cap) if known is best else -math.inf, locate)
    attained = target.at(np.array([best.point, known.point]), RIGOROUS)[0]
    high = min(max(found.high, tail), cap)
    method = "interval branch and bound" + ", confirmed in Arb" * (found.confirmed and beyond.confirmed)
    if found.high == math.inf:
        place = ", ".join(
            f"{v:.6g}" for v in found.candidates[0, np.abs(found.candidates[0]).sum(1).argmin()]
        )
        reason = f"no finite bound was found; it may be singular near x = {place}"
    else:
        reason = f"its growth at infinity is not known, so it is bounded only for |x_j| ≤ {radius:g}"
    constant = at_most(attained.max(), high, method, reason)
    if not constant.certified and found.high < math.inf:
        constant = replace(constant, box=Box(radius, float(attained[0]), found.high))
    inside = tail <= attained[0] and found.high < math.inf and np.abs(best.point).max() <= radius
    return Supremum(constant, (best, known)[attained.argmax()].point, found.candidates if inside else None)


def with_known_ranges(node: Node, names: tuple[str, ...]) -> Node:
    """The same function, with the ranges of some parts attached.

    Wide intervals lose the phases of waves, and the decay of a function of a·x in directions across a.
    Such parts are functions of one variable, whose range a search can find.
    """
    degrees = dict.fromkeys(names, 1)

    def kind(part: Node) -> Hashable | None:
        """The same for parts that together are still periodic, or still a function of one a·x."""
        if len(names) == 1:
            found = frequency(part, names[0])
            return found[1] if found and part.variables == {names[0]} else None
        shape = ridge(part, names)
        return direction(shape[0], names) if shape and shape[1].variables == {U.name} else None

    def clipped(part: Node) -> Node:
        shape = ridge(part, names) if degree(part, degrees) == math.inf else None
        if shape is None or shape[1].variables != {U.name} or part.op in ("sin", "cos"):
            return part
        if len(names) == 1 and not _period(Target(shape[1], (U.name,), {})):
            return part
        high, low = profile_supremum(shape[1]).constant.high, -profile_supremum(-shape[1]).constant.high
        return apply("clip", part, number(low), number(high)) if math.isfinite(high - low) else part

    @cache
    def visit(part: Node) -> Node:
        if degree(part, degrees) < math.inf:
            return part
        if kind(part) is not None and (whole := clipped(part)) is not part:
            return whole
        if part.op not in ("sum", "product"):
            return rebuilt(part, [visit(arg) for arg in part.args])
        if part.op == "sum":
            join, members = (
                total,
                [term * weight for weight, term in terms(part)[0]] + [number(part.weights[-1])],
            )
        else:
            join, members = _multiplied, [base**power for base, power in factors(part)]
        groups: dict[Hashable, list[Node]] = {}
        for member in members:
            is_polynomial_term = part.op == "sum" and degree(member, degrees) < math.inf
            groups.setdefault(None if is_polynomial_term else kind(member), []).append(member)
        apart = [
            rebuilt(m, [visit(arg) for arg in m.args]) if m.op == part.op else visit(m)
            for m in groups.pop(None, [])
        ]
        return join([*apart, *(clipped(join(group)) for group in groups.values())])

    return visit(node)


def _multiplied(nodes: Iterable[Node]) -> Node:
    return product((node, 1) for node in nodes)
