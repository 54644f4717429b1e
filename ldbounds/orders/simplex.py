"""An exact simplex method for linear programs whose right-hand sides are linear in parameters.

The program is: minimise c.x subject to a_i.x + b_i.p <= 0 for each row i, with x free and p the parameters.
The tableau is that of its dual, whose constraints y >= 0, sum y_i a_i = -c do not depend on p. So the first
phase runs once, and each new p starts from the last basis. Entries are integers over one common denominator.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ldbounds.orders.cones import Vector, dot


@dataclass(frozen=True)
class Vertex:
    """An optimal point x_j = point[j].p, and the weights y that prove it optimal, both over `denominator`."""

    point: list[Vector]
    weights: dict[int, int]
    denominator: int

    def moved_to(self, other: "Vertex") -> "Vertex":
        """`other` with these weights, if it has the same x_0 where the last parameter is 0; or else this."""
        point = [tuple(self.denominator * x for x in form) for form in other.point]
        if point[0][:-1] != tuple(other.denominator * x for x in self.point[0][:-1]):
            return self
        weights = {i: other.denominator * y for i, y in self.weights.items()}
        return Vertex(point, weights, self.denominator * other.denominator)


@dataclass(frozen=True)
class Conflict:
    """Positive weights for which sum y_i a_i = 0 and sum y_i b_i.p > 0: the rows cannot all hold."""

    weights: dict[int, int]


class Tableau:
    def __init__(self, a: Sequence[Vector], b: Sequence[Vector], c: Vector) -> None:
        self._rows = len(a)
        self._signs = [-1 if entry > 0 else 1 for entry in c]
        self._denominator = 1
        self._basis = [self._rows + j for j in range(len(c))]
        self._body = [
            [sign * row[j] for row in a] + [int(j == k) for k in range(len(c))] + [abs(c[j])]
            for j, sign in enumerate(self._signs)
        ]
        self._gains = [[*column, *[0] * (len(c) + 1)] for column in zip(*b, strict=True)]
        self.bounded = self._first_phase()
        """False if no weights exist, so that a feasible program has no least value."""

    def _first_phase(self) -> bool:
        self._gains.append([sum(column) for column in zip(*self._body, strict=True)])
        self._climb([0] * (len(self._gains) - 1) + [1])
        if self._gains.pop()[-1]:
            return False
        for j, column in enumerate(self._basis):
            if column >= self._rows:
                entering = next((i for i in range(self._rows) if self._body[j][i]), None)
                if entering is not None:
                    self._pivot(j, entering)
        return True

    def solve(self, parameters: Sequence[int]) -> Vertex | Conflict:
        unbounded = self._climb(parameters)
        if unbounded is not None:
            weights = {i: -row[unbounded] for i, row in zip(self._basis, self._body, strict=True)}
            return Conflict({unbounded: self._denominator, **{i: y for i, y in weights.items() if y}})
        point = [
            tuple(sign * gain[self._rows + j] for gain in self._gains) for j, sign in enumerate(self._signs)
        ]
        weights = {i: row[-1] for i, row in zip(self._basis, self._body, strict=True) if row[-1]}
        return Vertex(point, weights, self._denominator)

    def _climb(self, parameters: Sequence[int]) -> int | None:
        """Pivot to the optimum by Bland's rule, or return the column along which there is none."""
        while True:
            columns = zip(range(self._rows), zip(*self._gains, strict=True), strict=False)
            entering = next((i for i, gain in columns if dot(gain, parameters) > 0), None)
            if entering is None:
                return None
            leaving = None
            for j, row in enumerate(self._body):
                if row[entering] > 0 and (leaving is None or self._leaves_before(j, leaving, entering)):
                    leaving = j
            if leaving is None:
                return entering
            self._pivot(leaving, entering)

    def _leaves_before(self, j: int, k: int, entering: int) -> bool:
        first, second = self._body[j], self._body[k]
        return (first[-1] * second[entering], self._basis[j]) < (second[-1] * first[entering], self._basis[k])

    def _pivot(self, leaving: int, entering: int) -> None:
        if self._body[leaving][entering] < 0:
            self._body[leaving] = [-entry for entry in self._body[leaving]]
        pivot_row, previous = self._body[leaving], self._denominator
        pivot = pivot_row[entering]
        for row in self._body + self._gains:
            if row is not pivot_row:
                factor = row[entering]
                row[:] = [(pivot * x - factor * y) // previous for x, y in zip(row, pivot_row, strict=True)]
        self._basis[leaving], self._denominator = entering, pivot
