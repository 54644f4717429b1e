"""The names that mean the same in every algorithm."""

import re

import sympy

from ldbounds.formulas import symbol

POSITION = symbol("x")
GRADIENT = symbol("g")
ETA = symbol("eta")
TIME = symbol("t")


def is_noise(name: sympy.Symbol) -> bool:
    """Whether `name` is xi, xi1, xi_2, ...: each a standard normal vector, drawn once a step."""
    return bool(re.fullmatch(r"xi(_?\d+)?", name.name))
