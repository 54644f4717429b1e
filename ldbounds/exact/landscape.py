"""The shape of F at large: its lowest point, the region that holds its wells, and whether GLD is stable."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ldbounds import certify
from ldbounds.errors import InputError
from ldbounds.exact.measured import EPSILON, Measured, Unavailable
from ldbounds.objectives import Objective

_MAX_SCAN = 100_000_000  # points × rows


@dataclass(frozen=True, eq=False)
class Lowest:
    point: np.ndarray
    value: Measured


@lru_cache(maxsize=256)
def lowest(objective: Objective) -> Lowest:
    """The certified global minimum."""
    found = certify.minimum(objective)
    if found.value.status == "fails":
        raise InputError(
            f"{objective.text} is not bounded below, so it has no Gibbs law. Add a term like x^2."
        )
    if not found.value.certified:
        raise Unavailable(f"the minimum of F is not certified ({found.value.method})")
    value = float(np.clip(objective.value(found.point), found.value.low, found.value.high))
    error = max(value - found.value.low, found.value.high - value)
    return Lowest(found.point, Measured(value, error, "certified minimum"))


def no_gibbs_law(objective: Objective) -> InputError:
    return InputError(
        f"{objective.text} grows too slowly in some direction for exp(-beta F) to have a finite mass and "
        "mean. Add a term like x^2."
    )


@dataclass(frozen=True, eq=False)
class Rays:
    """F along rays from its minimiser, in one or two dimensions. Arrays have shape (rays, radii, ...)."""

    radii: np.ndarray
    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, objective: Objective, radii: np.ndarray, count: int) -> "Rays":
        angles = np.linspace(0, 2 * np.pi, 2 if objective.dimension == 1 else count, endpoint=False)
        directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, : objective.dimension]
        offsets = directions[:, None, :] * radii[:, None]
        if offsets.size * objective.components > _MAX_SCAN:
            raise Unavailable("the data have too many rows for a grid")
        return cls(radii, offsets, objective.value(lowest(objective).point + offsets))


@lru_cache(maxsize=32)
def _survey(objective: Objective, scale: float) -> tuple[Rays, np.ndarray, np.ndarray]:
    """F, its outward slope and |grad F|^2, over ten decades around `scale`."""
    count = 2400 if objective.dimension == 1 else 600
    rays = Rays.of(objective, scale * np.geomspace(1e-4, 1e6, count), 64)
    gradients = objective.gradient(lowest(objective).point + rays.offsets)
    with np.errstate(all="ignore"):
        return rays, (gradients * rays.offsets).sum(axis=2) / rays.radii, (gradients**2).sum(axis=2)


@dataclass(frozen=True, eq=False)
class Basin:
    """Where GLD goes. `width` is the scale of the Gibbs law; F's Hessian has eigenvalues in `curvatures`."""

    objective: Objective
    beta: float
    eta: float
    width: float
    curvatures: tuple[float, float]
    least_top: float = -math.inf

    @property
    def sigma(self) -> float:
        """The standard deviation of one step's noise."""
        return math.sqrt(2 * self.eta / self.beta)

    @property
    def stretch(self) -> float:
        """How much a step can magnify distances."""
        return max(1.0, *(abs(1 - self.eta * curvature) for curvature in self.curvatures))

    @property
    def overshoots(self) -> bool:
        return self.eta * self.curvatures[1] > 1

    @cached_property
    def _inward(self) -> tuple[Rays, np.ndarray]:
        """(r^2 - |r after a noiseless step|^2)/(2 eta r): the slope of the potential that GLD feels."""
        rays, slopes, squares = _survey(self.objective, 16.0 ** round(math.log(self.width, 16)))
        with np.errstate(all="ignore"):
            inward = slopes - self.eta * squares / (2 * rays.radii)
            if self.overshoots:
                # A chain that bounces about a centre other than the minimiser moves inwards over two steps.
                centre = lowest(self.objective).point
                later = ((self._stepped(self._stepped(centre + rays.offsets)) - centre) ** 2).sum(axis=2)
                over_two = (rays.radii**2 - later) / (4 * self.eta * rays.radii)
                inward = np.where(slopes > 0, np.fmax(inward, over_two), inward)
        return rays, inward

    def _stepped(self, points: np.ndarray) -> np.ndarray:
        return points - self.eta * self.objective.gradient(points)

    @cached_property
    def top(self) -> float:
        """A level of F above every critical point, and above every step that does not move inwards."""
        rays, inward = self._inward
        stalls = inward <= 0
        stalls[:, 1:] |= stalls[:, :-1].copy()
        points = lowest(self.objective).point + rays.offsets[stalls]
        landings = self.objective.value(self._stepped(points))
        levels = np.concatenate([rays.values[stalls], landings])
        return max(float(np.nanmax(levels, initial=lowest(self.objective).value.value)), self.least_top)

    def reaching(self, level: float) -> "Basin":
        return replace(self, least_top=level)

    def extent(self, depth: float) -> tuple[float, np.ndarray, np.ndarray]:
        """The level of F where the density has fallen by exp(-depth) beyond `top`, and a box around it."""
        rays, inward = self._inward
        rises = np.where(rays.values > self.top, inward, 0) * np.gradient(rays.radii)
        deep = np.cumsum(rises, axis=1) * self.beta >= depth
        if not deep.any(axis=1).all():
            raise Unavailable("the grid would be too large: the wells or the tails reach too far")
        level = float(rays.values[np.arange(len(deep)), deep.argmax(axis=1)].max())
        below = (1.02 if self.objective.dimension == 1 else 1.1) * rays.offsets[rays.values <= level]
        return level, below.min(axis=0, initial=0), below.max(axis=0, initial=0)


def unstable(eta: float, curvature: float) -> InputError:
    return InputError(
        f"GLD is unstable at eta = {eta:g}: far out F has curvature {curvature:.4g}, so each step overshoots "
        f"by more and there is no stationary law. Take eta below {2 / curvature:.4g}."
    )


def require_stable(objective: Objective, eta: float) -> None:
    """Refuse a step at which x - eta grad F(x), from far away, bounces from side to side ever farther."""
    sides = _far_curvatures(objective)
    if sides is None:
        raise InputError(
            f"GLD is unstable on {objective.text} at every step size: the gradient grows faster than "
            "linearly, so the chain escapes in the end and has no stationary law. Use an objective that "
            "grows at most quadratically, or `ldbounds simulate` for a finite run."
        )
    with np.errstate(over="ignore"):
        grows = np.maximum(eta * sides - 1, 0).prod(axis=0) >= 1 - 16 * EPSILON
    if grows.any():
        # Two bounces stop growing at eta = 1/a + 1/b, which is 2 over the harmonic mean of the curvatures.
        raise unstable(eta, float((2 / (1 / sides[:, grows]).sum(axis=0)).max()))


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def _far_curvatures(objective: Objective) -> np.ndarray | None:
    """|grad F|/|x| on the two sides of a few far orbits, by power iteration. None if it grows on both."""
    starts = np.random.default_rng(0).standard_normal((4, objective.dimension))
    rounds = 8 if objective.dimension == 1 else 40
    found: list[np.ndarray] = []
    for radius in (1e60, 1e30, 1e15, 1e8, 1e4, 300, 20, 4):
        points, logs = starts, []
        for turn in range(rounds):
            size = radius * (1 + 0.1 * math.sin(turn))
            points = -objective.gradient(size * points / np.linalg.norm(points, axis=1, keepdims=True)) / size
            logs.append(np.log(np.hypot.reduce(points, axis=1, initial=0)))
            points = np.where(np.isfinite(logs[-1])[:, None], points / np.exp(logs[-1])[:, None], starts)
        if np.max(logs) < math.inf:
            found.append(np.exp(np.reshape(logs[rounds // 2 :], (-1, 2, len(starts))).mean(axis=0)))
        if len(found) == 2:
            outer, inner = (sides.min(axis=0).max() for sides in found)
            return None if outer > max(1.9 * inner, 1e-12) else found[0]
    return None
