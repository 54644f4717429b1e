"""What a function does outside a cube about the origin."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

from ldbounds.certify import intervals as iv
from ldbounds.certify.envelopes import Envelope, Envelopes, bounded, coordinate
from ldbounds.certify.intervals import Interval, Intervals
from ldbounds.certify.patterns import common_step, normalised, waves
from ldbounds.certify.search import QUICK, RIGOROUS, Boxes, Target, split
from ldbounds.objectives.graph import Node, Program, apply, degree, substitute, terms, variable

FAR = 2.0**64
_PHASE = variable("'phase")


@cache
def faces(dimension: int, parts: int) -> Boxes:
    """The surface of the unit cube, each face cut into parts^(d-1) boxes."""
    if dimension == 1:
        return np.array([[[-1.0], [1.0]]] * 2)
    face = split(np.array([[[-1.0] * (dimension - 1)], [[1.0] * (dimension - 1)]]), parts)
    return np.concatenate([np.insert(face, k, side, axis=2) for k in range(dimension) for side in (-1, 1)], 1)


@cache
def rays(dimension: int) -> np.ndarray:
    """The axes and the diagonals."""
    return np.array([point for point in product((-1.0, 0.0, 1.0), repeat=dimension) if any(point)])


def envelope(
    node: Node, names: tuple[str, ...], data: Mapping[str, Interval], cells: Boxes, arithmetic: Intervals
) -> Envelope:
    """The envelope of `node` on each cell {t·v : t ≥ 1, v in a box}."""
    at = {name: coordinate(cells[:, :, k, None]) for k, name in enumerate(names)}
    at |= {name: bounded(column) for name, column in data.items()}
    order, coefficient, range_ = Program(node).run(Envelopes(arithmetic), at)[0]
    count = cells.shape[1]
    return Envelope(
        np.broadcast_to(order, (count, 1))[:, 0],
        np.broadcast_to(coefficient, (2, count, 1))[..., 0],
        np.broadcast_to(range_, (2, count, 1))[..., 0],
    )


def outside(target: Target, radii: np.ndarray, parts: int, arithmetic: Intervals = QUICK) -> np.ndarray:
    """For each radius, a power of two, an upper bound outside that cube."""
    surface = faces(len(target.names), parts)
    cells = np.concatenate([surface * radius for radius in radii], axis=1)
    upper = envelope(target.clipped, target.names, target.data, cells, arithmetic).range[1]
    return upper.reshape(len(radii), -1).max(axis=1)


def along_rays(target: Target) -> Envelope:
    """Envelopes far out along each of `rays`."""
    points = rays(len(target.names)) * FAR
    return envelope(target.node, target.names, target.data, np.array([points, points]), RIGOROUS)


def escape(target: Target) -> np.ndarray | None:
    """A direction along which the target is proved to be unbounded above.

    If the argument v of some sines and cosines is continuous and unbounded along a ray, it passes through
    every phase again and again. So it is enough that the target grows with v held at one phase in those.
    """
    directions = rays(len(target.names))
    if (rising := along_rays(target).rises).any():
        return directions[rising.argmax()]
    groups: dict[Node, dict[Node, Fraction]] = {}
    for wave in waves(target.node, target.names):
        weight, unit = normalised(wave.args[0] - terms(wave.args[0])[1])
        groups.setdefault(unit, {})[wave] = Fraction(weight)
    phases = np.repeat(np.arange(16) * 0.41, len(directions))[:, None]
    points = np.tile(directions * FAR, (16, 1))
    cells = np.array([points, points])
    for unit, group in list(groups.items())[:8]:
        if not _is_polynomial(unit, target.names):
            continue
        step = common_step(group.values())
        held = {w: apply(w.op, _PHASE * (k / step) + terms(w.args[0])[1]) for w, k in group.items()}
        data = {**target.data, _PHASE.name: iv.exactly(phases)}
        growth = envelope(substitute(target.node, held), target.names, data, cells, RIGOROUS)
        rising = growth.rises & envelope(apply("abs", unit), target.names, {}, cells, RIGOROUS).rises
        if rising.any():
            return points[rising.argmax()] / FAR
    return None


def _is_polynomial(node: Node, names: tuple[str, ...]) -> bool:
    return node.variables <= set(names) and degree(node, dict.fromkeys(names, 1)) < np.inf
