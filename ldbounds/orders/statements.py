"""Inequalities, directions and steps of a derivation, as people read them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TypeAlias

from sympy import Expr, Symbol

from ldbounds.formulas import Condition, symbol, to_latex, to_text
from ldbounds.orders.monomials import ONE, Monomial
from ldbounds.orders.rays import Ray

_RELATIONS = {r"\lesssim": "≲", r"\gtrsim": "≳", r"\asymp": "≍", "=": "="}


@dataclass(frozen=True)
class Inequality:
    """`left` is at most a constant times `right`."""

    left: Expr
    right: Expr

    @classmethod
    @lru_cache(maxsize=4096)
    def of(cls, condition: Monomial) -> "Inequality":
        """condition = O(1), with the tuned symbols, or else one parameter, alone on one side."""
        subject = condition.part(lambda atom, _: atom.is_tuned)
        if subject.powers:
            at_most = subject.numerator() != ONE
            subject = subject.numerator() if at_most else subject**-1
        elif condition.powers:
            first = min(condition.powers, key=lambda a: (a.key[:2], abs(condition.powers[a]), a.key))
            condition **= 1 / abs(Fraction(condition.powers[first]))
            subject = Monomial({first: -1 if first.exponent == -1 else 1})
            at_most = condition.powers[first] == subject.powers[first]
        else:
            at_most = True
        if at_most:
            return cls(subject.expr, (subject / condition).expr)
        return cls((subject * condition).expr, subject.expr)

    @cached_property
    def text(self) -> str:
        return f"{to_text(self.left)} ≲ {to_text(self.right)}"

    def latex(self, spellings: Mapping[str, str] = {}) -> str:
        return rf"{to_latex(self.left, spellings)} \lesssim {to_latex(self.right, spellings)}"


def inequalities(conditions: Iterable[Monomial]) -> tuple[Inequality, ...]:
    """Lower bounds first, so that a range reads from left to right."""
    return tuple(
        sorted(map(Inequality.of, conditions), key=lambda found: (not found.right.is_Symbol, found.text))
    )


@dataclass(frozen=True)
class Direction:
    """Each parameter is t^power, as t grows. A power of 0 holds it fixed."""

    powers: dict[str, Fraction]

    @classmethod
    def of(cls, ray: Ray) -> "Direction":
        return cls(
            {atom.base.name: Fraction(power * int(atom.exponent)) for atom, power in ray.powers.items()}
        )

    def _parts(self) -> tuple[Symbol, list[tuple[Symbol, Expr]], list[Symbol]]:
        t = symbol(next(name for name in ("t", "s", "tau", "t_0") if name not in self.powers))
        moving = [(symbol(name), t ** int(power)) for name, power in self.powers.items() if power]
        return t, moving, [symbol(name) for name, power in self.powers.items() if not power]

    @property
    def text(self) -> str:
        t, moving, fixed = self._parts()
        parts = [f"{name} = {to_text(value)}" for name, value in moving] + [f"{name} fixed" for name in fixed]
        return f"{', '.join(parts)} (large {t})"

    def latex(self, spellings: Mapping[str, str] = {}) -> str:
        t, moving, fixed = self._parts()
        parts = [f"{to_latex(name, spellings)} = {to_latex(value)}" for name, value in moving]
        parts += [rf"{to_latex(name, spellings)} \asymp 1" for name in fixed]
        return r",\ ".join([*parts, rf"{to_latex(t)} \to \infty"])

    def to_json(self) -> dict[str, int]:
        return {name: int(power) for name, power in self.powers.items()}


Part: TypeAlias = "str | Expr | Condition | Inequality | Direction | Step"


class Sentence(str):
    """Plain text that remembers the formulas in it, so that `prose` can typeset them."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> "Sentence":
        texts = (p if isinstance(p, str) else to_text(p) if isinstance(p, Expr) else p.text for p in parts)
        sentence = super().__new__(cls, "".join(texts))
        sentence.parts = parts
        return sentence

    @classmethod
    def joined(cls, separator: str, items: Iterable[Part]) -> "Sentence":
        return cls(*[part for item in items for part in (separator, item)][1:])


def prose(part: Part, spellings: Mapping[str, str]) -> str:
    """Text with its formulas as $LaTeX$."""
    if isinstance(part, Sentence):
        return "".join(prose(inner, spellings) for inner in part.parts)
    if isinstance(part, str):
        return part
    if isinstance(part, Condition):
        return f"${part.latex}$"
    return f"${to_latex(part, spellings) if isinstance(part, Expr) else part.latex(spellings)}$"


def region_text(conditions: Iterable[Inequality]) -> str:
    return Sentence.joined(" and ", conditions) or "everywhere"


@dataclass(frozen=True)
class Step:
    """One line of a derivation. `relation` is LaTeX, and `reason` plain text."""

    left: Expr
    relation: str
    right: Expr
    reason: str = ""

    @property
    def text(self) -> str:
        return f"{to_text(self.left)} {_RELATIONS[self.relation]} {to_text(self.right)}"

    def latex(self, spellings: Mapping[str, str] = {}) -> str:
        return f"{to_latex(self.left, spellings)} {self.relation} {to_latex(self.right, spellings)}"

    def prose(self, spellings: Mapping[str, str] = {}) -> str:
        """The reason, with its formulas as $LaTeX$."""
        return prose(self.reason, spellings)

    def to_json(self) -> dict[str, str]:
        return {"text": self.text, "latex": self.latex(), "reason": self.reason}
