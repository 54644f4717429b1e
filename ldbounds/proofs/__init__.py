"""The step checker: proofs of claims, line by line, in every dimension and for any number of steps."""

from ldbounds.proofs.checking import Checker, Failure, Goal

__all__ = ["Checker", "Failure", "Goal"]
