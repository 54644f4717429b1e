r"""Canonical names, and how each is set in LaTeX.

A name is plain text: the base, its accents, its subscripts and its superscript marks, joined by underscores.
So `\tilde L_{c}^*` is `L_tilde_c_star`.
"""

import re

from ldbounds.formulas.vocabulary import FUNCTIONS

GREEK = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ϵ": "epsilon", "ζ": "zeta", "η": "eta",
    "θ": "theta", "ϑ": "vartheta", "ι": "iota", "κ": "kappa", "ϰ": "varkappa", "λ": "lambda", "μ": "mu",
    "ν": "nu", "ξ": "xi", "π": "pi", "ϖ": "varpi", "ρ": "rho", "ϱ": "varrho", "σ": "sigma", "ς": "varsigma",
    "τ": "tau", "υ": "upsilon", "ϕ": "phi", "χ": "chi", "ψ": "psi", "ω": "omega", "Γ": "Gamma", "Δ": "Delta",
    "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Υ": "Upsilon", "Φ": "Phi", "Ψ": "Psi",
    "Ω": "Omega", "ℓ": "ell", "ε": "epsilon", "φ": "phi", "µ": "mu", "∆": "Delta",
}  # fmt: skip
LETTERS = frozenset({*GREEK.values(), "varepsilon", "varphi"})
"""The letters that LaTeX spells as commands."""

ACCENTS = {
    "hat": "hat", "widehat": "hat", "tilde": "tilde", "widetilde": "tilde", "bar": "bar", "overline": "bar",
    "underline": "under", "check": "check", "breve": "breve", "dot": "dot", "ddot": "ddot", "vec": "vec",
    "mathcal": "cal", "cal": "cal", "mathscr": "scr", "mathbb": "bb", "mathfrak": "frak", "mathsf": "sf",
    "boldsymbol": "bf", "mathbf": "bf", "bm": "bf", "bf": "bf",
}  # fmt: skip
"""LaTeX command -> its part of a name."""
_ACCENT_COMMANDS = {part: command for command, part in reversed(ACCENTS.items())}

MARKS = {"*": "star", r"\dagger": "dagger", r"\prime": "prime", r"\circ": "circ", "+": "pos", "-": "neg"}
"""Superscripts that label a symbol, and are not powers."""
_MARK_LATEX = {part: latex for latex, part in MARKS.items()}

SUBSCRIPT_SIGNS = {
    "+": "plus",
    "-": "minus",
    "*": "ast",
    "/": "over",
    ":": "to",
    "'": "prime",
    ",": "_",
    "_": "_",
}
_SUBSCRIPT_LATEX = {"ast": "*", "plus": "+", "minus": "-", "max": r"\max", "min": r"\min", "infty": r"\infty"}
SHIFTED_INDEX = re.compile(r"([A-Za-z])(plus|minus)(\d+)")
"""A subscript such as k+1, as it appears in a name."""


def name_latex(name: str) -> str:
    """LaTeX that reads back as the symbol `name`."""
    base, *parts = [part for part in name.split("_") if part] or ["?"]
    # W0 is set like W_0; the empty group keeps the two apart when they are read back.
    if not parts and (glued := re.fullmatch(r"([A-Za-z]+)(\d+|max|min)", base)) and _is_letter(glued[1]):
        return f"{_word_latex(glued[1])}{{}}_{{{_subscript_latex(glued[2])}}}"
    latex = rf"\mathit{{{base}}}" if name in ("e", "pi") or base in FUNCTIONS else _word_latex(base)
    while parts and parts[0] in _ACCENT_COMMANDS:
        latex = rf"\{_ACCENT_COMMANDS[parts.pop(0)]}{{{latex}}}"
    above = ""
    while parts and parts[-1] in _MARK_LATEX:
        above = _MARK_LATEX[parts.pop()] + above
    if len(parts) > 1 and parts[-2] == "sup" and not above:
        label = parts.pop()
        above = rf"\mathrm{{{label}}}" if _is_word(label) else f"({_subscript_latex(label)})"
        parts.pop()
    if parts:
        latex += f"_{{{','.join(map(_subscript_latex, parts))}}}"
    return f"{latex}^{{{above}}}" if above else latex


def _is_word(label: str) -> bool:
    return len(label) > 2 and label[0].isalpha() and label not in (*LETTERS, "eps")


def _is_letter(word: str) -> bool:
    return len(word) == 1 or word in LETTERS


def _word_latex(word: str) -> str:
    if word in LETTERS:
        return "\\" + word
    return word if len(word) == 1 else rf"\mathrm{{{word}}}"


def _subscript_latex(part: str) -> str:
    if shifted := SHIFTED_INDEX.fullmatch(part):
        return shifted[1] + _SUBSCRIPT_LATEX[shifted[2]] + shifted[3]
    if part[:-1] in _ACCENT_COMMANDS and part[-1].isalpha():
        return rf"\{_ACCENT_COMMANDS[part[:-1]]}{{{part[-1]}}}"
    if part.isdigit() or (len(part) == 2 and part not in LETTERS):
        return part
    return _SUBSCRIPT_LATEX.get(part) or _word_latex(part)
