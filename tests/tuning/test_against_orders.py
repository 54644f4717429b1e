"""The solver's exponents on random bounds, against numerical optimisation along random rays."""

import random

import mpmath
import pytest

from ldbounds import orders
from ldbounds.formulas import evaluator
from ldbounds.tuning import cheapest

NEAR, FAR = 60, 120
"""Along a ray each parameter is t^power, for t = 10^NEAR and 10^FAR."""


def random_problem(generator):
    def power():
        return generator.choice(["1/4", "1/2", "1", "3/2", "2"])

    mixing = [
        f"d^({power()})*exp(-m*K*h)",
        "d*(1 - m*h)^K",
        f"d/(m*K*h)^({power()})",
        f"sqrt(d/(K*h) + 1/(m*K)^({power()}))",
    ]
    bias = [
        f"(d*h)^({power()})",
        f"h^({power()})*K*h",
        "h^2*d/(1 - exp(-m*h))",
        "h*d/(m*(1 - h))",
        "max(h*d, h^2/m)",
    ]
    noise = [
        f"(h/(m*B))^({power()})",
        f"K*h*((n - B)/(B*(n - 1)))^({power()})",
        f"(L*h*d/B)^({power()})",
        f"min(d/B, h*L/m)^({power()})",
    ]
    return {
        "error": " + ".join(map(generator.choice, (mixing, bias, noise))),
        "target": "eps",
        "tune": "h,K,B,L",
        "cost": generator.choice(["K*B", "K*(B + n/L)", "n + K*B*d + L"]),
        "where": [generator.choice(["h <= 1/2", "h <= m/(2*d)"]), "1 <= B <= n", "1 <= L <= n", "K >= 1"],
    }


@pytest.mark.parametrize("seed", range(16))
def test_the_least_cost_grows_as_the_solver_says(seed):
    generator = random.Random(seed)
    problem = random_problem(generator)
    solution = orders.solve(**problem, large="n,d", small="eps,m")
    assert solution.status == "solved", solution.reason
    ray = {
        name: generator.uniform(0.05, most) for name, most in (("n", 3), ("d", 0.5), ("m", 0.5), ("eps", 1))
    }
    gaps = []
    for digits in (NEAR, FAR):
        at = {name: f"1e{round(digits * p) * (1 if name in 'nd' else -1)}" for name, p in ray.items()}
        found = cheapest(**problem, at=at)
        assert found.status == "solved", found.reason
        predicted = evaluator(solution.cost)({name: mpmath.mpf(value) for name, value in at.items()})
        gaps.append(float(mpmath.log10(mpmath.mpf(str(found.cost)) / predicted)))
    # Constant factors cancel in the difference; an exponent that is off by 1/50 does not.
    assert abs(gaps[1] - gaps[0]) < (FAR - NEAR) / 50, gaps
