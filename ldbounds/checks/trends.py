"""What the sweeps require of unspecified constants, as prose, a table, a figure and data."""

from collections.abc import Iterator

from pydantic import JsonValue

from ldbounds.checks.drift import Trend
from ldbounds.checks.findings import Figure, Plot, Series, Table
from ldbounds.checks.needs import Demand, Fit, Need
from ldbounds.checks.tracks import LABELS, Track
from ldbounds.checks.wording import listed, number
from ldbounds.papers import Claim


def names(need: Need) -> str:
    return listed(f"${variable.latex}$" for variable in need.variables)


def requirement(need: Need, demand: Demand) -> str:
    values = need.constants(demand.value)
    relation = {1: r"\ge", -1: r"\le"}
    return listed(
        f"${v.latex} {relation[need.signs[v.name]]} {number(values[v.name], 3)}$" for v in need.variables
    )


def _sign(need: Need) -> int:
    """The sign of the constant by which a need is described."""
    return need.signs[need.variables[0].name]


def describe(one: Trend) -> str:
    """As in "$C$ grows as $d^{1}$: from 2 at $d$ = 1 to 16 at $d$ = 8, on ..."."""
    (kind, power), sign, label = one.law, _sign(one.need), one.track.label
    verb = "grows" if sign > 0 else "falls"
    if one.track.curve.key in LABELS:
        how = f"as the power ${sign * power:.2g}$ of the ${label}$"
    elif kind == "exponential":
        how = rf"exponentially in ${label}$, as $\exp({sign * power:.2g}\,{label})$"
    else:
        how = f"as ${{{label}}}^{{{sign * power:.2g}}}$" + f" for small ${label}$" * (one.direction < 0)
    least = min(one.points, key=lambda pair: pair[1].value)
    ends = [
        f"${number(demand.value**sign, 3)}$ at ${number(sample.x, 3)}$"
        for sample, demand in (least, one.points[-1])
    ]
    where = one.track.curve.sweep
    first, *others = (f"${variable.latex}$" for variable in one.need.variables)
    name = f"{first} (moving with {listed(others)})" if others else first
    return f"{name} {verb} {how}: from {ends[0]} to {ends[1]} ({where} sweep)"


def trend_data(one: Trend) -> JsonValue:
    sign, (kind, power) = _sign(one.need), one.law
    return {
        "constants": [variable.name for variable in one.need.variables],
        "sweep": one.track.curve.sweep,
        "varied": one.track.curve.key,
        "towards": "infinity" if one.direction > 0 else "zero",
        "outcome": one.outcome,
        "law": kind,
        "coefficient": sign * power,
        "required": [[sample.x, demand.value**sign] for sample, demand in one.points],
    }


def requirement_table(claim: Claim, fit: Fit, tracks: list[Track], trends: list[Trend]) -> list[Table]:
    words = {
        "drifts": "has to drift",
        "unclear": "unclear",
        "allowed": "varies, as allowed",
        "bounded": "bounded",
    }
    rows = []
    for need in fit.needs:
        for track in tracks:
            if (demand := need.most(track.samples)) and track.curve.key:
                outcomes = {one.outcome for one in trends if one.need is need and one.track is track}
                outcome = next((word for key, word in words.items() if key in outcomes), "")
                rows.append([track.curve.sweep, f"${track.label}$", requirement(need, demand), outcome])
    caption = f"{claim.title}: what each sweep requires of the unspecified constants."
    table = Table(
        name=f"{claim.name}-constants",
        caption=caption,
        header=["Sweep", "Varied", "Requires", "Trend"],
        rows=rows,
    )
    return [table] * bool(rows)


def trend_figures(claim: Claim, fit: Fit, trends: list[Trend]) -> Iterator[Figure]:
    """The required value along each sweep on which it drifts, or varies exponentially."""
    notable = [
        one
        for one in trends
        if one.outcome in ("drifts", "unclear") or (one.outcome, one.law[0]) == ("allowed", "exponential")
    ]
    plots = []
    for one in sorted(notable, key=lambda one: one.law[0] != "exponential")[:3]:
        points = sorted(one.points, key=lambda pair: pair[0].x)
        low, value, high = zip(
            *(sorted(t ** _sign(one.need) for t in demand) for _, demand in points), strict=True
        )
        series = Series(
            label="required",
            x=[sample.x for sample, _ in points],
            y=list(value),
            low=list(low),
            high=list(high),
        )
        x_log = one.law[0] != "exponential"
        plots.append(
            Plot(
                title=one.track.curve.sweep,
                x_label=f"${one.track.label}$",
                y_label=names(one.need),
                x_log=x_log,
                series=[series],
            )
        )
    if plots:
        yield Figure(
            name=f"{claim.name}-drift",
            caption=f"{claim.title}: the value that each point requires.",
            panels=list(plots),
        )
