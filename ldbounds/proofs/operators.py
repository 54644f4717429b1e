"""Normal forms of expectations and sums.

Each is linear, so it is applied to one monomial at a time, after taking out what it treats as constant.
Sums end up outside expectations. A sum over steps is written through sums from a fixed first step, which
is why telescoping needs no rule of its own.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import sympy
from sympy import Add, Dummy, Expr, Mul, Symbol

from ldbounds.proofs import terms as t

if TYPE_CHECKING:
    from ldbounds.proofs.algebra import Algebra

MAX_WRITTEN_OUT = 64
MAX_FIRST_STEP = 3


def normalise(algebra: "Algebra", term: Expr) -> Expr:
    kind, body, known = term.func, term.args[-1], algebra.known
    if kind in (t.Mean, t.Given):
        return expectation(
            algebra, algebra.step(term.args[0]) if kind is t.Given else None, algebra.normal(body)
        )
    variable = known.variable(limits := span(algebra, term), term)
    body = algebra.normal(t.substitute(body, {term.args[0]: variable}))
    if kind is t.Least:
        return _bind(t.Least, variable, *limits, body) if variable in t.subterms(body) else body
    if kind is t.Batch:
        step, size = algebra.step(term.args[1]), algebra.setting.batch
        return _sum(algebra, variable, body, size, lambda monomial: _bind(t.Batch, variable, step, monomial))
    return summed(algebra, variable, body)


def span(algebra: "Algebra", binder: Expr) -> tuple[Expr, ...]:
    """The range of a binder's variable. A sum may be empty, but its range may not run backwards."""
    if binder.func in (t.Over, t.Batch):
        return (binder.args[1] if binder.func is t.Over else algebra.setting.drawn,)
    first, last = algebra.step(binder.args[1]), algebra.normal(binder.args[2])
    algebra.step(last - first + (1 if binder.func is t.Total else 0), "the length of a range")
    return first, last


def summed(algebra: "Algebra", variable: Expr, body: Expr) -> Expr:
    """The sum of a normal form over the range of `variable`."""
    span = algebra.known.ranges[variable]
    if len(span) == 1:
        return _sum(
            algebra, variable, body, algebra.setting.count(span[0]), lambda m: _over(algebra, variable, m)
        )
    return _sum(algebra, variable, body, span[1] - span[0] + 1, lambda m: _total(algebra, variable, m))


def expectation(algebra: "Algebra", step: Expr | None, body: Expr) -> Expr:
    """The expectation of a normal form given the history at `step`, or the total one for None."""
    step = step or None  # nothing is drawn before step 0
    return _linear(
        algebra, body, lambda f: is_settled(algebra, f, step), t.ONE, lambda m: algebra.expected(step, m)
    )


def is_settled(algebra: "Algebra", term: Expr, step: Expr | None) -> bool:
    """Whether the history at `step` determines `term`."""
    return not _unsettled(algebra, term, step)


def _unsettled(algebra: "Algebra", term: Expr, step: Expr | None) -> set[Expr]:
    return {
        source
        for source, time in t.randomness(term)
        if time == sympy.oo
        or (algebra.setting.is_random and algebra.known.lowest(_time_between(time, step)) < 0)
    }


@lru_cache(t.CACHE_SIZE)
def _time_between(time: Expr, step: Expr | None) -> Expr:
    return (step or 0) - time


def _sum(algebra: "Algebra", variable: Expr, body: Expr, count: Expr, apply: Callable[[Expr], Expr]) -> Expr:
    return _linear(algebra, body, lambda factor: variable not in t.subterms(factor), count, apply)


def _linear(
    algebra: "Algebra",
    body: Expr,
    is_constant: Callable[[Expr], bool],
    of_one: Expr,
    apply: Callable[[Expr], Expr],
) -> Expr:
    """A linear operator, from its values on 1 and on monomials. It enters <u, c> where c is constant."""
    results = []
    for term in Add.make_args(body):
        constant, varying = (Mul(*part) for part in sympy.sift(Mul.make_args(term), is_constant, binary=True))
        halves = [
            (factor, *sides)
            for factor in t.factors(varying)
            if factor.func is t.Inner
            for sides in (factor.args, factor.args[::-1])
            if is_constant(sides[1])
        ]
        if varying is t.ONE:
            value = of_one
        elif len(halves) == 1 and not t.is_vector(varying):
            factor, moving, fixed = halves[0]
            value = algebra.inner(apply(varying / factor * moving), fixed)
        else:
            value = apply(varying)
        results.append(algebra.multiply(constant, value))
    return Add(*results)


def _bind(kind: Callable[..., Expr], variable: Expr, *rest: Expr) -> Expr:
    """An atom whose variable is named after its depth, so that equal sums are equal terms."""
    depth = len({part.args[0] for part in t.subterms(rest[-1]) if part.func in t.BINDERS})
    bound = Symbol(f"bound {depth}")
    return kind(bound, *rest[:-1], t.substitute(rest[-1], {variable: bound}))


def _slots(monomial: Expr, wanted: Callable[[Expr], bool]) -> tuple[list[Expr], Callable[..., Expr], Expr]:
    """The wanted atoms in which a monomial is linear, a function that refills their places, and the rest."""
    found: dict[Expr, Expr] = {}

    def hollow(atom: Expr) -> Expr:
        if wanted(atom):
            found[hole := Symbol(f"hole {len(found)}")] = atom
            return hole
        return t.Inner(*map(hollow, atom.args)) if atom.func is t.Inner else atom

    rest = Mul(*map(hollow, t.factors(monomial)))
    return list(found.values()), lambda *new: rest.xreplace(dict(zip(found, new, strict=True))), rest


def opened(binder: Expr, variable: Expr) -> Expr:
    return t.substitute(binder.args[-1], {binder.args[0]: variable})


def expect_monomial(algebra: "Algebra", step: Expr | None, monomial: Expr) -> Expr:
    def outer(body: Expr) -> Expr:
        return t.Mean(body) if step is None else t.Given(step, body)

    def is_later(other: Expr) -> bool:
        return step is None or algebra.known.lowest(other - step) >= 0

    sums, refill, _ = _slots(
        monomial, lambda a: a.func in (t.Total, t.Over) and not is_settled(algebra, a, step)
    )
    if len(sums) == 1:
        index = Dummy()
        return algebra.defined(
            sums[0].func(index, *sums[0].args[1:-1], outer(refill(opened(sums[0], index))))
        )
    # The tower property: E[c E_s[m]] = E[c m] if the history at s determines c.
    inner, refill, rest = _slots(monomial, lambda atom: atom.func is t.Given and is_later(atom.args[0]))
    if len(inner) == 1 and is_settled(algebra, rest, inner[0].args[0]):
        return algebra.defined(outer(refill(inner[0].args[1])))
    draws = {
        source.args[-1] for source in _unsettled(algebra, monomial, step) if source.func in (t.Draw, t.Noise)
    }
    for drawn in sorted(filter(is_later, draws), key=sympy.default_sort_key):
        if (averaged := _average(algebra, drawn, monomial)) is not None:
            return expectation(algebra, step, algebra.defined(averaged))
    return outer(monomial)


def _average(algebra: "Algebra", step: Expr, monomial: Expr) -> Expr | None:
    """Average over the noise of `step`, or else over its draw. None if something later is involved."""
    setting, sources = algebra.setting, _unsettled(algebra, monomial, step)
    if any(source.func not in (t.Draw, t.Noise) or source.args[-1] != step for source in sources):
        return None
    if noises := sorted(sources - {t.Draw(step)}, key=sympy.default_sort_key):
        noise = noises[0]
        copies, _, rest = _slots(monomial, lambda atom: atom == noise)
        if noise not in t.subterms(rest) and len(copies) % 2:
            return t.ZERO
        if noise not in t.subterms(rest := monomial / t.square(noise)):
            return setting.constant("dimension") * rest
        return None
    count, size, i, j = setting.count(setting.drawn), setting.batch, Dummy(), Dummy()
    if size == 1:
        body = t.substitute(monomial, {t.Draw(step): i}, skip=(t.Mean, t.Given))
        mean = t.over(t.Over(i, setting.drawn, setting.odds(i) * body), count)
        return mean if is_settled(algebra, body, step) else None
    batches, refill, rest = _slots(monomial, lambda atom: atom.func is t.Batch and atom.args[1] == step)
    if len(batches) > 2 or not all(
        is_settled(algebra, p, step) for p in (rest, *(b.args[2] for b in batches))
    ):
        return None
    # An index is in the batch B/n times on average. A pair of draws is a given pair of indices with
    # probability 1/n^2 with replacement, and 1/(n(n - 1)) without, when the two must differ.
    diagonal = t.Over(i, setting.drawn, refill(*(opened(batch, i) for batch in batches)))
    if len(batches) == 1:
        return t.over(size * diagonal, count)
    pairs = refill(*(t.Over(k, setting.drawn, opened(b, k)) for k, b in zip((i, j), batches, strict=True)))
    if setting.algorithm and setting.algorithm.replacement:
        return t.over(size * diagonal, count) + t.over(size * (size - 1) * pairs, count**2)
    if algebra.defined(pairs - diagonal) == 0:
        return t.over(size * diagonal, count)
    if not algebra.known.holds("<", count - 1):
        return None
    return t.over(size * diagonal, count) + t.over(
        size * (size - 1) * (pairs - diagonal), count * (count - 1)
    )


def _over(algebra: "Algebra", variable: Expr, monomial: Expr) -> Expr:
    """A sum over all components, or over all coordinates, where sum_j <u, e_j> e_j = u."""
    (kind,) = algebra.known.ranges[variable]
    parts = list(t.factors(monomial))
    if kind == t.COORDINATES and len(parts) == 2:
        unit = t.Unit(variable)
        others = [
            side for p in parts if p.func is t.Inner and unit in p.args for side in p.args if side != unit
        ]
        if len(others) + parts.count(unit) == 2 and not any(variable in t.subterms(side) for side in others):
            return algebra.inner(*others) if len(others) == 2 else others[0]
    if monomial == t.Curvature(variable):
        return algebra.setting.count(kind) * algebra.setting.constant("mean-coordinate-smoothness")
    if algebra.finite_sum and monomial.func in (t.PartValue, t.PartGradient):
        index, point = monomial.args
        if index == variable and variable not in t.subterms(point):
            whole = t.Value(point) if monomial.func is t.PartValue else t.Gradient(point)
            return algebra.setting.count(kind) * algebra.defined(whole)
    return _bind(t.Over, variable, kind, monomial)


def _total(algebra: "Algebra", variable: Expr, monomial: Expr) -> Expr:
    """A sum over steps, as a difference of sums that start at the first step where the term is defined."""
    first, last = algebra.known.ranges[variable]
    base, degree = monomial.as_base_exp()
    if base == variable and 0 < degree <= MAX_WRITTEN_OUT:
        k = Dummy(integer=True)
        return algebra.defined(sympy.expand(sympy.summation(k**degree, (k, first, last))))
    if (shift := _offset(variable, monomial)) and algebra.known.lowest(first + shift) >= 0:
        index = Dummy()
        shifted = t.substitute(monomial, {variable: index - shift})
        return algebra.defined(t.Total(index, first + shift, last + shift, shifted))
    for start in map(sympy.Integer, range(MAX_FIRST_STEP + 1)):
        try:
            with algebra.trust(False):
                onward = algebra.known.variable((start, sympy.oo), monomial)
                algebra.normal(t.substitute(monomial, {variable: onward}))
                before = _prefix(algebra, variable, monomial, start, first)
                return _prefix(algebra, variable, monomial, start, last + 1) - before
        except t.Undefined:
            continue
    return _bind(t.Total, variable, first, last, monomial)


def _offset(variable: Expr, monomial: Expr) -> int:
    """The least k for which the monomial has a term at step variable + k, or else 1/(variable + k)."""
    parts = t.subterms(monomial)
    steps = [step for step in map(t.step_of, parts) if step is not None]
    inside = [p.args[0] for p in parts if p.func in (t.Reciprocal, t.Root, t.Log) or (p.is_Pow and p.exp < 0)]
    for indices in (steps, inside):
        if offsets := [int(index - variable) for index in indices if (index - variable).is_Integer]:
            return min(offsets)
    return 0


def _prefix(algebra: "Algebra", variable: Expr, monomial: Expr, start: Expr, end: Expr) -> Expr:
    """The sum from `start` to end - 1: one atom for each symbolic part of `end`, and terms written out."""
    offset, base = end.as_coeff_Add()
    anchor = max(0, start - algebra.known.lowest(base))
    if abs(offset - anchor) > MAX_WRITTEN_OUT:
        raise t.Undefined("too many terms to write out")
    atom = _bind(t.Total, variable, start, base + anchor - 1, monomial) if base != 0 else t.ZERO
    steps = range(min(anchor, offset), max(anchor, offset))
    written = Add(*(algebra.normal(t.substitute(monomial, {variable: base + k})) for k in steps))
    return atom + written if offset >= anchor else atom - written
