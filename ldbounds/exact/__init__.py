"""True values without sampling: closed forms, quadrature, the transfer operator and worst cases."""

from ldbounds.exact.base import Chain
from ldbounds.exact.chains import chain, gibbs_law, model_error, point_distance, small_step_limit
from ldbounds.exact.decomposition import Decomposition, decompose
from ldbounds.exact.laws import Density, Law
from ldbounds.exact.linear import moments
from ldbounds.exact.measured import Measured, Unavailable
from ldbounds.exact.worst_case import WorstCase, worst_case

__all__ = [
    "Chain",
    "Decomposition",
    "Density",
    "Law",
    "Measured",
    "Unavailable",
    "WorstCase",
    "chain",
    "decompose",
    "gibbs_law",
    "model_error",
    "moments",
    "point_distance",
    "small_step_limit",
    "worst_case",
]
