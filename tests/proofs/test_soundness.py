"""The prover against the explicit worlds, on random statements. The two share no algebra."""

import random
from fractions import Fraction

import pytest
import sympy
import z3

from ldbounds.papers import load_paper
from ldbounds.proofs import terms as t
from ldbounds.proofs.algebra import Algebra
from ldbounds.proofs.known import Known
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import Fact
from ldbounds.proofs.step import Grounds
from ldbounds.proofs.world import Unrealisable, World

PAPER = r"""
format = 1
title = "Test"
[symbols]
eta = { means = "step-size" }
T = { means = "steps" }
B = { means = "batch-size" }
n = { means = "components" }
d = { means = "dimension" }
gamma = {}
[claims]
sgd = { algorithm = "sgd", where = ["B = 1"] }
batch = { algorithm = "sgd" }
coordinate = { algorithm = "coordinate", where = ["B = 1"] }
block = { algorithm = "coordinate" }
heavy-ball = { algorithm = "heavy-ball", where = ["B = 1"] }
"""


class Terms:
    """Random terms in the steps that are in scope."""

    def __init__(self, setting, seed):
        self.setting, self.pick = setting, random.Random(seed).choice

    def operator(self, make, depth, step):
        index = sympy.Dummy()
        return self.pick(
            [
                lambda: t.Mean(make(depth, step)),
                lambda: t.Given(step + self.pick([0, 1]), make(depth, step)),
                lambda: t.Given(step, make(depth, step)),
                lambda: t.Total(index, 0, self.setting.constant("steps") - 1, make(depth, index)),
            ]
        )()

    def vector(self, depth, step):
        leaves = [t.Iterate(t.POSITION, step), t.Iterate(t.POSITION, step + 1), t.Estimate(step), t.MINIMISER]
        if depth == 0:
            return self.pick([*leaves, t.Gradient(leaves[0])])
        return self.pick(
            [
                lambda: self.vector(depth - 1, step) - 2 * self.vector(0, step),
                lambda: self.scalar(0, step) * self.vector(depth - 1, step),
                lambda: self.operator(self.vector, depth - 1, step),
                lambda: self.vector(0, step),
            ]
        )()

    def scalar(self, depth, step):
        if depth == 0:
            value = t.Value(t.Iterate(t.POSITION, step + self.pick([0, 1])))
            return self.pick([value, t.Entry(sympy.Symbol("a"), step + 1), t.over(step, step + 2), step + 1])
        return self.pick(
            [
                lambda: t.Inner(self.vector(depth - 1, step), self.vector(depth - 1, step)),
                lambda: self.scalar(depth - 1, step) * self.scalar(depth - 1, step),
                lambda: self.operator(self.scalar, depth - 1, step),
                lambda: self.operator(self.scalar, depth - 1, step),
            ]
        )()


def as_powers(term):
    """A normal form in the functions that lines are written with."""
    return term.replace(t.Reciprocal, lambda base: t.Power(base, -1))


@pytest.mark.parametrize("name", ["sgd", "batch", "coordinate", "block", "heavy-ball"])
def test_a_normal_form_has_the_value_of_its_term(name, tmp_path, monkeypatch, seeds=range(16)):
    monkeypatch.setattr("ldbounds.proofs.world.MAX_POINTS", 200)
    (tmp_path / "paper.toml").write_text(PAPER)
    paper = load_paper(tmp_path / "paper.toml")
    setting, compared = Setting(paper, paper.claims[name]), 0
    count = setting.constant
    for seed in seeds:
        terms, update = Terms(setting, seed), bool(seed % 2)
        term = terms.operator(terms.scalar, 2, t.STEP)
        known = Known(setting)
        known.learn(Fact("<", count("dimension") - 1))
        normal = as_powers(Algebra(known, update, finite_sum=True).normal(term))
        sizes = {t.STEP: seed // 2 % 2, count("steps"): 2, count("components"): 2}
        sizes |= {
            count("dimension"): 3 if name == "block" else 2,
            count("batch-size"): 1 + (setting.batch != 1),
        }
        sizes |= {
            count("step-size"): sympy.Rational(1, 3),
            paper.variables["gamma"].symbol: sympy.Rational(2, 7),
        }
        world = World(setting, sizes, Grounds(properties=("unbiased",), update=update), setting.context)
        statement = t.equal(term, normal)
        try:
            world.look_ahead(statement, [])
        except Unrealisable:
            continue
        gaps = [
            world.value(case.relations[0].slack, path)
            for case, path in world.cases(statement, [sizes[t.STEP]])
        ]
        unknowns = (
            x for value in world.unknowns.values() for x in (value if isinstance(value, tuple) else [value])
        )
        values = [
            (x, z3.RealVal(Fraction(terms.pick(range(1, 1000)), 97), world.context))
            for x in unknowns
            if z3.is_const(x) and not z3.is_rational_value(x)
        ]
        assert all(z3.simplify(z3.substitute(gap, *values)).as_fraction() == 0 for gap in gaps), (seed, term)
        compared += 1
    assert compared >= len(seeds) // 2
