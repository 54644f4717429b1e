"""Running a graph in NumPy floats."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ldbounds.objectives.graph import Node, Rational


def _erf(u: Any) -> Any:
    from scipy.special import erf

    return erf(u)


def _logcosh(u: Any) -> Any:
    size = np.abs(u)
    near = np.log1p(2 * np.sinh(np.minimum(size, 20) / 2) ** 2)
    return near + np.maximum(size - 20, 0)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "pi": lambda: np.float64(np.pi),
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "sech": lambda u: 1 / np.cosh(u),
    "asinh": np.arcsinh,
    "erf": _erf,
    "softplus": lambda u: np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u))),
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
    "logcosh": _logcosh,
    "hypot": lambda u: np.hypot(1, u),
    "softsign": lambda u: np.where(np.isinf(u), np.sign(u), u / np.hypot(1, u)),
    "loghypot": lambda u: np.where(np.abs(u) < 1e100, np.log1p(u * u) / 2, np.log(np.abs(u))),
    "abs": np.abs,
    "sign": np.sign,
    "step": lambda u: np.heaviside(u, 0.5),
    "floor": np.floor,
    "max": np.maximum,
    "delta": np.zeros_like,
    "comb": np.zeros_like,
    "singular": lambda u, _: np.zeros_like(u),
    "mean": lambda u: np.mean(u, axis=-1, keepdims=True) if np.ndim(u) else u,
}


def to_float(value: Rational) -> float:
    """The nearest float, or an infinity."""
    try:
        return value.numerator / value.denominator
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def floats(node: Node, args: list[Any]) -> Any:
    """The arithmetic of NumPy arrays, for `Program.run`."""
    if node.op == "sum":
        parts = [arg if w == 1 else to_float(w) * arg for w, arg in zip(node.weights, args, strict=False)]
        if node.weights[-1] or not parts:
            parts.append(np.float64(to_float(node.weights[-1])))
        return sum(parts[1:], parts[0])
    if node.op == "product":
        parts = [_power(arg, power) for power, arg in zip(node.weights, args, strict=True)]
        return math.prod(parts[1:], start=parts[0])
    return FUNCTIONS[node.op](*args)


def _power(base: Any, exponent: Rational) -> Any:
    if exponent == 1:
        return base
    if exponent in (-2, 3, -3, 4, -4):  # NumPy's general power is many times slower
        return _power(base, exponent - 1) * base if exponent > 0 else 1 / _power(base, -exponent)
    return base ** to_float(exponent)
