"""Dimensional analysis. Replacing F(x) by a F(x/s) changes no run, so a bound should scale as its quantity.

A bound that does not is not thereby false, but some choice of units makes it much stronger than others.
"""

import sympy

from ldbounds.algorithms import Algorithm, algorithm
from ldbounds.papers import Claim, Paper
from ldbounds.papers.vocabulary import MEANINGS, QUANTITIES

Unit = tuple[sympy.Expr, sympy.Expr]
PURE: Unit = (sympy.S.Zero, sympy.S.Zero)


def ignores_units(one: Algorithm | None) -> bool:
    """Whether the algorithm is known to take the same steps in any units of x and F."""
    if one is None:
        return True
    plain = any(one.operations == algorithm(name).operations for name in ("gd", "gld"))
    if not plain or one.step is None:
        return plain
    ratio = one.step / next((s for s in one.step.free_symbols if s.name == "eta"), 1)
    return "eta" in one.parameters and {s.name for s in ratio.free_symbols} <= {"t"}


def can_rescale(paper: Paper, claim: Claim) -> bool:
    """Whether every value in the claim, unspecified constants aside, has a known unit."""
    sides = [claim.bound, *(side for c in claim.where for side in (c.left, c.right))]
    variables = [paper.variables[s.name] for side in sides for s in paper.expand(side).free_symbols]
    known = all(v.role == "unspecified" or v.means not in (None, "accuracy") for v in variables)
    return known and ignores_units(claim.algorithm) and ignores_units(claim.against)


def mismatches(paper: Paper, claim: Claim) -> list[str]:
    """Prose for each sub-expression of the bound whose units do not agree."""
    if claim.bound is None or claim.quantity is None or not can_rescale(paper, claim):
        return []
    found: list[str] = []
    # Where beta is held at 1, F is a pure number.
    beta = [variable.symbol for variable in paper.meaning("inverse-temperature")]
    is_langevin = claim.algorithm is None or "beta" in claim.algorithm.parameters
    f_is_pure = is_langevin and (not beta or any(c.relation == "=" and c.left in beta for c in claim.where))

    def convert(unit: tuple[int, int], power: int = 1) -> Unit:
        return sympy.Rational(unit[0], power), sympy.Rational(0 if f_is_pure else unit[1], power)

    def agree(expr: sympy.Expr, units: list[Unit | None], fault: str) -> Unit | None:
        distinct = {unit for unit in units if unit is not None}
        if len(distinct) > 1:
            found.append(f"${paper.latex(expr)}$ {fault}.")
        return distinct.pop() if len(distinct) == 1 else None

    def unit_of(expr: sympy.Expr) -> Unit | None:
        """None where the unit is free, or a mismatch has been reported."""
        if expr.is_number:
            return PURE
        if expr.is_Symbol:
            if expr.name in paper.definitions:
                return unit_of(paper.definitions[expr.name].expr)
            variable = paper.variables.get(expr.name)
            if variable and variable.means:
                return convert(MEANINGS[variable.means].unit, variable.power)
            return None if variable and "objective" in variable.depends_on else PURE
        if isinstance(expr, sympy.Sum) or not isinstance(expr, sympy.Expr) or not expr.args:
            return None
        units = [unit_of(part) for part in expr.args]
        if isinstance(expr, (sympy.Add, sympy.Min, sympy.Max, sympy.Abs)):
            return agree(expr, units, "combines terms in different units")
        known = [unit for unit in units if unit is not None]
        if expr.is_Mul:
            return (sum(u[0] for u in known), sum(u[1] for u in known)) if len(known) == len(units) else None
        if expr.is_Pow and expr.exp.is_number:
            return None if units[0] is None else (units[0][0] * expr.exp, units[0][1] * expr.exp)
        return agree(expr, [*units, PURE], "needs a pure number, and is given one with units")

    units = [unit_of(claim.bound), convert(QUANTITIES[claim.quantity].unit)]
    if not found and None not in units and units[0] != units[1]:
        found.append("The bound is not in the units of the quantity that it bounds.")
    return list(dict.fromkeys(found))
