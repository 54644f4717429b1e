"""Polyhedral cones in the non-negative orthant, by the double description method, in integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from operator import mul

Vector = tuple[int, ...]


def dot(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(map(mul, first, second))


def primitive(vector: Sequence[int]) -> Vector:
    divisor = gcd(*vector) or 1
    return tuple(entry // divisor for entry in vector)


@dataclass(frozen=True)
class Cone:
    """The non-negative combinations of `rays`. Bit i of `tight[r]` says that ray r lies on wall i."""

    rays: tuple[Vector, ...]
    tight: tuple[int, ...]
    walls: int

    @classmethod
    def orthant(cls, dimension: int) -> "Cone":
        axes = range(dimension)
        rays = tuple(tuple(int(i == j) for j in axes) for i in axes)
        return cls(rays, tuple((1 << dimension) - 1 - (1 << i) for i in axes), dimension)

    def values(self, form: Vector) -> list[int]:
        return [dot(form, ray) for ray in self.rays]

    def cut(self, values: Sequence[int]) -> "Cone":
        """The part in which a linear form, given by its values on the rays, is at most 0."""
        wall = 1 << self.walls
        kept = [
            (ray, tight | wall if value == 0 else tight)
            for ray, tight, value in zip(self.rays, self.tight, values, strict=True)
            if value <= 0
        ]
        inside = [i for i, value in enumerate(values) if value < 0]
        for i in (i for i, value in enumerate(values) if value > 0):
            for j in inside:
                shared = self.tight[i] & self.tight[j]
                # Two rays span an edge if they share enough walls, and no third ray lies on all of those.
                if shared.bit_count() < len(self.rays[i]) - 2:
                    continue
                if sum(tight & shared == shared for tight in self.tight) == 2:
                    pairs = zip(self.rays[i], self.rays[j], strict=True)
                    kept.append((primitive([values[i] * b - values[j] * a for a, b in pairs]), shared | wall))
        return Cone(tuple(ray for ray, _ in kept), tuple(tight for _, tight in kept), self.walls + 1)

    def facets(self) -> set[int]:
        """The walls that are needed. Of two that give the same facet, the earlier is kept."""
        faces = [
            sum(1 << r for r, tight in enumerate(self.tight) if tight >> wall & 1)
            for wall in range(self.walls)
        ]
        whole = (1 << len(self.rays)) - 1
        return {
            wall
            for wall, face in enumerate(faces)
            if faces.index(face) == wall
            and not any(face & other == face and other not in (face, whole) for other in faces)
        }
