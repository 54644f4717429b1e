"""Sorting the mathematics of one statement into bounds, conditions, definitions and what cannot be read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ldbounds.errors import InputError
from ldbounds.formulas import Condition, Formula, parse, read_conditions
from ldbounds.formulas.tokens import tokenize

_DISPLAYS = "equation|align|alignat|flalign|gather|multline|eqnarray|displaymath"
_MATHS = re.compile(
    rf"\\begin\{{(?P<name>(?:{_DISPLAYS})\*?)\}}(?P<environment>.*?)(?:\\end\{{(?P=name)\}}|$)"
    r"|\\\[(?P<brackets>.*?)(?:(?<!\\)\\\]|$)|\$\$(?P<dollars>.*?)(?:\$\$|$)"
    r"|\\\((?P<parentheses>.*?)(?:\\\)|$)|\$(?P<inline>(?:\\.|[^$\\])*)\$|\\."
)
_INLINE = ("inline", "parentheses")
_CONCLUDES = re.compile(r"\b(then|we have|we obtain|we get|it holds|it follows)\b", re.IGNORECASE)
_SUPPOSES = re.compile(r"\b(provided|if|when|whenever|where|suppose|assume|as long as)\b", re.IGNORECASE)
_DEFINES = re.compile(r":=|\\coloneqq?\b|\\triangleq\b|\\(?:stackrel|overset)\{(?:[^{}]|\{[^{}]*\})*\}\{=\}")
_WORDS = re.compile(r"\\(?:text|textrm|mbox)\s*\{[\s,]*(?:and|for|where|with|if|when)\b[^{}]*\}|\\forall\b")
_RELATIONS = {"<", "<=", "=", ">", ">=", r"\lesssim", r"\gtrsim"}
_CONTINUES = {*_RELATIONS, "+", "-", "/", r"\cdot"}
_OPENERS = {"(", "[", "{", r"\{", r"\langle"}
_CLOSERS = {")", "]", "}", r"\}", r"\rangle"}

_SIZE = r"(?:\\(?:left|right|[bB]igg?[lr]?)\s*)?"
_BAR = r"(?:\\\||\\[lr]?Vert\b|\|\|)"
_CALL = rf"{_SIZE}\((?:[^()]|\([^()]*\))*\)"
_LEAST = rf"[fF]\s*{_CALL}|[fF][_^](?:\{{[^{{}}]*\}}|\*|\\star|\\ast)|\\(?:inf|min)(?:_\w)?\s*[fF]"
_OPAQUE = {
    "R": re.compile(rf"{_SIZE}{_BAR}(?:(?!{_BAR}).){{1,200}}{_BAR}(?:_2|_\{{2\}})?"),
    r"\Delta": re.compile(rf"(?<=[({{\[])\s*[fF]\s*{_CALL}\s*-\s*(?:{_LEAST})(?=\s*{_SIZE}[)}}\]])"),
    "W": re.compile(rf"(?:W|\\mathcal\{{W\}})_(?:\d|\{{\d\}})\s*(?=[^,()]{{0,8}}\([^()]*,){_CALL}"),
}
"""Quantities that are not formulas in scalars: a norm, a gap in F and a distance between laws."""


class Bound(NamedTuple):
    left: str
    right: Formula


@dataclass
class Extract:
    """What one statement, or one item of it, says."""

    bounds: list[Bound] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    definitions: list[Condition] = field(default_factory=list)
    unread: list[tuple[str, str]] = field(default_factory=list)  # the LaTeX, and why


class StandIns:
    """New symbols for the parts of bounds that are not scalar formulas, one for each distinct part."""

    def __init__(self) -> None:
        self.originals: dict[str, str] = {}  # by the new symbol's LaTeX
        self._symbols: dict[str, str] = {}

    def replace(self, latex: str) -> str:
        for letter, pattern in _OPAQUE.items():
            latex = pattern.sub(lambda match, letter=letter: self._symbol(letter, match[0]), latex)  # type: ignore[misc]
        return latex

    def _symbol(self, letter: str, original: str) -> str:
        key = " ".join(token.text for token in tokenize(original) if token.text not in ("{", "}"))
        if key not in self._symbols:
            self._symbols[key] = rf"{letter}_{{\mathrm{{new{len(self._symbols) + 1}}}}}"
            self.originals[self._symbols[key]] = original.strip()
        return f" {self._symbols[key]} "


def _clauses(maths: str) -> Iterator[list[str]]:
    """Each chain of relations, as its sides with the relations between them."""
    maths = _WORDS.sub(r" \\quad ", maths)
    chain: list[str] = []
    level, start, previous = 0, 0, ""
    for token in tokenize(maths):
        starts_anew = token.after_gap and chain and not {token.text, previous} & _CONTINUES
        if level == 0 and (starts_anew or token.text in (",", ";")):
            yield [*chain, maths[start : token.start]]
            chain, start = [], token.start if token.text not in (",", ";") else token.end
        elif level == 0 and token.text in _RELATIONS:
            chain += [maths[start : token.start], token.text]
            start = token.end
        level += (token.text in _OPENERS) - (token.text in _CLOSERS)
        previous = token.text
    yield [*chain, maths[start:]]


def _tidy(latex: str) -> str:
    latex = re.sub(
        r"\\(begin|end)\{(aligned|split|gathered)\}|\\\\|\\q?quad\b|\\nonumber\b|\\notag\b|&", " ", latex
    )
    return " ".join(re.sub(r"(?:\\[,;! ]|(?<!\\right)[.,;]|\s){1,20}$", "", latex).split())


def _reason(error: InputError) -> str:
    headline, *details = str(error).split("\n")
    readings = " or ".join(line.strip(" $") for line in details[3:])
    return re.sub(r"^At [^:]*: ", "", headline) + (f" Write {readings}" if readings else "")


def extract(body: str, stand_ins: StandIns) -> list[Extract]:
    """What a statement says before any list, and then in each item."""
    head, *items = re.split(r"\\item\b", body)
    return [_extract(head, stand_ins, bool(items)), *(_extract(item, stand_ins, False) for item in items)]


def _extract(text: str, stand_ins: StandIns, has_sequel: bool) -> Extract:
    """What follows "then" and bounds something from above is a bound; other comparisons are conditions."""
    pieces = [match for match in _MATHS.finditer(text) if match.lastgroup]
    displayed = [match for match in pieces if match.lastgroup not in _INLINE]
    last = (displayed or pieces)[-1].start() if pieces and not has_sequel else len(text)
    # A display that compares scalars is the conclusion only if it is the last that nothing makes a condition.
    starts = [0, *(match.end() for match in pieces)]
    asserted = [
        match.start()
        for start, match in zip(starts, pieces, strict=False)
        if match.lastgroup not in _INLINE
        and not _SUPPOSES.search(_CONCLUDES.split(text[start : match.start()])[-1])
    ]
    turn = _CONCLUDES.search(text, 0, last)
    found = Extract()
    if chance := re.search(r"with (high )?probability", text, re.IGNORECASE):
        found.unread.append((chance[0], "the quantities that can be tested are expectations and distances."))
    has_concluded = False
    for match in pieces:
        maths = match[match.lastgroup or 0]
        is_displayed = match.lastgroup not in _INLINE
        may_conclude = (is_displayed or not displayed) and (not turn or match.start() > turn.start())
        for chain in _clauses(_DEFINES.sub("=", maths)):
            if len(chain) == 1:
                if is_displayed and _tidy(chain[0]) and r"\in" not in chain[0]:
                    found.unread.append((_tidy(chain[0]), "it compares nothing."))
                elif re.search(r"\\in\s*(\\left)?[(\[][^\]]*,", chain[0]):
                    _add_conditions(found, _tidy(chain[0]), is_definition=False)
                continue
            whole = _tidy(" ".join(chain)).replace("<=", r"\le").replace(">=", r"\ge")
            is_upper = "=" not in chain[1::2] or "<=" in chain[1::2]
            is_last_chance = asserted[-1:] == [match.start()] and not (has_concluded or has_sequel)
            if may_conclude and is_upper and (is_last_chance or not _is_scalar(chain[0])):
                _add_bound(found, chain, whole, stand_ins)
                has_concluded = True
            else:
                is_definition = chain[1::2] == ["="] and bool(has_concluded or _DEFINES.search(maths))
                _add_conditions(found, stand_ins.replace(whole) if is_definition else whole, is_definition)
    return found


def _is_scalar(latex: str) -> bool:
    try:
        parse(f"${_tidy(latex)}$")
    except InputError:
        return False
    return True


def _add_bound(found: Extract, chain: list[str], whole: str, stand_ins: StandIns) -> None:
    try:
        if {">", ">=", r"\gtrsim"} & set(chain[1::2]):
            raise InputError("only upper bounds, with the bound on the right, are drafted.")
        right = parse(f"${stand_ins.replace(chain[-1])}$")
        if right.order or r"\lesssim" in chain[1::2]:
            raise InputError('it hides a constant. Write the bound with one whose role is "unspecified".')
        found.bounds.append(Bound(_tidy(chain[0]), right))
    except InputError as error:
        found.unread.append((whole, _reason(error)))


def _add_conditions(found: Extract, latex: str, is_definition: bool) -> None:
    try:
        conditions = read_conditions(f"${latex}$")
    except InputError as error:
        found.unread.append((latex, _reason(error)))
        return
    if is_definition and conditions[0].left.is_Symbol:
        found.definitions += conditions
    else:  # every symbol of a paper is positive, so that needs no saying
        found.conditions += [c for c in conditions if not (c.left == 0 and c.right.is_Symbol)]
