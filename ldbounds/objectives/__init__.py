"""What is minimised: typed functions, finite sums over data, and the built-in examples."""

from ldbounds.objectives.built_in import BUILT_IN
from ldbounds.objectives.model import COORDINATE, INDEX, FunctionObjective, Objective
from ldbounds.objectives.reading import objective
from ldbounds.objectives.structure import (
    QuadraticForm,
    Separable,
    is_quadratic,
    quadratic_form,
    separable_parts,
)
from ldbounds.objectives.tables import read_columns

__all__ = [
    "BUILT_IN",
    "COORDINATE",
    "INDEX",
    "FunctionObjective",
    "Objective",
    "QuadraticForm",
    "Separable",
    "is_quadratic",
    "objective",
    "quadratic_form",
    "read_columns",
    "separable_parts",
]
