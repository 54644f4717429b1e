"""Expressions as a shared graph with exact rational coefficients.

An objective and its derivatives are built here once, and then run in floats, intervals, balls or growth
envelopes. Equal subexpressions are one object, like terms cancel, and nothing is expanded unless asked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

Rational = Fraction | int


class Node:
    """One operation on `args`. Build nodes with the functions of this module, never directly.

    sum:      weights[-1] + Σ weights[k]·args[k]; with no args, a number
    product:  Π args[k]^weights[k]
    variable: the value called `name`
    mean:     the mean of args[0] over the rows of the data
    Any other `op` is a function of its args.
    """

    __slots__ = ("__weakref__", "args", "derivatives", "name", "op", "rank", "variables", "weights")

    def __init__(self, op: str, args: tuple[Node, ...], weights: tuple[Rational, ...], name: str, rank: int):
        self.op, self.args, self.weights, self.name, self.rank = op, args, weights, name, rank
        self.variables: frozenset[str] = frozenset([name] if name else []).union(*(a.variables for a in args))
        self.derivatives: dict[str, Node] = {}

    @property
    def is_number(self) -> bool:
        return self.op == "sum" and not self.args

    def __add__(self, other: Node | Rational) -> Node:
        return combination([(1, self), (1, _lift(other))])

    def __sub__(self, other: Node | Rational) -> Node:
        return combination([(1, self), (-1, _lift(other))])

    def __neg__(self) -> Node:
        return combination([(-1, self)])

    def __mul__(self, other: Node | Rational) -> Node:
        return product([(self, 1), (other, 1)]) if isinstance(other, Node) else combination([(other, self)])

    def __pow__(self, exponent: Rational) -> Node:
        return product([(self, exponent)])


_nodes: WeakValueDictionary[Any, Node] = WeakValueDictionary()


def _node(op: str, args: tuple[Node, ...] = (), weights: tuple[Rational, ...] = (), name: str = "") -> Node:
    ratios = tuple([weight.as_integer_ratio() for weight in weights])
    key = (op, tuple(map(id, args)), ratios, name)
    if (node := _nodes.get(key)) is None:
        # The rank orders terms in the same way in every process, so that rounding is reproducible.
        rank = crc32(
            f"{op}{name}{[a.rank for a in args]}{[(hash(2 * p), hash(q)) for p, q in ratios]}".encode()
        )
        node = _nodes[key] = Node(op, args, weights, name, rank)
    return node


def _plain(value: Rational) -> Rational:
    """A whole number as an int, which is far quicker than a fraction."""
    return value.numerator if value.denominator == 1 else value


def number(value: Rational | float) -> Node:
    return _node("sum", (), (_plain(Fraction(value)),))


def variable(name: str) -> Node:
    return _node("variable", name=name)


def _lift(value: Node | Rational) -> Node:
    return value if isinstance(value, Node) else number(value)


ZERO, ONE, PI = number(0), number(1), _node("pi")


def terms(node: Node) -> tuple[list[tuple[Rational, Node]], Rational]:
    """The (weight, term) pairs of a node read as a sum, and its constant."""
    if node.op == "sum":
        return list(zip(node.weights, node.args, strict=False)), node.weights[-1]
    return [(1, node)], 0


def factors(node: Node) -> list[tuple[Node, Rational]]:
    """The (base, exponent) pairs of a node read as a product."""
    return list(zip(node.args, node.weights, strict=True)) if node.op == "product" else [(node, 1)]


def combination(pairs: Iterable[tuple[Rational, Node]], constant: Rational = 0) -> Node:
    """constant + Σ weight·node."""
    collected: dict[Node, Rational] = {}
    for weight, node in pairs:
        inner, offset = terms(node)
        if offset:
            constant += weight * offset
        for scale, term in inner:
            share = weight if scale == 1 else weight * scale
            collected[term] = collected[term] + share if term in collected else share
    args = sorted((term for term, weight in collected.items() if weight), key=lambda term: term.rank)
    if len(args) == 1 and not constant and collected[args[0]] == 1:
        return args[0]
    return _node("sum", tuple(args), (*(_plain(collected[term]) for term in args), _plain(constant)))


def total(nodes: Iterable[Node]) -> Node:
    return combination((1, node) for node in nodes)


def _raised(value: Rational, exponent: int) -> Rational:
    return value if exponent == 1 else Fraction(value) ** exponent


def product(pairs: Iterable[tuple[Node, Rational]]) -> Node:
    """Π base^exponent. Only whole powers are distributed, since (u²)^½ is |u| and not u."""
    scale: Rational = 1
    collected: dict[Node, Rational] = {}
    pending = list(pairs)
    while pending:
        base, exponent = pending.pop()
        exponent = _plain(exponent)
        whole = exponent.denominator == 1 and -1024 <= exponent <= 1024
        if base is ONE:
            continue
        if base is ZERO and exponent > 0:
            return ZERO
        if whole and base.is_number and base is not ZERO:
            scale *= _raised(base.weights[0], int(exponent))
        elif whole and base.op == "sum" and len(base.args) == 1 and not base.weights[-1]:
            scale *= _raised(base.weights[0], int(exponent))
            pending.append((base.args[0], exponent))
        elif whole and base.op == "product":
            pending += [(inner, power * exponent) for inner, power in factors(base)]
        elif base.op == "product" and all(power % 2 == 0 for power in base.weights):
            pending += [(apply("abs", inner), power * exponent) for inner, power in factors(base)]
        else:
            collected[base] = collected.get(base, 0) + exponent
    exponentials = [base for base, exponent in collected.items() if base.op == "exp" and exponent]
    if len(exponentials) > 1:  # apart, one may overflow while another underflows
        collected[apply("exp", combination([(collected.pop(e), e.args[0]) for e in exponentials]))] = 1
    args = sorted((base for base, exponent in collected.items() if exponent), key=lambda base: base.rank)
    if not args:
        return number(scale)
    if len(args) == 1 and collected[args[0]] == 1:
        return combination([(scale, args[0])])
    node = _node("product", tuple(args), tuple(collected[base] for base in args))
    return node if scale == 1 else combination([(scale, node)])


def apply(function: str, *args: Node) -> Node:
    if function == "mean" and not args[0].variables:
        return args[0]
    if function == "log" and args[0] is ONE:
        return ZERO
    if function == "exp" and args[0] is ZERO:
        return ONE
    return _node(function, args)


def ordered(roots: Iterable[Node]) -> list[Node]:
    """Every node under `roots`, each after its arguments."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for arg in node.args:
                visit(arg)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)


def rebuilt(node: Node, args: list[Node]) -> Node:
    """The operation of `node` on other arguments."""
    if all(new is old for new, old in zip(args, node.args, strict=True)):
        return node
    if node.op == "sum":
        return combination(zip(node.weights, args, strict=False), node.weights[-1])
    if node.op == "product":
        return product(zip(args, node.weights, strict=True))
    return apply(node.op, *args)


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    done = dict(replacements)
    for node in ordered([root]):
        if node not in done:
            done[node] = rebuilt(node, [done[arg] for arg in node.args])
    return done[root]


def with_numbers(root: Node, names: Iterable[str], values: Iterable[float]) -> Node:
    return substitute(root, {variable(name): number(v) for name, v in zip(names, values, strict=True)})


def degree(root: Node, degrees: Mapping[str, float]) -> float:
    """The degree as a polynomial, given those of its variables (0 if not listed); inf if it is not one."""
    found: dict[Node, float] = {}
    for node in ordered([root]):
        inner = [found[arg] for arg in node.args]
        if node.op == "variable":
            found[node] = degrees.get(node.name, 0)
        elif node.op in ("sum", "mean") or not any(inner):
            found[node] = max(inner, default=0)
        elif node.op == "product" and all(
            power.denominator == 1 and power > 0 for base, power in factors(node) if found[base]
        ):
            found[node] = sum(found[base] * int(power) for base, power in factors(node))
        else:
            found[node] = float("inf")
    return found[root]


def distributed(left: Node, right: Node) -> Node:
    """left·right, multiplied out term by term."""
    (first, first_constant), (second, second_constant) = terms(left), terms(right)
    return combination(
        (a * b, u * v)
        for a, u in [*first, (first_constant, ONE)]
        for b, v in [*second, (second_constant, ONE)]
        if a and b
    )


def expanded(node: Node) -> Node:
    """Sums and small whole powers multiplied out, so that equal monomials cancel."""
    if node.op == "sum":
        return rebuilt(node, [expanded(arg) for arg in node.args])
    if node.op != "product":
        return node
    result = ONE
    for base, power in factors(node):
        if base.op == "sum" and power.denominator == 1 and 0 < power <= 4:
            for _ in range(int(power)):
                result = distributed(result, expanded(base))
        else:
            result = distributed(result, base**power)
    return result


class Program:
    """Several nodes, ready to run in any arithmetic.

    An arithmetic is a function (node, values of its arguments) -> value; variables are looked up by name.
    """

    def __init__(self, *roots: Node):
        nodes = ordered(roots)
        place = {node: index for index, node in enumerate(nodes)}
        self._outputs = [place[root] for root in roots]
        last_use = {place[arg]: index for index, node in enumerate(nodes) for arg in node.args}
        self._steps = []
        for index, node in enumerate(nodes):
            inputs = [place[arg] for arg in node.args]
            spent = [k for k in inputs if last_use[k] == index and k not in self._outputs]
            self._steps.append((node, inputs, spent))

    def __len__(self) -> int:
        return len(self._steps)

    def run(self, arithmetic: Callable[[Node, list[Any]], Any], at: Mapping[str, Any]) -> list[Any]:
        values: list[Any] = []
        for node, inputs, spent in self._steps:
            values.append(at[node.name] if node.name else arithmetic(node, [values[k] for k in inputs]))
            for k in spent:
                values[k] = None
        return [values[k] for k in self._outputs]
