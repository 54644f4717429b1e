from dataclasses import replace

import pytest
import sympy

from ldbounds.algorithms import BUILT_IN, algorithm, define_algorithm
from ldbounds.errors import InputError
from ldbounds.formulas import read, read_macros, symbol


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_reads_and_displays(name):
    defined = algorithm(name.upper())
    assert defined.name == name
    assert "eta" in defined.parameters
    assert any(line.startswith(r"x \leftarrow") for line in defined.latex)


def test_parameters_are_the_symbols_with_no_other_meaning():
    assert algorithm("underdamped").parameters == ("beta", "eta", "gamma")
    assert algorithm("sgd").with_step("2/(mu*(t + 2))").parameters == ("mu",)
    assert not algorithm("gd").is_random
    assert algorithm("gld").is_random
    assert algorithm("sgd").is_random


def test_lines_run_in_order():
    after = algorithm("heavy-ball").transition
    assert sympy.expand(after[symbol("x")] - read("x + gamma*v - eta*g")) == 0


@pytest.mark.parametrize(
    "update", [["x = x - eta*grad(2*x)"], ["x = x - eta*g/norm(g)"], ["x = x + 1", "x = x - eta*g"]]
)
def test_a_step_that_is_not_coordinatewise_in_the_first_gradient_has_no_transition(update):
    assert define_algorithm("mine", update=update).transition is None


def test_latex_with_macros_reads_as_plain_text_does():
    macros = read_macros(r"\newcommand{\lr}{\eta}")
    typed = define_algorithm("gld", update=[r"x \gets x - \lr g + \sqrt{2\lr/\beta}\,\xi"], macros=macros)
    assert typed.operations == algorithm("gld").operations


def test_double_bars_are_a_norm_and_not_coordinatewise():
    typed = define_algorithm("tamed", update=[r"x = x - \frac{\eta g}{1 + \eta \|g\|}"])
    plain = define_algorithm("tamed", update=["x = x - eta*g/(1 + eta*norm(g))"])
    assert typed.operations == plain.operations


def test_a_schedule_is_displayed_and_survives_replace():
    lines = replace(algorithm("sgd-decreasing"), name="mine").latex
    assert lines[0].startswith(r"\eta_t =")
    assert r"\eta_t" in lines[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"update": ["x - eta*g"]}, "not one assignment"),
        ({"update": ["x_{k+1} = x_k - eta*g"]}, "step indices"),
        ({"update": ["x = x_k - eta*g"]}, "step indices"),
        ({"update": ["x = x - eta*g_t"]}, "step indices"),
        ({"update": ["y = x - eta*g"]}, "No update line assigns x"),
        ({"update": ["v = v - g", "x = x + v"]}, "first value in `state`"),
        ({"update": ["g = 2*x", "x = x - g"]}, "fixed meaning"),
        ({"update": ["x = x - g"], "state": {"x": "1"}}, "starting point"),
        ({"update": ["x = x - v"], "state": {"v": "g"}}, "first value of v uses g"),
        ({"update": ["x = x - g"], "step": "eta/x"}, "uses the vector x"),
        ({"update": ["x = x - g"], "estimator": "mini-batch"}, "Did you mean 'minibatch'"),
        ({"update": ["x = x - g"], "sampling": "lipschitz"}, "coordinate estimator"),
        ({"update": ["x = x - g"], "replacement": True}, "draws no batch"),
        ({"update": ["x = x - g"] * 101}, "at most 100"),
    ],
)
def test_mistakes_name_their_remedy(arguments, message):
    with pytest.raises(InputError, match=message):
        define_algorithm("mine", **arguments)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'svrg-ld'"):
        algorithm("svrgld")
