"""Curves once they have been measured, and the exponents that they show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ldbounds.checks.certificates import Skipped
from ldbounds.checks.conditions import unspecified
from ldbounds.checks.measuring import MAX_WORK, Lab, Measurement
from ldbounds.checks.points import Point, Setting
from ldbounds.checks.sweeps import CONDITION, SCALES, Curve

LABELS = {
    "x-scale": r"\text{scale of } x",
    "F-scale": r"\text{scale of } F",
    CONDITION: r"\text{condition number}",
}
"""LaTeX for the keys of curves that are not settings."""


@dataclass(frozen=True, eq=False)
class Sample:
    x: float
    point: Point
    measured: Measurement


@dataclass(eq=False)
class Track:
    curve: Curve
    samples: list[Sample] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def label(self) -> str:
        """LaTeX for what varies."""
        key = self.curve.key or ""
        return LABELS.get(key) or self.curve.base.paper.label(key)

    @property
    def open_ends(self) -> tuple[int, ...]:
        """The directions in which the varied value has no limit: 1 is upwards, -1 towards zero."""
        key = self.curve.key
        if key in (*SCALES, "inverse-temperature"):
            return (1, -1)
        variable = self.curve.base.paper.variables.get(key or "")
        is_small = key in ("step-size", "accuracy") or (variable and variable.role == "small")
        return () if key is None else (-1,) if is_small else (1,)


def follow(
    lab: Lab, curves: Sequence[Curve], quantity: str, tests: int, max_work: float = MAX_WORK
) -> list[Track]:
    """Measure each point of each curve that meets the claim's assumptions."""
    tracks = [Track(curve) for curve in curves]
    admitted = []
    for track in tracks:
        for value in track.curve.values:
            try:
                admitted.append((track, *_admit(track.curve, value)))
            except Skipped as skipped:
                track.skipped.append(skipped)
    measured = lab.measure([point for _, _, point in admitted], quantity, tests, max_work)
    for (track, x, point), result in zip(admitted, measured, strict=True):
        if isinstance(result, Skipped):
            track.skipped.append(result)
        else:
            track.samples.append(Sample(x, point, result))
    for track in tracks:
        track.samples = sorted({sample.x: sample for sample in track.samples}.values(), key=lambda s: s.x)
    return tracks


def _admit(curve: Curve, value: Setting) -> tuple[float, Point]:
    point = curve.point(value)
    point.require_properties()
    point.require_conditions()
    assert point.claim
    # Find every value of the bound now, so that a missing one skips the point before it is measured.
    if constants := unspecified(point.paper, point.claim):
        point.symbol_values(point.bound_expr, {variable.name: math.nan for variable in constants})
    else:
        point.bound()
    return (float(value) if curve.key in (None, *LABELS) else point[curve.key or ""]), point


def exponent(first: tuple[float, Measurement], last: tuple[float, Measurement]) -> tuple[float, float, float]:
    """The p for which a quantity goes as x^p between two resolved points, with the ends of its interval."""
    (x1, y1), (x2, y2) = first, last
    span = math.log(x2 / x1)
    low, high = sorted((math.log(y2.low / y1.high) / span, math.log(y2.high / y1.low) / span))
    return math.log(y2.value / y1.value) / span, low, high


def exponent_window(track: Track) -> tuple[Sample, Sample] | None:
    """The ends of the last three well-resolved points towards the track's first open end."""
    usable = [s for s in track.samples if s.x > 0 and s.measured.low > s.measured.value / 2]
    window = usable[:: track.open_ends[0]][-3:] if track.open_ends else []
    return (window[0], window[-1]) if len(window) > 1 else None
