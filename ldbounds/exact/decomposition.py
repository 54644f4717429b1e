"""The verb `decompose`: E F(X_k) - min F = I1 + I2 + I3 for GLD, each term with its error and method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from ldbounds import algorithms, objectives
from ldbounds.algorithms import Algorithm
from ldbounds.errors import InputError
from ldbounds.exact.base import METRICS, step_count
from ldbounds.exact.chains import chain, gibbs_law, model_error, positive, small_step_limit
from ldbounds.exact.landscape import lowest, require_stable
from ldbounds.exact.laws import Law
from ldbounds.exact.linear import moments
from ldbounds.exact.measured import Measured, Unavailable, total
from ldbounds.exact.sampled import Sampler
from ldbounds.objectives import Objective
from ldbounds.results import Progress, Result, no_progress
from ldbounds.simulation import Job

_MEANINGS = {
    "I1": "E F(X_k) - E_mu F",
    "I2": "E_mu F - E_pi F",
    "I3": "E_pi F - min F",
    "extra": "E F(Y_k) - E F(X_k)",
    "total": "E F - min F at step k",
    "gap": "1 - |second eigenvalue|",
    "F_min": "min F",
    "C_psi_limit": "lim I2 beta/eta",
    "w2": "W2(X_k, pi)",
    "kl": "KL(X_k | pi)",
    "tv": "TV(X_k, pi)",
}


@dataclass(frozen=True, eq=False)
class Decomposition(Result):
    """X is GLD, mu its stationary law, and pi ∝ exp(-beta F). A missing value has its reason in `reasons`."""

    reasons: dict[str, str]
    I1: Measured | None
    I2: Measured | None
    I3: Measured | None
    total: Measured | None
    gap: Measured | None
    F_min: Measured | None
    C_psi_limit: Measured | None
    mu: Law | None
    pi: Law | None
    extra: Measured | None = None
    """For another algorithm Y, such as SGLD, what it adds to GLD's error."""
    w2: Measured | None = None
    kl: Measured | None = None
    tv: Measured | None = None

    def _terms(self) -> dict[str, Measured | None]:
        return {
            name: getattr(self, name) for name in _MEANINGS if getattr(self, name) or name in self.reasons
        }

    def to_json(self, densities: bool = False) -> dict[str, Any]:
        """With `densities`, each law also has its values on a grid, or its covariance."""
        data: dict[str, Any] = {
            name: {"value": term.value, "error": term.error, "method": term.method}
            if term
            else {"value": None, "error": None, "method": f"unavailable: {self.reasons[name]}"}
            for name, term in self._terms().items()
        }
        for name, law in (("mu", self.mu), ("pi", self.pi)):
            data[name] = (
                law.to_json(densities)
                if law
                else {
                    "mean": None,
                    "variance": None,
                    "error": None,
                    "method": f"unavailable: {self.reasons[name]}",
                }
            )
        return data

    def rows(self) -> list[list[str]]:
        rows = [["term", "meaning", "value", "error", "method"]]
        for name, term in self._terms().items():
            cells = (
                [f"{term.value: .10g}", f"{term.error:.1e}", term.method]
                if term
                else [" -", "-", self.reasons[name]]
            )
            rows.append([name, _MEANINGS[name], *cells])
        for name, law in (("mu", self.mu), ("pi", self.pi)):
            for moment in ("mean", "variance") if law else ():
                assert law
                numbers = getattr(law, moment)
                shown = ", ".join([f"{number:.6g}" for number in numbers[:2]] + ["..."] * (len(numbers) > 2))
                rows.append(
                    [
                        name,
                        moment,
                        shown.rjust(len(shown) + (shown[0] != "-")),
                        f"{law.error:.1e}",
                        law.method,
                    ]
                )
        return rows


def decompose(
    objective: str | Objective,
    *,
    beta: float,
    eta: float,
    steps: int,
    x0: ArrayLike = 0.0,
    algorithm: str | Algorithm = "gld",
    batch: int | None = None,
    epoch: int | None = None,
    distances: bool = False,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = no_progress,
) -> Decomposition:
    """The signed terms of GLD's error after `steps` steps from x0, its spectral gap, and the laws mu and pi.

    Another `algorithm`, with its `batch` and `epoch`, adds the term `extra`. `distances` adds W2, KL and
    total variation to pi. Where no exact method applies, terms are sampled from `seed`, with `effort` times
    the usual work. Raises InputError if the chain is unstable.
    """
    function, method, gld = (
        objectives.objective(objective),
        algorithms.algorithm(algorithm),
        algorithms.algorithm("gld"),
    )
    beta, eta, steps = positive("beta", beta), positive("eta", eta), step_count(steps)
    settings: dict[str, Any] = {"batch": batch, "epoch": epoch}
    start = Job(function, method, eta=eta, beta=beta, steps=0, x0=x0, seed=seed, **settings).plan.start
    if method.estimator == "full" and (batch is not None or epoch is not None):
        raise InputError(
            f"{method.name} draws no batch. Choose the algorithm sgld or svrg-ld, or leave it out."
        )
    sampler = Sampler(function, beta, eta, start, seed, positive("effort", effort))
    found: dict[str, Any] = {}
    reasons: dict[str, str] = {}

    def attempt(name: str, *ways: Callable[[], Any]) -> None:
        """The first way that works; if none does, why the last failed."""
        progress(len(found) / 13, name)
        for way in ways:
            try:
                found[name] = way()
                reasons.pop(name, None)
                return
            except Unavailable as reason:
                found[name], reasons[name] = None, str(reason)

    def known(name: str) -> Measured:
        if found[name] is None:
            raise Unavailable(reasons[name])
        return found[name]

    def sampled_i2() -> Measured:
        return total([sampler.stationary_mean, known("gibbs").times(-1)])

    def sampled_i1() -> Measured:
        exact = found["I2"] and found["gap"]
        stationary = total([known("gibbs"), known("I2")]) if exact else sampler.stationary_mean
        if not exact and sampler.has_mixed_by(steps):
            return replace(stationary, value=0.0)
        return total([sampler.mean(gld, steps), stationary.times(-1)])

    def exact_extra() -> Measured:
        first, second = (
            moments(function, one, eta=eta, beta=beta, x0=start, steps=[steps], **settings)[0]
            for one in (method, gld)
        )
        return total([first, second.times(-1)])

    def summed() -> Measured:
        terms = [known(name) for name in ("I1", "I2", "I3", "extra") if name in found]
        if found["gap"] is None and sampler.has_mixed_by(steps):
            terms = [sampler.stationary_mean, known("F_min").times(-1), *terms[3:]]
        elif found["gap"] is None:
            raise Unavailable("sampled terms share their errors, so the sum is sampled afresh")
        return total(terms)

    attempt("F_min", lambda: lowest(function).value)
    attempt("gap", lambda: chain(function, beta, eta).gap)
    if found["gap"] is None:
        require_stable(function, eta)
    attempt("C_psi_limit", lambda: small_step_limit(function, beta))
    attempt("pi", lambda: gibbs_law(function, beta))
    attempt("mu", lambda: chain(function, beta, eta).stationary_law)
    attempt("gibbs", lambda: total([model_error(function, beta), known("F_min")]), sampler.gibbs_mean)
    attempt(
        "I3", lambda: model_error(function, beta), lambda: total([known("gibbs"), known("F_min").times(-1)])
    )
    attempt("I2", lambda: chain(function, beta, eta).discretisation_error, sampled_i2)
    attempt("I1", lambda: chain(function, beta, eta).mixing_error(start, [steps])[0], sampled_i1)
    if method != gld:
        attempt("extra", exact_extra, lambda: sampler.mean(method, steps, against=gld, **settings))
    attempt(
        "total", summed, lambda: total([known("F_min").times(-1), sampler.mean(method, steps, **settings)])
    )
    for metric in METRICS if distances else ():
        attempt(metric, lambda metric=metric: chain(function, beta, eta).distance(metric, start, [steps])[0])  # type: ignore[misc]
    del found["gibbs"]
    reasons.pop("gibbs", None)
    return Decomposition(reasons, **found)
