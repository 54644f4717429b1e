"""Algorithms as data: a gradient estimator, update formulas and a step schedule."""

from ldbounds.algorithms.built_in import BUILT_IN, algorithm
from ldbounds.algorithms.definition import ESTIMATORS, Algorithm, Operation
from ldbounds.algorithms.reading import define_algorithm
from ldbounds.algorithms.symbols import ETA, GRADIENT, POSITION, TIME

__all__ = [
    "BUILT_IN",
    "ESTIMATORS",
    "ETA",
    "GRADIENT",
    "POSITION",
    "TIME",
    "Algorithm",
    "Operation",
    "algorithm",
    "define_algorithm",
]
