"""Solving one linear program for all values of the parameters, and confirming each piece exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product as choices

from ldbounds.orders.branches import Role, Row, source_text
from ldbounds.orders.cones import Vector, dot, primitive
from ldbounds.orders.covering import cover
from ldbounds.orders.monomials import ONE, Atom, Kind, Monomial, Undecided, product
from ldbounds.orders.programs import COST, Program
from ldbounds.orders.scale import EXPONENTIALS, FAR, Scale, remainder
from ldbounds.orders.simplex import Conflict, Tableau, Vertex

MAX_LOG_ROUNDS = 6
MAX_DISTINCT_LOGS = 4
"""Each logarithm is a dimension. Past this many, the logarithm of all the parameters bounds the rest."""
_ROOM = {Role.GIVEN: 0, Role.LOOSE: -FAR, Role.MARGIN: 1, Role.GROWTH: 1}


class Unbounded(Exception):
    """Some feasible tunings cost as little as one likes."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Where `conditions` hold, `tuning` meets every row at this `cost`, and no tuning does better.

    The product of the rows, raised to their `weights`, is cost/COST. That is the proof of the second part.
    """

    conditions: tuple[Monomial, ...]
    cost: Monomial
    tuning: dict[Atom, Monomial]
    weights: dict[Row, Fraction]
    program: Program


@dataclass(frozen=True)
class Outcome:
    pieces: list[Piece]
    conflicts: dict[Monomial, list[Row]]
    """The program is feasible where all these monomials are O(1). Each comes with the rows that demand it."""
    doubt: list[Row]
    """Rows that hold together in order, but with no room for their constants."""
    exact_logs: bool
    steep: list[tuple[Row, Monomial]]
    """Where the monomial is O(1), only a cost above every power could make up for the row's exponential."""


def explore(program: Program, scale: Scale) -> Outcome:
    """Cover the domain with pieces and with regions in which the program is infeasible.

    A logarithm of tuned symbols starts as 1, which can only lower the cost. It is then raised to the
    logarithm of the tuning found, until that no longer changes it.
    """
    program = replace(program, rows=tuple(row for row in program.rows if not _is_trivial(row.monomial)))
    logs = _tuned_logs(row.monomial for row in program.rows)
    if logs and (row := next((r for r in program.rows if _divides_by_log(r.monomial)), None)):
        raise Undecided(source_text(row.source), "divides by the logarithm of a tuned symbol")
    arguments: dict[Atom, set[Monomial]] = {log: set() for log in logs}
    values = {log: [ONE] for log in logs}
    inside = product(term for log in logs for term in log.argument)
    first = outcome = _Search(_with_logs(program, values), scale, inside).run()
    for _ in range(MAX_LOG_ROUNDS):
        for log, piece in choices(logs, outcome.pieces):
            for term in (term for inner in log.argument for term in _expanded(inner, values)):
                free = {atom: ONE for atom in term.powers if atom.is_tuned}
                if not scale.bounded(value := term.substitute(free | piece.tuning)):
                    arguments[log].add(value.numerator())
        if logs and sum(atom.kind is Kind.LOG for atom in scale.atoms) >= MAX_DISTINCT_LOGS:
            for log in (log for log in logs if arguments[log]):
                arguments[log].add(Monomial(dict.fromkeys(scale.parameters.values(), 1)))
        raised = {log: sorted(set(scale.log(arguments[log])), key=lambda m: m.key) for log in logs}
        if raised == values:
            if _reaches_further(first, outcome, scale):
                raise Undecided(logs[0].base, "is too large to be bounded by a logarithm of the parameters")
            return replace(outcome, exact_logs=outcome.exact_logs and not (logs and outcome.pieces))
        values = raised
        outcome = _Search(_with_logs(program, values), scale, inside).run()
    raise Undecided(logs[0].base, "does not settle to a logarithm of the parameters")


def unbounded_growth(row: Row) -> Undecided:
    return Undecided(source_text(row.source), "has a growing exponential whose exponent cannot stay O(1)")


def _reaches_further(first: Outcome, last: Outcome, scale: Scale) -> bool:
    """Whether raising the logarithms lost a region that is more than a logarithm wide."""
    if first is last:
        return False
    before, after = ([[c.without_logs() for c in p.conditions] for p in o.pieces] for o in (first, last))
    regions = [region for conditions in before if (region := scale.everywhere().meet(conditions))]
    return bool(remainder(regions, after))


def _tuned_logs(monomials: Iterable[Monomial]) -> list[Atom]:
    outer = [atom for monomial in monomials for atom in monomial.powers if atom.kind is Kind.TUNED_LOG]
    return list(dict.fromkeys(log for atom in outer for log in (atom, *_tuned_logs(atom.argument))))


def _is_trivial(monomial: Monomial) -> bool:
    """Whether it only asks that logarithms be at least 1."""
    return monomial != ONE and all(a.kind is Kind.TUNED_LOG and p < 0 for a, p in monomial.powers.items())


def _divides_by_log(monomial: Monomial) -> bool:
    logs = {atom: power for atom, power in monomial.powers.items() if atom.kind is Kind.TUNED_LOG}
    return any(power < 0 or any(map(_divides_by_log, log.argument)) for log, power in logs.items())


def _expanded(monomial: Monomial, values: dict[Atom, list[Monomial]]) -> list[Monomial]:
    logs = [atom for atom in monomial.powers if atom in values]
    return [
        monomial.substitute(dict(zip(logs, picks, strict=True)))
        for picks in choices(*(values[log] for log in logs))
    ]


def _with_logs(program: Program, values: dict[Atom, list[Monomial]]) -> Program:
    if not values:
        return program
    rows = (replace(row, monomial=m) for row in program.rows for m in _expanded(row.monomial, values))
    return replace(program, rows=tuple(dict.fromkeys(rows)))


class _Search:
    """The program as integer matrices: row i reads a[i].x + b[i].p <= 0, and x[0] is the cost.

    Of tunings that cost the same, it prefers the one that makes `second` least.
    """

    def __init__(self, program: Program, scale: Scale, second: Monomial = ONE) -> None:
        self.program, self.scale, self.rows = program, scale, program.rows
        atoms = {atom for row in self.rows for atom in row.monomial.powers if atom.is_tuned}
        self.tuned = [COST, *sorted(atoms - {COST}, key=lambda atom: atom.key)]
        self.a = [row.monomial.form(self.tuned) for row in self.rows]
        self.b = [scale.form(row.monomial) for row in self.rows]
        self.objective = Monomial({COST: 1}).form(self.tuned)
        self.second = second.form(self.tuned)
        self.steep: list[tuple[Row, Monomial]] = []

    def run(self) -> Outcome:
        # One more parameter tightens the rows that need room. It is 0 except in the test for room.
        b = [(*form, _ROOM[row.role]) for form, row in zip(self.b, self.rows, strict=True)]
        tableau = Tableau(self.a, b, self.objective)
        if not tableau.bounded:
            floor = Row(Monomial({COST: -1}), Role.GIVEN, COST.base)
            outcome = _Search(replace(self.program, rows=(*self.rows, floor)), self.scale).run()
            if outcome.pieces:
                raise Unbounded
            return outcome
        both = tuple(FAR * x + y for x, y in zip(self.objective, self.second, strict=True))
        finer = Tableau(self.a, b, both) if any(self.second) else None
        pieces: list[Piece] = []
        conflicts: dict[Monomial, list[Row]] = {}
        doubt: list[Row] = []

        def region_at(point: Vector) -> tuple[Monomial, ...] | None:
            answer = tableau.solve((*point, 0))
            if isinstance(answer, Conflict):
                excess, conflicts[excess] = self._conflict(answer, point)
                return (excess**-1,)
            if finer and finer.bounded and isinstance(other := finer.solve((*point, 0)), Vertex):
                answer = answer.moved_to(other)
            if (piece := self._confirmed(answer)) is None:
                return None
            if not pieces and isinstance(tight := tableau.solve((*(FAR**6 * x for x in point), 1)), Conflict):
                doubt.extend(self.rows[i] for i in sorted(tight.weights))
            pieces.append(piece)
            return piece.conditions

        cover(self.scale, region_at)
        binding = {row for piece in pieces for row in piece.weights if row.role is Role.GROWTH}
        for row in binding:
            self._check_growth(row)
        return Outcome(pieces, conflicts, doubt, not binding, self.steep)

    def _combined(self, matrix: Sequence[Vector], weights: dict[int, int]) -> Vector:
        return tuple(
            dot(list(weights.values()), column) for column in zip(*(matrix[i] for i in weights), strict=True)
        )

    def _confirmed(self, vertex: Vertex) -> Piece | None:
        """The piece of a vertex. Its two certificates are checked against the rows, not the tableau."""
        point, unit = [coordinate[:-1] for coordinate in vertex.point], vertex.denominator
        if (
            min(vertex.weights.values()) < 0
            or self._combined(self.a, vertex.weights) != tuple(-unit * entry for entry in self.objective)
            or self._combined(self.b, vertex.weights) != point[0]
        ):
            raise ArithmeticError("The weights do not prove the cost to be least.")
        columns = list(zip(*point, strict=True))
        residuals = (
            tuple(unit * entry + dot(a, column) for entry, column in zip(b, columns, strict=True))
            for a, b in zip(self.a, self.b, strict=True)
        )
        region = self.scale.everywhere().meet(
            self.scale.monomial(primitive(form))
            for form in residuals
            if max(self.scale.cone.values(form), default=0) > 0
        )
        if region is None:
            return None
        tuning = {atom: self.scale.monomial(form, unit) for atom, form in zip(self.tuned, point, strict=True)}
        weights = {
            self.rows[i]: Fraction(y * self.rows[i].monomial.denominator, unit)
            for i, y in sorted(vertex.weights.items())
        }
        return Piece(region.conditions, tuning[COST], tuning, weights, self.program)

    def _conflict(self, conflict: Conflict, point: Vector) -> tuple[Monomial, list[Row]]:
        """A monomial that must be O(1) for some rows to hold together, and those rows."""
        weights = conflict.weights
        if any(self.rows[i].role is Role.GROWTH for i in weights):
            kept = [i for i, row in enumerate(self.rows) if row.role is not Role.GROWTH]
            relaxed = Tableau([self.a[i] for i in kept], [self.b[i] for i in kept], (0,) * len(self.tuned))
            if isinstance(answer := relaxed.solve(point), Conflict):
                weights = {kept[i]: y for i, y in answer.weights.items()}
        if min(weights.values()) < 0 or any(self._combined(self.a, weights)):
            raise ArithmeticError("The weights do not prove the rows to conflict.")
        rows = [self.rows[i] for i in sorted(weights)]
        excess = self.scale.monomial(self._combined(self.b, weights))
        for row in (row for row in rows if row.role is Role.GROWTH):
            if self.scale.bounded(excess.without_logs()):
                raise unbounded_growth(row)
            self._check_growth(row)
            self.steep.append((row, excess**-1))
        return excess, rows

    def _check_growth(self, row: Row) -> None:
        """Keeping x = O(1) in A exp(x) loses only logarithms if A is at least a power of the parameters."""
        kept = [a for a, other in zip(self.a, self.rows, strict=True) if other.role is not Role.GROWTH]
        tableau = Tableau([*kept, self.objective], [()] * (len(kept) + 1), row.prefactor.form(self.tuned))
        if not tableau.bounded or any(other.monomial.has(*EXPONENTIALS) for other in self.rows):
            raise Undecided(
                source_text(row.source), "has a growing exponential that a tiny factor could offset"
            )
