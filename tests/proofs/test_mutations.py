"""No false version of any line of a built-in proof is proved."""

import re
from dataclasses import replace

import pytest

from ldbounds.papers import load_paper
from ldbounds.proofs import Checker
from ldbounds.proofs.countermodel import counter_model
from ldbounds.proofs.step import Grounds
from ldbounds.proofs.terms import TooLarge, Undefined

PROOFS = [
    pytest.param(paper, claim, id=name)
    for paper in map(load_paper, ("lee2022", "xu2018"))
    for name, claim in paper.claims.items()
    if claim.section.proof
]
THEOREMS = ("coordinate-descent", "sgd-convex", "sgd-nonconvex")
MUTATIONS = {
    "constant": (r"(?<=\}\{)2|(?<=\\frac\{)1(?=\})|(?<=[ (])[12](?=[\\ ])", lambda digit: "3"),
    "sign": (r" [+-] ", lambda sign: " + " if "-" in sign else " - "),
    "exponent": (r"\^2|(?<=\))\^[tT]", lambda power: "^4" if power == "^2" else f"^{{{power[1]}+1}}"),
    "relation": (r"\\le |= (?=\\|f|I)", lambda sign: "= 2 " if sign == "= " else "> "),
}


def with_line(claim, position, says):
    lines = list(claim.section.proof.lines[: position + 1])
    lines[position] = lines[position].model_copy(update={"says": says})
    proof = claim.section.proof.model_copy(update={"lines": lines})
    return replace(claim, section=claim.section.model_copy(update={"proof": proof}))


def is_proved(checker, goal):
    try:
        return checker.is_proved(goal)
    except (Undefined, TooLarge):
        return False


def mutants(paper, claim, position, kinds):
    """The line with its last constant, sign or exponent changed."""
    says = claim.section.proof.lines[position].says
    for kind in kinds:
        pattern, change = MUTATIONS[kind]
        for match in list(re.finditer(pattern, says))[-1:]:
            text = says[: match.start()] + change(match[0]) + says[match.end() :]
            yield text, Checker(paper, with_line(claim, position, text))


@pytest.mark.parametrize(("paper", "claim"), PROOFS)
def test_no_false_mutant_is_proved(paper, claim, monkeypatch):
    """A weaker mutant is true. One that is proved must have no counter-model in the explicit worlds."""
    monkeypatch.setattr("ldbounds.proofs.countermodel.MAX_SEARCHES", 3)
    for position in range(len(claim.section.proof.lines)):
        # The lecture's three theorems get every kind of mutation, and other lines take the kinds in turn.
        kinds = [*MUTATIONS][position % 4 :] + [*MUTATIONS][: position % 4]
        rejected = 0
        for text, checker in mutants(paper, claim, position, kinds):
            goal = checker.lines[position]
            if is_proved(checker, goal):
                assert counter_model(checker.setting, goal.statement, checker.grounds(goal)) is None, text
                continue
            rejected += 1
            if claim.name not in THEOREMS:
                break
        assert rejected, f"line {position + 1}"


@pytest.mark.parametrize(("paper", "claim"), PROOFS)
def test_no_line_survives_a_dropped_hypothesis(paper, claim):
    checker = Checker(paper, claim)
    for goal in checker.lines:
        for dropped in goal.citations:
            is_identity = dropped.reason == paper.claims.get("decomposition", claim).title != claim.title
            if dropped.grounds != Grounds() and not is_identity:
                weaker = replace(goal, citations=[other for other in goal.citations if other is not dropped])
                assert not is_proved(checker, weaker), (goal.label, dropped.reason)
