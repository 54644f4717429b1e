"""Curves of points at which to test a claim, and those that the paper's own sweeps give."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ldbounds.checks.certificates import Skipped
from ldbounds.checks.families import ill_conditioned
from ldbounds.checks.points import Point, Setting
from ldbounds.checks.settings import admitted, relevant_keys
from ldbounds.errors import InputError
from ldbounds.papers import Claim, Paper, Sweep
from ldbounds.papers.names import with_step

SCALES = ("x-scale", "F-scale")
"""The keys of curves along which F(x) becomes F(x/s), or a F(x)."""
CONDITION = "condition-number"
"""The key of a curve through ever worse conditioned quadratics."""


@dataclass(frozen=True)
class Curve:
    """Points that differ from `base` in one setting, in ascending order. Without a `key`, `base` alone."""

    sweep: str
    source: str | None
    """The objective's name, from which it can be built again in another dimension."""
    base: Point
    key: str | None
    values: list[Setting]
    free: tuple[str, ...] = ()
    """The settings that may give way, where a point would otherwise break a condition."""
    pace: float | None = None
    """If given, steps times step size is kept at 1/M times the condition number to this power."""
    failure: Skipped | None = None
    """Why no settings meet the claim's conditions on this objective."""

    def point(self, value: Setting) -> Point:
        if self.failure:
            raise self.failure
        if self.key is None:
            return self.base
        if self.key in SCALES:
            return self.base.rescaled(*(float(value) if key == self.key else 1.0 for key in SCALES))
        point = self._moved(self.key, value)
        others = [key for key in self.free if key != self.key]
        return admitted(point, others) if others and not point.is_admissible() else point

    def _moved(self, key: str, value: Setting) -> Point:
        if key == CONDITION:
            function = ill_conditioned(float(value), self.base.objective.components > 1)
            # Both directions then hold the same share of the error at the start.
            point = self.base.changed({}, function=function, start=(2.0, 2 * math.sqrt(value)))
        elif key == "dimension":
            try:
                return self.base.changed(
                    {}, function=self.base.paper.objective(self.source or "", int(value))
                )
            except InputError as error:
                raise Skipped(str(error)) from None
        else:
            point = self.base.changed({key: value})
        if self.pace is None or "steps" not in self.free:
            return point
        time = value**self.pace if key == CONDITION else point.natural_step()
        return point.changed({"steps": float(math.ceil(time / point["step-size"]))})


def base_point(
    paper: Paper, claim: Claim | None, sweep: Sweep, overrides: Mapping[str, Setting] = {}
) -> Point:
    settings = {**sweep.at, **overrides}
    dimension = settings.get("dimension", sweep.vary.get("dimension", [None])[0])
    method = claim.algorithm if claim else None
    if method and sweep.section.step:
        method = with_step(paper, method, sweep.section.step)
    objective = paper.objective(sweep.section.objective, int(dimension) if dimension else None)
    return Point(paper, claim, objective, tuple(sweep.section.start), settings, method, sweep.section.chains)


def paper_curves(
    paper: Paper, claim: Claim, overrides: Mapping[str, Setting], start: tuple[float, ...] | None
) -> Iterator[Curve]:
    """The curves of the sweeps that the claim names. A setting in `overrides` is not varied."""
    relevant = relevant_keys(paper, claim)
    for sweep in (paper.sweeps[name] for name in claim.section.sweeps):
        base = base_point(paper, claim, sweep, overrides)
        base = base.changed({}, start=start or base.start)
        keys = [key for key in sweep.vary if key in relevant and key not in overrides]
        for key in keys:
            yield Curve(sweep.name, sweep.section.objective, base, key, list(sweep.vary[key]))
        if not keys:
            yield Curve(sweep.name, sweep.section.objective, base, None, [1.0])
