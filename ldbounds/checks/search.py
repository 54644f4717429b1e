"""The search for a counterexample to a bound in which every constant has a value.

A trial is a shape and a setting. The first trials tour the families at random; the rest perturb the trial
that came nearest to breaking the bound. Where the bound's units do not agree, each trial is also judged in
the units of x and F that suit it worst, which costs no further measurement. A trial that seems to break the
bound counts only once it has been built, certified and measured afresh.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ldbounds import certify
from ldbounds.checks import units
from ldbounds.checks.certificates import Skipped, require
from ldbounds.checks.comparison import breaks, refutation
from ldbounds.checks.families import Shape, shapes
from ldbounds.checks.findings import Evidence, Verdict
from ldbounds.checks.measuring import Lab, Measurement
from ldbounds.checks.points import Point, Setting
from ldbounds.checks.sweeps import admissible_steps, meets, relevant_keys
from ldbounds.checks.wording import check_command, counted, number
from ldbounds.objectives import is_quadratic
from ldbounds.papers import Claim, Paper
from ldbounds.papers.vocabulary import MEANINGS, QUANTITIES

DEFAULT_BUDGET = 60
STEPS = (1, 2, 4, 10, 30, 100, 400)
SCALES = (1, 1e-3, 1e3, 0.03, 30)
CHAINS, CONFIRMING_CHAINS, CONFIRMATIONS = 1024, 65536, 5
TRIAL_WORK = 2e8
GENES = (
    "inverse-temperature",
    "step-size",
    "dissipativity-slope",
    "batch-size",
    "epoch-length",
    "accuracy",
    "start",
)


@dataclass(frozen=True)
class Trial:
    """`genes` are numbers in [0, 1], one for each of `GENES`. `ratio` is the truth over the bound."""

    shape: Shape
    genes: np.ndarray
    point: Point
    measured: Measurement
    ratio: float


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _log_uniform(gene: float, low: float, high: float) -> float:
    return _rounded(low * (high / low) ** gene)


class Search:
    def __init__(self, paper: Paper, claim: Claim, lab: Lab, budget: int) -> None:
        assert claim.quantity
        self.paper, self.claim, self.quantity, self.lab, self.budget = (
            paper,
            claim,
            claim.quantity,
            lab,
            budget,
        )
        self.random = np.random.default_rng(lab.seed)
        self.keys = relevant_keys(paper, claim)
        self.scales = list(product(SCALES, SCALES)) if units.mismatches(paper, claim) else [(1, 1)]
        if "inverse-temperature" not in self.keys and "beta" in (
            claim.algorithm.parameters if claim.algorithm else ["beta"]
        ):
            self.scales = [scale for scale in self.scales if scale[1] == 1]
        self.trials: list[Trial] = []
        self.confirmations = 0

    def run(self) -> Evidence | None:
        """The evidence, or None if no family meets the assumptions."""
        for shape, genes in self._proposals():
            with suppress(Skipped):
                trial = self._try(shape, genes)
                self.trials.append(trial)
                if trial.ratio > 1 + 1e-7 and (found := self._confirm(trial)):
                    return found
        if not self.trials:
            return None
        best = max(self.trials, key=lambda trial: trial.ratio)
        families = Counter(trial.shape.family for trial in self.trials)
        summary = f"No counterexample in {counted(len(self.trials), 'trial')} ({', '.join(families)})."
        if best.ratio > 0:
            summary += f" The bound was at least ${number(1 / best.ratio)}$ times the truth."
        return Evidence(
            method="search",
            verdict=Verdict.CONSISTENT,
            summary=summary,
            notes=[f"Nearest to failing: {best.point.describe()}."],
            command=check_command(
                self.paper, self.claim.name, "--budget", self.budget, "--seed", self.lab.seed
            ),
            data={"trials": len(self.trials), "greatest_ratio_of_truth_to_bound": min(best.ratio, 1e300)},
        )

    def _proposals(self) -> Iterator[tuple[Shape, np.ndarray]]:
        estimator = self.claim.algorithm.estimator if self.claim.algorithm else "full"
        pool = [
            s
            for s in shapes(estimator in ("minibatch", "variance-reduced"))
            if meets(s.objective(), self.claim)
        ]
        for index in range(self.budget if pool else 0):
            # Each round of DEFAULT_BUDGET trials tours and then refines; later rounds change the shapes too.
            touring = index % DEFAULT_BUDGET < 0.6 * DEFAULT_BUDGET or not self.trials
            if touring:
                shape, genes = pool[index % len(pool)], self.random.random(len(GENES))
            else:
                # A bound that is tight on one shape would hold the search there, so the best take turns.
                ranked = sorted(self.trials, key=lambda trial: trial.ratio, reverse=True)
                leaders = list({trial.shape.template: trial for trial in reversed(ranked)}.values())
                leader = sorted(leaders, key=lambda trial: trial.ratio, reverse=True)[
                    index % min(3, len(leaders))
                ]
                shape, genes = (
                    leader.shape,
                    np.clip(leader.genes + self.random.normal(0, 0.15, len(GENES)), 0, 1),
                )
            yield (shape.mutated(self.random) if index >= DEFAULT_BUDGET else shape), genes

    def _point(self, shape: Shape, genes: np.ndarray) -> Point:
        gene, objective = dict(zip(GENES, genes.tolist(), strict=True)), shape.objective()
        is_coordinate = self.claim.algorithm and self.claim.algorithm.estimator == "coordinate"
        size = objective.dimension if is_coordinate else objective.components
        settings: dict[str, Setting] = {
            "inverse-temperature": _log_uniform(gene["inverse-temperature"], 0.25, 16),
            "batch-size": round(size ** gene["batch-size"]),
            "epoch-length": round(32 ** gene["epoch-length"]),
            "accuracy": _log_uniform(gene["accuracy"], 0.01, 1),
            "steps": STEPS[-1],
        }
        if "dissipative" in self.claim.properties:
            fraction = (0.5, 0.9, 0.999)[min(int(3 * gene["dissipativity-slope"]), 2)]
            settings["dissipativity-slope"] = _rounded(
                0.995 * fraction * certify.dissipativity_limit(objective).low
            )
        settings = {key: value for key, value in settings.items() if key in self.keys}
        start = (_log_uniform(gene["start"], 0.05, 1000 if is_quadratic(objective) else 20),)
        point = Point(self.paper, self.claim, objective, start, settings, self.claim.algorithm, CHAINS)
        if "step-size" not in self.keys:
            return point
        if not (steps := admissible_steps(point)[:90]):
            raise Skipped("no step size meets the conditions")
        step = steps[int(gene["step-size"] ** 2 * (len(steps) - 1))]
        return point.changed({"step-size": _rounded(step * 0.995)})

    def _try(self, shape: Shape, genes: np.ndarray) -> Trial:
        base = self._point(shape, genes)
        points = [base.changed({"steps": float(k)}) for k in STEPS] if "steps" in self.keys else [base]
        for name in self.claim.properties:
            require(base.objective, name)
        measurements = self.lab.measure(points, self.quantity, 1, TRIAL_WORK)
        trials = []
        for (point, measured), scale in product(zip(points, measurements, strict=True), self.scales):
            scaled = point.rescaled(*scale)
            with suppress(Skipped):
                if isinstance(measured, Measurement) and scaled.broken_condition() is None:
                    truth, bound = (
                        measured.times(scaled.factor(QUANTITIES[self.quantity].unit)),
                        scaled.bound(),
                    )
                    ratio = float(truth.low / bound) if bound > 0 else math.inf if truth.low > bound else 0.0
                    trials.append(Trial(shape, genes, scaled, truth, ratio))
        if not trials:
            raise Skipped("nothing could be measured")
        # Of the trials that clearly break the bound, take the one in the plainest units.
        clear = [trial for trial in trials if trial.ratio > 1.05]
        plainest = min(clear, key=lambda trial: np.abs(np.log(trial.point.scale)).sum(), default=None)
        return plainest or max(trials, key=lambda trial: trial.ratio)

    def _confirm(self, trial: Trial) -> Evidence | None:
        """Build the trial's instance in its own units, and measure it with other random numbers."""
        if trial.measured.stderr:
            if self.confirmations == CONFIRMATIONS:
                return None
            self.confirmations += 1
        found = trial.point
        settings = {key: float(f"{found[key]:.12g}") for key in found.settings if key in MEANINGS}
        start = tuple(float(f"{x * found.scale[0]:.12g}") for x in found.start)
        objective = trial.shape.objective(*found.scale)
        point = Point(
            self.paper, self.claim, objective, start, settings, self.claim.algorithm, CONFIRMING_CHAINS
        )
        point.require_assumptions()
        lab = replace(self.lab, seed=self.lab.seed + self.confirmations, done={})
        (measured,) = lab.measure([point], self.quantity, 2 * CONFIRMATIONS)
        if isinstance(measured, Skipped) or not breaks(point, measured):
            return None
        evidence = refutation(point, measured, "search", "--budget", self.budget, "--seed", self.lab.seed)
        evidence.notes.append(f"Found at trial {len(self.trials)}, in the family '{trial.shape.family}'.")
        return evidence
