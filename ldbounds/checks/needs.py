"""The values that a bound's unspecified constants need in order to cover what was measured.

Constants move together by one number t > 0: those that raise the bound are t, and those that lower it
are 1/t. A bounded choice of constants exists exactly when a bounded t does.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import mpmath
import sympy
from scipy.optimize import brentq

from ldbounds.checks.certificates import Skipped
from ldbounds.checks.conditions import unspecified
from ldbounds.checks.measuring import decay_rate
from ldbounds.checks.points import Point
from ldbounds.checks.tracks import Sample
from ldbounds.papers import Variable

LOG_RANGE = 600
"""log t is sought within plus or minus this."""
LATE = 1e40
"""A number of steps by which only a bound's slowest term is left."""


class Demand(NamedTuple):
    """The least t that covers the low end, the estimate and the high end of a measurement."""

    low: float
    value: float
    high: float


@dataclass
class Need:
    """Constants that move together. `signs` is 1 for one that raises the bound, and -1 otherwise."""

    variables: list[Variable]
    signs: dict[str, int]
    caps: dict[str, float]
    compute: Callable[[Sample], Demand]
    demands: dict[Sample, Demand] = field(default_factory=dict)

    @property
    def is_absolute(self) -> bool:
        return not any(variable.depends_on for variable in self.variables)

    def constants(self, t: float) -> dict[str, float]:
        t = min(max(t, math.exp(-LOG_RANGE)), math.exp(LOG_RANGE))
        return {name: min(t**sign, self.caps[name]) for name, sign in self.signs.items()}

    def _computed(self, sample: Sample) -> Demand:
        if sample not in self.demands:
            try:
                self.demands[sample] = self.compute(sample)
            except Skipped:
                self.demands[sample] = Demand(0, 0, math.inf)
        return self.demands[sample]

    def demand(self, sample: Sample) -> Demand | None:
        """None where the measurement demands nothing, or cannot be told from zero."""
        return found if (found := self._computed(sample)).low > 0 else None

    def ceiling(self, sample: Sample) -> float:
        """A t that certainly covers the sample."""
        return self._computed(sample).high

    def most(self, samples: Sequence[Sample]) -> Demand | None:
        demands = [demand for sample in samples if (demand := self.demand(sample))]
        return Demand(*map(max, zip(*demands, strict=True))) if demands else None

    def group(self, sample: Sample) -> tuple[object, ...]:
        """Equal for the samples among which these constants are not allowed to vary."""
        point = sample.point
        allowed = sorted(set().union(*(variable.depends_on for variable in self.variables)))
        return tuple(
            (point.objective.key, point.scale) if name == "objective" else _value_or_none(point, name)
            for name in allowed
        )


def _value_or_none(point: Point, name: str) -> object:
    try:
        return f"{point[point.paper.variables[name].key]:.6e}"
    except Skipped:
        # Unknown, so it may differ from every other point's.
        return point


def _least(increasing: Callable[[float], mpmath.mpf], target: float) -> float:
    """The least t at which an increasing function reaches `target`: 0 if it always does, inf if never."""
    if target <= 0:
        return 0.0

    def excess(log_t: float) -> float:
        value = increasing(math.exp(log_t))
        return float(min(max(mpmath.log(value / target), -1e4), 1e4)) if value > 0 else -1e4

    if excess(-LOG_RANGE) >= 0:
        return 0.0
    if excess(LOG_RANGE) < 0:
        return math.inf
    return math.exp(brentq(excess, -LOG_RANGE, LOG_RANGE, xtol=1e-10, maxiter=500))


def _demand(increasing: Callable[[float], mpmath.mpf], low: float, value: float, high: float) -> Demand:
    """The least t for each of three targets. They are often so near that one search settles them all."""
    t = _least(increasing, value)
    below, above = t * (1 - 1e-8), t * (1 + 1e-8)
    if 0 < t < math.inf and increasing(below) < low and increasing(above) >= high:
        return Demand(below, t, above)
    return Demand(_least(increasing, low), t, _least(increasing, high))


class Fit:
    """The needs of one claim.

    A constant in the exponential rate of a bound on I1 is limited by the true rate of decay alone, since
    no factor in front makes up for too fast a rate. It is settled first, and the others given it.
    """

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        point = samples[0].point
        assert point.claim
        variables = unspecified(point.paper, point.claim)
        self.neutral = {v.name: min(1.0, (v.below or math.inf) / 2) for v in variables}
        self.rate_expr = self._rate_expr(point) if point.claim.quantity == "I1" else None
        in_rate = [v for v in variables if self._sets_rate(point, v)]
        self.rate = self._need(in_rate, self._rate_demand) if in_rate else None
        others = [variable for variable in variables if variable not in in_rate]
        self.size = self._need(others, self._size_demand) if others else None
        self.needs = [need for need in (self.rate, self.size) if need]
        self._rates: dict[tuple[object, ...], Demand | None] = {}

    @staticmethod
    def _rate_expr(point: Point) -> sympy.Expr | None:
        steps = next(point.paper.meaning("steps"), None)
        if steps is None or point.bound_expr.has(sympy.Sum, sympy.floor, sympy.ceiling, sympy.Min, sympy.Max):
            return None
        return -point.bound_expr.diff(steps.symbol) / point.bound_expr

    def _bound_rate(self, point: Point, constants: Mapping[str, float]) -> mpmath.mpf:
        return point.changed({"steps": LATE}).evaluate(self.rate_expr, self.neutral | dict(constants))

    def _sets_rate(self, point: Point, variable: Variable) -> bool:
        if self.rate_expr is None:
            return False
        rates = [self._bound_rate(point, {variable.name: self.neutral[variable.name] * f}) for f in (1, 0.5)]
        return min(rates) * LATE > 1e3 and abs(rates[0] / rates[1] - 1) > 1e-6

    def _need(self, variables: list[Variable], compute: Callable[[Sample], Demand]) -> Need:
        signs, caps = {}, {}
        for variable in variables:
            # A constant in a contraction factor may lower the bound only while it is small.
            for cap in (variable.below or math.inf, min(variable.below or 1.0, 1.0)):
                if (sign := self._sign(variable.name, cap)) and (
                    sign < 0 or cap == (variable.below or math.inf)
                ):
                    signs[variable.name], caps[variable.name] = sign, cap
                    break
            else:
                raise Skipped(f"the bound is not monotone in ${variable.latex}$. Limit it with `below`")
        return Need(variables, signs, caps, compute)

    def _sign(self, name: str, cap: float) -> int:
        """1 if the bound rises with the constant at every sample tried, -1 if it falls, else 0."""
        trials = sorted({min(value, cap) for value in (1e-9, 1e-3, 0.1, 0.5, 1.0, 10.0, 1e3, 1e9)})
        signs = set()
        for sample in self.samples[:: len(self.samples) // 6 + 1]:
            try:
                bounds = [sample.point.bound(self.neutral | {name: value}) for value in trials]
            except Skipped:
                return 0
            # Where the bound is never positive, no value helps, whichever way it moves.
            bounds = bounds if max(bounds) > 0 else []
            signs |= {int(mpmath.sign(b - a)) for a, b in pairwise(bounds) if abs(b - a) > 1e-12 * abs(a)}
        return 0 if len(signs) > 1 else next(iter(signs), 1)

    def _rate_demand(self, sample: Sample) -> Demand:
        need, true = self.rate, decay_rate(sample.point)
        assert need

        def time_scale(t: float) -> mpmath.mpf:
            rate = self._bound_rate(sample.point, need.constants(t))
            return 1 / rate if rate > 0 else mpmath.inf

        return _demand(time_scale, 1 / true.high, 1 / true.value, 1 / true.low)

    def rate_constants(self, sample: Sample) -> dict[str, float]:
        """The rate's constants, as far as all samples among which they may not vary allow."""
        if not (need := self.rate):
            return {}
        if (group := need.group(sample)) not in self._rates:
            self._rates[group] = need.most([s for s in self.samples if need.group(s) == group])
        demands = [demand.high for demand in (self._rates[group], need.demand(sample)) if demand]
        if not demands:
            raise Skipped("the rate of decay could not be measured")
        return need.constants(max(demands))

    def _size_demand(self, sample: Sample) -> Demand:
        need, fixed, measured = self.size, self.rate_constants(sample), sample.measured
        assert need

        def bound(t: float) -> mpmath.mpf:
            return sample.point.bound(fixed | need.constants(t))

        return _demand(bound, measured.low, measured.value, measured.high)

    def constants(self, sample: Sample, among: Sequence[Sample]) -> dict[str, float]:
        """Values for every constant: the least that cover `among`, and all samples tied to `sample`."""
        if not (need := self.size):
            return self.rate_constants(sample)
        group = need.group(sample)
        most = need.most([*among, *(s for s in self.samples if need.group(s) == group)])
        if most is None:
            raise Skipped("nothing measured here needs any value of the constants")
        return self.rate_constants(sample) | need.constants(most.value)
