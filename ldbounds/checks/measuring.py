"""The true value of a quantity: exactly where a method exists, else by simulation."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ldbounds import exact, simulation
from ldbounds.checks import certificates
from ldbounds.checks.certificates import Skipped
from ldbounds.checks.points import Point
from ldbounds.checks.runs import Run, run_at
from ldbounds.errors import InputError
from ldbounds.papers.vocabulary import QUANTITIES

SAFETY = 10
"""Numerical error estimates are multiplied by this before they may decide anything."""
MAX_WORK = 2e10
"""The most chain-steps times coordinates times components that one run may take."""
MAX_RUNNING_STEPS = 20_000
"""The most steps for a quantity that looks at every iterate."""
LAW_QUANTITIES = ("I1", "I2", "I3", "W2", "KL", "TV")
RUNNING = {
    "least-gradient": np.minimum.accumulate,
    "mean-gradient": lambda v: np.cumsum(v) / np.arange(1, len(v) + 1),
}
OBSERVABLES = {
    "error": "value",
    "previous-error": "value",
    "average-error": "average-value",
    "gap": "value",
} | dict.fromkeys(RUNNING, "gradient")
"""What the sampler calls each quantity's observable, where the name differs."""


class Diverged(Skipped):
    """Chains left the range of floating point, which no finite bound allows for."""


@dataclass(frozen=True)
class Measurement:
    """The true value lies in [low, high]: for a simulation, at the level asked for over all its tests."""

    value: float
    low: float
    high: float
    method: str
    stderr: float = 0.0

    @property
    def is_resolved(self) -> bool:
        """Whether the value is told apart from zero."""
        return self.low > 0

    def times(self, factor: float) -> "Measurement":
        return Measurement(
            self.value * factor, self.low * factor, self.high * factor, self.method, self.stderr * factor
        )


@dataclass(frozen=True)
class Samples:
    """A quantity's observable at some steps, with its numerical and its standard error."""

    value: np.ndarray
    error: np.ndarray
    stderr: np.ndarray
    method: str
    diverged: np.ndarray
    skewness: np.ndarray | float = 0.0

    @classmethod
    def of(cls, measured: Sequence[exact.Measured]) -> "Samples":
        value, error = np.array([[one.value, one.error] for one in measured]).T
        return cls(value, error, np.zeros(len(value)), measured[0].method, ~np.isfinite(value + error))


@dataclass
class Lab:
    """Measures points, and remembers what it has computed."""

    seed: int = 0
    cache: Path | None = None
    scheduler: str | None = None
    done: dict[tuple[Run, tuple[int, ...]], Samples | Skipped] = field(default_factory=dict)

    def measure(
        self, points: Sequence[Point], quantity: str, tests: int, max_work: float = MAX_WORK
    ) -> list[Measurement | Skipped]:
        """The quantity at each point. `tests` is the number of comparisons that share the error level."""
        results: dict[int, Measurement | Skipped] = {}
        groups: dict[Run, dict[int, int]] = defaultdict(dict)
        for index, point in enumerate(points):
            try:
                steps = int(point["steps"]) if QUANTITIES[quantity].uses_steps else 0
                if (steps := steps - QUANTITIES[quantity].lag) < 0:
                    raise Skipped(f"{quantity} needs at least one step")
                if quantity in RUNNING and not 0 < steps <= MAX_RUNNING_STEPS:
                    raise Skipped(f"{quantity} is measured for 1 to {MAX_RUNNING_STEPS} steps")
                groups[run_at(point, quantity)][index] = steps
            except Skipped as skipped:
                results[index] = skipped
        wanted = {run: _checkpoints(quantity, list(members.values())) for run, members in groups.items()}
        self._compute([item for item in wanted.items() if item not in self.done], max_work)
        for run, members in groups.items():
            samples = self.done.get((run, wanted[run])) or Skipped("the simulation would take too long")
            found = _measurements(run, wanted[run], samples, tests) if isinstance(samples, Samples) else {}
            for index, steps in members.items():
                result = samples if isinstance(samples, Skipped) else found[steps]
                factor = points[index].factor(QUANTITIES[quantity].unit)
                results[index] = result.times(factor) if isinstance(result, Measurement) else result
        return [results[index] for index in range(len(points))]

    def _compute(self, requests: list[tuple[Run, tuple[int, ...]]], max_work: float) -> None:
        jobs = {}
        for run, steps in requests:
            try:
                if samples := _exactly(run, steps):
                    self.done[run, steps] = _less_minimum(run, samples)
                elif _work(run, steps) <= max_work:
                    jobs[run, steps] = self._job(run, steps)
            except Skipped as skipped:
                self.done[run, steps] = skipped
        simulations = (
            simulation.sweep(list(jobs.values()), cache=self.cache, scheduler=self.scheduler) if jobs else []
        )
        for (run, steps), result in zip(jobs, simulations, strict=True):
            try:
                self.done[run, steps] = _less_minimum(run, _sampled(run, steps, result))
            except Skipped as skipped:
                self.done[run, steps] = skipped

    def _job(self, run: Run, steps: tuple[int, ...]) -> simulation.Job:
        observable = OBSERVABLES.get(run.quantity, run.quantity)
        return simulation.Job(
            run.objective,
            run.algorithm,
            against=run.against,
            steps=max(steps[-1], 1),
            checkpoints=steps,
            chains=run.chains,
            seed=self.seed,
            quantities=(observable,),
            minimiser=certificates.minimiser(run.objective)[0] if "distance" in observable else None,
            **run.options(),
        )


def _checkpoints(quantity: str, steps: list[int]) -> tuple[int, ...]:
    return tuple(range(max(steps)) if quantity in RUNNING else sorted(set(steps)))


def _work(run: Run, steps: tuple[int, ...]) -> float:
    n = run.objective.components
    per_step = run.batch or n if run.algorithm.estimator != "coordinate" and not run.against else n
    return float(max(run.chains, 16) * run.objective.dimension * (steps[-1] * per_step + len(steps) * n))


def _exactly(run: Run, steps: tuple[int, ...]) -> Samples | None:
    """The observable by a closed form or the transfer operator, or None if it has to be simulated."""
    if "distance" in run.quantity:
        certificates.require(run.objective, "strongly-convex")
    try:
        if run.quantity in LAW_QUANTITIES:
            if not run.is_gld:
                raise exact.Unavailable(f"{run.quantity} is computed only for the step of GLD")
            return Samples.of(_from_law(run, steps))
        observable = OBSERVABLES.get(run.quantity, run.quantity)
        first, *second = (
            Samples.of(exact.moments(run.objective, one, steps=steps, quantity=observable, **run.options()))
            for one in filter(None, (run.algorithm, run.against))
        )
    except (exact.Unavailable, InputError) as reason:
        if run.quantity in LAW_QUANTITIES:
            raise Skipped(str(reason).rstrip(".")) from None
        return None
    for other in second:
        first = Samples(
            first.value - other.value,
            first.error + other.error,
            first.stderr,
            first.method,
            first.diverged | other.diverged,
        )
    return first


def _from_law(run: Run, steps: tuple[int, ...]) -> list[exact.Measured]:
    values = dict(run.parameters)
    if run.quantity == "I3":
        return [exact.model_error(run.objective, values["beta"])]
    chain = exact.chain(run.objective, values["beta"], values["eta"])
    if run.quantity == "I2":
        return [chain.discretisation_error]
    if run.quantity == "I1":
        return chain.mixing_error(run.start, steps)
    return chain.distance(run.quantity.lower(), run.start, steps)


def _sampled(run: Run, steps: tuple[int, ...], result: simulation.Simulation) -> Samples:
    estimate = result.estimates[OBSERVABLES.get(run.quantity, run.quantity)]
    places = np.searchsorted(result.steps, steps)
    value = np.asarray(estimate.mean, dtype=float)[places]
    stderr = np.asarray(estimate.stderr, dtype=float)[places] if run.chains > 1 else np.zeros(len(steps))
    size = 1 + np.abs(run.objective.value(np.array(run.start))) if run.against else 0
    error = 1e-13 * (np.abs(value) + size)
    if "distance" in run.quantity:
        radius = certificates.minimiser(run.objective)[1] + 1e-15 * np.linalg.norm(run.start)
        error += 2 * radius * np.sqrt(value) + radius**2
    elif "gradient" in run.quantity:
        error += 1e-26 * (1 + np.sum(run.objective.gradient(np.array(run.start)) ** 2))
    method = f"Monte Carlo, {run.chains} chains" if run.chains > 1 else "the deterministic run"
    return Samples(
        value,
        error,
        stderr,
        method,
        (np.asarray(result.diverged)[places] > 0) | ~np.isfinite(value + stderr),
        estimate.skewness[places],
    )


def _less_minimum(run: Run, samples: Samples) -> Samples:
    if not run.quantity.endswith("error"):
        return samples
    least = certificates.least_value(run.objective)
    rounding = 1e-15 * (1 + abs(float(run.objective.value(np.array(run.start)))))
    error = samples.error + least.radius / SAFETY + rounding
    return replace(samples, value=samples.value - least.value, error=error)


@np.errstate(invalid="ignore")
def _measurements(
    run: Run, steps: tuple[int, ...], samples: Samples, tests: int
) -> dict[int, Measurement | Skipped]:
    spread = SAFETY * samples.error
    if samples.stderr.any():
        spread = spread + simulation.margin(
            simulation.Estimate(samples.value, samples.stderr, np.asarray(samples.skewness)),
            run.chains,
            tests,
        )
    value = np.abs(samples.value)
    columns, diverged = [value, np.maximum(value - spread, 0), value + spread], samples.diverged
    if run.quantity in RUNNING:
        # After K steps these look back over the iterates 0 to K - 1.
        columns, diverged = [RUNNING[run.quantity](column) for column in columns], np.cumsum(diverged) > 0
        steps = tuple(step + 1 for step in steps)
    value, low, high = (column.tolist() for column in columns)
    return {
        step: Diverged(f"the run diverged within {step} steps")
        if diverged[i]
        else Measurement(value[i], low[i], high[i], samples.method, float(samples.stderr[i]))
        for i, step in enumerate(steps)
    }


def decay_rate(point: Point) -> Measurement:
    """The r for which |I1(k)| falls as exp(-r k).

    It is -log(1 - gap) unless F has no component along the slowest mode, so it is measured and compared.
    """
    return _decay_rate(run_at(point, "I1"))


@lru_cache(maxsize=1024)
def _decay_rate(run: Run) -> Measurement:
    values = dict(run.parameters)
    try:
        chain = exact.chain(run.objective, values["beta"], values["eta"])
        gap = chain.gap
        if not 10 * SAFETY * gap.error < gap.value < 1:
            raise Skipped("the spectral gap is not resolved")
        steps = sorted({2 * math.ceil(2.0**power / gap.value) for power in range(-12, 3)})
        errors = chain.mixing_error(run.start, steps)
    except (exact.Unavailable, InputError) as reason:
        raise Skipped(str(reason)) from None
    resolved = [
        (k, abs(one.value)) for k, one in zip(steps, errors, strict=True) if abs(one.value) > 1e3 * one.error
    ]
    if len(resolved) < 2 or resolved[-1][1] >= resolved[-2][1]:
        raise Skipped("I1 is too small to show its rate of decay")
    (early, first), (late, last) = resolved[-2:]
    rate, slowest = math.log(first / last) / (late - early), -math.log1p(-gap.value)
    if abs(rate / slowest - 1) < 0.02:
        error = SAFETY * gap.error / (1 - gap.value)
        return Measurement(slowest, slowest - error, slowest + error, "the spectral gap")
    return Measurement(rate, min(slowest, 0.8 * rate), 1.25 * rate, "the decay of I1")
