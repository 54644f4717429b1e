"""Inequalities that always hold, for the terms that a line and its facts contain.

Each is stated pointwise. Summing it or taking its expectation then gives Jensen's inequality and the like.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import sympy
from sympy import Add, Expr

from ldbounds.proofs import terms as t
from ldbounds.proofs.algebra import Algebra
from ldbounds.proofs.terms import Relation, Statement, at_most, equal, square

MAX_VECTORS = 8


def _of(written: Sequence[Expr], *kinds: object) -> list[Expr]:
    return [term for term in written if term.func in kinds]


def elementary(written: Sequence[Expr]) -> Iterator[Statement]:
    """Tangents of exp and log, and bounds on powers with a symbolic exponent."""
    exponents = [t.ZERO, *(term.args[0] for term in _of(written, t.Exp))]
    for a, b in permutations(exponents[:MAX_VECTORS], 2):
        yield at_most(t.Exp(b) * (1 + a - b), t.Exp(a))
    arguments = [t.ONE, *(term.args[0] for term in _of(written, t.Log))]
    for a, b in permutations(arguments[:MAX_VECTORS], 2):
        yield at_most(t.Log(a) - t.Log(b), t.over(a, b) - 1)
    powers = [term for term in _of(written, t.Power) if not term.args[1].is_Rational][:MAX_VECTORS]
    for power in powers:
        base, exponent = power.args
        signs = (Relation(t.ZERO, "<=", base), Relation(t.ZERO, "<=", exponent))
        yield at_most(power, 1, *signs, Relation(base, "<=", t.ONE))
        yield at_most(1, power, *signs, Relation(t.ONE, "<=", base))
        yield at_most(1 + exponent * (base - 1), power, *signs, Relation(t.ONE, "<=", exponent))
        if len(exponents) > 1:
            yield at_most(power, t.Exp(exponent * (base - 1)), *signs)
            for other in exponents[1:]:
                yield at_most(power, t.Exp(other), *signs, Relation(exponent * (base - 1), "<=", other))
    for first, second in permutations(powers, 2):
        (a, m), (b, n) = first.args, second.args
        ordered = (Relation(t.ZERO, "<=", a), Relation(a, "<=", b))
        yield at_most(
            first, second, *ordered, Relation(b, "<=", t.ONE), Relation(t.ZERO, "<=", n), Relation(n, "<=", m)
        )
        yield at_most(
            first, second, *ordered, Relation(t.ONE, "<=", b), Relation(t.ZERO, "<=", m), Relation(m, "<=", n)
        )
        yield at_most(first, second, *ordered, Relation(t.ZERO, "<=", m), Relation(m, "=", n))


def geometric(normal: Expr) -> Iterator[Statement]:
    """(1 - q) (q^a + ... + q^b) = q^a - q^(b + 1), for the sums in a normal form."""
    for total in _of(list(t.subterms(normal)), t.Total):
        variable, first, last, body = total.args
        if (
            body.func is t.Power
            and body.args[1] == variable
            and variable not in t.subterms(ratio := body.args[0])
        ):
            yield equal((1 - ratio) * total, t.Power(ratio, first) - t.Power(ratio, last + 1))


def geometry(written: Sequence[Expr]) -> Iterator[Statement]:
    """Squares are not negative; the Cauchy-Schwarz and triangle inequalities; Jensen's for a mean."""
    products, norms = _of(written, t.Inner), _of(written, t.Norm)[:MAX_VECTORS]
    vectors = list(dict.fromkeys(side for term in (*products, *norms) for side in term.args))[:MAX_VECTORS]
    yield from (at_most(0, square(vector)) for vector in vectors)
    yield from (at_most(0, square(a + sign * b)) for a, b in combinations(vectors, 2) for sign in (1, -1))
    yield from (at_most(n, Add(*map(t.Norm, n.args[0].args))) for n in norms if n.args[0].is_Add)
    pairs = [term.args for term in products if term.args[0] != term.args[1]]
    pairs += [(unit, norm.args[0]) for unit in _of(written, t.Unit) for norm in norms]
    pairs += [(unit, p.args[0]) for unit in _of(written, t.Unit) for p in products if p.args[0] == p.args[1]]
    for a, b in dict.fromkeys([*pairs, *combinations((norm.args[0] for norm in norms), 2)]):
        yield at_most(t.Inner(a, b) ** 2, square(a) * square(b))
        for sign in (1, -1) if norms else ():
            yield at_most(sign * t.Inner(a, b), t.Norm(a) * t.Norm(b))
            yield at_most(t.Norm(a + sign * b), t.Norm(a) + t.Norm(b))
    for mean in _of(written, t.Mean, t.Given):
        *history, body = mean.args
        size = t.Norm if t.is_vector(body) else t.Absolute
        yield at_most(0, square(body - mean) if t.is_vector(body) else (body - mean) ** 2)
        if _of(written, size):
            yield at_most(size(mean), mean.func(*history, size(body)))
        if body.func is t.Inner and body.args[0] != body.args[1]:
            yield at_most(mean**2, sympy.Mul(*(mean.func(*history, square(side)) for side in body.args)))


def completed_squares(algebra: Algebra, slack: Expr) -> Iterator[Statement]:
    """The squares of the LDL^T factorisation of the inner products in `slack`: Young's inequality, with
    whatever weights the line needs. Each is a square, so nothing depends on the factorisation being right."""
    form: dict[tuple[Expr, Expr], Expr] = {}
    for term in Add.make_args(slack):
        products = [factor for factor in t.factors(term) if factor.func is t.Inner]
        if len(products) == 1 and not t.randomness(weight := term / products[0]):
            for pair in (products[0].args, products[0].args[::-1]):
                form[pair] = form.get(pair, t.ZERO) + weight
    vectors = list(dict.fromkeys(u for u, _ in form))
    if len(vectors) > MAX_VECTORS:
        return
    for pivot in vectors:
        if (diagonal := form.get((pivot, pivot), t.ZERO)) == 0:
            continue
        row = {v: sympy.cancel(form.get((pivot, v), t.ZERO) / diagonal) for v in vectors}
        scale = sympy.lcm([sympy.denom(weight) for weight in row.values()])
        combination = Add(*(sympy.cancel(scale * weight) * v for v, weight in row.items()))
        yield at_most(0, square(algebra.normal(combination)))
        form = {
            (u, v): sympy.cancel(form.get((u, v), 0) - diagonal * row[u] * row[v]) for u in row for v in row
        }
        if sum(len(t.subterms(entry)) for entry in form.values()) > 50 * MAX_VECTORS**2:
            return
