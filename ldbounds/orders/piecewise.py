"""Functions that are a monomial on each of some regions: the least of several, and one formula for all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import sympy
from sympy import Expr

from ldbounds.orders.branches import Order
from ldbounds.orders.monomials import Monomial, largest
from ldbounds.orders.scale import Region, Scale, merged, remainder

Owner = TypeVar("Owner")


@dataclass(frozen=True)
class Cell(Generic[Owner]):
    """Where `conditions` hold the function is `value`, which comes from `owner`."""

    conditions: tuple[Monomial, ...]
    value: Monomial
    owner: Owner

    def without_logs(self) -> "Cell[Owner]":
        conditions = tuple(condition.without_logs() for condition in self.conditions)
        return Cell(conditions, self.value.without_logs(), self.owner)


def located(scale: Scale, cells: Sequence[Cell[Owner]]) -> list[tuple[Cell[Owner], Region]]:
    """The cells that have an interior, each with its region."""
    return [(cell, region) for cell in cells if (region := scale.everywhere().meet(cell.conditions))]


def lowest(scale: Scale, functions: Sequence[Sequence[Cell[Owner]]]) -> list[Cell[Owner]]:
    """The least of functions that may each be defined on part of the domain. Ties go to the earlier."""
    cells = []
    for index, function in enumerate(functions):
        for cell, region in located(scale, function):
            parts = [region]
            for rank, rival in ((i, c) for i, other in enumerate(functions) if i != index for c in other):
                cheaper = rival.value / cell.value
                if rank < index or not region.implies(cheaper**-1):
                    parts = remainder(parts, [(cheaper, *rival.conditions)])
            cells += [Cell(part.conditions, cell.value, cell.owner) for part in merged(parts)]
    return cells


def cells_of(scale: Scale, order: Order, logs: bool = True) -> list[Cell[None]]:
    """The order of a formula in the parameters, piece by piece."""
    functions = []
    for branch in order:
        terms = dict.fromkeys(t.monomial if logs else t.monomial.without_logs() for t in branch.terms)
        functions.append([Cell(tuple(other / term for other in terms), term, None) for term in terms])
    return lowest(scale, functions)


def overlaps(
    start: Region, first: Sequence[Cell[Owner]], second: Sequence[Cell[None]] | Sequence[Cell[Owner]]
) -> Iterator[tuple[Cell[Owner], Cell, Region]]:
    """Each pair of cells that meet inside `start`, with the region that they share."""
    for one in first:
        if region := start.meet(one.conditions):
            for other in second:
                if shared := region.meet(other.conditions):
                    yield one, other, shared


def formula(scale: Scale, cells: Sequence[Cell[Owner]]) -> Expr:
    """One formula, in min and max, that has the order of every cell's value on that cell.

    A continuous function is the least, over its cells, of the largest of the values that are at most its own
    on that cell. At a jump, a cell's value gets a penalty that is 0 until the cell's conditions fail.
    """
    pairs = located(scale, cells)
    values = list(dict.fromkeys(cell.value for cell, _ in pairs))

    def is_upper_bound(group: Sequence[Monomial]) -> bool:
        return all(_reaches(region, group, cell.value) for cell, region in pairs)

    groups: list[list[Monomial]] = []
    jumps: list[tuple[Monomial, Region, set[Monomial]]] = []
    for cell, region in pairs:
        below = [value for value in values if region.implies(value / cell.value)]
        if any(set(group) <= set(below) for group in groups):
            continue
        if not is_upper_bound(below):
            jumps.append((cell.value, region, set(below)))
            continue
        for value in below.copy():
            if len(below) > 1 and is_upper_bound([other for other in below if other != value]):
                below.remove(value)
        groups.append(below)
    jumps = [jump for jump in jumps if not any(set(group) <= jump[2] for group in groups)]
    guarded = [
        value.expr + largest(values) * sympy.Max(0, *(c.expr - 1 for c in region.conditions), evaluate=False)
        for value in values
        for region in merged([region for own, region, _ in jumps if own == value])
    ]
    options = [*map(largest, groups), *guarded]
    if not options[1:]:
        return options[0]
    shared = sympy.Mul(*set.intersection(*(set(sympy.Mul.make_args(option)) for option in options)))
    return shared * sympy.Min(*(option / shared for option in options), evaluate=False)


def _reaches(region: Region | None, group: Sequence[Monomial], value: Monomial) -> bool:
    """Whether value = O(max of group) throughout the region."""
    if value in group:
        return True
    for member in group:
        if region is None or region.implies(value / member):
            return True
        region = region.meet([member / value])
    return region is None
