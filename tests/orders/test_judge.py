"""Stated against derived, and the ranking of methods, on the Langevin bounds with fourth roots."""

from fractions import Fraction

import pytest

from ldbounds import orders
from ldbounds.errors import InputError
from ldbounds.formulas import read

KAPPA = "(2*M*(b*beta + m*beta + d)/b)"
GAMMA = "(2*(1 + 1/m)*(b + 2*G^2 + d/beta))"
FULL = f"C*{KAPPA}*rho^(-d/2)*(1 + {KAPPA}*exp(m*eta))*exp(-lambda*K*eta) + C_psi*eta/beta"
SHARE = "(n - B)/(B*(n - 1))"
METHODS = {
    "gld": (FULL, "eta,K", "K*n", []),
    "sgld": (
        f"{FULL} + sqrt(beta)*{GAMMA}*(M*sqrt({GAMMA}) + G)*K*eta*({SHARE})^(1/4)",
        "eta,K,B",
        "K*B",
        ["1 <= B <= n"],
    ),
    "svrg-ld": (
        f"{FULL} + {GAMMA}*K^(3/4)*eta*(L*M^2*{SHARE}*(3*L*eta*beta*(M^2*{GAMMA} + G^2) + d/2))^(1/4)",
        "eta,K,B,L",
        "K*(B + n/L)",
        ["1 <= B <= n", "L >= 1"],
    ),
}


def langevin(method, large="n", small="eps"):
    error, tune, cost, where = METHODS[method]
    return orders.solve(
        error, target="eps", tune=tune, cost=cost, large=large, small=small, where=[*where, "rho < 1"]
    )


def texts(conditions):
    return [condition.text for condition in conditions]


def test_the_three_regimes_of_variance_reduction():
    regimes = {regime.order: regime for regime in langevin("svrg-ld").regimes}
    assert {order: texts(regime.boundaries) for order, regime in regimes.items()} == {
        read("n/eps"): ["n ≲ 1/eps^3"],
        read("sqrt(n)/eps^(5/2)"): ["1/eps^3 ≲ n", "n ≲ 1/eps^5"],
        read("n^(2/3)/eps^(5/3)"): ["1/eps^5 ≲ n"],
    }
    assert texts(regimes[read("n/eps")].limits) == ["B <= n"]


@pytest.mark.parametrize(
    ("method", "powers"),
    [("gld", "1 1 -1 -1"), ("sgld", "0 11 -5 -5"), ("svrg-ld", "1/2 5 -5/2 -5/2")],
)
def test_powers_of_dimension_and_gap(method, powers):
    expected = dict(zip(("n", "d", "eps", "lambda"), map(Fraction, powers.split()), strict=True))
    solution = langevin(method, "n,d", "eps,lambda")
    assert {name: power for name, power in expected.items() if power} in [
        r.exponents for r in solution.regimes
    ]


def test_which_method_is_cheapest_where():
    ranking = orders.cheapest_where({method: langevin(method) for method in METHODS})
    assert {region.name: texts(region.conditions) for region in ranking.regions} == {
        "gld": ["n ≲ 1/eps^3"],
        "svrg-ld": ["1/eps^3 ≲ n", "n ≲ 1/eps^5"],
        "sgld": ["1/eps^5 ≲ n"],
    }
    assert {name: set(corners) for name, _, corners in ranking.polygons("eps", "n", 1, 6)} == {
        "gld": {(0, 0), (1, 0), (1, 3)},
        "svrg-ld": {(0, 0), (1, 3), (1, 5)},
        "sgld": {(0, 0), (1, 5), (1, 6), (0, 6)},
    }


def test_a_ranking_needs_one_role_for_each_symbol():
    with pytest.raises(InputError, match="d varies for one method"):
        orders.cheapest_where({"a": langevin("gld", "n,d"), "b": langevin("sgld")})


@pytest.mark.parametrize(
    ("method", "statement", "status"),
    [
        ("gld", {"cost": "n/eps*log(1/eps)"}, "follows"),
        ("gld", {"cost": "n/eps"}, "fails"),
        ("gld", {"cost": "n/eps", "hides_logs": True}, "follows"),
        ("gld", {"cost": "n/eps*log(1/eps)^2"}, "loose"),
        ("gld", {"cost": "n/eps^0.99", "hides_logs": True}, "fails"),
        ("gld", {"tuning": {"eta": "eps", "K": "log(1/eps)/eps"}}, "follows"),
        ("gld", {"tuning": {"eta": "eps", "K": "1/eps"}}, "fails"),
        ("gld", {"tuning": {"eta": "sqrt(eps)"}}, "fails"),
        ("gld", {"tuning": {"eta": "eps^2"}}, "loose"),
        ("gld", {"tuning": {"eta": "eps^2"}, "cost": "n/eps", "hides_logs": True}, "fails"),
        ("sgld", {"cost": "1/eps", "hides_logs": True}, "fails"),
        ("sgld", {"cost": "1/eps^5", "hides_logs": True}, "loose"),
        ("sgld", {"cost": "1/eps^5", "hides_logs": True, "where": "n >= eps^-4"}, "follows"),
        ("sgld", {"tuning": {"B": "eps^-4"}, "hides_logs": True}, "regime"),
        ("sgld", {"tuning": {"B": "eps^-2"}, "hides_logs": True}, "fails"),
        ("svrg-ld", {"cost": "sqrt(n)/eps^(5/2)", "hides_logs": True}, "regime"),
        ("svrg-ld", {"cost": "sqrt(n)/eps^(3/2)", "hides_logs": True}, "fails"),
        (
            "svrg-ld",
            {"cost": "sqrt(n)/eps^(5/2)", "hides_logs": True, "where": "eps^-3<=n<=eps^-5"},
            "follows",
        ),
    ],
)
def test_judge(method, statement, status):
    assert orders.judge(langevin(method), **statement).status == status


def test_a_named_regime_comes_with_a_direction_outside_it():
    found = orders.judge(langevin("svrg-ld", "n,d"), cost="sqrt(n)/eps^(5/2)*exp(O(d))", hides_logs=True)
    assert [texts(region) for region in found.holds] == [["n ≲ 1/eps^5"]]
    assert found.direction.powers["n"] > -5 * found.direction.powers["eps"]


def test_a_loose_power_comes_with_the_better_tuning():
    solution = langevin("svrg-ld", "n,d", "eps,lambda")
    where = "(eps*lambda)^-3 <= n <= eps^-5*lambda^-3"
    stated = "sqrt(n)*d^5/(lambda^4*eps^(5/2))"
    found = orders.judge(solution, cost=stated, hides_logs=True, where=where, only="n,eps,lambda")
    assert found.status == "loose"
    assert found.better.exponents["lambda"] == Fraction(-5, 2)
    assert found.better.tuning["B"] == read("sqrt(n)/(eps^(3/2)*lambda^(3/2))")


def test_a_missing_logarithm_is_not_refuted_where_a_contraction_could_remove_it():
    """With m = kappa/eps one epoch is enough, so n + kappa/eps is right. The solver does not find it."""
    solution = orders.solve(
        "(kappa/m)^s", target="eps", tune="s,m", cost="s*(n + m)", large="n,kappa", where="s >= 1"
    )
    assert orders.judge(solution, cost="n + kappa/eps").status == "undecided"


@pytest.mark.parametrize("statement", [{"cost": "0"}, {"tuning": {"h": "0"}}])
def test_a_statement_of_zero_is_refused(statement):
    with pytest.raises(InputError, match="no order"):
        orders.judge(orders.solve("1/(K*h) + h", target="eps", tune="h,K", cost="K"), **statement)


def test_the_reason_is_typeset_in_the_papers_spelling():
    verdict = orders.judge(orders.solve("1/(K*h) + h", target="eps", tune="h,K", cost="K"), cost="1/eps")
    assert verdict.reason == "It does not follow: along eps = 1/t (large t), the bound gives 1/eps^2."
    assert verdict.prose({"eps": r"\varepsilon"}).count("$") == 4
    assert r"along $\varepsilon = \frac{1}{t}" in verdict.prose({"eps": r"\varepsilon"})
