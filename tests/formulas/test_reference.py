import json

import mpmath
import pytest

from ldbounds.formulas import evaluate, parse, read, to_latex, to_text


def close(value, expected):
    return abs(mpmath.mpf(value) / mpmath.mpf(expected) - 1) < 1e-14


@pytest.mark.reference("formulas")
def test_command_line(case, cli):
    at = [part for name, value in case["at"].items() for part in ("--at", f"{name}={value}")]
    result = cli("eval", case["formula"], *at, "--json")
    if "refused" in case:
        assert (result.returncode, result.stdout) == (2, "")
        assert ("ambiguous" in result.stderr) == ("ambiguous" in case["refused"])
        return
    assert close(json.loads(result.stdout)["value"], case["value"])

    formula = parse(case["formula"])  # with no names to help
    assert close(evaluate(formula.expr, case["at"]).value, case["value"])
    for printed in (formula.text, formula.latex, to_text(formula.expr), to_latex(formula.expr)):
        assert read(printed) == formula.expr
