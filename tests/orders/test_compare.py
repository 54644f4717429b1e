import pytest

from ldbounds import orders
from ldbounds.errors import InputError
from ldbounds.formulas import read, to_text

ROLES = {"large": "n,u,d", "small": "eps"}


@pytest.mark.parametrize(
    ("a", "b", "where", "status"),
    [
        ("n*u", "n + u", [], "neither"),
        ("n + u", "n*u", [], "O"),
        ("sqrt(n*u)", "n + u", [], "O"),
        ("n^(2/3)*u^(1/3)", "n + u", [], "O"),
        ("n^(2/3)*u^(0.34)", "n + u", [], "neither"),
        ("n*u/(n + u)", "min(n, u)", [], "O"),
        ("u", "n", [], "neither"),
        ("u", "n", ["eps <= n + d"], "neither"),
        ("u", "n", ["u <= n + d"], "undecided"),
        ("u", "n", ["1 <= u <= n"], "O"),
        ("log(u)", "log(n)", ["u <= n^3"], "O"),
        ("n*log(n)", "n", [], "O~"),
        ("log(n)^100", "n^0.001", [], "O"),
        ("log(d/eps)", "log(d) + log(1/eps)", [], "O"),
        ("log(d/eps)", "log(1/eps)", [], "O~"),
        ("log(1/eps)", "d", [], "O~"),
        ("log(1 + eps)", "eps", [], "O"),
        ("eps", "1 - exp(-eps)", [], "O"),
        ("d^50", "exp(d)", [], "O"),
        ("exp(2*d)", "exp(d)", [], "neither"),
        ("exp(d)", "d^50", [], "neither"),
        ("d^9*2^d", "exp(d)", [], "O"),
        ("3^d", "exp(d)", [], "neither"),
        ("4^d", "2^(2*d)", [], "O"),
        ("(1 - mu/L)^n", "exp(-n*mu/L)", [], "O"),
        ("(1 - mu/L)^n", "(1 - mu/(2*L))^n", [], "O"),
        ("(1 - mu/(2*L))^n", "(1 - mu/L)^n", [], "neither"),
        ("exp(-n*mu/L)", "(1 - mu/L)^n", [], "undecided"),
        ("exp(-a*n)", "exp(-b*n)", [], "undecided"),
        ("exp(sqrt(d))", "2^d", [], "O"),
        ("d^7*rho^(-5*d)*n", "n*exp(O(d))", ["rho < 1"], "O"),
        ("exp(d^2)", "exp(O(d))", [], "neither"),
        ("n^2", "n*exp(O(d))", [], "neither"),
        ("exp(O(d))", "exp(d)", [], "undecided"),
        ("rho^d", "1", [], "undecided"),
        ("n - u", "n", ["u <= n"], "O"),
        ("n", "n - u", ["u <= n"], "undecided"),
        ("n", "n - u", ["u <= sqrt(n)"], "O"),
        ("sin(n)", "1", [], "undecided"),
    ],
)
def test_compare(a, b, where, status):
    assert orders.compare(a, b, where=where, **ROLES).status == status


def test_a_product_outgrows_a_sum_only_if_both_grow():
    powers = orders.compare("n*u", "n + u", large="n,u").direction.powers
    assert powers["n"] > 0 and powers["u"] > 0


def test_the_certificate_covers_both_cases():
    found = orders.compare("C*sqrt(n*u)", "n + u", large="n,u")
    assert {(step.right, step.reason) for step in found.certificate} == {
        (read("n"), "where u ≲ n"),
        (read("u"), "where n ≲ u"),
    }
    assert found.to_json()["hidden"] == ["C"]


def test_simplify():
    text = "(3*n + sqrt(n))*(1 + 1/eps)*log(5*n^2/eps + d)/(n - 1)"
    assert to_text(orders.simplify(text, **ROLES)) == "log(d*n/eps)/eps"
    assert to_text(orders.simplify(text, logs=False, **ROLES)) == "1/eps"
    with pytest.raises(InputError, match="sin"):
        orders.simplify("sin(n)", **ROLES)
