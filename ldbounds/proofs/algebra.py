"""The normal form of a term: a polynomial in atoms, with inner products expanded.

Normalising also checks that the term is defined. Sums and expectations are in `operators`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import sympy
from sympy import Add, Expr, Mul

from ldbounds.proofs import operators
from ldbounds.proofs import terms as t
from ldbounds.proofs.known import Known
from ldbounds.proofs.solver import Fact, is_parameter

MAX_TERMS = 2000
MAX_POWER = 64
MAX_UPDATES = 4
MAX_FACTORED = 60


class Algebra:
    """`updates` rewrites x_{t+1} by the algorithm's update; `finite_sum` makes f the mean of the f_i."""

    def __init__(self, known: Known, updates: bool = False, finite_sum: bool = False) -> None:
        self.known, self.setting = known, known.setting
        self.updates, self.finite_sum = updates, finite_sum
        self.earliest: dict[Expr, int] = {}
        """Updates rewrite x_{s+k} down to x_{s+earliest[s]}, which is x_s by default."""
        self.trusting = False
        self.domain: list[Fact] = []
        """What the terms that were taken to be defined require."""
        self._normal: dict[Expr, Expr] = {}
        self.expected = cache(partial(operators.expect_monomial, self))

    @contextmanager
    def trust(self, trusting: bool = True) -> Iterator[None]:
        before, self.trusting = self.trusting, trusting
        try:
            yield
        finally:
            self.trusting = before

    def defined(self, term: Expr) -> Expr:
        """The normal form of a term that is already known to be defined."""
        with self.trust():
            return self.normal(term)

    def require(self, op: str, slack: Expr, problem: str) -> None:
        """A hypothesis about every step, such as a_t <= 1/t, says nothing at one where it is undefined."""
        has_step = t.STEP in t.subterms(slack) or self.known.variables_in(slack)
        if self.trusting and not slack.is_Rational and not (has_step and is_parameter(slack)):
            self.known.assume(Fact(op, slack))
            self.domain.append(Fact(op, slack))
        elif not self.known.holds(op, slack):
            raise t.Undefined(problem, t.Relation(t.ZERO, op, slack))

    def normal(self, term: Expr) -> Expr:
        if not term.args:
            return term
        if term not in self._normal:
            self._normal[term] = self._normalise(term)
        return self._normal[term]

    def _normalise(self, term: Expr) -> Expr:
        kind = term.func
        if kind in (*t.LINEAR, t.Least):
            return operators.normalise(self, term)
        parts = [self.normal(part) for part in term.args]
        if term.is_Add:
            return Add(*parts)
        if term.is_Mul:
            return self.multiply(*parts)
        if term.is_Pow or kind is t.Power:
            return self.power(parts[0], parts[1], self.known.sign(term.args[0]))
        if kind is t.Root:
            return self.power(parts[0], 1 / parts[1])
        if kind is t.Reciprocal:
            return self.inverse(parts[0])
        if kind is t.Inner:
            return self.inner(*parts)
        if kind is t.Norm:
            if len(terms := vector_terms(parts[0])) == 1 and terms[0][0] != 1:
                return self.normal(t.Absolute(terms[0][0]) * t.Norm(terms[0][1]))
            return self.power(self.inner(parts[0], parts[0]), sympy.S.Half, sign=False)
        if kind is t.Exp:
            return self.exp(parts[0])
        if kind is t.Log:
            return self.log(parts[0], self.known.sign(term.args[0]))
        if kind is t.Absolute:
            inside = -parts[0] if parts[0].could_extract_minus_sign() else parts[0]
            return t.Absolute(inside) if self.known.sign(inside) is None else inside
        if kind in (t.Smaller, t.Larger):
            return kind(*sorted(parts, key=sympy.default_sort_key))
        if kind is t.Value and parts[0] == t.MINIMISER:
            return t.MINIMUM
        if kind is t.Gradient and parts[0] == t.MINIMISER and self.setting.is_smooth:
            return t.ZERO
        return self._indexed(kind(*parts))

    def step(self, index: Expr, role: str = "an index") -> Expr:
        """The normal form of an index, which must be one of 0, 1, 2, ..."""
        index = self.normal(index)
        if not self.known.is_whole(index):
            raise t.Undefined(f"{role} may not be a whole number")
        if self.known.lowest(index) < 0:
            with self.trust(False):
                self.require("<=", index, f"{role} may be negative")
        return index

    def _indexed(self, term: Expr) -> Expr:
        if (index := t.step_of(term)) is None:
            return term
        offset, base = self.step(index).as_coeff_Add()
        definition = None
        if term.func is t.Estimate:
            definition = self.setting.estimate(index)
        elif (
            term.func is t.Iterate and self.updates and 0 < offset - self.earliest.get(base, 0) <= MAX_UPDATES
        ):
            definition = self.setting.updated(term.args[0], index - 1)
        return term if definition is None else self.normal(definition)

    def multiply(self, *polynomials: Expr) -> Expr:
        product = t.ONE
        for polynomial in polynomials:
            left, right = Add.make_args(product), Add.make_args(polynomial)
            if len(left) * len(right) > MAX_TERMS:
                raise t.TooLarge(f"it expands to more than {MAX_TERMS} terms")
            product = Add(*(self._reduce(a * b) for a in left for b in right))
        return product

    def _reduce(self, monomial: Expr) -> Expr:
        """Use sqrt(a)^2 = a, |a|^2 = a^2, and t/(t + c) = 1 - c/(t + c) in a variable of summation."""
        for factor in Mul.make_args(monomial):
            atom, exponent = factor.as_base_exp()
            if not atom.is_Rational and abs(exponent) > MAX_POWER**2:
                raise t.TooLarge(f"it has an exponent above {MAX_POWER**2}")
            if atom.func is t.Reciprocal:
                if exponent < 0:
                    return self.multiply(monomial / factor, *[atom.args[0]] * -exponent)
                offset, variable = atom.args[0].as_coeff_Add()
                if variable in self.known.ranges and variable in t.factors(monomial):
                    return self.multiply(monomial / variable / atom, 1 - offset * atom)
            elif atom.func in (t.Root, t.Absolute):
                degree, count = (atom.args[1], 1) if atom.func is t.Root else (2, 2)
                if times := int(exponent / degree):
                    with self.trust():
                        whole = self.power(atom.args[0], sympy.Integer(times * count))
                    return self.multiply(monomial / atom ** (times * degree), whole)
        return monomial

    def inverse(self, term: Expr, sign: bool | None = None) -> Expr:
        if not sign:
            self.require("!=", term, "a denominator may be zero")
        if not term.is_Add:
            return self._reduce(1 / term)
        # Factoring gives 1/(ab + a) and (1/a)(1/(b + 1)) one form.
        content, primitive = term.primitive()
        factored = content * (sympy.factor(primitive) if len(t.subterms(term)) < MAX_FACTORED else primitive)
        powers = (part.as_base_exp() if part.is_Pow else (part, 1) for part in Mul.make_args(factored))
        return self._reduce(Mul(*(t.Reciprocal(b) ** e if b.is_Add else b**-e for b, e in powers)))

    def power(self, base: Expr, exponent: Expr, sign: bool | None = None) -> Expr:
        """base^exponent, with 0^0 = 1. `sign` is that of the base as it was written."""
        if not exponent.is_Rational:
            return self._symbolic_power(base, exponent, sign)
        if max(abs(exponent.p), exponent.q) > MAX_POWER or (
            base.is_Rational and abs(base.p * base.q) > 10**400
        ):
            raise t.TooLarge(f"it has an exponent above {MAX_POWER}, or a very long number")
        if exponent.q > 1:
            if sign is None:
                self.require("<=", base, "a root may be of a negative number")
            if exponent < 0 and not sign:
                self.require("!=", base, "a denominator may be zero")
            if base.is_Rational and (base**exponent).is_Rational:
                return base**exponent
            return self._reduce(t.Root(base, exponent.q) ** exponent.p)
        return self.multiply(*[base if exponent >= 0 else self.inverse(base, sign)] * abs(exponent.p))

    def _symbolic_power(self, base: Expr, exponent: Expr, sign: bool | None) -> Expr:
        if base == 1:
            return base
        if self.known.is_whole(exponent) and self.known.lowest(exponent) >= 0:
            # b^(T - 1) = b^T/b needs b > 0.
            if exponent.as_coeff_Add()[0] < 0 and not self.known.holds("<", base):
                return t.Power(base, exponent)
        elif not sign:
            self.require("<", base, "the base of a power may not be positive")
        constant, rest = exponent.as_coeff_Add()
        powers = (
            t.Power(base, part / c.p) ** c.p for part in Add.make_args(rest) for c in part.as_coeff_Mul()[:1]
        )
        return self.multiply(self.power(base, constant, sign=True), Mul(*powers))

    def exp(self, exponent: Expr) -> Expr:
        product = t.ONE
        for part in Add.make_args(exponent) if exponent != 0 else ():
            weight, rest = part.as_coeff_Mul()
            if rest.func is t.Log:
                product = self.multiply(product, self.power(rest.args[0], weight, sign=True))
            else:
                times = weight.p if abs(weight.p) <= MAX_POWER else 1
                product = self.multiply(product, t.Exp(part / times) ** times)
        return product

    def log(self, term: Expr, sign: bool | None) -> Expr:
        if not sign:
            self.require("<", term, "a logarithm may be of a number that is not positive")
        parts = [part.as_base_exp() for part in Mul.make_args(term) if part != 1]
        if not all(self.known.sign(base) for base, _ in parts):
            return t.Log(term)
        return Add(*(times * (base.args[0] if base.func is t.Exp else t.Log(base)) for base, times in parts))

    def inner(self, left: Expr, right: Expr) -> Expr:
        products = []
        for a, u in vector_terms(left):
            for b, v in vector_terms(right):
                is_one = u == v and u.func is t.Unit
                pair = (u, v) if u.compare(v) <= 0 else (v, u)
                products.append(self._reduce(a * b * (t.ONE if is_one else t.Inner(*pair))))
                if len(products) > MAX_TERMS:
                    raise t.TooLarge(f"it expands to more than {MAX_TERMS} terms")
        return Add(*products)


def vector_terms(vector: Expr) -> list[tuple[Expr, Expr]]:
    """The (scalar monomial, vector atom) pairs of a vector in normal form."""
    pairs = []
    for term in Add.make_args(vector) if vector != 0 else ():
        atom = next(factor for factor in Mul.make_args(term) if t.is_vector(factor))
        pairs.append((term / atom, atom))
    return pairs
