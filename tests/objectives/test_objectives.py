import pickle

import mpmath
import numpy as np
import pytest

from ldbounds.errors import InputError
from ldbounds.formulas import evaluator, read
from ldbounds.objectives import BUILT_IN, objective, quadratic_form, separable_parts

rng = np.random.default_rng(0)
A, Y, POINT = rng.normal(size=(7, 3)), rng.normal(size=7), np.array([0.3, -1.1, 0.7])
DATA = {"a": A, "y": Y}
ROBUST = np.log1p((A @ POINT - Y) ** 2).mean() + 0.05 * POINT @ POINT


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        ("log(1 + (dot(a, x) - y)^2) + 0.05*norm(x)^2", {"data": DATA}, ROBUST),
        (r"\log(1 + (a_i^\top x - y_i)^2) + 0.05\|x\|^2", {"data": DATA}, ROBUST),
        (r"\log(1 + (\langle a, x\rangle - y)^2) + \frac{1}{20}\sum_{j=1}^d x_j^2", {"data": DATA}, ROBUST),
        (
            "regression",
            {"data": dict(zip("pqry", [*A.T, Y], strict=True)), "features": {"a": "p..q,r"}},
            ROBUST,
        ),
        ("regression", {"data": dict(zip(["A1", "A2", "A3", "Y"], [*A.T, Y], strict=True))}, ROBUST),
        (
            "sum(j*x_j^2/d + cos(3*x_j))",
            {"dimension": 3},
            ([1, 2, 3] * POINT**2 / 3 + np.cos(3 * POINT)).sum(),
        ),
        ("sum(tanh(a_j*x_j - y))*x2", {"data": DATA}, np.tanh(A * POINT - Y[:, None]).sum(1).mean() * -1.1),
        ("norm(x - a)^3", {"data": DATA}, (np.linalg.norm(POINT - A, axis=1) ** 3).mean()),
        ("x_1*x3 + c*x2^2", {"parameters": {"c": 0.1}}, 0.21 + 0.121),
        (r"\sum_{k=1}^3 k x_k^2", {}, [1, 2, 3] @ POINT**2),
    ],
)
def test_values_and_derivatives(text, options, value):
    function = pickle.loads(pickle.dumps(objective(text, **options)))
    step = 1e-6 * np.eye(3)
    slopes = (function.value(POINT + step) - function.value(POINT - step)) / 2e-6
    bends = (function.gradient(POINT + step) - function.gradient(POINT - step)) / 2e-6
    assert function.value(POINT) == pytest.approx(value, rel=1e-13)
    assert function.gradient(POINT) == pytest.approx(slopes, abs=1e-7)
    assert function.hessian(POINT) == pytest.approx(bends, abs=1e-7)
    assert function.component_gradients(POINT).mean(axis=0) == pytest.approx(slopes, abs=1e-7)
    assert function.component_hessians(POINT).mean(axis=0) == pytest.approx(bends, abs=1e-7)


@pytest.mark.parametrize(
    "text",
    ["log(3 + 2*exp(x))", "exp(2*x)/(3 + exp(x))^2", "log(exp(-(x - 2)^2) + exp(-(x + 2)^2)/3)",
     "x^2/(2 + 3*x^2)", "x/sqrt(5 + x^2)", "log(2 + x^4)", "log(1 + cosh(x))", "1/cosh(x)^2", "(x^2)^(1/3)",
     "tan(x) + asinh(x) + erf(x) + atan(x)", "min(x, 1, x^2) + ceiling(x) + sign(x)", "2^(-x^2)",
     "log(cosh(x))", "log(1 - 1/(1 + exp(-x)))", "acos(cos(x)/2) + asin(sin(x)/2)"],
)  # fmt: skip
def test_rewritten_forms_keep_their_value_and_do_not_overflow(text):
    function, truth = objective(text), evaluator(read(text))
    for x in (-900.3, -2.2, 0.4, 7.1, 900.3):
        assert function.value([x]) == pytest.approx(float(truth({"x": x})), rel=1e-11, abs=1e-300)
        slope = (truth({"x": x + 2**-20}) - truth({"x": x - 2**-20})) * mpmath.mpf(2) ** 19
        assert function.gradient([x])[0] == pytest.approx(float(slope), rel=1e-5, abs=1e-6)


def test_kinks_have_subgradients():
    assert objective("norm(x) + sum(x_j)", dimension=2).gradient([0, 0]).tolist() == [1, 1]
    assert 0 <= objective("max(0, x)").gradient([0])[0] <= 1


def test_columns_called_e_or_x_are_not_misread():
    assert objective("e*x^2", data={"e": [1, 3]}).value([2]) == 8
    assert objective("e*x^2", data={"E": [1, 3]}).value([2]) == 8
    assert objective("(x1*x + x2 - y)^2", data={"x": [1, 2], "y": [0, 0]}).value([1, 1]) == 6.5
    assert objective("x*x1", data={"x1": [1, 2]}).value([2]) == 3
    with pytest.raises(InputError, match="both the variable and a column"):
        objective("(x - y)^2", data={"x": [1, 2], "y": [0, 0]})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("doublewell", {}, "Did you mean 'double-well'"),
        ("a*x^2", {}, "'a' has no value"),
        ("3 + 4", {}, "does not depend on x"),
        ("sum(x_j^2)", {}, "needs a dimension"),
        ("x^2", {"dimension": 3}, "x is a single number"),
        ("x + x1", {}, "x is a single number"),
        ("x0^2", {}, "from x1"),
        ("x3^2", {"dimension": 2}, "uses x3"),
        ("x_j^2", {"dimension": 2}, "needs a sum"),
        ("sum((x_j - sum(x_j))^2)", {"dimension": 2}, "inside another sum"),
        ("quadratic", {"dimension": 0}, "whole number"),
        ("a*x1", {"data": DATA}, "is a vector"),
        ("dot(a, x)", {"data": DATA, "dimension": 2}, "Sizes disagree"),
        ("dot(y, x)", {"data": DATA, "dimension": 2}, "single column"),
        ("(x - z)^2", {"data": DATA}, "no column 'z'"),
        ("j*x1 + sum(j*x_j)", {"data": {"j": [1, 2]}, "dimension": 2}, "clashes with the index"),
        ("x^2", {"data": DATA}, "uses no column"),
        ("p*q*x", {"data": {"p": [1, 2], "q": [1]}}, "differ in length"),
        ("p*x", {"data": {"p": [1, np.nan]}}, "row 2, column 'p'"),
    ],
)
def test_mistakes_are_explained(text, options, message):
    with pytest.raises(InputError, match=message):
        objective(text, **options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_ins_take_a_dimension(name):
    assert objective(name, dimension=4).gradient(np.ones((5, 2, 4))).shape == (5, 2, 4)


def test_the_key_follows_the_content():
    key = objective("regression", data=DATA).key
    assert key == objective("regression", data={"a": A.copy(), "y": Y.copy()}).key
    assert key != objective("regression", data={"a": A, "y": Y + 1e-9}).key
    assert objective("sum(x_j^2)", dimension=2).key != objective("sum(x_j^4)", dimension=2).key


def test_quadratic_form():
    form = quadratic_form(objective("least-squares", data=DATA))
    assert form.hessian == pytest.approx(A.T @ A / 7)
    assert form.linear == pytest.approx(-A.T @ Y / 7)
    assert form.constant == pytest.approx(Y @ Y / 14)
    assert quadratic_form(objective("x^2 + x^3/10^9")) is None
    assert quadratic_form(objective("x1*norm(x)^2", dimension=2)) is None


@pytest.mark.parametrize(
    ("text", "options"),
    [("sum(j*x_j^2 + cos(x_j))/2 + x2^4 + 5", {"dimension": 3}), ("y*(norm(x - a)^2 + 1)", {"data": DATA})],
)
def test_separable_parts_add_up(text, options):
    function = objective(text, **options)
    found = separable_parts(function)
    total = sum(part.value([POINT[j]]) for part, indices in found.parts for j in indices)
    assert total + found.constant == pytest.approx(function.value(POINT))


def test_coupled_coordinates_are_not_separable():
    assert separable_parts(objective("x1^2 + x2^2 + x1*x2/10^9")) is None
    assert separable_parts(objective("sum(x_j^2)^2", dimension=2)) is None
