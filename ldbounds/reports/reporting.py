"""The verb `report`: review papers, and write the reviews in every format."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ldbounds.checks.findings import Review
from ldbounds.errors import InputError
from ldbounds.files import read_text
from ldbounds.reports import terminal
from ldbounds.reports.contents import FOLDERS, TOP_FILES, contents
from ldbounds.reports.folder import Folder
from ldbounds.reports.outline import heading, headline, slug
from ldbounds.reports.plain import plain
from ldbounds.results import Progress, Result, no_progress

FORMAT = 1
MAX_BYTES = 2**28
LIBRARIES = (
    "ldbounds",
    "sympy",
    "mpmath",
    "numpy",
    "scipy",
    "python-flint",
    "z3-solver",
    "llvmlite",
    "matplotlib",
)
DRAWING_SHARE = 0.12
"""The part of the progress bar that is left for writing the files."""


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """All that report.json holds. Every other file is rendered from this alone."""

    format: int = FORMAT
    versions: dict[str, str]
    seed: int
    reviews: list[Review]

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        """Read a report.json."""
        text, remedy = read_text(Path(path), MAX_BYTES), "Give the report.json that `ldbounds report` wrote."
        try:
            found = TypeAdapter(dict[str, Any]).validate_json(text).get("format")
            if type(found) is int and found > FORMAT:
                raise InputError(
                    f"{path} has format {found}, and this version reads format {FORMAT}. Upgrade ldbounds."
                )
            if found != FORMAT:
                raise InputError(f'{path} is not a report: it has no "format": {FORMAT}. {remedy}')
            return TypeAdapter(cls).validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            place = f" at {'.'.join(map(str, first['loc']))}" * bool(first["loc"])
            raise InputError(f"{path} is not a report{place}: {first['msg']}. {remedy}") from None

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(Report).dump_python(self, mode="json")

    def dumps(self) -> str:
        return json.dumps(self.to_json(), ensure_ascii=False, allow_nan=False) + "\n"

    def rows(self) -> list[list[str]]:
        found = [[r.paper, plain(heading(f)), f.verdict] for r in self.reviews for f in r.findings]
        return [["paper", "claim", "verdict"], *found]

    def text(self, paint: terminal.Paint = terminal.unpainted) -> str:
        total = headline(self.reviews)
        return "\n\n".join([*(terminal.summary_text(review, paint) for review in self.reviews), total])

    def __str__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from ldbounds.reports.page import render

        return render("notebook.html", reviews=self.reviews)


def report(
    papers: str | Path | Sequence[str | Path] = (),
    output: str | Path = "report",
    *,
    source: str | Path | Report | None = None,
    seed: int = 0,
    budget: int | None = None,
    runs: str | Path | None = None,
    claims: Sequence[str] = (),
    at: Mapping[str, str | float] = {},
    objective: str | None = None,
    cache: str | Path | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Review `papers`, by default every built-in one, and write the report into the folder `output`.

    With `source`, a report or its report.json, the files are rendered again and nothing is computed.
    The other arguments are those of `check`.
    """
    papers = [papers] if isinstance(papers, str | Path) else list(dict.fromkeys(papers))
    folder = Folder(Path(output), FOLDERS)
    if source is not None:
        if papers or seed or budget is not None or any((runs, claims, at, objective, cache, scheduler)):
            raise InputError(
                "--from renders a saved report as it is. Leave out the papers and the other options."
            )
        saved = source if isinstance(source, Report) else Report.load(source)
        is_in_place = (
            not isinstance(source, Report)
            and Path(source).resolve() == (folder.path / "report.json").resolve()
        )
        _write(saved, folder, progress, keep_json=is_in_place)
        return saved

    from ldbounds.papers import built_in_papers, load_paper
    from ldbounds.reports.checking import reviewed

    if len(papers) != 1 and any((runs, claims, at, objective)):
        raise InputError("--runs, --claim, --at and --objective apply to one paper. Name exactly one.")
    loaded = [load_paper(paper) for paper in papers or built_in_papers()]
    prefixes = tuple(f"{slug(paper.name)}-" for paper in loaded)
    folder.refuse_foreign(
        [*TOP_FILES, *(name for name in _parts(folder) if Path(name).name.startswith(prefixes))]
    )

    reviews, before = [], 0.0
    sizes = [len(paper.claims) + 1 for paper in loaded]
    for paper, size in zip(loaded, sizes, strict=True):
        share = (1 - DRAWING_SHARE) * size / sum(sizes)
        options = {"seed": seed, "budget": budget, "objective": objective, "scheduler": scheduler}
        within = _within(progress, before, share)
        reviews.append(reviewed(paper, claims, at, runs, cache, both_forms=True, progress=within, **options))
        before += share
    versions = {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}
    result = Report(versions=versions, seed=seed, reviews=reviews)
    _write(result, folder, _within(progress, before, DRAWING_SHARE))
    return result


def _within(progress: Progress, start: float, share: float) -> Progress:
    return lambda fraction, label: progress(start + share * fraction, label)


def _parts(folder: Folder) -> list[str]:
    """The files in the report's sub-folders that are of a kind that ldbounds writes there."""
    return [
        f"{name}/{path.name}"
        for name, suffixes in FOLDERS.items()
        for path in sorted((folder.path / name).glob("*"))
        if path.suffix in suffixes
    ]


def _write(result: Report, folder: Folder, progress: Progress, keep_json: bool = False) -> None:
    files = contents(result, progress)
    if keep_json:
        del files["report.json"]
    folder.write(files, replacing=_parts(folder))
    for name in ("tables", "figures"):
        (folder.path / name).mkdir(exist_ok=True)
