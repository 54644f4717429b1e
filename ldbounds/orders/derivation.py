"""The solver's certificates, written out as the steps of a derivation."""

from collections.abc import Sequence
from fractions import Fraction

import sympy
from sympy import Expr, Symbol

from ldbounds.formulas import Condition, symbol, to_text
from ldbounds.orders.branches import Role, Row
from ldbounds.orders.differences import is_difference
from ldbounds.orders.parametric import Piece
from ldbounds.orders.piecewise import Cell
from ldbounds.orders.problem import Problem
from ldbounds.orders.programs import COST, Program
from ldbounds.orders.statements import Inequality, Part, Sentence, Step, inequalities, region_text

LONGEST_QUOTED = 40
"""A term of more characters is written out once, and then called by a name."""


def tuning_of(piece: Piece, problem: Problem) -> dict[Symbol, Expr]:
    """The value of each tuned symbol. One that no row mentions is free, and is set to 1."""
    values = dict.fromkeys(piece.program.reducer.tuned, sympy.S.One)
    values |= {atom.base: value.expr for atom, value in piece.tuning.items()}
    return {name: piece.program.fixed.get(name, name).xreplace(values) for name in problem.tune}


def derivation(
    problem: Problem, cells: Sequence[Cell[Piece]], wide: Sequence[Cell[Piece]], cost: Expr
) -> tuple[Step, ...]:
    """The rows; then, for each cell, the lower bound that they multiply to, and a tuning if it is `wide`."""
    rows = _shown_rows(cells)
    # A rate is posed with the error as its cost, and no bound to meet.
    least = sympy.Dummy("error") if problem.error == 0 else COST.base
    names = _names([row for group in rows.values() for row in group], problem)
    steps = [Step(name, "=", term, "from the bound") for term, name in names.items()]
    numbers: dict[Row, int] = {}
    for program, group in rows.items():
        steps += [Step(x, "=", value, "in the case that follows") for x, value in program.fixed.items()]
        for row in group:
            steps.append(_row_step(row, names.get(row.source, row.source), least))
            numbers[row] = len(steps)
    for cell in sorted(cells, key=lambda cell: cell not in wide):
        factors = " ".join(f"({numbers[row]}){_power(weight)}" for row, weight in cell.owner.weights.items())
        place = Sentence(" where ", region_text(inequalities(cell.conditions))) if cell.conditions else ""
        if cell not in wide:
            reason = Sentence(f"multiply {factors}; attained", place)
            steps.append(Step(least, r"\gtrsim", cell.value.expr, reason))
            continue
        steps.append(Step(least, r"\gtrsim", cell.value.expr, f"multiply {factors}"))
        reason = Sentence(f"this tuning attains ({len(steps)})", place)
        for i, (name, value) in enumerate(tuning_of(cell.owner, problem).items()):
            steps.append(Step(name, r"\asymp", value, "" if i else reason))
    return (*steps, Step(least, r"\asymp", cost, "in every regime"))


def _shown_rows(cells: Sequence[Cell[Piece]]) -> dict[Program, list[Row]]:
    """The rows that each case adds: those that a lower bound uses, and the other demands on the tuning."""
    used = {row for cell in cells for row in cell.owner.weights}
    shown: dict[Program, list[Row]] = {}
    for program in dict.fromkeys(cell.owner.program for cell in cells):
        earlier = {row for rows in shown.values() for row in rows}
        shown[program] = [
            row
            for row in program.rows
            if row not in earlier
            and (
                row in used
                or not (isinstance(row.source, Condition) or program.reducer.scale.bounded(row.monomial))
            )
        ]
    return shown


def _names(rows: Sequence[Row], problem: Problem) -> dict[Expr | Condition, Expr]:
    """T_1, T_2 and so on for the long terms, or another letter if the problem has such names."""
    terms = dict.fromkeys(r.source for r in rows if isinstance(r.source, Expr) and not _is_cost(r))
    long = [term for term in terms if len(to_text(term)) > LONGEST_QUOTED]
    letter = min("TERU", key=lambda letter: sum(name.name[0] == letter for name in problem.symbols))
    return {term: symbol(f"{letter}_{i}") for i, term in enumerate(long, 1)}


def _power(weight: Fraction) -> str:
    return "" if weight == 1 else f"^{weight}" if weight.denominator == 1 else f"^({weight})"


def _is_cost(row: Row) -> bool:
    return COST in row.monomial.powers and row.role is Role.GIVEN


def _row_step(row: Row, source: Part, least: Symbol) -> Step:
    if _is_cost(row):
        size = row.monomial.part(lambda atom, _: atom != COST)
        return Step(least, r"\gtrsim", size.expr, f"a term of the {least.name}")
    if isinstance(row.source, Condition):
        reason = Sentence("from ", source)
    elif row.role is Role.GROWTH:
        reason = Sentence("so that the exponent in ", source, " stays bounded")
    elif is_difference(row.source):
        reason = Sentence("so that ", source, " stays positive")
    else:
        reason = Sentence("so that ", source, " is within the target")
    found = Inequality.of(row.monomial)
    tuned = [atom.base for atom in row.monomial.powers if atom.is_tuned]
    if any(name.is_Dummy or name in found.left.free_symbols for name in tuned):
        return Step(found.left, r"\lesssim", found.right, reason)
    return Step(found.right, r"\gtrsim", found.left, reason)
