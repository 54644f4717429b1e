import json
import math

import numpy as np
import pytest

from ldbounds import certify
from ldbounds.errors import InputError
from ldbounds.objectives import BUILT_IN, objective


def assert_encloses(constant, truth, relative=1e-6, known_to=1e-12):
    slack = known_to * max(1, abs(truth))
    assert constant.status == "certified"
    assert constant.low - slack <= truth <= constant.high + slack
    assert constant.high - constant.low <= relative * abs(truth) + 1e-12


@pytest.mark.reference("constants")
def test_reference_values_through_the_command(cli, case):
    result = cli("constants", case["F"], "--m", case["m"], "--json")
    found = json.loads(result.stdout)
    assert result.returncode == 0
    for name in ("M", "b", "F_min"):
        low, high = found[name]
        assert low - 1e-12 <= case[name] <= high + 1e-12
        assert high - low <= 1e-6 * abs(case[name])
    assert abs(found["x_min"][0] - case["x_min"]) <= found["x_min_radius"] + 1e-12 < 1e-6


@pytest.mark.reference("constants")
@pytest.mark.parametrize(("stretch", "height"), [(1000, 1), (0.001, 1), (1, 1000), (1000, 0.001)])
def test_constants_follow_a_rescaling(case, stretch, height):
    function = objective(
        f"{height}*({case['F'].replace('exp', 'EXP').replace('x', f'(x/{stretch})').lower()})"
    )
    m = float(f"{case['m'] * height / stretch**2:.12g}")
    assert_encloses(certify.smoothness(function), case["M"] * height / stretch**2)
    assert_encloses(certify.dissipativity(function, m), case["b"] * height)
    assert_encloses(certify.minimum(function).value, case["F_min"] * height)


def test_a_plateau_wider_than_cosh_can_be_computed():
    function = objective("2*x^2 - 10^6*log(cosh(x/500)) - 4*exp(-2*x^2)")
    assert_encloses(certify.smoothness(function), 16)
    assert_encloses(certify.dissipativity(function, 2), 280385.59, known_to=1e-7)
    assert_encloses(certify.minimum(function).value, -4)


@pytest.mark.parametrize(
    ("text", "M"),
    [
        ("x^2/2 - exp(-((x - 40)/0.001)^2)", 2e6 + 1),  # a spike that no grid would hit
        ("x^2 - log(cosh(x))", 2),  # approached only at infinity
        ("x^2/2 + cos(x) - cos(2*x)/4", 3),  # needs the phases of the two waves
        ("x^2/2 + 3*sqrt(1 + (x - 7)^2)", 4),
        ("x^2/2 + log(1 + exp(1000*x))", 250001),
        ("x^2/2 + exp(x)/(1 + exp(x))", 1 + 1 / (6 * math.sqrt(3))),
        ("x^2/2 + 3*x^2/(1 + x^2)", 7),
        ("-log(exp(-(x - 2)^2/2) + exp(-(x + 2)^2/2))", 3),
        ("max(0, 1 - x)^2", 2),  # a kink in the formula, but none in the gradient
        ("x*abs(x)", 2),
        ("(x1^2 + x2^2)/2 + cos(2*x1 + x2)/2 + x1/10", 3.5),
        ("(x1^2 + x2^2)/2 + 2*exp(-(x1 - 1)^2 - 2*x2^2)", 7),
        ("x1^2 + x1*x2 + 3*x2^2", 4 + math.sqrt(5)),
        ("x^2/2 + sin(x + cos(x))", 5),  # a wave inside a wave
        ("x^2 + atan(x)*sin(x)^2", 2 + math.pi),  # approached at infinity, and only at some phases
        ("x^2/2 + x/(1 + abs(x))", 3),
        ("x1^2 + x2^2 + sin(x1)*exp(-x2^2)", 4),  # periodic in one variable
        ("(x1^2 + x2^2)/2 + cos(x1)*cos(x2)", 2),  # attained along whole lines
        ("(x1^2 + x2^2)/2 + log(cosh(x1 + 2*x2)) + cos(x1)", 4 + math.sqrt(5)),
    ],
)
def test_smoothness(text, M):
    assert_encloses(certify.smoothness(objective(text)), M)


def test_smoothness_in_three_variables():
    found = certify.smoothness(objective("(x1^2 + x2^2 + x3^2)/2 - exp(-x1^2 - 2*x2^2 - 3*(x3 - 1)^2)"))
    assert_encloses(found, 7, relative=0.05)


@pytest.mark.parametrize(
    "text",
    ["x^4 - x^2", "x^2 + x^3/10^9", "exp(x)", "x^2 + x*sin(x)", "x^2 + sin(x^2)", "x^2 + abs(x - 1/3)",
     "min((x - 1)^2, (x + 1)^2)", "x1^2 + x2^2 + cos(x1*x2)", "sqrt(x1^2 + x2^2)",
     "x^2*log(1 + x^2)", "x^2*asinh(x)", "x1^2 + (x2 - tanh(x1))^2"],
)  # fmt: skip
def test_not_smooth(text):
    found = certify.smoothness(objective(text))
    assert found.status == "fails" and "not smooth" in found.method


@pytest.mark.parametrize("text", ["x^2 + abs(x) - abs(2*x)/2", "x^2 + abs(x^2)", "x^2 + x^4 - (x^2 + 1)^2"])
def test_what_only_looks_nonsmooth_does_not_fail(text):
    assert certify.smoothness(objective(text)).status != "fails"


@pytest.mark.parametrize(
    "text", ["x^2 + floor(x)", "x^2 + sign(x)", "abs(x)^1.5", "x^2 + asin(sin(x))", "x^2 + sqrt(1 - cos(x))"]
)
def test_singular_functions_are_never_certified_smooth(text):
    assert not certify.smoothness(objective(text)).certified


@pytest.mark.parametrize(
    "text", ["cos(x)", "sqrt(1 + x^2)", "exp(x)", "x^3", "log(1 + x^2)", "x1^2 + cos(x2)"]
)
def test_not_dissipative(text):
    found = certify.constants(text)
    assert found.m_limit.status == found.b.status == "fails"
    assert found.m is None and found.to_json()["b"] is None
    assert "not dissipative" in found.to_json()["reasons"]["b"]


def test_dissipativity_at_and_beyond_the_limit():
    function = objective("x^2/20 + 2*exp(-x^2)")
    assert_encloses(certify.dissipativity_limit(function), 0.1)
    assert_encloses(certify.dissipativity(function, 0.1), 4 / math.e)
    assert certify.dissipativity(function, 0.100000001).status == "fails"
    assert certify.dissipativity(objective("x^2/2 + x"), 1).status == "fails"


def test_a_minimum_far_away():
    found = certify.minimum(objective("x^2/10^6 - exp(-((x - 40)/0.001)^2)"))
    assert_encloses(found.value, 40**2 / 1e6 - 1, known_to=1e-11)
    assert abs(found.point[0] - 40) < 1e-6 and found.radius < 1e-6


def test_a_minimum_that_is_flat_because_its_terms_cancel():
    found = certify.minimum(objective("x^2/2 - 10^6*log(cosh(x/1000))"))  # about x⁴/(12·10⁶)
    assert_encloses(found.value, 0)


def test_an_infimum_that_is_not_attained_has_no_minimiser():
    found = certify.minimum(objective("log(1 + exp(x))"))
    assert_encloses(found.value, 0)
    assert found.radius is None


@pytest.mark.parametrize("text", ["x^3 + x^2", "x*cos(x)", "x1^2 + 3*x1*x2 + x2^2"])
def test_unbounded_below(text):
    assert certify.minimum(objective(text)).value.status == "fails"


def test_a_result_on_a_box_is_not_passed_off_as_global():
    found = certify.constants("x^2*log(log(3 + x^2))", m=1)  # F'' grows like log log x
    assert found.M.status == "undecided" and found.M.high == math.inf
    assert found.M.box.low <= found.M.box.high < 30
    assert found.to_json()["M"] is None and "on a box only" in str(found)


@pytest.mark.parametrize(
    ("text", "convex"),
    [
        ("x^2 + 2*cos(x)", True),
        ("x^2 + 2.0000001*cos(x)", False),
        ("sqrt(1 + x^2)", True),
        ("abs(x - 1) + max(x, 3*x)", True),
        ("x^2 - abs(x)/1000", False),
        ("max(x1, x2) + (x1 - x2)^2", True),
        ("log(exp(x1) + exp(x2) + exp(-x1 - x2))", True),
        ("x1^2 + 2.000001*x1*x2 + x2^2", False),
    ],
)
def test_convexity(text, convex):
    mu = certify.strong_convexity(objective(text))
    assert mu.low >= 0 if convex else mu.high < 0


def test_the_chosen_pair_makes_the_bound_tightest():
    # For (x - c)²/2, b = c²/(4(1 - m)).
    grid = np.linspace(1e-4, 1 - 1e-4, 10_000)
    for beta in (0.1, 10):
        found = certify.constants("(x - 3)^2/2", beta=beta)
        assert_encloses(found.b, 9 / (4 * (1 - found.m)))
        assert (found.b.high * beta + 1) / found.m <= 1.005 * ((9 / (4 * (1 - grid)) * beta + 1) / grid).min()
    centred = certify.constants("quadratic")
    assert (centred.m, centred.b.high) == (1, 0)


def test_gradient_offset_below_the_smoothness():
    function = objective("x^2/2 + cos(3*x)")  # |x - 3 sin 3x| - |x| reaches 3
    assert_encloses(certify.gradient_offset(function, 10.5), 0)
    assert certify.gradient_offset(function, 0.9).status == "fails"
    x = np.linspace(0, 5, 2_000_001)
    truth = (np.abs(x - 3 * np.sin(3 * x)) - 2 * x).max()
    assert_encloses(certify.gradient_offset(function, 2.0), truth, known_to=1e-9)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_meets_the_assumptions(name):
    found = certify.constants(name)
    assert all(c.certified for c in (found.M, found.M_components, found.b, found.G, found.F_min))
    assert found.convex is (name in ("quadratic", "least-squares", "logistic"))


@pytest.mark.parametrize(
    "text",
    [
        "log(x)",
        "x^2 + sqrt(x + 1000)",
        "1/x",
        "asin(x)",
        "x1^2 + log(x2 + 5)",
        "tan(x)",
        "x^2 + atan(tan(x))",
        "x^2 + 1/(x - 0.3)",
        "x^2 - log((x - 3.3)^2 - 1e-9)",
    ],
)
def test_a_function_that_is_not_defined_everywhere_is_refused(text):
    with pytest.raises(InputError, match="not defined for every x"):
        certify.constants(text)


@pytest.mark.parametrize(
    "text", ["log(x^2 - 2*x + 3)", "1/(x^2 + 2*x + 2)", "tan(sin(x))", "sqrt(1 - exp(-x^2))"]
)
def test_a_domain_that_takes_a_proof(text):
    function = objective(f"x^2 + {text}")
    least = function.value(np.linspace(-2, 2, 40001)[:, None]).min()
    found = certify.minimum(function).value
    assert (found.low, found.high) == pytest.approx((least, least), abs=1e-6)


@pytest.mark.parametrize("option", [("--m", "0"), ("--m", "nan"), ("--beta", "-1")])
def test_bad_options(cli, option):
    result = cli("constants", "x^2", *option)
    assert result.returncode == 2 and "positive number" in result.stderr


def test_printed_ends_are_rounded_outwards():
    assert "[0.333333333, 0.333333334]" in str(certify.constants("x^2/6"))
