"""Random problems against an independent linear program, and random formulas against their values."""

import math
import random

import mpmath
import numpy as np
import pytest
from scipy.optimize import linprog

from ldbounds import orders
from ldbounds.formulas import evaluator, read, to_text

PARAMETERS = ["p0", "p1", "p2"]
LOG_T = 600


def monomial(names, powers):
    return "*".join(f"{name}^({power}/2)" for name, power in zip(names, powers, strict=True) if power) or "1"


def exponent(expr, ray):
    at = {name: mpmath.exp(LOG_T * power) for name, power in zip(PARAMETERS, ray, strict=True)}
    return float(mpmath.log(evaluator(expr)(at))) / LOG_T


def holds(conditions, ray):
    return all(exponent(c.left, ray) <= exponent(c.right, ray) + 1e-9 for c in conditions)


def least_exponent(terms, cost, tuned, ray):
    """Minimise the largest cost term, with each error term at most 1/p0 and each tuned symbol at least 1."""
    rows = [([*t[:tuned], 0], -2 * ray[0] - t[tuned:] @ ray) for t in terms]
    rows += [([*t[:tuned], -2], -t[tuned:] @ ray) for t in cost]
    limits = [(0, None)] * tuned + [(None, None)]
    answer = linprog([0] * tuned + [1], *zip(*rows, strict=True), bounds=limits)
    return answer.fun if answer.status == 0 else math.inf


@pytest.mark.parametrize(("seed", "tuned", "count"), [*((seed, 3, 5) for seed in range(30)), (0, 8, 40)])
def test_every_regime_agrees_with_a_linear_program(seed, tuned, count):
    generator = np.random.default_rng(seed)
    names = [f"x{i}" for i in range(tuned)] + PARAMETERS
    terms = np.hstack([generator.integers(-4, 3, (count, tuned)), generator.integers(-2, 3, (count, 3))])
    terms[np.arange(count), generator.integers(0, tuned, count)] = -5
    cost = generator.integers(0, 3, (2, tuned + 3))
    # With `min`, each half of the terms is a case of its own.
    cases = [terms] if seed % 2 == 0 else [terms[:3], terms[2:]]
    sums = [" + ".join(monomial(names, term) for term in case) for case in cases]
    solution = orders.solve(
        f"min({', '.join(sums)})" if seed % 2 else sums[0],
        target="1/p0",
        tune=names[:tuned],
        cost=" + ".join(monomial(names, term) for term in cost),
        large=PARAMETERS,
        where=[f"{name} >= 1" for name in names[:tuned]],
    )
    assert solution.status != "undecided", solution.reason
    for ray in generator.exponential(size=(6, 3)) + 0.05:
        truth = min(least_exponent(case, cost, tuned, ray) for case in cases)
        assert any(holds(region, ray) for region in solution.unreachable) == (truth == math.inf) or (
            solution.status == "infeasible" and truth == math.inf
        )
        if truth < math.inf:
            assert exponent(solution.cost, ray) == pytest.approx(truth, abs=1e-6)
            regime = next(regime for regime in solution.regimes if holds(regime.conditions, ray))
            point = np.array([*(exponent(value, ray) for value in regime.tuning.values()), *ray])
            assert min(max(case @ point) for case in cases) / 2 <= -ray[0] + 1e-6
            assert max(cost @ point) / 2 == pytest.approx(truth, abs=1e-6)


def random_formula(generator, depth):
    if depth == 0:
        return generator.choice([*PARAMETERS, *PARAMETERS, "3", "log(p0)", "log(p1*p2)"])
    first, second = (random_formula(generator, generator.randrange(depth)) for _ in range(2))
    shapes = [
        "({} + {})",
        "({}*{})",
        "({}/{})",
        "min({}, {})",
        "max({}, {})",
        "sqrt({}*{})",
        "log(2 + {}/{})",
    ]
    return generator.choice(shapes).format(first, second)


def log_ratio(first, second, powers, log_t):
    at = {name: 10 * mpmath.exp(log_t * power) for name, power in zip(PARAMETERS, powers, strict=True)}
    return float(mpmath.log(evaluator(read(first))(at) / evaluator(read(second))(at)))


@pytest.mark.parametrize("seed", range(80))
def test_comparisons_agree_with_values(seed):
    generator = random.Random(seed)
    first, second = random_formula(generator, 3), random_formula(generator, 3)
    found = orders.compare(first, second, large=PARAMETERS)
    assert found.status != "undecided", found.reason
    simpler = to_text(orders.simplify(first, large=PARAMETERS))
    for _ in range(4):
        powers = [generator.choice([0, 1, 2, 5]) for _ in PARAMETERS]
        assert abs(log_ratio(first, simpler, powers, 1e9)) < 8
        if found.status != "neither":
            assert log_ratio(first, second, powers, 1e9) < (8 if found.status == "O" else 200)
    if found.direction:
        powers = [int(found.direction.powers[name]) for name in PARAMETERS]
        growth = log_ratio(first, second, powers, 1e9) - log_ratio(first, second, powers, 1e3)
        assert growth > (1e6 if found.status == "neither" else 0.2)
