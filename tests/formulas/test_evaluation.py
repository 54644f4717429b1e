import subprocess
import sys

import mpmath
import pytest
from flint import arb
from mpmath import mpf

from ldbounds.errors import InputError
from ldbounds.formulas import enclose, evaluate, evaluator, read


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("exp(1e-100) - 1 - 1e-100", lambda: mpf("5e-201")),
        ("(1 + 1e-5000) - 1", lambda: mpf("1e-5000")),
        ("1 - exp(-2^(-10^7))", lambda: mpf(2) ** -(10**7)),
        ("(1 - 1e-50)^1e50", lambda: 1 / mpmath.e),
        ("1 - erf(100)", lambda: mpmath.erfc(100)),
        ("1 + exp(-exp(1000))", lambda: 1),
        ("9^9^9", lambda: mpf(9) ** 9**9),
        ("0.1 + 0.2 - 0.3", lambda: 0),
        ("sqrt(2)^2 - 2", lambda: 0),
        ("floor(log(8)/log(2))", lambda: 3),
        ("ceil(log_2(8))", lambda: 3),
        ("ceil(1 + exp(-10^4))", lambda: 2),
        ("floor(1 - exp(-10^4))", lambda: 0),
        (r"\sqrt[3]{-8} + (-2)^3", lambda: -10),
        ("sum(1/t, t, 1, 1e12)", lambda: mpmath.harmonic(10**12)),
        ("sum(t^-0.5, t, 1, 1e6)", lambda: mpmath.zeta(0.5) - mpmath.zeta(0.5, 10**6 + 1)),
        ("sum(0.999^t, t, 0, 1e4)", lambda: 1000 * (1 - mpf("0.999") ** 10001)),
        ("sum(min(1e-3, 1/t), t, 1, 1e9)", lambda: 1 + mpmath.harmonic(10**9) - mpmath.harmonic(1000)),
        ("sum(exp(-(t - 54321)^2), t, 1, 1e6)", lambda: mpmath.jtheta(3, 0, 1 / mpmath.e)),
        ("sum(floor(t/1000), t, 0, 9999)", lambda: 45000),
        ("sum(sum(s, s, 1, t), t, 1, 50)", lambda: 50 * 51 * 52 // 6),
        ("sum(1/t, t, 1, 0)", lambda: 0),
        ("prod(t/(t + 1), t, 1, 1e9)", lambda: 1 / mpf(10**9 + 1)),
    ],
)
def test_hard_values_to_thirty_digits(text, truth):
    value = evaluate(text, digits=30).value
    with mpmath.workdps(50):
        assert abs(value - truth()) <= abs(truth()) * 1e-30


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        ("x/x", {"x": 0}, "division by zero"),
        ("sqrt(x)^2", {"x": -1}, "negative number"),
        ("exp(log(x))", {"x": -1}, "negative number"),
        ("1/(sqrt(2)^2 - 2)", {}, "division by zero"),
        ("sum(1/(t - 500), t, 1, 1e4)", {}, "division by zero"),
        ("asin(2)", {}, "outside"),
        ("9^9^9^9", {}, "too large"),
        ("exp(-exp(1000))", {}, "unsettled"),
        ("sum(sin(t), t, 1, 1e9)", {}, "limit"),
        ("C*x", {"x": 1}, "C has no value"),
        ("x", {"x": "y", "y": "x"}, "depends on itself"),
        ("x", {"x": float("inf")}, "finite"),
        ("eta", {"eta": 1, r"\eta": 2}, "two values"),
        ("O(x)", {"x": 1}, "hides a constant"),
    ],
)
def test_no_value(text, at, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, at)


def test_a_recognised_integer_is_reported_as_such():
    assert "taken to equal" in evaluate("sin(pi)").method
    assert "taken to equal" not in evaluate("sin(1)").method


def test_many_digits():
    with mpmath.workdps(5010):
        assert evaluate(r"4\arctan 1", digits=5000).decimal == mpmath.nstr(mpmath.pi, 5000, strip_zeros=False)


def test_a_value_may_be_a_schedule():
    value = evaluate(r"\sum_{t=1}^T \eta_t", {"T": 100, r"\eta_t": "c/t", "c": 2}).value
    assert float(value) == pytest.approx(2 * float(mpmath.harmonic(100)), rel=1e-14)


def test_evaluator():
    value_at = evaluator(read("(1 - h)^K + log(x)"))
    assert float(value_at({"h": 1e-20, "K": 1e20, "x": 1})) == pytest.approx(float(1 / mpmath.e), rel=1e-14)
    assert abs(value_at({"h": 0.5, "K": 10**6, "x": mpf(1)}) * mpf(2) ** 10**6 - 1) < 1e-14
    assert evaluator(read("x"))({"x": mpf(-0.75)}) == -0.75
    with pytest.raises(InputError, match="logarithm"):
        value_at({"h": 0.5, "K": 1, "x": -1.0})


def test_enclosures_hold_the_range_or_are_nan():
    ball = enclose(read("x^2 + abs(x) + max(x, 0) + floor(x)"), {"x": arb(0, 1)})
    assert all(ball.contains(value) for value in (-1, 1, 4))
    assert not enclose(read("log(x)"), {"x": arb(0, 1)}).is_finite()
    assert not enclose(read("sin(1/x)"), {"x": arb(0, 1)}).is_finite()


def test_command_echoes_and_takes_macros(cli, tmp_path):
    (tmp_path / "macros.tex").write_text(r"\newcommand{\eps}{\varepsilon}")
    result = cli("eval", r"-d/\eps", "--at", "d=2", "--at", r"\eps=1/3", "--macros", "macros.tex")
    assert "-d/varepsilon" in result.stdout
    assert "-6.0000" in result.stdout


def test_text_is_evaluated_without_sympy():
    code = (
        "import sys; from ldbounds.formulas import evaluate; evaluate('1/3'); print('sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
