"""Functions of y = log x, evaluated as a sign and the logarithm of a magnitude.

In this form 1e-400, (1 - 1e-20)^K and 1 - exp(-1e-20) all keep their relative accuracy in floats.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import copysign, exp, expm1, inf, log, log1p

Signed = tuple[float, float]
"""(s, l) stands for s e^l."""
ZERO: Signed = (0.0, -inf)
SATURATION = 200.0
"""exp(u) is evaluated as if |u| were at most e^SATURATION."""
CLIFF = 100.0


class Undefined(ArithmeticError):
    """The point lies outside the domain, or beyond a pole."""


class Node(ABC):
    @abstractmethod
    def value(self, y: Sequence[float], eased: bool) -> Signed:
        """The value at x = e^y. See `Exp` for `eased`."""

    @abstractmethod
    def pull(self, weight: float, gradient: list[float]) -> None:
        """Add `weight` times the gradient of log|value|, at the point last evaluated."""


class Product(Node):
    """s e^c times powers of the variables, and of other nodes."""

    def __init__(
        self,
        constant: Signed,
        powers: Sequence[tuple[int, float]] = (),
        factors: Sequence[tuple[Node, float]] = (),
    ) -> None:
        self.constant, self.powers, self.factors = constant, powers, factors

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.constant
        for index, power in self.powers:
            size += power * y[index]
        for node, power in self.factors:
            own_sign, own_size = node.value(y, eased)
            if (own_sign == 0 and power < 0) or (own_sign < 0 and power % 1):
                raise Undefined
            sign *= own_sign if own_sign >= 0 or power % 2 else 1.0
            size += power * own_size
        return sign, size

    def pull(self, weight: float, gradient: list[float]) -> None:
        for index, power in self.powers:
            gradient[index] += weight * power
        for node, power in self.factors:
            node.pull(weight * power, gradient)


def _log_sum(sizes: list[float]) -> float:
    if len(sizes) < 2:
        return sizes[0] if sizes else -inf
    sizes.sort()
    top = sizes.pop()
    return top + log1p(sum([exp(size - top) for size in sizes]))


class Sum(Node):
    def __init__(self, terms: Sequence[Node]) -> None:
        self.terms = terms

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        self.parts = parts = [term.value(y, eased) for term in self.terms]
        plus = _log_sum([size for sign, size in parts if sign > 0])
        minus = _log_sum([size for sign, size in parts if sign < 0])
        if plus == minus:
            self.total = ZERO
        else:
            gap = -abs(plus - minus)
            left = log(-expm1(gap)) if gap > -0.7 else log1p(-exp(gap))
            self.total = (1.0, plus + left) if plus > minus else (-1.0, minus + left)
        return self.total

    def pull(self, weight: float, gradient: list[float]) -> None:
        total_sign, total_size = self.total
        if total_sign:
            for term, (sign, size) in zip(self.terms, self.parts, strict=True):
                if share := sign * total_sign * exp(min(size - total_size, 700)):
                    term.pull(weight * share, gradient)


class Unary(Node):
    """A function of one node. `value` leaves d log|value| / d log|argument| in `slope`."""

    slope = 0.0

    def __init__(self, argument: Node) -> None:
        self.argument = argument

    def pull(self, weight: float, gradient: list[float]) -> None:
        if self.slope:
            self.argument.pull(weight * self.slope, gradient)


class PositivePart(Unary):
    """A factor such as n - B or 1 - 2 eta L, which a bound means to be positive."""

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        inner = self.argument.value(y, eased)
        self.slope = float(inner[0] > 0)
        return inner if self.slope else ZERO


class Exp(Unary):
    """exp(-u) is flat for small u and a cliff for large u, and a search stalls on either.

    So when `eased`, one that is `rising` continues as a power of u outside 1 <= u <= CLIFF.
    """

    def __init__(self, argument: Node, rising: bool) -> None:
        self.argument, self.rising = argument, rising

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.argument.value(y, eased)
        tangent_at = min(size, SATURATION)
        if eased and self.rising and sign:
            tangent_at = min(max(size, 0.0) if sign < 0 else size, log(CLIFF))
            self.slope = sign * exp(tangent_at)
            return 1.0, self.slope * (1 + size - tangent_at)
        self.slope = sign * exp(tangent_at)
        return 1.0, self.slope


class Expm1(Unary):
    """exp(u) - 1, for u too small to show in exp(u) as a float."""

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.argument.value(y, eased)
        if size < -40:
            self.slope = 1.0
            return sign, size
        u = exp(min(size, SATURATION))
        share = -expm1(-u)
        self.slope = u / share * (1 if sign > 0 else exp(-u))
        return sign, log(share) + (u if sign > 0 else 0)


class Log(Unary):
    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.argument.value(y, eased)
        if sign < 0:
            raise Undefined
        if sign == 0 or size == 0:
            self.slope = 0.0
            return ZERO if sign else (-1.0, SATURATION)
        self.slope = 1 / size
        return copysign(1, size), log(abs(size))


class Log1p(Unary):
    """log(1 + u), for u too small to show in log(1 + u) as a float."""

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.argument.value(y, eased)
        if size < -40:
            self.slope = 1.0
            return sign, size
        if sign < 0 and size >= 0:
            self.slope = 0.0
            return -1.0, SATURATION
        if sign > 0:
            result = _log_sum([0.0, size])
        else:
            result = log(-expm1(size)) if size > -0.7 else log1p(-exp(size))
        self.slope = exp(size - result) / abs(result)
        return sign, log(abs(result))


class Applied(Unary):
    """Any other smooth function, in ordinary floats."""

    def __init__(self, argument: Node, function: Callable[[float], float]) -> None:
        self.argument, self.function = argument, function

    def value(self, y: Sequence[float], eased: bool) -> Signed:
        sign, size = self.argument.value(y, eased)
        try:
            result, above, below = (self.function(sign * exp(size + step)) for step in (0, 1e-6, -1e-6))
        except (ValueError, OverflowError):
            raise Undefined from None
        self.slope = (above - below) / (2e-6 * result) if result else 0.0
        return (copysign(1, result), log(abs(result))) if result else ZERO
