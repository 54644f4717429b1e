"""A bound set beside what was measured: as curves, exponents, ratios and a witness."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import mpmath
import numpy as np
from pydantic import JsonValue

from ldbounds.checks.certificates import Skipped
from ldbounds.checks.conditions import fixed_settings
from ldbounds.checks.findings import Evidence, Figure, Number, Panel, Plot, Series, Table, Verdict
from ldbounds.checks.measuring import Measurement
from ldbounds.checks.points import Point
from ldbounds.checks.sweeps import SCALES
from ldbounds.checks.tracks import Sample, Track, exponent, exponent_window
from ldbounds.checks.wording import check_command, name_of, number, plottable, slope_cells
from ldbounds.objectives import BUILT_IN
from ldbounds.papers import Claim, Paper
from ldbounds.papers.vocabulary import COMPUTED, QUANTITIES

TIGHT = 1.01
MAX_PANELS = 3


def breaks(point: Point, measured: Measurement) -> bool:
    """Whether the truth is above the bound beyond all numerical and sampling error."""
    return measured.low > point.bound() and measured.low > point.bound_at_most() * (1 + 1e-9)


def is_vacuous(sample: Sample, bound: mpmath.mpf) -> bool:
    """Whether a loose bound promises no more than holds at the start, before any step is taken."""
    point = sample.point
    assert point.claim and point.claim.quantity
    quantity = point.claim.quantity
    try:
        if quantity in ("TV", "KL"):
            trivial = 1.0 if quantity == "TV" else math.inf
        elif quantity == "W2":
            trivial = point["initial-w2"]
        elif "distance" in quantity:
            trivial = point["initial-distance"] ** 2
        elif "gradient" in quantity:
            trivial = float(np.sum(point.objective.gradient(point.x0) ** 2))
        else:
            trivial = point["initial-gap"]
    except Skipped:
        return False
    return bool(bound >= trivial and bound > 2 * sample.measured.high)


def reproducing_options(point: Point) -> list[str] | None:
    """The options of `check` that repeat this point, or None if its objective cannot be typed."""
    objective, paper = point.objective, point.paper
    own = [name for name in paper.file.objectives if paper.objective(name).text == objective.text]
    source = own[0] if own else objective.name if objective.name in BUILT_IN else objective.text
    has_schedule = point.claim and point.algorithm != point.claim.algorithm
    if has_schedule or (objective.components > 1 and source == objective.text):
        return None
    options = ["--objective", source, "--at", f"start={','.join(map(repr, point.start))}"]
    computed = COMPUTED | fixed_settings(paper, point.claim).keys()
    for key in dict.fromkeys([*point.known, "dimension"]):
        if key not in computed and (key != "dimension" or objective.sums):
            name = next((v.name for v in paper.meaning(key) if v.power == 1), key)
            options += ["--at", f"{name}={point[key]!r}"]
    return options


def refutation(point: Point, measured: Measurement, method: str, *fallback: object) -> Evidence:
    """The evidence for a point that `breaks` its claim. `fallback` are options that find it again."""
    paper, claim, bound = point.paper, point.claim, point.bound()
    assert claim and claim.quantity
    quantity = paper.quantity_latex(claim.quantity)
    level = ", at an error level of 0.001 over all tests" if measured.stderr else ""
    return Evidence(
        method="search" if method == "search" else "measurement",
        verdict=Verdict.REFUTED,
        summary=(
            f"On an objective that meets the assumptions, ${quantity}$ is ${number(measured.value, 6)}$, "
            f"and the bound is ${number(bound, 6)}$."
        ),
        remedy="Raise the bound, or add an assumption that excludes this instance.",
        instance=point.describe(),
        command=check_command(paper, claim.name, *(reproducing_options(point) or fallback)),
        notes=[
            f"The constants are certified. The true value is at least ${number(measured.low, 6)}$ "
            f"({measured.method}{level})."
        ],
        numbers=[
            Number(
                name="witness",
                label=f"${quantity}$ at the witness",
                low=measured.low,
                high=measured.high,
                method=measured.method,
            )
        ],
        data={
            "witness": {
                "objective": point.objective.text,
                "dimension": point.objective.dimension,
                "start": list(point.start),
                "values": {key: point[key] for key in list(point.known)},
                "measured": measured.value,
                "measured_at_least": measured.low,
                "bound": plottable(bound),
            }
        },
    )


@dataclass
class Comparison:
    """`constants` holds the values of the unspecified constants at each sample where they are known."""

    paper: Paper
    claim: Claim
    tracks: list[Track]
    constants: Mapping[Sample, Mapping[str, float]]

    @cached_property
    def bounds(self) -> dict[Sample, mpmath.mpf]:
        return {sample: sample.point.bound(constants) for sample, constants in self.constants.items()}

    @property
    def shown(self) -> list[Track]:
        return [t for t in self.tracks if t.curve.key not in (None, *SCALES) and len(t.samples) > 1]

    def least_ratio(self) -> tuple[mpmath.mpf, Sample] | None:
        """The smallest ratio of bound to truth, and where it is."""
        ratios = [(b / s.measured.value, s) for s, b in self.bounds.items() if s.measured.is_resolved]
        return min(ratios, key=lambda pair: pair[0], default=None)

    def plot(self, track: Track) -> Plot:
        assert self.claim.quantity
        samples = [sample for sample in track.samples if sample.x > 0]
        x = [sample.x for sample in samples]
        shown = [s.measured if s.measured.is_resolved or s.measured.stderr else None for s in samples]
        measured = Series(
            label="measured",
            x=x,
            y=[one.value if one else None for one in shown],
            low=[one.low if one else None for one in shown],
            high=[one.high if one else None for one in shown],
        )
        bounds = [plottable(self.bounds[s]) if s in self.bounds else None for s in samples]
        is_named = not QUANTITIES[self.claim.quantity].uses_steps or self.claim.quantity == "I1"
        y_label = (
            f"|I_{self.claim.quantity[1]}|" if is_named else self.paper.quantity_latex(self.claim.quantity)
        )
        label = "bound, constants fitted" if any(self.constants.values()) else "bound"
        series = [measured, Series(label=label, x=x, y=bounds, role="bound")]
        return Plot(x_label=f"${track.label}$", y_label=f"${y_label}$", series=series)

    def figures(self, also: Sequence[Track] = ()) -> list[Figure]:
        """A figure for the first sweep, for each track in `also`, and for settings that only others vary."""
        by_sweep: dict[str, list[Track]] = {}
        seen = set()
        for track in self.shown:
            if track.curve.key not in seen or track in also:
                by_sweep.setdefault(track.curve.sweep, []).append(track)
                seen.add(track.curve.key)
        figures = []
        for sweep, tracks in by_sweep.items():
            for first in range(0, len(tracks), MAX_PANELS):
                group = tracks[first : first + MAX_PANELS]
                panels: list[Panel] = [self.plot(track) for track in group]
                methods = "; ".join(dict.fromkeys(track.samples[-1].measured.method for track in group))
                objective = name_of(group[0].curve.base.objective)
                caption = f"{self.claim.title}, on {objective}. Measured by: {methods}."
                caption += " The steps vary along with the setting." * any(
                    t.curve.pace is not None for t in group
                )
                name = f"{self.claim.name}-{sweep}" + f"-{first // MAX_PANELS + 1}" * bool(first)
                figures.append(Figure(name=name, caption=caption, panels=panels))
        return figures

    def values(self) -> list[Table]:
        """The bound beside the truth at the point of each sweep where they are nearest."""
        rows = []
        for track in self.tracks:
            samples = [s for s in track.samples if s in self.bounds and s.measured.is_resolved]
            if sample := min(samples, key=lambda s: self.bounds[s] / s.measured.value, default=None):
                truth, bound = sample.measured, self.bounds[sample]
                setting = f"${track.label} = {number(sample.x)}$" if track.curve.key else ""
                measured = rf"${number(truth.value)} \pm {number(truth.high - truth.value, 1)}$"
                ratio = f"${number(bound / truth.value, 3)}$"
                rows.append([track.curve.sweep, setting, measured, f"${number(bound)}$", ratio])
        fitted = ", with fitted constants" * any(self.constants.values())
        table = Table(
            name=f"{self.claim.name}-values",
            caption=f"{self.claim.title}: where each sweep comes nearest to the bound{fitted}.",
            header=["Sweep", "At", "Measured", "Bound", "Ratio"],
            rows=rows,
        )
        return [table] * bool(rows)

    def predicted_exponent(self, first: Sample, last: Sample) -> float | None:
        """The bound's power between two samples, with its unspecified constants held fixed."""
        if last not in self.constants:
            return None
        ends = [sample.point.bound(self.constants[last]) for sample in (first, last)]
        return (
            plottable(mpmath.log(ends[1] / ends[0]) / math.log(last.x / first.x)) if min(ends) > 0 else None
        )

    def exponents(self) -> tuple[list[Table], list[JsonValue]]:
        """The measured power of each varied setting beside the bound's, over the same range."""
        rows: list[list[str]] = []
        data: list[JsonValue] = []
        for track in self.shown:
            if not (window := exponent_window(track)):
                continue
            first, last = sorted(window, key=lambda sample: sample.x)
            value, low, high = exponent((first.x, first.measured), (last.x, last.measured))
            predicted = self.predicted_exponent(first, last)
            rows.append(
                [
                    track.curve.sweep,
                    f"${track.label}$",
                    f"${number(first.x)}$ to ${number(last.x)}$",
                    *slope_cells(value, low, high),
                    "" if predicted is None else f"${predicted:z.2f}$",
                ]
            )
            data.append(
                {
                    "sweep": track.curve.sweep,
                    "varied": track.curve.key,
                    "measured": value,
                    "low": low,
                    "high": high,
                    "bound": predicted,
                }
            )
        table = Table(
            name=f"{self.claim.name}-exponents",
            caption=f"{self.claim.title}: the power of each setting in the truth and in the bound.",
            header=["Sweep", "Varied", "Range", "Measured", "Interval", "Bound"],
            rows=rows,
        )
        return [table] * bool(rows), data
