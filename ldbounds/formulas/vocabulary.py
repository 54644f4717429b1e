"""The functions and brackets that the reader knows."""

from collections.abc import Callable

from ldbounds.formulas.tree import ONE, TWO, ZERO, Node, call, number

TRIGONOMETRIC = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh")
CORE = frozenset({"exp", "log", "abs", "sign", "min", "max", "floor", "ceiling", "erf", *TRIGONOMETRIC})
"""The functions that can reach a tree. Every other is rewritten into these."""

SYNONYMS = {
    "ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arcsinh": "asinh", "arsinh": "asinh",
    "sgn": "sign", "ceil": "ceiling", "Abs": "abs", "fabs": "abs", "Min": "min", "Max": "max",
    "minimum": "min", "maximum": "max", "Sum": "sum",
}  # fmt: skip


def _plus(*terms: Node) -> Node:
    return Node("add", terms)


def _minus(x: Node) -> Node:
    return Node("neg", (x,))


def _inverse(x: Node) -> Node:
    return Node("div", (ONE, x))


REWRITTEN: dict[str, Callable[[Node], Node]] = {
    "sqrt": lambda x: Node("root", (x, TWO)),
    "cbrt": lambda x: Node("root", (x, number(3))),
    "log2": lambda x: call("log", x, TWO),
    "log10": lambda x: call("log", x, number(10)),
    "log1p": lambda x: call("log", _plus(ONE, x)),
    "expm1": lambda x: _plus(call("exp", x), _minus(ONE)),
    "erfc": lambda x: _plus(ONE, _minus(call("erf", x))),
    "sigmoid": lambda x: _inverse(_plus(ONE, call("exp", _minus(x)))),
    "softplus": lambda x: call("log", _plus(ONE, call("exp", x))),
    "relu": lambda x: call("max", x, ZERO),
    "cot": lambda x: Node("div", (call("cos", x), call("sin", x))),
    "sec": lambda x: _inverse(call("cos", x)),
    "csc": lambda x: _inverse(call("sin", x)),
    "coth": lambda x: _inverse(call("tanh", x)),
    "sech": lambda x: _inverse(call("cosh", x)),
}
FUNCTIONS = frozenset({*CORE, *SYNONYMS, *REWRITTEN, "pow", "sum", "prod"})

BRACKETS = {"(": ")", "[": "]", r"\{": r"\}", "{": "}"}
FENCES = {
    "|": ("abs", ("|", r"\rvert")),
    r"\lvert": ("abs", ("|", r"\rvert")),
    r"\|": ("norm", (r"\|", r"\rVert")),
    r"\lVert": ("norm", (r"\|", r"\rVert")),
    r"\lfloor": ("floor", (r"\rfloor",)),
    r"\lceil": ("ceiling", (r"\rceil",)),
    r"\langle": ("dot", (r"\rangle",)),
}
"""Opening sign -> the function that it stands for, and the signs that close it."""
