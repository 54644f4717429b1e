"""Tuning each reference case at its numbers, beside one CVXPY geometric program.

ldbounds starts from text, and confirms its answer to 50 digits. CVXPY starts from parsed formulas.
"""

import statistics
from functools import partial

from solver import CASES, cvxpy_time, large_case, timed

from ldbounds.tuning import cheapest


def main():
    print("| case | ldbounds (ms) | CVXPY (ms) | ratio |")
    print("|---|---|---|---|")
    times, ratios = [], []
    for case in [*CASES, large_case(3)]:
        problem = {key: case[key] for key in ("target", "tune", "cost", "where", "at")}
        ours, found = timed(partial(cheapest, case["error"], **problem), 3)
        peer = cvxpy_time(case)
        assert found.cost <= 1.001 * (case.get("cost_at") or peer[1]), case["id"]
        times.append(ours)
        ratios += [peer[0] / ours] if peer else []
        beside = f"{1000 * peer[0]:.1f} | {ratios[-1]:.2f}" if peer else "n/a | "
        print(f"| {case['id']} | {1000 * ours:.1f} | {beside} |", flush=True)
    print(
        f"\nMedian {1000 * statistics.median(times):.1f} ms, slowest {1000 * max(times):.1f} ms; "
        f"median ratio {statistics.median(ratios):.1f}."
    )


if __name__ == "__main__":
    main()
