"""Seeded random formulas: the round trip, values against mpmath, and text that is not a formula."""

import contextlib
import random

import mpmath
import pytest
import sympy

from ldbounds.errors import InputError
from ldbounds.formulas import evaluate, parse, read, read_conditions, symbol, to_latex, to_text

SPELLINGS = [
    "x", "m", "k", "L", "d", "eps", "W0", "Lmax", "lambda", "gamma", "Omega", "O", "E", "I", "gap", r"\eta",
    r"C_\psi", r"\lambda^*", r"\sigma_*", r"\hat\epsilon", r"\tilde L_c", r"\mathcal{R}", r"T_{\rm mix}",
    "L'", "x_{k+1}", "C_{1,2}", "x^{(k)}", r"\bar{x}_k^\star", r"\varepsilon", "eta_t", "t",
]  # fmt: skip
UNARY = [sympy.exp, sympy.log, sympy.sqrt, sympy.Abs, sympy.sin, sympy.atan, sympy.erf, sympy.floor]
NUMBERS = [
    "1",
    "2",
    "3",
    "10",
    "1/2",
    "2/3",
    "1/1000",
    "123456/100",
    "1/10000000",
    "1000000000000",
    "-1",
    "-3/2",
]


def random_expr(rng, depth):
    if depth == 0:
        return symbol(rng.choice(SPELLINGS))
    a, b = (random_expr(rng, rng.randrange(depth)) for _ in range(2))
    number = sympy.Rational(rng.choice(NUMBERS))
    small = sympy.Rational(rng.choice([2, 3, -1, -2, 5]), rng.choice([1, 1, 2, 3]))
    return rng.choice(
        [
            lambda: a + b,
            lambda: a - b,
            lambda: a * b,
            lambda: a * b,
            lambda: a / b,
            lambda: a + small,
            lambda: a * number,
            lambda: a**small,
            lambda: a**b,
            lambda: abs(number) ** a * sympy.pi,
            lambda: rng.choice(UNARY)(a) * b,
            lambda: rng.choice([sympy.Min, sympy.Max])(a, b, evaluate=False),
            lambda: sympy.Sum(a, (symbol("t"), 1, symbol("T"))) * b,
        ]
    )()


def is_supported(expr):
    return not expr.has(sympy.I, sympy.zoo, sympy.nan, sympy.re, sympy.im, sympy.arg, sympy.conjugate)


@pytest.mark.parametrize("seed", range(4))
def test_what_is_printed_reads_back(seed):
    rng = random.Random(seed)
    for expr in filter(is_supported, (random_expr(rng, 4) for _ in range(80))):
        for printed in (to_text(expr), to_latex(expr)):
            formula = parse(printed)
            assert formula.expr == expr, printed
            assert read(formula.latex) == read(formula.text) == expr, printed


@pytest.mark.parametrize(
    "spelling", [*SPELLINGS, r"\mathcal L_0^*", r"\hat{L_c}", r"\bar x_k", r"D_{\mathcal X}", "max_iter"]
)
def test_a_name_is_the_same_alone_and_in_a_formula(spelling):
    assert read(f"2*{spelling}") == 2 * symbol(spelling) == 2 * read(to_latex(symbol(spelling)))


def random_pair(rng, depth):
    """Fully bracketed text, and its value by mpmath."""
    if depth == 0:
        text = f"{rng.uniform(0.1, 3):.3f}"
        return text, mpmath.mpf(text)
    (a, x), (b, y) = (random_pair(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(
        [
            (f"({a} + {b})", x + y),
            (f"({a} - {b})", x - y),
            (f"({a}*{b})", x * y),
            (rf"\frac{{{a}}}{{1 + |{b}|}}", x / (1 + abs(y))),
            (rf"((1 + |{a}|)^{{\sin({b})}})", (1 + abs(x)) ** mpmath.sin(y)),
            (rf"(1 - \exp(-|{a}|))", 1 - mpmath.exp(-abs(x))),
            (rf"\log(1 + ({a})^2)", mpmath.log(1 + x * x)),
            (rf"({a} \wedge {b})", min(x, y)),
            (rf"\sqrt[3]{{|{a}|}}", mpmath.cbrt(abs(x))),
        ]
    )


def test_fifty_digits_agree_with_mpmath():
    rng = random.Random(0)
    with mpmath.workdps(120):
        for _ in range(200):
            text, value = random_pair(rng, 5)
            assert abs(evaluate(text, digits=50).value - value) <= abs(value) * 1e-50, text


PIECES = r"""
    x y T e d mk eps 1 2 0 10 2.5 1e-3 9^9 + - * / ^ _ ( ) [ ] { } \{ \} | \| , . ' = < \le \in $ \\ & %
    ! ~ \frac \sqrt \log \exp \min \max \sum \prod \sum_{t=1}^T \left( \right) \cdot \wedge \vee \eta
    \hat \mathrm \rm \over \lfloor \rfloor \langle \rangle \top \tilde O \lesssim \text{and} \def
    \newcommand \a #1 \infty log sum( sin η ² ₀ √ ½ ̂ Õ ‖ ℝ é 数 \ @ ^* _{ ^{ {}
""".split()  # noqa: SIM905


def scrambled(rng):
    """Random pieces, or a sound formula with a few pieces changed."""
    if rng.random() < 0.5:
        return rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(1, 7)))
    text = rng.choice([to_text, to_latex])(rng.choice(SOUND))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.randrange(3) :]
    return text


SOUND = list(filter(is_supported, (random_expr(random.Random(seed), 3) for seed in range(40))))


@pytest.mark.parametrize("seed", range(3))
def test_any_text_is_refused_clearly_or_echoed_faithfully(seed):
    rng = random.Random(seed)
    for text in (scrambled(rng) for _ in range(700)):
        with contextlib.suppress(InputError):
            read_conditions(text)
        with contextlib.suppress(InputError):
            read(text, names=["x", "d"], functions={"sum": 1, "dot": 2, "norm": 1})
        with contextlib.suppress(InputError):
            evaluate(text, dict.fromkeys("xyTdmkL", 3))
        try:
            formula = parse(text)
        except InputError:
            continue
        assert parse(formula.latex).expr == formula.expr, text
