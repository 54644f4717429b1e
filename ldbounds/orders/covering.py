"""Covering the domain with regions, by crossing the walls of those found so far."""

import random
from collections import defaultdict
from collections.abc import Callable

from ldbounds.orders.cones import Vector, dot, primitive
from ldbounds.orders.monomials import Monomial, Undecided
from ldbounds.orders.scale import FAR, Region, Scale

MAX_REGIONS = 500
Conditions = tuple[Monomial, ...]


def cover(scale: Scale, region_at: Callable[[Vector], Conditions | None]) -> None:
    """Call `region_at` until the regions that it returns cover the domain.

    It returns a region that holds the point, or None if the point is not generic. A gap would border on a
    wall of some region, so the domain is covered once each wall is covered by regions that reach beyond it.
    """
    domain, generator = scale.everywhere(), random.Random(0)
    found: list[Conditions] = []
    forms: dict[Conditions, list[Vector]] = {}
    behind: dict[Vector, list[Conditions]] = defaultdict(list)

    def inside(region: Region) -> Vector:
        weights = [generator.randrange(1, FAR) for _ in region.cone.rays]
        return tuple(dot(weights, [ray[i] for ray in region.cone.rays]) for i in range(len(scale.atoms)))

    def locate(point: Vector, likely: list[Conditions]) -> Conditions | None:
        for conditions in (*likely, *found):
            if all(dot(form, point) <= 0 for form in forms[conditions]):
                return conditions
        if (new := region_at(point)) is not None:
            found.append(new)
            forms[new] = [primitive(scale.form(wall)) for wall in new]
            for form in forms[new]:
                behind[tuple(-entry for entry in form)].append(new)
        return new

    while not found:
        locate(inside(domain), [])
    for conditions in found:
        region = domain.meet(conditions)
        assert region
        for wall, form in zip(conditions, forms[conditions], strict=True):
            reverse = wall**-1
            beyond, uncovered, nearness = domain.meet([reverse]), [region.narrow(reverse)], FAR**4
            while uncovered and beyond:
                if len(found) > MAX_REGIONS:
                    raise Undecided("The answer", f"has over {MAX_REGIONS} regimes, which is the limit")
                pairs = zip(inside(uncovered[-1]), inside(beyond), strict=True)
                neighbour = locate(tuple(nearness * on + off for on, off in pairs), behind[form])
                if neighbour is None or uncovered[-1].meet(neighbour) is None:
                    nearness *= FAR
                else:
                    uncovered[-1:] = uncovered[-1].minus(neighbour)
