"""What is run at a point. A `Run` holds no bound, so what is measured cannot depend on the claim."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ldbounds.algorithms import Algorithm, algorithm
from ldbounds.checks import certificates
from ldbounds.checks.certificates import Skipped
from ldbounds.checks.points import RUN_KEYS, Point
from ldbounds.objectives import Objective
from ldbounds.papers import Paper
from ldbounds.papers.vocabulary import QUANTITIES
from ldbounds.simulation import Job


@dataclass(frozen=True)
class Run:
    """Everything that a quantity depends on, except the number of steps."""

    quantity: str
    objective: Objective
    start: tuple[float, ...]
    algorithm: Algorithm
    against: Algorithm | None
    parameters: tuple[tuple[str, float], ...]
    batch: int | None
    epoch: int | None
    chains: int

    @property
    def is_gld(self) -> bool:
        """Whether a step is that of gradient Langevin dynamics, whatever the paper calls it."""
        ours, gld = self.algorithm, algorithm("gld")
        if ours.estimator != "full" or ours.step is not None or ours.state or not ours.transition:
            return False
        values = dict(self.parameters)
        assert gld.transition
        (mine,), (reference,) = ours.transition.values(), gld.transition.values()
        difference = mine - reference
        numbers = {s: values[s.name] for s in difference.free_symbols if s.name in values}
        terms = difference.xreplace(numbers).expand().as_coefficients_dict().values()
        return all(abs(coefficient) < 1e-14 * values["eta"] for coefficient in terms)

    def evaluations(self, steps: list[int]) -> list[float]:
        """The component gradients that these numbers of steps cost."""
        job = Job(self.objective, self.algorithm, steps=1, **self.options())
        return job.plan.methods[0].evaluations(np.array(steps)).tolist()

    def options(self) -> dict[str, Any]:
        """The keyword arguments that the sampler and the closed forms take."""
        own = dict(self.parameters)
        options = {"eta": own.pop("eta"), "beta": own.pop("beta"), "parameters": own, "x0": list(self.start)}
        options |= {"batch": self.batch, "epoch": self.epoch}
        if self.algorithm.sampling == "lipschitz":
            options["coordinate_constants"] = certificates.coordinate_constants(self.objective)
        return options


def _parameter_key(paper: Paper, one: Algorithm, name: str) -> tuple[str, int]:
    """The setting that gives a parameter of an algorithm, and the power of the parameter that it is.

    A letter that the paper's own update or schedule uses is the paper's symbol. In a built-in algorithm,
    eta and beta are the step size and the inverse temperature, whatever the paper means by those letters.
    """
    section = paper.file.algorithms.get(one.name)
    inherited = (
        () if section and section.update else algorithm((section and section.like) or one.name).parameters
    )
    variable = paper.variables.get(name)
    if variable and name not in inherited:
        return variable.means or name, variable.power
    return RUN_KEYS.get(name, name), 1


def parameters_at(point: Point, one: Algorithm) -> dict[str, float]:
    keys = {name: _parameter_key(point.paper, one, name) for name in one.parameters}
    return {name: point[key] ** (1 / power) for name, (key, power) in keys.items()}


def run_keys(paper: Paper, quantity: str, algorithms: list[Algorithm]) -> list[str]:
    """The settings on which a quantity depends."""
    if not QUANTITIES[quantity].uses_steps:
        return ["inverse-temperature", "dimension"] + ["step-size"] * (quantity == "I2")
    keys = ["steps", "step-size", "dimension"]
    for one in algorithms:
        keys += [_parameter_key(paper, one, name)[0] for name in one.parameters]
        keys += ["batch-size"] * (one.estimator != "full")
        keys += ["epoch-length"] * (one.estimator == "variance-reduced")
    return list(dict.fromkeys(keys))


def run_at(point: Point, quantity: str) -> Run:
    """The run that a point stands for, on the objective as it is before any rescaling."""
    point = point.rescaled(1, 1)
    # The Gibbs law, and so I3, is the same whatever the algorithm.
    first = point.algorithm if point.algorithm and quantity != "I3" else algorithm("gld")
    second = point.claim.against if point.claim else None
    keys = run_keys(point.paper, quantity, [first, second] if second else [first])
    parameters = {name: point[key] if key in keys else 1.0 for name, key in RUN_KEYS.items()}
    for one in (first, second) if quantity != "I3" else ():
        parameters |= parameters_at(point, one) if one else {}
    # A claim that has no symbol for the batch size is about one component or coordinate at a time.
    batch = int(point["batch-size"]) if "batch-size" in keys else None
    size = point.objective.dimension if first.estimator == "coordinate" else point.objective.components
    if batch and batch > size and not first.replacement:
        raise Skipped(f"a batch of {batch} cannot be drawn from {size} without replacement")
    return Run(
        quantity,
        point.objective,
        tuple(point.x0),
        first,
        second,
        tuple(sorted(parameters.items())),
        batch,
        int(point["epoch-length"]) if "epoch-length" in keys else None,
        point.chains if first.is_random or (second and second.is_random) else 1,
    )
