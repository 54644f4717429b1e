"""Reading a paper file's formulas and following its names, section by section."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy

from ldbounds.algorithms import BUILT_IN, Algorithm, algorithm, define_algorithm
from ldbounds.errors import InputError, did_you_mean
from ldbounds.formulas import canonical_name, parse
from ldbounds.papers.mistakes import Mistakes
from ldbounds.papers.paper import Claim, Paper, Sweep, Variable
from ldbounds.papers.schema import AlgorithmSection, ClaimSection, FigureSection, SymbolSection
from ldbounds.papers.vocabulary import CONSTANTS, MEANINGS, SCHEDULE, SETTINGS

MAX_CLAIMS = 5000
MAX_EXPANDED_SIZE = 100_000
NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,79}", re.ASCII)


def find_algorithm(paper: Paper, name: str) -> Algorithm:
    """One of the paper's algorithms, or a built-in one."""
    if name in paper.algorithms:
        return paper.algorithms[name]
    if name.lower() not in BUILT_IN:
        raise InputError(f"No algorithm '{name}'. {did_you_mean(name, [*paper.file.algorithms, *BUILT_IN])}")
    return algorithm(name.lower())


def setting_key(paper: Paper, spelling: str) -> str:
    """The key of a setting that is named by its meaning or by its symbol."""
    if spelling in MEANINGS:
        return spelling
    name = canonical_name(paper.macros.expand(spelling))
    if variable := paper.variables.get(name):
        return variable.means or name
    if any(name in own.parameters for own in (*paper.algorithms.values(), *map(algorithm, BUILT_IN))):
        return {"beta": "inverse-temperature", "eta": "step-size"}.get(name, name)
    known = [*(variable.latex for variable in paper.variables.values()), *SETTINGS]
    raise InputError(f"{spelling} is not a declared symbol. {did_you_mean(spelling, known)}")


def read_setting(paper: Paper, spelling: str, text: str) -> tuple[str, sympy.Expr]:
    """The key and the value of `spelling = text`. The value is that of the meaning, not of its root."""
    key, value = setting_key(paper, spelling), paper.expand(paper.parse(text).expr)
    variable = (
        None if spelling in MEANINGS else paper.variables.get(canonical_name(paper.macros.expand(spelling)))
    )
    return key, value ** (variable.power if variable else 1)


def _require(name: str, known: Iterable[str], table: str) -> None:
    if name not in known:
        raise InputError(f"'{name}' is not under [{table}]. {did_you_mean(name, known)}")


class Resolver:
    """Fills in a `Paper` from its file, recording every mistake."""

    def __init__(self, paper: Paper, mistakes: Mistakes) -> None:
        self.paper, self.file, self.at = paper, paper.file, mistakes.at
        self.mistakes = mistakes

    def resolve(self) -> None:
        if len(self.file.claims) > MAX_CLAIMS:
            raise InputError(f"{self.paper.reference} has more than {MAX_CLAIMS} claims. Split it.")
        for table in ("claims", "tables", "figures", "sweeps", "assumptions", "remarks", "algorithms"):
            for name in getattr(self.file, table):
                if not NAME.fullmatch(name):
                    self.mistakes.add(
                        f"{table}.{name}", "a name has only letters, digits, -, _ and dots. Rename it."
                    )
        self.symbols()
        self.definitions()
        for name, section in self.file.algorithms.items():
            with self.at(f"algorithms.{name}"):
                self.paper.algorithms[name] = self.algorithm(name, section)
        for name in self.file.objectives:
            with self.at(f"objectives.{name}"):
                self.paper.objective(name)
        self.sweeps()
        self.claims()
        for name, orders in self.file.tables.items():
            self.references(f"tables.{name}", orders.formulas())
        for name, figure in self.file.figures.items():
            self.figure(f"figures.{name}", figure)

    def declare(self, spelling: str) -> str:
        spelling = self.paper.macros.expand(spelling)
        name = canonical_name(spelling)
        if name in self.paper.spellings:
            raise InputError(f"this is the same symbol as {self.paper.spellings[name]}. Declare it once.")
        self.paper.spellings[name] = parse(spelling, names=[spelling]).latex
        return name

    def symbols(self) -> None:
        declared = {}
        for spelling in self.file.symbols:
            with self.at(f"symbols.{spelling}"):
                declared[spelling] = self.declare(spelling)
        for spelling, name in declared.items():
            section = self.file.symbols[spelling]
            depends_on: frozenset[str] = frozenset()
            with self.at(f"symbols.{spelling}"):
                depends_on = self.dependencies(section)
            self.paper.variables[name] = Variable(
                name,
                self.paper.spellings[name],
                section.role,
                section.means,
                section.power,
                depends_on,
                section.below,
                section.text,
                section.printed_depends_on is not None,
            )

    def dependencies(self, section: SymbolSection) -> frozenset[str]:
        if section.means == SCHEDULE and all(
            other.means != "step-size" for other in self.file.symbols.values()
        ):
            raise InputError('a schedule is a multiple of a base step. Declare one with means = "step-size".')
        if section.role == "unspecified" and section.means:
            raise InputError("an unspecified constant cannot also have `means`. Remove one of them.")
        if section.role != "unspecified" and (
            section.depends_on or section.printed_depends_on or section.below
        ):
            raise InputError(
                '`depends_on` and `below` are for unspecified constants. Add role = "unspecified".'
            )
        forms = []
        for spellings in (section.depends_on, section.printed_depends_on or []):
            names = [
                s if s == "objective" else canonical_name(self.paper.macros.expand(s)) for s in spellings
            ]
            for name in names:
                _require(name, ["objective", *self.paper.spellings], "symbols")
            forms.append(frozenset(names))
        return forms[self.paper.as_printed and section.printed_depends_on is not None]

    def definitions(self) -> None:
        declared = {}
        for spelling in self.file.definitions:
            with self.at(f"definitions.{spelling}"):
                declared[self.declare(spelling)] = spelling
        formulas = {}
        for name, spelling in declared.items():
            with self.at(f"definitions.{spelling}"):
                formulas[name] = self.paper.parse(self.file.definitions[spelling])
        uses = {name: {s.name for s in f.expr.free_symbols} & formulas.keys() for name, f in formulas.items()}
        sizes: dict[str, int] = {}
        for name in self.in_order(uses, "definitions"):
            nodes = sympy.preorder_traversal(formulas[name].expr)
            sizes[name] = sum(sizes.get(node.name, 1) if node.is_Symbol else 1 for node in nodes)
            if sizes[name] > MAX_EXPANDED_SIZE:
                self.mistakes.add(
                    f"definitions.{declared[name]}",
                    f"expands to over {MAX_EXPANDED_SIZE} terms. Simplify it.",
                )
                return
        self.paper.definitions.update((name, formulas[name]) for name in formulas if name in sizes)

    def in_order(self, uses: Mapping[str, Iterable[str]], table: str) -> list[str]:
        """The names, each after those that it uses."""
        try:
            return [name for name in TopologicalSorter(uses).static_order() if name in uses]
        except CycleError as error:
            self.mistakes.add(table, f"{' -> '.join(error.args[1])} is circular. Remove one of these uses.")
            return []

    def algorithm(self, name: str, section: AlgorithmSection) -> Algorithm:
        if bool(section.like) == bool(section.update):
            raise InputError("give either `update` formulas, or `like` with a built-in algorithm.")
        if section.like and (extra := section.model_fields_set & {"estimator", "state"}):
            raise InputError(f"`{min(extra)}` goes with `update`, not with `like`. Remove it.")
        if section.like:
            base = algorithm(section.like)
            replacement = base.replacement if section.replacement is None else section.replacement
            base = replace(base, name=name, replacement=replacement)
            return base.with_step(self.paper.macros.expand(section.step)) if section.step else base
        return define_algorithm(
            name,
            estimator=section.estimator,
            update=section.update,
            state=section.state,
            step=section.step,
            replacement=bool(section.replacement),
            macros=self.paper.macros,
        )

    def setting(self, spelling: str, text: str) -> tuple[str, sympy.Expr]:
        key, value = read_setting(self.paper, spelling, text)
        if key in CONSTANTS and key != "dissipativity-slope":
            raise InputError(f"the {key} is computed from the objective, and cannot be set. Remove it.")
        if key == "dimension" and not value.is_Integer:
            raise InputError("the dimension is a whole number. Write one.")
        return key, value

    def sweeps(self) -> None:
        for name, section in self.file.sweeps.items():
            sweep = self.paper.sweeps[name] = Sweep(name, section, {}, {})
            for spelling, text in section.at.items():
                with self.at(f"sweeps.{name}.at.{spelling}"):
                    sweep.at.update([self.setting(spelling, text)])
            for spelling, texts in section.vary.items():
                with self.at(f"sweeps.{name}.vary.{spelling}"):
                    for key, value in (self.setting(spelling, text) for text in texts):
                        sweep.vary.setdefault(key, []).append(value)
            if section.objective not in self.file.objectives:
                with self.at(f"sweeps.{name}.objective"):
                    dimension = [*sweep.vary.get("dimension", []), sweep.at.get("dimension")][0]
                    self.paper.objective(section.objective, int(dimension) if dimension else None)
            if section.step:
                with self.at(f"sweeps.{name}.step"):
                    algorithm("gd").with_step(section.step)

    def claims(self) -> None:
        claims = self.file.claims
        resolved = self.paper.claims
        for name in self.in_order(
            {name: c.sum_of + c.printed_sum_of for name, c in claims.items()}, "claims"
        ):
            resolved[name] = self.claim(name, claims[name])
        resolved.update({name: resolved.pop(name) for name in claims if name in resolved})
        for name, section in claims.items():
            if section.complexity:
                self.references(f"claims.{name}.complexity", section.complexity.formulas())

    def claim(self, name: str, section: ClaimSection) -> Claim:
        key, paper = f"claims.{name}", self.paper
        algorithms: dict[str, Algorithm] = {}
        for field in ("algorithm", "against"):
            if text := getattr(section, field):
                with self.at(f"{key}.{field}"):
                    algorithms[field] = find_algorithm(paper, text)
        if (section.quantity == "gap") != bool(section.against):
            self.mistakes.add(key, 'quantity = "gap" and `against`, the second algorithm, go together.')
        if section.bound and section.sum_of:
            self.mistakes.add(key, "give either `bound` or `sum_of`, not both.")
        if section.printed and not section.bound:
            self.mistakes.add(
                f"{key}.printed", "this is the source's form of a corrected `bound`. Add `bound`."
            )

        properties: list[str] = []
        unchecked: list[str] = []
        where = []
        for assumption in section.assumes:
            with self.at(f"{key}.assumes"):
                _require(assumption, self.file.assumptions, "assumptions")
                required = self.file.assumptions[assumption].property
                (properties if required else unchecked).append(required or assumption)
        own = self.file.algorithms.get(section.algorithm or "")
        for text in (own.where if own else []) + section.where:
            with self.at(f"{key}.where"):
                where += paper.conditions(text)
        for sweep in section.sweeps:
            with self.at(f"{key}.sweeps"):
                _require(sweep, self.file.sweeps, "sweeps")

        for spelling, text in section.runs.at.items() if section.runs else ():
            with self.at(f"{key}.runs.at.{spelling}"):
                read_setting(paper, spelling, text)

        terms, latex = [], []
        for field in ("bound", "printed"):
            if text := getattr(section, field):
                with self.at(f"{key}.{field}"):
                    formula = paper.parse(text)
                    if formula.order:
                        raise InputError(
                            "a bound cannot hide its constant. Write it with an unspecified one."
                        )
                    if field == "bound" or paper.as_printed:
                        terms, latex = [formula.expr], [formula.latex]
        parts = (paper.as_printed and section.printed_sum_of) or section.sum_of
        for reference in parts:
            with self.at(f"{key}.sum_of"):
                owner, part = paper.resolve(reference)
                if not (part.section.bound or part.section.sum_of):
                    raise InputError(f"{reference} has no bound to add. Give it one.")
                if part.bound is not None:
                    terms.append(paper.translate(part.bound, owner))
                    latex.append(part.bound_latex if owner is paper else paper.latex(terms[-1]))
                for condition in part.where:
                    left, right = (paper.translate(side, owner) for side in (condition.left, condition.right))
                    where.append(
                        condition if owner is paper else type(condition)(left, condition.relation, right)
                    )
                properties += part.properties
                unchecked += part.unchecked
        return Claim(
            name,
            section,
            algorithms.get("algorithm"),
            algorithms.get("against"),
            list({(c.left, c.relation, c.right): c for c in where}.values()),
            list(dict.fromkeys(properties)),
            list(dict.fromkeys(unchecked)),
            (section.printed_quantity if paper.as_printed else None) or section.quantity,
            sympy.Add(*terms) if terms else None,
            " + ".join(latex),
            parts,
        )

    def references(self, key: str, items: Iterable[tuple[str, str, str]]) -> None:
        """Check the formulas, conditions, symbols and claims that a section names."""
        for path, kind, text in items:
            with self.at(f"{key}.{path}"):
                if kind == "claim":
                    self.paper.resolve(text)
                elif kind == "condition":
                    self.paper.conditions(text, orders=True)
                elif not self.paper.parse(text).expr.is_Symbol and kind == "symbol":
                    raise InputError(f"{text} is not a single symbol. Name one from [symbols].")

    def figure(self, key: str, figure: FigureSection) -> None:
        if figure.kind == "decomposition":
            with self.at(f"{key}.arrows"):
                for node in (end for arrow in figure.arrows for end in (arrow.start, arrow.end)):
                    _require(node, figure.nodes, f"{key}.nodes")
            for reference in figure.beside:
                with self.at(f"{key}.beside"):
                    owner, name = self.paper.owner(reference)
                    _require(name, owner.file.figures, "figures")
            return
        with self.at(f"{key}.sweep"):
            _require(figure.sweep or "", self.file.sweeps, "sweeps")
        if not figure.runs:
            self.mistakes.add(
                f"{key}.runs", "list the algorithms to draw, as in runs = [{ algorithm = 'gd' }]."
            )
        for run in figure.runs:
            with self.at(f"{key}.runs"):
                find_algorithm(self.paper, run.algorithm)
                for spelling, text in run.at.items():
                    self.setting(spelling, text)
