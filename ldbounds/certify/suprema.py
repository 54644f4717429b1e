"""The supremum over all of R^d, for d ≤ 3: a bound on the tails, and branch and bound inside them."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from ldbounds.certify import intervals as iv
from ldbounds.certify.constant import Box, Constant, at_most, unbounded
from ldbounds.certify.patterns import U, direction, frequency, ridge, split_weight, waves
from ldbounds.certify.search import QUICK, RIGOROUS, Boxes, Incumbent, Target, maximise, scattered, shells
from ldbounds.certify.tails import FAR, escape, faces, outside, rays
from ldbounds.objectives.graph import Node, Program, apply, combination, degree, number, rebuilt, terms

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
        constant = at_most(*target.at(origin[None], RIGOROUS)[:, 0], "exact", "it overflows")
        return Supremum(constant, origin, np.zeros((2, 1, len(names))))
    best = _probed(target, start)
    if period := _period(target):
        result = _searched(target, best, period, -math.inf, cap, locate)
        return replace(result, constant=replace(result.constant, box=None))
    radius, tail = _tail(target, best)
    if tail == math.inf and (heading := escape(target)) is not None:
        ray = f"t·({', '.join(f'{v:g}' for v in heading)})"
        towards = f"x → {'-' if heading[0] < 0 else ''}∞" if len(names) == 1 else f"t → ∞ along x = {ray}"
        return Supremum(unbounded(f"it is unbounded as {towards}"), best.point)
    result = _searched(target, best, radius, tail, cap, locate)
    # A bound on the tails that is not yet attained may be approached further out.
    for wider in (32, 1024) if len(names) == 1 and waves(node, names) and radius < 2**20 else ():
        if best.enough < tail < math.inf and result.constant.high <= tail:
            result = _searched(target, best, radius * wider, tail, cap, locate)
    return result


@lru_cache(maxsize=4096)
def profile_supremum(profile: Node) -> Supremum:
    """The supremum of a function of U alone."""
    return supremum(profile, (U.name,))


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
    best = Incumbent(-math.inf, points[0], 1e-15 * near.max(initial=0))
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


def _tail(target: Target, best: Incumbent) -> tuple[float, float]:
    """The least radius outside which the bound is as good as it needs to be or can be, and that bound."""
    node, dimension = target.node, len(target.names)
    if dimension > 1 or len(waves(node, target.names)) > 0:
        node = with_known_ranges(node, target.names)
    parts, furthest = 0, math.inf
    for finer in fineness(target):
        bound = outside(node, target, _RADII[-1:], finer)[0]
        if parts and bound > furthest - 0.1 * (furthest - best.value):
            break  # finer directions hardly help
        parts, furthest = finer, bound
        if furthest <= best.enough:
            break
    if furthest == math.inf:
        return _BOX_RADIUS, math.inf
    goal = max(best.enough, replace(best, value=furthest).enough)
    radius, radii = FAR, _RADII if dimension == 1 else _RADII[::2]
    at_once = max(1, 1024 // (faces(dimension, parts).shape[1] * target.rows))
    for first in range(0, len(radii), at_once):
        some = radii[first : first + at_once]
        if (good := outside(node, target, some, parts) <= goal).any():
            radius = some[good].min()
            break
    radius = min(2 * radius, FAR)  # so that a maximiser is not at the very edge
    thorough = faces(dimension, parts).shape[1] * target.rows <= 1024
    return radius, outside(node, target, np.array([radius]), parts, RIGOROUS if thorough else QUICK)[0]


def _searched(
    target: Target, best: Incumbent, radius: float, tail: float, cap: float, locate: bool
) -> Supremum:
    dimension = len(target.names)
    boxes = shells(dimension, min(radius / 16, 2.0**-8 if dimension == 1 else 1), radius)
    if tail == math.inf and cap == math.inf:  # only the cube can be certified, so forget the points beyond it
        known, best = best, Incumbent(-math.inf, np.zeros(dimension), best.negligible)
    else:
        known = best
    found = maximise(target, boxes, best, cap, min(tail, cap) if known is best else -math.inf, locate)
    attained = target.at(np.array([best.point, known.point]), RIGOROUS)[0]
    high = min(max(found.high, tail), cap)
    method = f"interval branch and bound, {'all' if found.confirmed else 'the lower end'} confirmed in Arb"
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
    """The same function, with the ranges of some parts attached for the envelopes to use.

    Envelopes alone lose the phases of waves, and the decay of a function of a·x in directions across a.
    Such parts are functions of one variable, whose range a search can find.
    """
    degrees = dict.fromkeys(names, 1)

    def kind(part: Node) -> Hashable | None:
        if degree(part, degrees) < math.inf:
            return None
        if len(names) == 1:
            found = frequency(part, names[0])
            return found[1] if found and part.variables == {names[0]} else None
        shape = ridge(part, names)
        return direction(shape[0], names) if shape and shape[1].variables == {U.name} else None

    def clipped(part: Node) -> Node:
        shape = ridge(part, names)
        if shape is None or shape[1].variables != {U.name} or part.op in ("sin", "cos"):
            return part
        if len(names) == 1 and not _period(Target(shape[1], (U.name,), {})):
            return part
        high, low = profile_supremum(shape[1]).constant.high, -profile_supremum(-shape[1]).constant.high
        return apply("clip", part, number(low), number(high)) if math.isfinite(high - low) else part

    @cache
    def visit(part: Node) -> Node:
        if part.variables.isdisjoint(names) or not part.args:
            return part
        weight, core = split_weight(part, names)
        if kind(core) is not None:
            return weight * clipped(core)
        if part.op != "sum":
            return rebuilt(part, [visit(arg) for arg in part.args])
        pairs, constant = terms(part)
        groups: dict[Hashable, list] = {}
        for pair in pairs:
            groups.setdefault(kind(pair[1]), []).append(pair)
        alone = [(weight, visit(term)) for weight, term in groups.pop(None, [])]
        for group in groups.values():
            alone.append(
                (group[0][0], clipped(group[0][1])) if len(group) == 1 else (1, clipped(combination(group)))
            )
        return combination(alone, constant)

    return visit(node)
