"""Numerical tuning: the cheapest values that bring a bound with known constants down to its target."""

from ldbounds.tuning.optimiser import cheapest
from ldbounds.tuning.tuned import Tuned

__all__ = ["Tuned", "cheapest"]
