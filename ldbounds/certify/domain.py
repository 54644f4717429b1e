"""Refusing an objective that is not defined on all of R^d."""

from collections.abc import Sequence

import numpy as np

from ldbounds.certify.explicit import written_out
from ldbounds.certify.intervals import Interval, Intervals, exactly
from ldbounds.certify.memory import remembered
from ldbounds.certify.pointwise import At
from ldbounds.certify.tails import rays
from ldbounds.errors import InputError
from ldbounds.objectives import Objective
from ldbounds.objectives.graph import Node, Program, ordered


def _is_partial(node: Node) -> bool:
    powers = node.weights if node.op == "product" else ()
    return node.op in ("log", "asin", "acos") or any(p < 0 or p.denominator != 1 for p in powers)


class _Guarded(Intervals):
    """Raises when an argument is certainly outside a function's domain."""

    def __call__(self, node: Node, args: Sequence[Interval]) -> Interval:
        for k, (low, high) in enumerate(args if _is_partial(node) else ()):
            if node.op == "log" and (high <= 0).any():
                raise ArithmeticError("the logarithm of a number that is not positive")
            if node.op in ("asin", "acos") and ((high < -1) | (low > 1)).any():
                raise ArithmeticError(f"{node.op} of a number outside [-1, 1]")
            if node.op == "product" and node.weights[k].denominator != 1 and (high < 0).any():
                raise ArithmeticError("a root or fractional power of a negative number")
            if node.op == "product" and node.weights[k] < 0 and ((low == 0) & (high == 0)).any():
                raise ArithmeticError("a division by zero")
        return super().__call__(node, args)


@remembered
def require_defined(objective: Objective) -> None:
    """Look for points outside the domain at every scale. The edge of a gap that is missed is a singularity."""
    if not any(map(_is_partial, ordered([objective.graph, *(inner.summand for inner in objective.inners)]))):
        return
    try:
        if explicit := written_out(objective):
            sizes = 2.0 ** np.arange(-10, 40, 0.25 if objective.dimension * objective.components == 1 else 2)
            points = np.append(0, sizes)[:, None, None] * rays(objective.dimension)
            at = {name: exactly(points[..., k].reshape(-1, 1)) for k, name in enumerate(explicit.names)}
            at |= {name: exactly(column) for name, column in explicit.data.items()}
            Program(explicit.component).run(_Guarded(), at)
        else:
            for size in (0.0, -1024.0, 1024.0):
                At(objective, np.full(objective.dimension, size), _Guarded()).value()
    except ArithmeticError as fault:
        raise InputError(
            f"'{objective.text}' is not defined for every x: it takes {fault}. "
            "Constants are for functions on all of R^d; rewrite it, with abs or 1 + x^2 for instance."
        ) from None
