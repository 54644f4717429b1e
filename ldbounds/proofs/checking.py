"""Checking a claim's proof: its hypotheses, each line in turn, and then the claim itself."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Literal

from ldbounds.errors import InputError
from ldbounds.papers import Claim, Paper
from ldbounds.papers.proof import Proof, ProofLine
from ldbounds.proofs import claims, hypotheses
from ldbounds.proofs import terms as t
from ldbounds.proofs.citations import RULES, Citation, Citations, supports
from ldbounds.proofs.countermodel import CounterModel, counter_model
from ldbounds.proofs.reading import LineParser, Side, relate
from ldbounds.proofs.setting import Setting
from ldbounds.proofs.solver import is_parameter
from ldbounds.proofs.step import Grounds, contradicts, follows
from ldbounds.proofs.terms import Relation, Statement


@dataclass(frozen=True)
class Goal:
    """A line as read, or the claim, which has no `sides`."""

    label: str
    statement: Statement
    citations: list[Citation]
    sides: list[Side] = field(default_factory=list)
    when: str = ""


@dataclass(frozen=True)
class Failure:
    """`position` counts the goals that were proved first."""

    status: Literal["unsupported", "undecided", "contradictory"]
    why: str
    position: int = 0
    remedy: str = ""
    model: CounterModel | None = None


class Checker:
    """Reads a whole proof at once, so that a mistake in typing is reported before any verdict."""

    def __init__(self, paper: Paper, claim: Claim) -> None:
        if claim.section.proof is None:
            raise InputError(f"{claim.name} has no proof. Add the table [claims.{claim.name}.proof].")
        self.paper, self.claim = paper, claim
        self.proof: Proof = claim.section.proof
        self.setting = Setting(paper, claim, claims.is_for_any_schedule(paper, claim))
        self.letters = claims.letters_of(self.setting, claim)
        self.citations = Citations(self.letters)
        self.lines: list[Goal] = []
        self._chain: list[Side] = []
        self._when: tuple[Relation, ...] = ()
        for number, line in enumerate(self.proof.lines, 1):
            with claims.at(paper, f"claims.{claim.name}.proof, line {number}"):
                self.lines.append(self._read(number, line))
        with claims.at(paper, f"claims.{claim.name}.proof.by"):
            cited = [self.citations.cite(name) for name in self.proof.by]
        self.conclusions = [Goal("the claim", s, [*self._closing(s), *cited]) for s in self._claimed()]

    def _read(self, number: int, line: ProofLine) -> Goal:
        sides = LineParser(line.says, self.letters).sides(self._chain[-1].term if self._chain else None)
        when = claims.statement(line.when, self.letters).relations if line.when else ()
        if not all(is_parameter(relation.slack) for relation in when):
            raise InputError("`when` is for steps and symbols only, as in when = 't \\ge 1'.")
        if sides[0].sign:
            self._when += when
            statement = Statement(claims.relations([self._chain[-1], *sides]), self._when)
            self._chain += sides
        else:
            self._chain, self._when = list(sides), when
            statement = Statement(claims.relations(sides), when)
        citations = [self.citations.cite(name) for name in line.by]
        # Citing a line gives its own relations, and what they add up to from the start of its chain.
        whole = replace(
            statement, relations=tuple(dict.fromkeys([*statement.relations, *_ends(self._chain)]))
        )
        named = self.citations.named
        if line.name in named or line.name.isdigit() or line.name == "previous":
            raise InputError(f"the name '{line.name}' is taken. Choose another.")
        for name in filter(None, (str(number), line.name, "previous")):
            named[name] = Citation(f"line {number}", Grounds(statements=(whole,)))
        return Goal(
            f"line {number}" + (f" ({line.name})" if line.name else ""),
            statement,
            citations,
            sides,
            line.when,
        )

    def _claimed(self) -> list[Statement]:
        if self.claim.bound is None:
            return claims.formulas(self.letters, self.claim)
        with claims.at(self.paper, f"claims.{self.claim.name}"):
            if self.claim.quantity is None:
                raise InputError("a proof needs to know what is bounded. Add `quantity`, or use `formulas`.")
            return [claims.bounded(self.letters, self.paper, self.claim, self.claim.algorithm)]

    def _closing(self, claimed: Statement) -> list[Citation]:
        """The line that states `claimed` word for word, or else the last."""
        lines = [self.citations.named[str(number)] for number in range(len(self.lines), 0, -1)]
        return [
            next(
                (c for c in lines if set(claimed.relations) <= set(c.grounds.statements[0].relations)),
                lines[0],
            )
        ]

    @property
    def extra_hypotheses(self) -> dict[str, str]:
        """What the proof, or one that it rests on, takes for granted beyond its claim: LaTeX by name."""
        extra = {name: self.paper.macros.expand(text) for name, text in self.proof.given.items()}
        for owner, premise in supports(self.paper, self.claim):
            for name, text in premise.section.proof.given.items() if premise.section.proof else ():
                extra[f"{name} of {premise.name}"] = owner.macros.expand(text)
        return extra

    def first_failure(self) -> Failure | None:
        if why := self._contradiction():
            return Failure("contradictory", why, remedy="Weaken or remove one of them.")
        for position, goal in enumerate([*self.lines, *self.conclusions]):
            if failure := self.check(goal):
                return replace(failure, position=position)
        return None

    def _contradiction(self) -> str:
        claim, citations = self.claim, self.citations
        for first, second in hypotheses.INCOMPATIBLE:
            if {first, second} <= set(claim.properties):
                return f"no function on all of $\\mathbb{{R}}^d$ has both the properties {first} and {second}"
        if contradicts(self.setting, citations.always, thorough=False):
            return "no values of the symbols meet `where` together with the assumptions"
        assumed = {name: citations.named[name] for name in self.proof.given}
        assumed |= {name: c for name, c in citations.assumptions.items() if c.grounds.statements}
        for first, _ in hypotheses.INCOMPATIBLE:
            for name, citation in assumed.items() if first in claim.properties else ():
                if self._bounds_the_gradient(citation):
                    return f"{name} bounds the gradient everywhere, which the property {first} rules out"
        cited = {name: self.paper.resolve(name)[1] for name in citations.premises}
        unproved = {name: citations.premises[name] for name, c in cited.items() if not c.section.proof}
        # A bound on a measurable quantity is tested by other methods, so a quick look is enough for it.
        thorough = bool(assumed) or any(cited[name].bound is None for name in unproved)
        everything = Grounds(properties=(*claim.properties, "bounded-below", "unbiased"), update=thorough)
        if doubtful := assumed | unproved:
            grounds = reduce(or_, (c.grounds for c in doubtful.values()), citations.always | everything)
            if contradicts(self.setting, grounds, thorough):
                return f"{', '.join(doubtful)} cannot hold together with the claim's assumptions"
        return ""

    def _bounds_the_gradient(self, hypothesis: Citation) -> bool:
        """Whether a constant side of it bounds the size of the gradient at every point."""
        grounds = self.citations.always | hypothesis.grounds
        sides = (side for s in hypothesis.grounds.statements if s.find(t.Vector) for side in s.sides)
        for limit in filter(is_parameter, sides):
            goals = (t.at_most(size, limit) for size in hypotheses.gradient_sizes(self.setting))
            with suppress(t.Undefined, t.TooLarge):
                if any(follows(self.setting, goal, grounds, thorough=False) for goal in goals):
                    return True
        return False

    def grounds(self, goal: Goal) -> Grounds:
        return reduce(or_, (citation.grounds for citation in goal.citations), self.citations.always)

    def is_proved(self, goal: Goal) -> bool:
        return any(
            follows(self.setting, goal.statement, self.grounds(goal), thorough) for thorough in (False, True)
        )

    def check(self, goal: Goal) -> Failure | None:
        """Why one goal fails, taking the lines before it as true."""
        setting, statement, grounds = self.setting, goal.statement, self.grounds(goal)
        if objection := next((c.objection for c in goal.citations if c.objection), ""):
            return Failure(
                "unsupported", objection, remedy="Add what is missing to the claim, or do without it."
            )
        why = "neither a proof nor a counter-model was found within the limits"
        try:
            if self.is_proved(goal):
                return None
        except t.TooLarge as error:
            why = str(error)
        except t.Undefined as error:
            needed = Statement((error.condition,), statement.when) if error.condition else None
            model = counter_model(setting, needed, replace(grounds, induction=False)) if needed else None
            remedy = "Rule that out under `where` or `when`, or cite a line that does."
            return Failure("unsupported" if model else "undecided", str(error), remedy=remedy, model=model)
        model = counter_model(setting, statement, grounds)
        remedy = next(self._repairs(goal), "")
        if model:
            return Failure(
                "unsupported",
                "it does not follow from what it cites",
                0,
                remedy or "Correct it, or cite what it needs.",
                model,
            )
        return Failure("undecided", why, remedy=remedy or "Split it into smaller steps.")

    def _repairs(self, goal: Goal) -> Iterator[str]:
        """Sentences that say which one change would make the goal follow."""
        citations, claim, statement = self.citations, self.claim, goal.statement
        before = self.lines.index(goal) if goal in self.lines else 0
        options = {str(before): citations.named[str(before)]} if before else {}
        options |= {a: citations.assumption(a) for a in claim.section.assumes if a not in claim.unchecked}
        options |= {name: RULES[name] for name in ("update", "finite-sum", "minimum", "induction")}
        changes = {
            f"It follows if it also cites '{name}'.": replace(goal, citations=[*goal.citations, option])
            for name, option in options.items()
            if option not in goal.citations
        }
        if statement.has(t.STEP) and (means := statement.find(t.Mean)):
            conditional = statement.replace({mean: t.Given(t.STEP, mean.args[0]) for mean in means})
            hint = (
                r"$\mathbb{E}$ is the total expectation. The line follows with $\mathbb{E}_t$ in its place."
            )
            changes[hint] = replace(goal, statement=conditional)
        for sentence, changed in changes.items():
            with suppress(t.Undefined, t.TooLarge):
                if follows(self.setting, changed.statement, self.grounds(changed), thorough=False):
                    yield sentence


def _ends(chain: list[Side]) -> list[Relation]:
    """The relation between the first and last sides, if every link points the same way."""
    signs = {side.sign for side in chain[1:]} - {"="}
    if len({sign[0] for sign in signs}) > 1:
        return []
    return [relate(chain[0].term, min(signs, key=len, default="="), chain[-1].term)]
