"""A point is one instance of a claim: an objective, a start, and a value for every symbol."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

import mpmath
import numpy as np
import sympy
from flint import arb

from ldbounds import certify
from ldbounds.algorithms import ETA, TIME, Algorithm
from ldbounds.checks import certificates
from ldbounds.checks.certificates import Skipped, Value
from ldbounds.checks.findings import Verdict
from ldbounds.checks.wording import name_of, number
from ldbounds.errors import InputError
from ldbounds.formulas import enclose, evaluator
from ldbounds.objectives import Objective
from ldbounds.papers import Claim, Paper
from ldbounds.papers.vocabulary import CONSTANTS, MEANINGS, Unit

DEFAULTS = {
    "inverse-temperature": 1.0,
    "steps": 100.0,
    "batch-size": 1.0,
    "epoch-length": 10.0,
    "accuracy": 0.1,
}
RUN_KEYS = {"eta": "step-size", "beta": "inverse-temperature"}
"""The meanings of the parameters that algorithms share."""
Setting: TypeAlias = sympy.Expr | float

compiled = cache(evaluator)


@dataclass(frozen=True, eq=False)
class Point:
    """Values are keyed by meaning, or by name for a symbol that has none, and found when first needed.

    With `scale` = (s, a), the point stands for the same runs on a F(x/s), so values convert by their units.
    """

    paper: Paper
    claim: Claim | None
    function: Objective | None
    """None where every constant is given, and none is computed."""
    start: tuple[float, ...]
    settings: Mapping[str, Setting]
    algorithm: Algorithm | None
    chains: int = 4096
    scale: tuple[float, float] = (1.0, 1.0)
    known: dict[str, Value | None] = field(default_factory=dict, repr=False)

    def changed(self, settings: Mapping[str, Setting], **fields: Any) -> "Point":
        return replace(self, settings={**self.settings, **settings}, known={}, **fields)

    def rescaled(self, x_scale: float, f_scale: float) -> "Point":
        return replace(self, scale=(x_scale, f_scale))

    def factor(self, unit: Unit) -> float:
        return self.scale[0] ** unit[0] * self.scale[1] ** unit[1]

    @property
    def objective(self) -> Objective:
        if self.function is None:
            raise Skipped("a value is needed that only an objective can give")
        return self.function

    @property
    def x0(self) -> np.ndarray:
        if len(self.start) not in (1, self.objective.dimension):
            raise InputError(
                f"The start has {len(self.start)} coordinates, and {self.objective.name} has "
                f"{self.objective.dimension}. Give one number, or one for each coordinate."
            )
        return np.broadcast_to(self.start, self.objective.dimension).astype(float)

    def key(self, name: str) -> str:
        return self.paper.variables[name].means or name

    def __getitem__(self, key: str) -> float:
        return self.enclosure(key).value

    def enclosure(self, key: str) -> Value:
        if key not in self.known:
            self.known[key] = None
            try:
                self.known[key] = replace(self, scale=(1.0, 1.0))._find(key)
            finally:
                if self.known[key] is None:
                    del self.known[key]
        if (found := self.known[key]) is None:
            raise Skipped(f"the value of ${self.paper.label(key)}$ is given in terms of itself")
        factor = self.factor(MEANINGS[key].unit) if key in MEANINGS else 1.0
        return Value(found.value * factor, found.radius * factor)

    def _find(self, key: str) -> Value:
        if key == "dimension" and self.function:
            return Value(self.function.dimension)
        if (setting := self._setting(key)) is not None:
            value = float(self.evaluate(setting)) if isinstance(setting, sympy.Expr) else setting
            may_be_zero = key == "steps" or key in CONSTANTS
            if key in MEANINGS and not (0 < value < math.inf or (value == 0 and may_be_zero)):
                raise Skipped(f"${self.paper.label(key)}$ = {value:g} is not a positive number")
            return Value(math.ceil(value - 1e-9) if key in MEANINGS and MEANINGS[key].whole else value)
        if key == "dissipativity-slope":
            return Value(self._best_slope())
        if key == "dissipativity-offset":
            return Value(certificates.offset(self.objective, self["dissipativity-slope"]))
        if key == "initial-w2":
            return certificates.initial_w2(self.objective, self["inverse-temperature"], self.x0)
        if key in CONSTANTS:
            return certificates.constant(key, self.objective, self.x0)
        if key == "step-size":
            return Value(self.natural_step() / 4)
        if key in DEFAULTS:
            return Value(DEFAULTS[key])
        raise Skipped(f"${self.paper.label(key)}$ has no value. Give it `means`, or set it in a sweep")

    def _setting(self, key: str) -> Setting | None:
        """What the claim's own equations give for `key`, else what the sweep gives."""
        return fixed_settings(self.paper, self.claim).get(key, self.settings.get(key))

    def is_set(self, key: str) -> bool:
        return self._setting(key) is not None

    def natural_step(self) -> float:
        """1/M, or 1 where F is not known to be smooth."""
        if self.function is None:
            return 1.0
        curvature = certify.component_smoothness(self.objective)
        return 1 / curvature.high if curvature.status == "certified" and curvature.high > 0 else 1.0

    def _best_slope(self) -> float:
        """The dissipativity slope m that, with its b, makes the claim's bound least."""
        certificates.require(self.objective, "dissipative")
        if not self.claim or self.claim.bound is None or unspecified(self.paper, self.claim):
            return certify.dissipativity_limit(self.objective).low / 2

        def score(slope: float, offset: float) -> float:
            pair = {
                "dissipativity-slope": slope,
                "dissipativity-offset": max(offset, certificates.LEAST_OFFSET),
            }
            trial = self.changed(pair)
            try:
                return float(min(trial.bound(), 1e300)) if trial.broken_condition() is None else math.inf
            except Skipped:
                return math.inf

        slope, offset = certify.best_dissipativity(self.objective, score)
        certificates.certified(offset, "dissipative")
        return slope

    def symbol_values(self, expr: sympy.Expr, constants: Mapping[str, float] = {}) -> dict[str, float]:
        return {
            s.name: constants[s.name]
            if s.name in constants
            else self[self.key(s.name)] ** (1 / self.paper.variables[s.name].power)
            for s in expr.free_symbols
        }

    def evaluate(self, expr: sympy.Expr, constants: Mapping[str, float] = {}) -> mpmath.mpf:
        values = self.symbol_values(expr, constants)
        try:
            return compiled(expr)(values)
        except InputError as error:
            raise Skipped(f"a formula has no value here: {error}") from None

    @property
    def bound_expr(self) -> sympy.Expr:
        assert self.claim and self.claim.bound is not None
        return scheduled(self.paper, self.claim.bound, self.algorithm.step if self.algorithm else None)

    def bound(self, constants: Mapping[str, float] = {}) -> mpmath.mpf:
        """The claim's bound here, with these values for its unspecified constants."""
        return self.evaluate(self.bound_expr, constants)

    def bound_at_most(self) -> float:
        """A rigorous upper limit of the bound, over the enclosures of the values in it."""
        balls = {}
        for variable in (self.paper.variables[s.name] for s in self.bound_expr.free_symbols):
            ball = arb(*self.enclosure(self.key(variable.name)))
            balls[variable.name] = ball if variable.power == 1 else ball.root(variable.power)
        try:
            upper = float(enclose(self.bound_expr, balls).upper())
        except InputError:
            return math.inf
        return math.inf if math.isnan(upper) else math.nextafter(upper, math.inf)

    def broken_condition(self) -> str | None:
        """The first of the claim's conditions that does not hold here, as LaTeX."""
        assert self.claim
        for condition in self.claim.where:
            sides = (self.paper.expand(condition.left), self.paper.expand(condition.right))
            left, right = (self.evaluate(side) for side in sides)
            slack = 1e-14 * max(abs(left), abs(right))
            holds = {"<": left < right - slack, "<=": left <= right + slack, "=": abs(left - right) <= slack}
            if not holds[condition.relation]:
                return condition.latex
        return None

    def require_assumptions(self) -> None:
        """Raise `Skipped` unless this point is certainly within the claim."""
        assert self.claim
        for name in self.claim.properties:
            certificates.require(self.objective, name)
        if broken := self.broken_condition():
            raise Skipped(f"the condition ${broken}$ fails", Verdict.NOT_APPLICABLE)

    def equations(self, keys: Iterable[str]) -> str:
        """The values of these keys, as prose."""
        return ", ".join(f"${self.paper.label(key)} = {number(self[key], 6)}$" for key in keys)

    def describe(self) -> str:
        """The objective and every value that has been used, as prose."""
        values = self.equations(list(self.known))
        start = ", ".join(f"{coordinate:g}" for coordinate in self.start)
        return f"{name_of(self.objective)}; start {start}; {values}"


@cache
def fixed_settings(paper: Paper, claim: Claim | None) -> dict[str, sympy.Expr]:
    """The settings that conditions such as eta = 1/L determine."""
    fixed = {}
    for condition in claim.where if claim else ():
        for name, value in ((condition.left, condition.right), (condition.right, condition.left)):
            variable = (
                paper.variables.get(name.name) if condition.relation == "=" and name.is_Symbol else None
            )
            if variable and variable.means not in CONSTANTS:
                fixed[variable.means or variable.name] = paper.expand(value) ** variable.power
                break
    return fixed


@cache
def unspecified(paper: Paper, claim: Claim) -> list[str]:
    """The names of the unspecified constants in a claim's bound."""
    used = {s.name for s in paper.expand(claim.bound).free_symbols}
    return [
        name for name, variable in paper.variables.items() if name in used and variable.role == "unspecified"
    ]


@cache
def scheduled(paper: Paper, bound: sympy.Expr, step: sympy.Expr | None) -> sympy.Expr:
    """The bound with its definitions expanded, and the schedule `step` in place of a sequence eta_t."""

    def step_at(time: sympy.Expr) -> sympy.Expr:
        size = next(paper.meaning("step-size")).symbol
        return (ETA if step is None else step).xreplace({ETA: size, TIME: time})

    return paper.scheduled(bound, step_at)
