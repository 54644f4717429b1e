"""What each letter stands for in the lines of one claim."""

from collections.abc import Callable
from functools import partial

from sympy import Expr, Symbol

from ldbounds.algorithms import Algorithm
from ldbounds.errors import InputError
from ldbounds.formulas import canonical_name, symbol
from ldbounds.papers import Paper
from ldbounds.papers.names import find_algorithm
from ldbounds.papers.vocabulary import SCHEDULE
from ldbounds.proofs import terms as t
from ldbounds.proofs.setting import Setting

STEP_LETTERS = ("t", "k", "s", "tau")


def step_sizes(paper: Paper) -> list[str]:
    """The letters that are the step size of step t when they have the subscript t."""
    schedules = (variable.name.rpartition("_")[0] for variable in paper.meaning(SCHEDULE))
    return [*(variable.name for variable in paper.meaning("step-size")), *schedules]


class Letters:
    """`terms` are whole names, such as L_c and x_star. `indexed` are letters that take a step."""

    def __init__(self, setting: Setting) -> None:
        self.setting, paper = setting, setting.paper
        notation = paper.file.notation
        self.objective, self.vectors = self.names(notation.objective), self.names(notation.vectors)
        self.algorithms: dict[str, Algorithm | None] = dict.fromkeys(
            self.names(notation.iterate), setting.algorithm
        )
        for spelling, name in notation.iterates.items():
            self.algorithms[self.name(spelling)] = find_algorithm(paper, name)

        self.terms: dict[str, Expr] = {"d": setting.count(t.COORDINATES), "n": setting.count(t.COMPONENTS)}
        for mark in ("star", "ast"):
            self.terms |= {f"{letter}_{mark}": t.MINIMISER for letter in self.algorithms}
            self.terms |= {f"{letter}_{mark}": t.MINIMUM for letter in self.objective}
        self.terms |= {name: symbol(name) for name in self.names(notation.scalars)}
        schedules = {variable.name for variable in paper.meaning(SCHEDULE)}
        self.terms |= {name: self.formula(symbol(name)) for name in paper.spellings if name not in schedules}
        self.steps = [letter for letter in STEP_LETTERS if letter not in self.terms]

        self.indexed: dict[str, Callable[[Expr], Expr]] = {}
        for kept, _ in setting.algorithm.state if setting.algorithm and setting.transition else ():
            self.indexed[kept.name] = partial(t.Iterate, kept)
        for letter, algorithm in self.algorithms.items():
            self.indexed[letter] = partial(setting.iterate_of, algorithm)
            self.indexed[f"{letter}_bar"] = partial(setting.average_of, algorithm)
            if setting.runs(algorithm):
                self.indexed[f"{letter}_tilde"] = partial(t.Iterate, t.SNAPSHOT)
        self.indexed |= dict.fromkeys(self.names(notation.estimate), t.Estimate)
        if setting.algorithm and setting.algorithm.has_noise:
            self.indexed |= dict.fromkeys(self.names(notation.noise), partial(t.Noise, symbol("xi")))
        self.indexed |= {name: partial(t.Entry, Symbol(name)) for name in self.names(notation.sequences)}
        self.indexed |= dict.fromkeys(step_sizes(paper), setting.step_size)

    @property
    def known(self) -> list[str]:
        return [*self.terms, *self.indexed, *self.objective, *self.vectors, *self.steps, "e", "i", "j", "E"]

    def name(self, spelling: str) -> str:
        return canonical_name(self.setting.paper.macros.expand(spelling))

    def names(self, spellings: list[str]) -> list[str]:
        return [self.name(spelling).replace("_bf", "") for spelling in spellings]

    def formula(self, formula: Expr) -> Expr:
        """A formula in the paper's symbols as a term, with definitions and step sizes written out."""
        return t.from_formula(self.setting.paper.scheduled(formula, self.setting.step_size))

    def abbreviate(self, spelling: str, term: Expr) -> None:
        """Let `spelling` stand for `term`. If the term has a free step, so does the name, as in Delta_t."""
        (name,) = self.names([spelling])
        letter, _, subscript = name.rpartition("_")
        is_index = subscript.isdigit() or subscript.partition("plus")[0].partition("minus")[0] in self.known
        if name in self.known or (is_index and letter in (*self.indexed, *self.objective, "E_bb")):
            raise InputError(f"{name if name in self.known else letter} is in use. Choose another name.")
        # A sum would take an index that the name does not show for a constant.
        if {t.COMPONENT, t.COORDINATE} & t.subterms(term).keys():
            raise InputError("an abbreviation cannot have a free component or coordinate. Write it out.")
        if t.STEP in t.subterms(term) and subscript not in self.steps:
            raise InputError("this depends on the step. Give its name the step as a subscript, as in D_t.")
        if subscript in self.steps:
            self.indexed[letter] = lambda step: t.substitute(term, {t.STEP: step})
        else:
            self.terms[name] = term
