"""What the names in a line's `by` give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from ldbounds.errors import InputError, did_you_mean
from ldbounds.papers import Claim, Paper
from ldbounds.papers.paper import Variable
from ldbounds.papers.proof import Proof
from ldbounds.papers.vocabulary import SCHEDULE
from ldbounds.proofs import claims, hypotheses
from ldbounds.proofs import terms as t
from ldbounds.proofs.letters import Letters
from ldbounds.proofs.setting import Setting, same_method
from ldbounds.proofs.step import Grounds, follows


@dataclass(frozen=True)
class Citation:
    """`reason` is prose. `objection` says why the claim may not use it."""

    reason: str
    grounds: Grounds = Grounds()  # noqa: RUF009
    objection: str = ""


RULES = {
    "update": Citation("the update", Grounds(update=True)),
    "finite-sum": Citation("the finite sum", Grounds(properties=("unbiased",))),
    "minimum": Citation("the minimum", Grounds(properties=("bounded-below",))),
    "induction": Citation("induction", Grounds(induction=True)),
    "unroll": Citation("unrolling", Grounds(induction=True)),
    # What always holds is always used, so these only give the reader a reason.
    "algebra": Citation("algebra"),
    "where": Citation("the conditions"),
    "uniform": Citation("uniform sampling"),
    "expectation": Citation("taking expectations"),
    "sum": Citation("summing"),
    "telescope": Citation("telescoping"),
    "jensen": Citation("Jensen's inequality"),
    "young": Citation("Young's inequality"),
    "cauchy-schwarz": Citation("the Cauchy-Schwarz inequality"),
    "triangle": Citation("the triangle inequality"),
    "exponential": Citation(r"$1 + x \le e^x$"),
}


class Citations:
    """The hypotheses of one claim by name. The checker adds each line to `named` as it passes."""

    def __init__(self, letters: Letters) -> None:
        self.letters, self.setting = letters, letters.setting
        paper, claim = self.setting.paper, self.setting.claim
        with claims.at(paper, f"claims.{claim.name}.where"):
            conditions = [
                *claims.conditions(letters, paper, claim),
                *hypotheses.between_constants(self.setting),
            ]
        self.always = Grounds(
            conditions=tuple(c for c in conditions if not c.has(t.STEP)),
            statements=tuple(c for c in conditions if c.has(t.STEP)),
        )
        self.named: dict[str, Citation] = {}
        for name, text in claim.section.proof.given.items() if claim.section.proof else ():
            with claims.at(paper, f"claims.{claim.name}.proof.given.{name}"):
                self.named[name] = Citation(
                    f"hypothesis {name}", Grounds(statements=(claims.statement(text, letters),))
                )
        self.assumptions: dict[str, Citation] = {}
        self.premises: dict[str, Citation] = {}

    def cite(self, name: str) -> Citation:
        paper = self.setting.paper
        if name in self.named:
            return self.named[name]
        if name in paper.file.assumptions:
            return self.assumptions.get(name) or self.assumptions.setdefault(name, self.assumption(name))
        if name in paper.claims or ":" in name:
            return self.premises.get(name) or self.premises.setdefault(name, self._premise(name))
        if rule := RULES.get(name.lower().replace(" ", "-").replace("_", "-")):
            return rule
        hint = did_you_mean(name, [*self.named, *paper.file.assumptions, *RULES, *paper.claims])
        raise InputError(f"'{name}' is no earlier line, assumption, claim or rule. {hint}")

    def assumption(self, name: str) -> Citation:
        paper, claim = self.setting.paper, self.setting.claim
        section = paper.file.assumptions[name]
        reason = section.title or name
        if name not in claim.unchecked and section.property not in hypotheses.with_implied(claim.properties):
            return Citation(reason, objection=f"it uses '{name}', which the claim does not assume")
        if section.property:
            return Citation(reason, Grounds(properties=(section.property,)))
        with claims.at(paper, f"assumptions.{name}.formulas"):
            return Citation(
                reason, Grounds(statements=tuple(claims.statement(f, self.letters) for f in section.formulas))
            )

    def _premise(self, name: str) -> Citation:
        """Another claim, which may assume no more than this one does."""
        setting, claim = self.setting, self.setting.claim
        owner, premise = setting.paper.resolve(name)
        has_bound = premise.bound is not None and premise.quantity is not None
        if not has_bound and not (owner is setting.paper and premise.section.formulas):
            raise InputError(
                f"{name} states nothing that a line can use. Give it a `quantity` and `bound`, or `formulas`."
            )
        # A claim about any schedule covers this one's, if its steps are positive.
        is_general = claims.is_for_any_schedule(owner, premise)
        is_ours = premise.algorithm is None or setting.runs(premise.algorithm)
        is_ours |= is_general and same_method(premise.algorithm, setting.algorithm)
        needs = claims.conditions(self.letters, owner, premise)
        needs += [t.Statement((t.Relation(t.ZERO, "<", setting.step_size(t.STEP)),))] if is_general else []
        if premise.algorithm and premise.algorithm.estimator != "full" and Setting(owner, premise).batch == 1:
            needs.append(t.equal(setting.batch, 1))
        missing = sorted(set(premise.properties) - hypotheses.with_implied(claim.properties))
        missing += [a for a in premise.unchecked if owner is not setting.paper or a not in claim.unchecked]
        objection = ""
        if missing:
            objection = f"{name} assumes '{missing[0]}', and this claim does not"
        elif differing := [a for a in premise.unchecked if not self._reads_alike(premise, a)]:
            objection = f"{name} gives the names in '{differing[0]}' another meaning under `let`"
        elif setting.any_schedule and premise.algorithm and not is_general:
            objection = f"{name} is about one step schedule, and this claim is about any"
        elif not is_ours and (is_general or not has_bound or self._depends_on_its_run(owner, premise)):
            objection = f"{name} is about another algorithm or step schedule"
        elif constant := _narrowed_constant(setting.paper, owner, premise):
            objection = f"${constant}$ is unspecified in {name}, and this paper allows it less freedom"
        elif rests_on(owner, premise, claim):
            objection = f"{name} itself rests on this claim"
        elif not all(need in self.always.conditions or self._is_met(need) for need in needs):
            objection = f"the conditions of {name} do not follow from this claim's `where`"
        if objection:
            return Citation(premise.title, objection=objection)
        if has_bound:
            algorithm = setting.algorithm if is_ours else premise.algorithm
            statements = [claims.bounded(self.letters, owner, premise, algorithm)]
        else:
            statements = claims.formulas(claims.letters_of(setting, premise), premise)
        return Citation(premise.title, Grounds(statements=tuple(statements)))

    def _reads_alike(self, premise: Claim, assumption: str) -> bool:
        """Whether an assumption says the same with the premise's abbreviations as with this claim's."""
        paper, theirs = self.setting.paper, claims.letters_of(self.setting, premise)
        first, second = (
            {self.letters.name(key): text for key, text in proof.let.items()} if proof else {}
            for proof in (premise.section.proof, self.setting.claim.section.proof)
        )
        if all(first[name] == second[name] for name in first.keys() & second.keys()):
            return True
        with claims.at(paper, f"assumptions.{assumption}.formulas"):
            return all(
                claims.statement(text, theirs) == claims.statement(text, self.letters)
                for text in paper.file.assumptions[assumption].formulas
            )

    def _depends_on_its_run(self, owner: Paper, premise: Claim) -> bool:
        """Whether it has step sizes or assumed iterates, which would be read here as this claim's."""
        schedules = {variable.symbol for variable in owner.meaning(SCHEDULE)}
        parts = claims.parts_of(claims.assumed_formulas(owner, premise), self.letters)
        return any(t.step_of(part) is not None or part == t.STEP for part in parts) or any(
            owner.expand(formula).free_symbols & schedules for formula in (premise.bound, *premise.sides)
        )

    def _is_met(self, condition: t.Statement) -> bool:
        try:
            return follows(self.setting, condition, self.always, thorough=False)
        except (t.Undefined, t.TooLarge):
            return False


def _narrowed_constant(paper: Paper, owner: Paper, premise: Claim) -> str:
    """An unspecified constant of a cited paper that this one fixes, limits, or lets depend on less."""

    def dependence(source: Paper, constant: Variable) -> set[str]:
        return {getattr(source.variables.get(name), "key", name) for name in constant.depends_on}

    for theirs in owner.variables_in(*premise.sides, *([] if premise.bound is None else [premise.bound])):
        ours = paper.variables.get(theirs.name)
        if (
            theirs.role == "unspecified"
            and ours
            and (
                ours.role != "unspecified"
                or not dependence(owner, theirs) <= dependence(paper, ours)
                or (ours.below or inf) < (theirs.below or inf)
            )
        ):
            return theirs.latex
    return ""


def _outside_names(paper: Paper, proof: Proof) -> Iterator[str]:
    """What a proof cites besides hypotheses and earlier named lines."""
    local = {*proof.given, *paper.file.assumptions}
    for line in proof.lines:
        yield from (name for name in line.by if name not in local)
        local.add(line.name)
    yield from (name for name in proof.by if name not in local)


def supports(paper: Paper, claim: Claim) -> list[tuple[Paper, Claim]]:
    """Every claim that the proof of `claim` cites, directly or not."""
    found: dict[Claim, Paper] = {}
    waiting = [(paper, claim)]
    while waiting:
        paper, claim = waiting.pop()
        for name in _outside_names(paper, claim.section.proof) if claim.section.proof else ():
            key, _, own = name.rpartition(":")
            owner = paper.cited.get(key) if key else paper
            if owner and own in owner.claims and owner.claims[own] not in found:
                found[owner.claims[own]] = owner
                waiting.append((owner, owner.claims[own]))
    return [(owner, premise) for premise, owner in found.items()]


def rests_on(paper: Paper, claim: Claim, other: Claim) -> bool:
    return claim is other or any(premise is other for _, premise in supports(paper, claim))
