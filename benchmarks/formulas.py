"""Reading and evaluating formulas, beside sympy's LaTeX parsers, and `ldbounds eval` beside `import sympy`.

Run: python benchmarks/formulas.py   (the ANTLR parser needs the 'bench' extra)
"""

import json
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import sympy
from sympy.core.cache import clear_cache
from sympy.parsing.latex import parse_latex

from ldbounds.formulas import canonical_name, evaluate, read

REFERENCE = Path(__file__).parent.parent / "tests" / "reference" / "formulas.json"


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The least CPU time of `job`, with its child processes, and with sympy's cache empty."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(repeats):
        clear_cache()
        start = now()
        job()
        times.append(now() - start)
    return min(times)


def row(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {job} | {ours * 1e3:.3g} | {peer} | {theirs * 1e3:.4g} | {theirs / ours:.1f}x |")


def peer_value(case: dict, backend: str) -> sympy.Expr:
    expr = parse_latex(case["formula"], backend=backend)
    at = {canonical_name(name): sympy.Rational(value) for name, value in case["at"].items()}
    return expr.subs({s: at[canonical_name(s.name)] for s in expr.free_symbols}).evalf(20)


def peer_is_right(case: dict, backend: str) -> bool:
    try:
        return bool(abs(peer_value(case, backend) / sympy.Float(case["value"]) - 1) < 1e-12)
    except Exception:  # the peer refuses in many ways
        return False


def compare_on_reference(cases: list[dict], backend: str) -> None:
    """Time both on the formulas that the peer gets right."""
    right = [case for case in cases if peer_is_right(case, backend)]
    peer = f"sympy, {backend} (right on {len(right)} of {len(cases)})"
    row(
        f"read {len(right)} reference formulas",
        seconds(lambda: [read(case["formula"]) for case in right]),
        peer,
        seconds(lambda: [parse_latex(case["formula"], backend=backend) for case in right]),
    )
    row(
        f"read and evaluate {len(right)}",
        seconds(lambda: [evaluate(case["formula"], case["at"], 20) for case in right]),
        peer,
        seconds(lambda: [peer_value(case, backend) for case in right]),
    )


def run(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def main() -> None:
    warnings.simplefilter("ignore")  # the peer's own
    cases = json.loads(REFERENCE.read_text(encoding="utf-8"))["cases"]
    cases = [case for case in cases if "value" in case and "\\" in case["formula"]]
    print("| job | ldbounds (ms) | peer | peer (ms) | speed-up |\n|---|---|---|---|---|")
    for backend in ("antlr", "lark"):
        compare_on_reference(cases, backend)

    def long_sum(terms: int) -> str:
        return " + ".join(rf"\frac{{{i} x^{{{i}}}}}{{y + {i}}}" for i in range(1, terms + 1))

    text = long_sum(100)
    row(
        "read a sum of 100 terms",
        seconds(lambda: read(text)),
        "sympy, antlr",
        seconds(lambda: parse_latex(text), 1),
    )

    t = sympy.Symbol("t")
    series = sympy.Sum(sympy.log(t) / sympy.sqrt(t + 1), (t, 1, 10**6))
    row(
        "sum log(t)/sqrt(t+1) to 10^6",
        seconds(lambda: evaluate("sum(log(t)/sqrt(t + 1), t, 1, 10^6)")),
        "sympy, evalf",
        seconds(series.evalf, 1),
    )

    importing = seconds(run("-c", "import sympy"))
    for job, formula in (("one term", long_sum(1)), ("500 terms", long_sum(500))):
        command = run("-m", "ldbounds", "eval", formula, "--at", "x=0.9", "--at", "y=2")
        row(f"`ldbounds eval`, {job}", seconds(command), "`import sympy`", importing)


if __name__ == "__main__":
    main()
