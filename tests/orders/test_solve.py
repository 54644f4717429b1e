"""The solver against published complexities, and against costs worked out by hand."""

import math
import random

import mpmath
import pytest
import sympy

from ldbounds import orders
from ldbounds.errors import InputError
from ldbounds.formulas import evaluator, read, to_text


def solve(error, tune, cost, large="", small="eps", where=""):
    conditions = [condition for condition in where.split(";") if condition]
    return orders.solve(error, target="eps", tune=tune, cost=cost, large=large, small=small, where=conditions)


def log_value(text, powers, digits, constant=2):
    """The logarithm of a formula where each symbol of `powers` is t^power, and t = 10^digits."""
    expr = read(text)
    at = {
        s.name: mpmath.mpf(10) ** (digits * powers[s.name]) if s.name in powers else constant
        for s in expr.free_symbols
    }
    return float(mpmath.log(evaluator(expr)(at)))


def drift(text, truth, powers):
    """How much log(text/truth) grows between t = 1e200 and t = 1e800. One more logarithm would add 1.39."""
    low, high = (log_value(text, powers, digits) - log_value(truth, powers, digits) for digits in (200, 800))
    return high - low


def random_rays(large, small, count=6):
    generator = random.Random(1)
    for _ in range(count):
        powers = {name: generator.uniform(0.2, 3) for name in large}
        yield powers | {name: -generator.uniform(0.2, 1) for name in small}


@pytest.mark.reference("complexities")
def test_published_complexities(case):
    keys = ("target", "tune", "cost", "large", "small", "where")
    answer = orders.solve(case["error"], **{key: case[key] for key in keys}).to_json()
    slope = (log_value(answer["order"], case["ray"], 80) - log_value(answer["order"], case["ray"], 20)) / 60
    assert slope / math.log(10) == pytest.approx(case["exponent"], abs=1e-3)
    rays = [ray | {"eps": -1} for ray in random_rays(case["large"], case["small"])]
    for ray in (case["ray"], *rays):
        if case["published_hides_logs"]:
            assert abs(drift(answer["order"], case["published"], ray)) < 0.3
        else:
            assert abs(drift(answer["cost"], case["published"], ray)) < 0.3


MINIBATCH = "(n-B)/(B*(n-1)) + 1/K"
WORKED = {
    # error, tuned, cost, large, small, where: the least cost
    ("log(K)/K", "K", "K"): "log(1/eps)/eps",
    ("d*log(K)^2/sqrt(K)", "K", "K", "d"): "d^2*log(d/eps)^4/eps^2",
    ("log(log(K))/sqrt(K)", "K", "K"): "log(log(1/eps))^2/eps^2",
    ("exp(-K/log(K))", "K", "K"): "log(1/eps)*log(log(1/eps))",
    ("exp(-m*h*K)/h + h*d", "h,K", "K", "d", "eps,m"): "d*log(d/eps)/(m*eps)",
    ("K*exp(-h*K) + h*d", "h,K", "K", "d"): "d*log(d/eps)/eps",
    ("exp(-sqrt(K))*d + exp(-K^2/n)", "K", "K", "d,n"): "log(d/eps)^2 + sqrt(n*log(1/eps))",
    ("exp(-K*h + K*h^2*L) + h", "h,K", "K", "L"): "(L + 1/eps)*log(1/eps)",
    ("exp(K*log(1 - h*mu)) + h", "h,K", "K", "", "eps,mu"): "log(1/eps)/(mu*eps)",
    ("(1 + L*A*g^2)^K/(g*K) + L*C*g", "g,K", "K", "A,C,L", "eps", "g<=1/L"): "L*(A + C)/eps^2",
    ("((sqrt(kappa)-1)/(sqrt(kappa)+1))^K", "K", "K", "kappa"): "sqrt(kappa)*log(1/eps)",
    ("((L-mu)/(L+mu))^K", "K", "K", "L", "eps,mu"): "L/mu*log(1/eps)",
    ("(1 - min(mu/(3*L), 1/(4*n)))^K", "K", "K", "n,L", "eps,mu"): "(n + L/mu)*log(1/eps)",
    ("max(1-m*h, M*h-1)^K + M*sqrt(h*p)/m", "h,K", "K", "p,M", "eps,m"): "M^2*p*log(1/eps)/(m^3*eps^2)",
    ("abs(1 - h*m)^K + h", "h,K", "K", "", "eps,m"): "log(1/eps)/(m*eps)",
    ("(h*m - 1)^(2*K) + h", "h,K", "K", "", "eps,m"): "log(1/eps)/(m*eps)",
    ("(1 + h*mu)^(-K) + h*d/mu", "h,K", "K", "d", "eps,mu"): "d*log(1/eps)/(mu^2*eps)",
    ("(1 - 2*h*mu + h^2*L^2)^K", "h,K", "K", "L", "eps,mu"): "L^2/mu^2*log(1/eps)",
    ("(1 - 1/(2*kappa))^(K-1)*d", "K", "K", "kappa,d"): "kappa*log(d/eps)",
    ("max((1 - h*mu)^K, h)", "h,K", "K", "", "eps,mu"): "log(1/eps)/(mu*eps)",
    ("(kappa/m)^s", "s,m", "s*(n+m)", "n,kappa", "eps", "s>=1"): "(n + kappa)*log(1/eps)",
    ("h*d/(1 - (1-h*m)^K) + (1-h*m)^K", "h,K", "K", "d", "eps,m"): "d*log(1/eps)/(m*eps)",
    ("h^2*d/(1 - sqrt(1-h*m)) + (1-h*m)^K", "h,K", "K", "d", "eps,m"): "d*log(1/eps)/(m^2*eps)",
    ("(exp(h*L) - 1)*d + exp(-h*K)", "h,K", "K", "d,L"): "L*d*log(1/eps)/eps",
    ("log(1 + d/K)", "K", "K", "d"): "d/eps",
    ("min(1/K^2, exp(-K*sqrt(mu)))", "K", "K", "", "eps,mu"): "min(eps^(-1/2), log(1/eps)/sqrt(mu))",
    ("L/K^2 + s/sqrt(B*K)", "K,B", "K", "L,s,n", "eps", "1<=B<=n"): "sqrt(L/eps) + s^2/(n*eps^2)",
    ("1/(K*(h - L*h^2/2)) + h*s/(2 - L*h)", "h,K", "K", "L,s"): "L/eps + s/eps^2",
    ("(h - 1/L)^2 + 1/(h*K)", "h,K", "K", "L"): "min(eps^(-3/2), L/eps)",
    ("1/(K+1) + ceiling(d/B)/K", "K,B", "K*B", "d", "eps", "B>=1"): "d/eps",
    (MINIBATCH, "K,B", "K*B", "n", "eps", "1<=B<=n"): "min(n, 1/eps)/eps",
    (MINIBATCH, "K,B", "K*B", "n", "eps", "1<=B<n"): "min(n, 1/eps)/eps",
    (MINIBATCH, "K,B", "K*B", "n", "eps", "B=n"): "n/eps",
    ("sqrt(1/B - 1/n) + 1/K", "K,B", "K*B", "n", "eps", "1<=B<=n"): "min(n, 1/eps^2)/eps",
    ("sqrt((1 - B/n)/B) + 1/K", "K,B", "K*B", "n", "eps", "1<=B<=n"): "min(n, 1/eps^2)/eps",
    ("1/K + h + 1/B - 1/n", "h,K,B", "K*B", "n", "eps", "1<=B<=n"): "min(n, 1/eps)/eps",
    ("eps/2 + 1/K", "K", "K"): "1/eps",
    ("(1/(a*h*(1-2*L*h)*m) + 2*L*h/(1-2*L*h))^s", "h,m,s", "s*(n+m)", "n,L", "eps,a", "h=1/(10*L)"):
        "(n + L/a)*log(1/eps)",
    ("(1 + G^2*log(K))/(sqrt(K+1) - 1)", "K", "K", "G"): "G^4*log(G/eps)^2/eps^2",
    ("sqrt((1-a)/(1 - sqrt(1-a))^2)/K", "K", "K", "", "eps,a"): "1/(a*eps)",
    ("exp(-m*h*K) + h^3*d/(1 - exp(-m*h))^2", "h,K", "K", "d", "eps,m", "h<=1"): "d*log(1/eps)/(m^3*eps)",
    ("exp(-h*K) + d*(1 - exp(h))^2", "h,K", "K", "d", "eps", "h<=1"): "sqrt(d/eps)*log(1/eps)",
    ("log(K*log(K)/delta)/K", "K", "K", "", "eps,delta", "K>=3"): "log(1/(delta*eps))/eps",
    # Katyusha, SPIDER, PAGE, ProxSkip, local SGD, error feedback, clipping, one-point feedback.
    ("(1 + min(sqrt(mu/(3*L*m)), 1/(2*m)))^(-S*m)", "S,m", "S*(n+m)", "n,L", "eps,mu", "m>=1;S>=1"):
        "(n + sqrt(n*L/mu))*log(1/eps)",
    ("1/(h*K) + s^2/B", "h,K,B,b,q", "K*(b + B/q) + B", "L,s", "eps", "h<=sqrt(b/q)/L;h<=1/L;b>=1;q>=1"):
        "L*s/eps^(3/2) + s^2/eps",
    ("L*(1 + sqrt((1-p)/(p*b)))/K", "K,b,p", "n + K*(p*n + (1-p)*b)", "n,L", "eps", "0<p<=1;b>=1"):
        "n + L*sqrt(n)/eps",
    ("(1 - min(h*mu, p^2))^T", "h,p,T", "p*T", "L", "eps,mu", "h<=1/L;p<=1"): "sqrt(L/mu)*log(1/eps)",
    ("1/(h*H*R) + h*s^2/M + h^2*L*s^2*(H-1)", "h,R", "R", "M,H,L,s", "eps", "h<=1/(4*L)"):
        "L/(H*eps) + s^2/(M*H*eps^2) + s*sqrt(L/H)/eps^(3/2)",
    ("1/(h*T) + h*L + h^2*L^2*(1-delta)/delta^2", "h,T", "T", "L", "eps,delta"):
        "L/eps^2 + L/(delta*eps^(3/2))",
    ("sqrt(1/(h*T)) + 1/(h*T*c) + sqrt(h*L)*s + s^2/c", "h,T,c", "T", "L,M,s", "eps", "h<=1/(9*(L + c*M))"):
        "L*s^2/eps^4 + M*s^2/eps^3",
    ("1/(h*K) + h*d^2/u^2 + u", "h,u,K", "K", "d"): "d^2/eps^4",
    # Langevin in total variation, the randomised midpoint and the proximal sampler.
    ("kappa^(d/4)*exp(-K*h/kappa) + sqrt(d*K*h^2)", "h,K", "K", "d,kappa"):
        "kappa^2*d*(d*log(kappa) + log(1/eps))^2/eps^2",
    ("exp(-K*h/kappa) + sqrt(kappa*h^6 + h^3)", "h,K", "K", "kappa"):
        "(kappa^(7/6)/eps^(1/3) + kappa/eps^(2/3))*log(1/eps)",
    ("1/(K*h)", "h,K", "K*((1 + L*h)/(1 - L*h))^(d/2)", "d,L", "eps", "h<1/L"): "L*d/eps",
    # Restarts, levels and Newton's method, in which 2^S is what is tuned.
    ("2^(-S)", "S", "S*sqrt(L) + 2^(S+1)*s", "L,s"): "sqrt(L)*log(1/eps) + s/eps",
    ("4^(-l) + 1/sqrt(N)", "l,N", "N*8^l", "", "eps", "l>=1"): "eps^(-7/2)",
    ("(1/2)^(2^K)", "K", "K*d^3", "d"): "d^3*log(log(1/eps))",
    # A jump: the first method needs n >= 1/eps, and is then far cheaper than the second.
    ("min(1/n + 1/K, K^(-1/3))", "K", "K", "n"): "1/eps + min(1, max(0, 1/(n*eps) - 1))/eps^3",
}  # fmt: skip


@pytest.mark.parametrize("problem", WORKED, ids=lambda problem: " ".join((problem[0], *problem[5:])))
def test_costs_worked_by_hand(problem):
    solution = solve(*problem)
    names = [[symbol.name for symbol in role] for role in (solution.problem.large, solution.problem.small)]
    for ray in random_rays(*names):
        assert abs(drift(solution.to_json()["cost"], WORKED[problem], ray)) < 0.3, ray


@pytest.mark.parametrize(
    ("problem", "cost"),
    [
        (("exp(d)*h + 1/(h*K)", "h,K", "K", "d"), "exp(d)/eps^2"),
        (("rho^(-d/2)*exp(-K)", "K", "K", "d", "eps", "rho<1"), "max(d, log(1/eps))"),
        (("d^(n+2)/K", "K", "K", "d,n"), "d^n*d^2/eps"),
        (("(n-b)/(b*(n-1)*K)", "K", "K", "n,b", "eps", "b<=n"), "(1 - b/n)/(b*eps)"),
    ],
)
def test_factors_that_are_not_powers_are_kept(problem, cost):
    assert (solve(*problem).cost / read(cost)).simplify() == 1


@pytest.mark.parametrize(
    ("where", "unreachable"),
    [("1<=B<=n", []), ("1<=B<=n-1", ["n ≲ 1/sqrt(eps)"]), ("1<=B<=n/2", ["n ≲ 1/eps"])],
)
def test_the_full_batch_is_used_only_if_it_is_allowed(where, unreachable):
    assert solve(MINIBATCH, "K,B", "K*B", "n", "eps", where).to_json()["unreachable"] == unreachable


@pytest.mark.parametrize(
    ("floor", "unreachable"),
    [("mu", "eps ≲ mu"), ("mu^2", "eps ≲ mu^2"), ("eps^2/mu", "mu ≲ eps"), ("mu*n", "eps/mu ≲ n")],
)
def test_a_floor_in_part_of_the_domain(floor, unreachable):
    assert solve(f"1/K + {floor}", "K", "K", "n", "eps,mu").to_json()["unreachable"] == [unreachable]


def test_the_full_batch_assumes_nothing_of_the_parameters():
    """B <= m need not hold at B = n; and at B = n the decaying term may start below the target."""
    capped = solve(f"{MINIBATCH} + 1/(K*(1 - B/m))", "K,B", "K*B", "n,m", "eps", "1<=B<=n")
    assert abs(drift(to_text(capped.cost), "1/eps^2", {"n": 3, "m": 2, "eps": -1})) < 0.3
    assert capped.assumes == ()
    early = solve("exp(-K*h)/B + sqrt(n - B) + h", "h,K,B", "K*B", "n", "eps", "1<=B<=n;K>=1")
    assert abs(drift(to_text(early.cost), "n", {"n": 2, "eps": -1})) < 0.3


def test_regimes_give_boundary_tuning_and_binding_condition():
    free, limited = solve("(1-g*mu)^K + g*s/mu", "g,K", "K", "L,s", "eps,mu", "g<=1/(2*L)").regimes
    assert [condition.text for condition in free.conditions] == ["L ≲ s/(mu*eps)"]
    assert (free.tuning["g"], free.limits) == (read("mu*eps/s"), ())
    assert free.exponents == {"s": 1, "mu": -2, "eps": -1}
    assert (limited.tuning["g"], [limit.text for limit in limited.limits]) == (read("1/L"), ["g <= 1/(2*L)"])


@pytest.mark.parametrize(
    ("problem", "named"),
    [
        (("sin(h) + 1/K", "h,K", "K"), "sin(h)"),
        (("1/K^a", "K", "K"), "K^(-a)"),
        (("1/log(K)", "K", "K"), "1/log(K)"),
        (("max(0, 1 - h*K) + h", "h,K", "K"), "max("),
        (("exp(-exp(h*K)) + h", "h,K", "K"), "exp(-exp("),
        # The cost is a power of eps, but an irrational one.
        (("3^(-S)", "S", "2^S"), "2^S"),
        (("2^(-S)", "S", "2^S", "n", "eps", "S<=log(n)"), "2^S"),
        (("abs(1 - sqrt(1 + h - g))/K + h + g", "h,g,K", "K"), "sqrt("),
        # The cost is eps^-2 here, but eps^-3 with exp(2*K*h): constants in the exponent decide it.
        (("exp(-K*h) + h*exp(K*h)", "h,K", "K"), "h*exp(K*h)"),
        # In order h = eps will do, but the two terms add up to at least 2*eps.
        (("h + eps^2/h + 1/K", "h,K", "K"), "eps^2/h"),
        ((MINIBATCH, "K,B", "K*B", "n", "eps", "1<=B<=c*n"), "B <= c*n"),
        # No positive h or K makes this vanish unless B > n, which is not ruled out.
        (("1/K + h + 1/B - 1/n", "h,K,B", "K*B", "n"), "may vanish"),
        # B = 1 costs exp(d), but for d > n the least cost is near exp(d/n).
        (("exp(d/B)/K + h*(B - 1)", "h,K,B", "K*B", "n,d", "eps", "1<=B<=n"), "exp(d/B)"),
        (("eps + 1/K", "K", "K"), "eps"),
        (("(-1/2)^K + 1/K", "K", "K"), "-1/2"),
        (("rho^d + 1/K", "K", "K", "d"), "rho"),
        (("1/(h*K)", "h,K", "1/h"), "1/h"),
    ],
)
def test_outside_its_class_it_names_the_term(problem, named):
    solution = solve(*problem)
    assert (solution.status, solution.cost) == ("undecided", None)
    assert named in solution.reason


@pytest.mark.parametrize(
    ("problem", "floor"),
    [
        (("1/K + d/beta", "K", "K", "d"), "d/beta"),
        (("1/K + 1/B", "K,B", "K", "", "eps", "B<=64"), "1/B"),
        (("(1/(a*h*m) + 1/n)^s + 1/h", "h,m,s", "s*m", "n", "eps", "h=1/L"), "L"),
        (("h + eps/h + 1/K", "h,K", "K"), "eps/h"),
    ],
)
def test_a_target_below_the_floor(problem, floor):
    solution = solve(*problem)
    assert solution.status == "infeasible"
    assert "floor" in solution.reason and floor in solution.reason


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (("h + 1/K", "", "K"), "No symbol is tuned"),
        (("h + 1/K", "h,k", "K"), "Did you mean 'K'"),
        (("h + 1/K", "h,K", "k"), "cost holds no tuned symbol.*Did you mean 'K'"),
        (("h + 1/K", "h,K", "K", "h"), "both tuned and large"),
        (("h + 1/K", "h,K", "K", "", "eps", "h<=1/L;h>=2/L"), "No values satisfy"),
        (("n/K", "K", "K", "n", "eps", "n<=100"), "cannot hold"),
        (("1/K", ",".join(f"x{i}" for i in range(13)), "K"), "At most 12"),
    ],
)
def test_bad_problems_are_refused(problem, message):
    with pytest.raises(InputError, match=message):
        solve(*problem)


@pytest.mark.parametrize(
    ("error", "tune", "where", "rate"),
    [
        ("1/(eta*T) + eta", "eta", [], "1/sqrt(T)"),
        ("(1 - eta*mu)^T + eta", "eta", [], "log(T)/T"),
        ("(1 - mu/L)^T", "", [], "(1 - mu/L)^T"),
        ("1/(eta*T)", "eta", ["eta <= 1/L"], "1/T"),
    ],
)
def test_rates(error, tune, where, rate):
    assert to_text(orders.least_error(error, tune=tune, large="T", where=where).cost) == rate


def test_a_linear_rate_with_a_tuned_step_says_what_to_do():
    solution = orders.least_error("(1 - h*mu)^T", tune="h", large="T", where="h <= 1/L")
    assert solution.status == "undecided"
    assert "Fix the step" in solution.reason


def test_a_logarithm_takes_the_least_of_the_tunings_that_cost_the_same():
    """Any u from 1/eps to L is as cheap until the logarithm counts. The largest would give log(L)."""
    assert solve("1/u", "u", "L*log(2 + u) + u", "L").cost == read("max(1/eps, L*log(1/eps))")


def test_a_doubling_symbol_is_tuned_with_its_constant():
    assert solve("4^(-S)", "S", "2^S").regimes[0].tuning["S"] == read("log(1/sqrt(eps))/log(2)")


@pytest.mark.parametrize(
    ("error", "where", "is_assumed"),
    [
        ("h*(1 - L*h/2) + 1/(h*K)", "h<=1/L", False),
        ("h*(1 - L*h/2) + 1/(h*K)", "h<=3/L", True),
        ("h*(1 - L*h/2) + 1/(h*K)", r"h \lesssim 1/L", True),
        ("h/(1 - b) + 1/(h*K)", "b<1", False),
        ("h/(1 - b) + 1/(h*K)", "b<2", True),
    ],
)
def test_only_what_the_conditions_do_not_give_is_assumed(error, where, is_assumed):
    assert bool(solve(error, "h,K", "K", "", "eps", where).assumes) == is_assumed


def test_the_derivation_names_long_terms_and_typesets_its_reasons():
    long = "(1 + alpha + beta)*(d + gamma)*(2 + delta)*exp(-eta*T)"
    steps = solve(f"{long} + eta*d", "eta,T", "T", "d").steps
    assert (steps[0].left.name, steps[0].right) == ("E_1", read(long))
    assert "so that $E_1$ is within the target" in [step.prose().replace("{1}", "1") for step in steps]
    assert any(r"\tau" in step.prose({"eta": r"\tau"}) for step in steps)
    assert max(len(step.reason) for step in steps) < 50


def test_the_derivation_multiplies_out():
    solution = solve("d/(K*h) + d*h^2", "h,K", "K", "d")
    rows = [step.text for step in solution.steps[:3]]
    assert sorted(rows) == ["K*h ≳ d/eps", "cost ≳ K", "h^2 ≲ eps/d"]
    bound = solution.steps[3]
    assert bound.right == read("d^(3/2)/eps^(3/2)")
    assert f"({rows.index('h^2 ≲ eps/d') + 1})^(1/2)" in bound.reason
    assert solution.derivation_latex().count(r"\tag") == len(solution.steps)


def test_monomials_are_built_as_sympy_would_build_them():
    """They skip sympy's own evaluation, and a formula in another form would not be equal to itself."""
    for problem in list(WORKED)[::4]:
        for regime in solve(*problem).regimes:
            for formula in (regime.cost, regime.order):
                assert formula == sympy.Mul(*sympy.Mul.make_args(formula))
