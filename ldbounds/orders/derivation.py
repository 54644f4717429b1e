"""The solver's certificates, written out as the steps of a derivation."""

from collections.abc import Sequence

import sympy
from sympy import Expr, Symbol

from ldbounds.formulas import Condition, to_text
from ldbounds.orders.branches import Role, Row, source_text
from ldbounds.orders.differences import is_difference
from ldbounds.orders.parametric import Piece
from ldbounds.orders.piecewise import Cell
from ldbounds.orders.problem import Problem
from ldbounds.orders.programs import COST
from ldbounds.orders.statements import Inequality, Step, inequalities, region_text


def tuning_of(piece: Piece, problem: Problem) -> dict[Symbol, Expr]:
    """The value of each tuned symbol. One that no row mentions is free, and is set to 1."""
    values = dict.fromkeys(piece.program.reducer.tuned, sympy.S.One)
    values |= {atom.base: value.expr for atom, value in piece.tuning.items()}
    return {name: piece.program.fixed.get(name, name).xreplace(values) for name in problem.tune}


def derivation(problem: Problem, cells: Sequence[Cell[Piece]], cost: Expr) -> tuple[Step, ...]:
    """The rows; then, for each regime, the lower bound that they multiply to and a tuning that meets it."""
    steps: list[Step] = []
    numbers: dict[Row, int] = {}
    for program in dict.fromkeys(cell.owner.program for cell in cells):
        steps += [Step(x, "=", value, "in the case that follows") for x, value in program.fixed.items()]
        for row in program.rows:
            if row not in numbers and (
                row.monomial.is_tuned or not program.reducer.scale.bounded(row.monomial)
            ):
                steps.append(_row_step(row))
                numbers[row] = len(steps)
    for cell in cells:
        factors = " ".join(
            f"({numbers[row]})"
            + ("" if weight == 1 else f"^{weight}" if weight.denominator == 1 else f"^({weight})")
            for row, weight in cell.owner.weights.items()
        )
        steps.append(Step(COST.base, r"\gtrsim", cell.value.expr, f"multiply {factors}"))
        where = region_text(inequalities(cell.conditions))
        reason = f"attains ({len(steps)}), and meets every requirement {'if ' * bool(cell.conditions)}{where}"
        for i, (name, value) in enumerate(tuning_of(cell.owner, problem).items()):
            steps.append(Step(name, r"\asymp", value, "" if i else f"this tuning {reason}"))
    return (*steps, Step(COST.base, r"\asymp", cost, "in every regime"))


def _row_step(row: Row) -> Step:
    if COST in row.monomial.powers and row.role is Role.GIVEN:
        size = row.monomial.part(lambda atom, _: atom != COST)
        return Step(COST.base, r"\gtrsim", size.expr, f"from the cost's term {source_text(row.source)}")
    if isinstance(row.source, Condition):
        reason = f"from {row.source.text}"
    elif row.role is Role.GROWTH:
        reason = f"so that the exponent in {to_text(row.source)} stays bounded"
    elif is_difference(row.source):
        reason = f"so that {to_text(row.source)} stays positive"
    else:
        reason = f"so that {to_text(row.source)} is within the target"
    found = Inequality.of(row.monomial)
    if any(name.is_Dummy or name in found.left.free_symbols for name in _tuned_names(row)):
        return Step(found.left, r"\lesssim", found.right, reason)
    return Step(found.right, r"\gtrsim", found.left, reason)


def _tuned_names(row: Row) -> list[Symbol]:
    return [atom.base for atom in row.monomial.powers if atom.is_tuned]
