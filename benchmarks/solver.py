"""Deriving each reference complexity, beside one CVXPY geometric program at the case's numbers.

ldbounds starts from text, and gives every regime for all parameters. CVXPY starts from parsed formulas, and
gives one number. It applies only where the bound is log-log convex, which exp(-x) and (1 - x)^K are not.
Times are CPU times: the least of a few runs, each with sympy's cache cleared.
"""

import json
import math
import operator
import random
import statistics
import time
from functools import reduce
from pathlib import Path

import cvxpy
import sympy

from ldbounds import orders
from ldbounds.formulas import read, read_conditions, symbol

CASES = json.loads((Path(__file__).parents[1] / "tests/reference/complexities.json").read_text())["cases"]
KEYS = ("target", "tune", "cost", "large", "small", "where")


def timed(job, repeats=5):
    times = []
    for _ in range(repeats):
        sympy.core.cache.clear_cache()
        start = time.process_time()
        answer = job()
        times.append(time.process_time() - start)
    return min(times), answer


def geometric(expr, variables):
    """`expr` in CVXPY's atoms. ValueError if it has none for some part."""
    if expr.is_number and expr > 0:
        return float(expr)
    if expr.is_Symbol:
        return variables[expr]
    if expr.is_Pow and expr.exp.is_number:
        return geometric(expr.base, variables) ** float(expr.exp)
    if expr.is_Add and expr.args[0] == 1 and len(expr.args) == 2 and expr.args[1].could_extract_minus_sign():
        return cvxpy.one_minus_pos(geometric(-expr.args[1], variables))
    if expr.is_Add or expr.is_Mul:
        parts = (geometric(part, variables) for part in expr.args)
        return reduce(operator.add if expr.is_Add else operator.mul, parts)
    raise ValueError(expr)


def cvxpy_time(case):
    """The time and the cost of one solve, or None if the case is not a geometric program."""
    numbers = {symbol(name): value for name, value in case["at"].items()}
    conditions = [condition for text in case["where"] for condition in read_conditions(text)]
    pairs = [(read(case["error"]), read(case["target"])), *((c.left, c.right) for c in conditions)]
    ratios = [(low.subs(numbers), high.subs(numbers)) for low, high in pairs]
    cost = read(case["cost"]).subs(numbers)

    def job():
        variables = {symbol(name): cvxpy.Variable(pos=True) for name in case["tune"]}
        limits = [geometric(low, variables) <= geometric(high, variables) for low, high in ratios]
        return cvxpy.Problem(cvxpy.Minimize(geometric(cost, variables)), limits).solve(gp=True)

    try:
        return timed(job)
    except (ValueError, cvxpy.error.DGPError):
        return None


def large_case(parameters):
    """A random bound with 8 tuned symbols and 40 terms."""
    generator = random.Random(parameters)
    tuned, large = [f"x{i}" for i in range(8)], [f"p{i}" for i in range(parameters - 1)]

    def term():
        first, *others = generator.sample(tuned, 3)
        factors = [f"{first}^(-{generator.randint(3, 6)}/2)"]
        factors += [f"{name}^({generator.randint(-2, 1)}/3)" for name in others]
        factors += [f"{name}^({generator.randint(-1, 3)}/2)" for name in generator.choices(large, k=2)]
        return "*".join(factors)

    return {
        "id": f"8 tuned, 40 terms, {parameters} parameters",
        "error": " + ".join(term() for _ in range(40)),
        "target": "eps",
        "tune": tuned,
        "cost": "x0*x1 + x2*x3*x4 + p0*x5*x6 + x7^2",
        "large": large,
        "small": ["eps"],
        "where": [f"{name} >= 1" for name in tuned],
        "at": dict.fromkeys(large, 10.0) | {"eps": 1e-3},
    }


def row(case, repeats):
    problem = {key: case[key] for key in KEYS}
    ours, solution = timed(lambda: orders.solve(case["error"], **problem), repeats)
    found = len(solution.regimes) if solution.status == "solved" else "refused"
    peer = cvxpy_time(case)
    if peer and "cost_at" in case:
        assert math.isclose(peer[1], case["cost_at"], rel_tol=0.01), case["id"]
    beside = f"{1000 * peer[0]:.1f} | {peer[0] / ours:.2f}" if peer else "n/a | "
    print(f"| {case['id']} | {found} | {1000 * ours:.1f} | {beside} |", flush=True)
    return ours, peer and peer[0] / ours


def main():
    print("| case | regimes | ldbounds, all regimes (ms) | CVXPY, one point (ms) | ratio |")
    print("|---|---|---|---|---|")
    times, ratios = zip(*(row(case, 5) for case in CASES), strict=True)
    for parameters in (2, 3, 4, 8):
        row(large_case(parameters), 1)
    print(
        f"\nReference cases: median {1000 * statistics.median(times):.1f} ms, slowest "
        f"{1000 * max(times):.1f} ms; median ratio {statistics.median(filter(None, ratios)):.1f}."
    )


if __name__ == "__main__":
    main()
