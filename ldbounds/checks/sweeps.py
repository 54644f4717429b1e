"""The points at which a claim is tested: the paper's own sweeps, or default ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ldbounds.algorithms import algorithm
from ldbounds.checks import certificates
from ldbounds.checks.certificates import Skipped
from ldbounds.checks.families import shapes
from ldbounds.checks.points import Point, Setting, fixed_settings, unspecified
from ldbounds.checks.runs import run_keys
from ldbounds.errors import InputError
from ldbounds.objectives import BUILT_IN, Objective, is_quadratic
from ldbounds.papers import Claim, Paper, Sweep

DEFAULT_OBJECTIVES = 2
LONG_RUN = 1e12
DEFAULT_START = (2.0,)
DEFAULT_VALUES: dict[str, list[float]] = {
    "steps": [1, 3, 10, 30, 100, 300, 1000],
    "inverse-temperature": [0.5, 1, 2, 4, 8],
    "dimension": [1, 2, 4, 8, 16],
    "batch-size": [1, 2, 4, 8, 16],
    "epoch-length": [2, 4, 8, 16, 32],
    "accuracy": [0.3, 0.1, 0.03],
}
STEP_GRID = 0.93 ** np.arange(-13, 147)
"""Step sizes in units of 1/M, from beyond the edge of stability downwards."""


@dataclass(frozen=True)
class Curve:
    """Points that differ from `base` in one setting, in ascending order. Without a `key`, `base` alone."""

    sweep: str
    source: str | None
    """The objective's name, from which it can be built again in another dimension."""
    base: Point
    key: str | None
    values: list[Setting]

    def point(self, value: Setting) -> Point:
        if self.key is None:
            return self.base
        if self.key == "x-scale":
            return self.base.rescaled(float(value), 1)
        if self.key == "F-scale":
            return self.base.rescaled(1, float(value))
        if self.key == "dimension":
            try:
                return self.base.changed(
                    {}, function=self.base.paper.objective(self.source or "", int(value))
                )
            except InputError as error:
                raise Skipped(str(error)) from None
        return self.base.changed({self.key: value})


def relevant_keys(paper: Paper, claim: Claim) -> list[str]:
    """The settings that the claim leaves free, and on which its quantity or its bound depends."""
    assert claim.quantity
    keys = run_keys(
        paper, claim.quantity, [one for one in (claim.algorithm or algorithm("gld"), claim.against) if one]
    )
    sides = [claim.bound, *(side for c in claim.where for side in (c.left, c.right))]
    names = {s.name for side in sides for s in paper.expand(side).free_symbols}
    keys += [v.means or name for name, v in paper.variables.items() if name in names]
    # Where a paper has no symbol for these, its claims are about one sample at a time and a target exp(-F).
    unnamed = {key for key in ("batch-size", "inverse-temperature") if not any(paper.meaning(key))}
    return [key for key in dict.fromkeys(keys) if key not in unnamed | fixed_settings(paper, claim).keys()]


def base_point(
    paper: Paper, claim: Claim | None, sweep: Sweep, overrides: Mapping[str, Setting] = {}
) -> Point:
    settings = {**sweep.at, **overrides}
    dimension = settings.get("dimension", sweep.vary.get("dimension", [None])[0])
    method = claim.algorithm if claim else None
    if method and sweep.section.step:
        method = method.with_step(sweep.section.step)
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


def admissible_steps(point: Point) -> list[float]:
    """The step sizes on a fine grid that meet the claim's conditions, the largest first."""
    steps = (STEP_GRID * point.natural_step()).tolist()
    if not point.claim or not point.claim.where:
        return steps
    return [step for step in steps if point.changed({"step-size": step}).broken_condition() is None]


def _admitted(base: Point, relevant: list[str]) -> tuple[Point, list[float]]:
    """`base` with a step size and a number of steps that meet the conditions, and other such step sizes."""
    free = [
        key
        for key in ("step-size", "steps", "inverse-temperature")
        if key in relevant and key not in base.settings
    ]
    changes: list[dict[str, float]] = [{}]
    changes += [{"steps": 10.0**power} for power in range(3, 7) if "steps" in free]
    changes += [{"inverse-temperature": beta} for beta in (4.0, 16.0, 64.0) if "inverse-temperature" in free]
    for point in map(base.changed, changes):
        if "step-size" not in free:
            if point.broken_condition() is None:
                return point, []
        elif steps := admissible_steps(point):
            stable = [step for step in steps if step <= point.natural_step()] or steps
            chosen = stable[: 6 * 9 : 9] if len(stable) > 18 else stable[:: max(len(stable) // 5, 1)]
            return point.changed({"step-size": chosen[min(1, len(chosen) - 1)]}), chosen
    return base, []


def _candidates(paper: Paper, claim: Claim) -> Iterator[tuple[str | None, Objective]]:
    """The paper's objectives, then those others on which the claim's algorithm is not a plainer one."""
    yield from ((name, paper.objective(name)) for name in paper.file.objectives)
    estimator = claim.algorithm.estimator if claim.algorithm else "full"
    needs_sum = estimator in ("minibatch", "variance-reduced")
    built_in = ((name, paper.objective(name)) for name in BUILT_IN)
    for name, objective in (*built_in, *((None, shape.objective()) for shape in shapes(needs_sum))):
        if objective.dimension > 1 if estimator == "coordinate" else (objective.components > 1) == needs_sum:
            yield name, objective


def meets(objective: Objective, claim: Claim) -> bool:
    try:
        for name in claim.properties:
            certificates.require(objective, name)
    except Skipped:
        return False
    return True


def default_curves(
    paper: Paper,
    claim: Claim,
    overrides: Mapping[str, Setting],
    name: str | None,
    start: tuple[float, ...] | None,
) -> Iterator[Curve]:
    """Sweeps of every free setting: on the objective `name`, or on the first that meet the assumptions."""
    relevant = relevant_keys(paper, claim)
    dimension = int(overrides["dimension"]) if "dimension" in overrides else None
    chosen = (
        [(name, paper.objective(name, dimension))]
        if name
        else islice((pair for pair in _candidates(paper, claim) if meets(pair[1], claim)), DEFAULT_OBJECTIVES)
    )
    for source, objective in chosen:
        base = Point(paper, claim, objective, start or DEFAULT_START, overrides, claim.algorithm)
        try:
            base, steps = _admitted(base, relevant)
        except Skipped:
            steps = []
        values = {**DEFAULT_VALUES, "step-size": steps[::-1]}
        if "steps" in base.settings and "steps" not in overrides:
            values["steps"] = [base["steps"] * factor for factor in (1, 2, 4, 8)]
        is_resizable = source in BUILT_IN or (source and objective.sums and not objective.features)
        if not is_resizable or len(base.start) > 1:
            values["dimension"] = []
        keys = [key for key in relevant if values.get(key) and key not in overrides]
        label = source if source in (*BUILT_IN, *paper.file.objectives) else "objective"
        for key in keys:
            yield Curve(str(label), source, base, key, [float(value) for value in values[key]])
        if not keys:
            yield Curve(str(label), source, base, None, [1.0])
        # A term that decays with the steps can hide a wrong floor, unless the run is very long.
        if "steps" in keys and unspecified(paper, claim) and is_quadratic(objective):
            late = base.changed({"steps": LONG_RUN})
            for key in (key for key in keys if key != "steps"):
                yield Curve(f"{label}-long-run", source, late, key, [float(value) for value in values[key]])
