"""What a simulation found."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ldbounds.results import Result
from ldbounds.simulation.statistics import Estimate

_HEADINGS = {"value": "F", "gradient": "|grad F|^2", "distance": "|x - x*|^2"}


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    """Means over `chains` chains at each of `steps`."""

    steps: np.ndarray
    evaluations: np.ndarray
    """Component gradients spent by then."""
    estimates: dict[str, Estimate]
    diverged: np.ndarray
    """Chains whose iterate or measured quantities are not finite."""
    chains: int

    @property
    def mean(self) -> np.ndarray:
        """Of F."""
        return self.estimates["value"].mean

    @property
    def stderr(self) -> np.ndarray:
        return self.estimates["value"].stderr

    def to_json(self) -> dict[str, Any]:
        """A mean over diverged chains, and the standard error of a single chain, are null."""
        return {
            "steps": self.steps.tolist(),
            "mean": _listed(self.mean),
            "stderr": _listed(self.stderr),
            "evaluations": self.evaluations.tolist(),
            "diverged": self.diverged.tolist(),
            "chains": self.chains,
            "estimates": {
                name: {"mean": _listed(estimate.mean), "stderr": _listed(estimate.stderr)}
                for name, estimate in self.estimates.items()
            },
        }

    def rows(self) -> list[list[str]]:
        columns = [["step", *map(str, self.steps)], ["gradients", *(f"{n:.12g}" for n in self.evaluations)]]
        for name, estimate in self.estimates.items():
            iterate, _, quantity = name.rpartition("-")
            heading = f"mean {_HEADINGS[quantity]}{' at the average' if iterate else ''}"
            columns.append([heading, *map(_mean_text, estimate.mean, estimate.stderr)])
            columns.append(
                ["stderr", *(f"{error:.2g}" if error < math.inf else "-" for error in estimate.stderr)]
            )
        if self.diverged.any():
            columns.append(["diverged", *(f"{count} of {self.chains}" for count in self.diverged)])
        return [list(row) for row in zip(*columns, strict=True)]


def _listed(numbers: np.ndarray) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in numbers.tolist()]


def _mean_text(mean: float, stderr: float) -> str:
    """Six digits, or as many as reach the second digit of the standard error."""
    if not math.isfinite(mean):
        return "diverged"
    digits = (
        2 + math.ceil(math.log10(abs(mean)) - math.log10(stderr)) if mean and 0 < stderr < math.inf else 10
    )
    return f"{mean:.{min(17, max(6, digits))}g}"
