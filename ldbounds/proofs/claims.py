"""What a claim of a paper says, as statements."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise

from sympy import Dummy, Expr, Symbol

from ldbounds.algorithms import Algorithm
from ldbounds.errors import InputError
from ldbounds.formulas import symbol
from ldbounds.papers import Claim, Paper
from ldbounds.proofs import terms as t
from ldbounds.proofs.letters import Letters, step_sizes
from ldbounds.proofs.reading import LineParser, Side, relate
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.terms import Relation, Statement


@contextmanager
def at(paper: Paper, place: str) -> Iterator[None]:
    """Name the place in the paper file of any mistake."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{paper.reference}: {place}: {error}") from None


def is_for_any_schedule(paper: Paper, claim: Claim) -> bool:
    """Whether the algorithm fixes no schedule and the claim speaks of eta_t, or is proved without eta."""
    if (claim.algorithm and claim.algorithm.step is not None) or not step_sizes(paper):
        return False
    letters, proof = letters_of(Setting(paper, claim, any_schedule=True), claim), claim.section.proof
    formulas = [*claim.sides, *([] if claim.bound is None else [claim.bound])]
    said = {part for formula in formulas for part in t.subterms(letters.formula(formula))}
    said |= parts_of(assumed_formulas(paper, claim), letters)
    if claim.bound is not None:
        return t.STEP_SIZE in said
    lines = parts_of([*(line.says for line in proof.lines), *proof.given.values()] if proof else [], letters)
    said |= parts_of(claim.section.formulas, letters) if claim.section.formulas else lines
    sizes = {t.STEP_SIZE, *(variable.symbol for variable in paper.meaning("step-size"))}
    return t.STEP_SIZE in said or (bool(proof) and not sizes & (said | lines))


def assumed_formulas(paper: Paper, claim: Claim) -> list[str]:
    """The formulas of the claim's assumptions that name no property."""
    sections = filter(None, map(paper.file.assumptions.get, claim.unchecked))
    return [text for section in sections for text in section.formulas]


def parts_of(texts: Sequence[str], letters: Letters) -> set[Expr]:
    """Every term in these formulas. One that cannot be read is reported where it is used, if it is."""
    found: set[Expr] = set()
    for text in texts:
        with suppress(InputError):
            found.update(*(t.subterms(side.term) for side in LineParser(text, letters).sides(t.ZERO)))
    return found


def letters_of(setting: Setting, claim: Claim) -> Letters:
    """The letters of the setting, and the abbreviations in the proof of `claim`."""
    with at(setting.paper, "notation"):
        letters = Letters(setting)
    for spelling, text in claim.section.proof.let.items() if claim.section.proof else ():
        with at(setting.paper, f"claims.{claim.name}.proof.let.{spelling}"):
            first, *rest = LineParser(text, letters).sides()
            if rest:
                raise InputError("give one expression with no relation.")
            letters.abbreviate(spelling, first.term)
    return letters


def relations(sides: Sequence[Side]) -> tuple[Relation, ...]:
    if len(sides) < 2:
        raise InputError(r"this states nothing. It needs a relation, such as = or \le.")
    return tuple(relate(left.term, right.sign, right.term) for left, right in pairwise(sides))


def statement(text: str, letters: Letters) -> Statement:
    return Statement(relations(LineParser(text, letters).sides()))


def conditions(letters: Letters, owner: Paper, claim: Claim) -> list[Statement]:
    """The `where` of a claim of this paper or of a cited one. One on eta_t is for every step."""

    def term(side: Expr) -> Expr:
        formula = letters.formula(letters.setting.paper.translate(side, owner))
        return t.substitute(formula, {symbol(letter): t.STEP for letter in letters.steps})

    return [Statement((Relation(term(c.left), c.relation, term(c.right)),)) for c in claim.where]


def bounded(letters: Letters, owner: Paper, claim: Claim, algorithm: Algorithm | None) -> Statement:
    """quantity <= bound, where `algorithm` makes the iterates."""
    setting = letters.setting
    bound = letters.formula(setting.paper.translate(claim.bound, owner))
    return t.at_most(quantity(setting, claim, algorithm), bound)


def quantity(setting: Setting, claim: Claim, algorithm: Algorithm | None) -> Expr:
    steps, step = setting.constant("steps"), Dummy("t")
    last, average = setting.iterate_of(algorithm, steps), setting.average_of(algorithm, steps)
    gradient = t.Mean(t.square(t.Gradient(setting.iterate_of(algorithm, step))))

    def value(point: Expr) -> Expr:
        return t.Mean(t.Value(point))

    known = {
        "error": value(last) - t.MINIMUM,
        "previous-error": value(setting.iterate_of(algorithm, steps - 1)) - t.MINIMUM,
        "average-error": value(average) - t.MINIMUM,
        "least-error": t.Least(step, 0, steps - 1, value(setting.iterate_of(algorithm, step))) - t.MINIMUM,
        "mean-error": t.over(t.Total(step, 0, steps - 1, value(setting.iterate_of(algorithm, step))), steps)
        - t.MINIMUM,
        "distance": t.Mean(t.square(last - t.MINIMISER)),
        "average-distance": t.Mean(t.square(average - t.MINIMISER)),
        "gradient": t.substitute(gradient, {step: steps}),
        "least-gradient": t.Least(step, 0, steps - 1, gradient),
        "mean-gradient": t.over(t.Total(step, 0, steps - 1, gradient), steps),
        "gap": t.Absolute(value(last) - value(setting.iterate_of(claim.against, steps))),
        "I1": t.Absolute(value(last) - value(setting.stationary(algorithm))),
        "I2": t.Absolute(value(setting.stationary(algorithm)) - value(t.GIBBS)),
        "I3": value(t.GIBBS) - t.MINIMUM,
    }
    return known.get(
        claim.quantity or "", t.Opaque(Symbol(f"{claim.quantity} of {setting.label(algorithm)}"), steps)
    )


def formulas(letters: Letters, claim: Claim) -> list[Statement]:
    """What a claim with no bound says."""
    with at(letters.setting.paper, f"claims.{claim.name}.formulas"):
        return [statement(text, letters) for text in claim.section.formulas]
