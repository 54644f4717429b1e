"""The verdict on a bound that has unspecified constants: consistent if bounded values of them will do."""

import math
from contextlib import suppress

from pydantic import JsonValue

from ldbounds import exact
from ldbounds.checks.certificates import Skipped
from ldbounds.checks.comparison import Comparison, is_vacuous
from ldbounds.checks.drift import MAX_EXTENSIONS, Trend, trend
from ldbounds.checks.findings import Evidence, Number, Verdict
from ldbounds.checks.measuring import SAFETY, Lab, Measurement
from ldbounds.checks.needs import Demand, Fit, Need
from ldbounds.checks.sweeps import SCALES
from ldbounds.checks.tracks import LABELS, Sample, Track
from ldbounds.checks.trends import describe, names, requirement, requirement_table, trend_data, trend_figures
from ldbounds.checks.wording import listed, name_of, number
from ldbounds.papers import Claim, Paper
from ldbounds.results import counted

SMALL_STEP = 1e-12
ABSURD = 1e20
"""No constant that depends on nothing is taken to be this large."""


def judge_constants(
    paper: Paper, claim: Claim, tracks: list[Track], lab: Lab, tests: int
) -> tuple[Evidence, Comparison]:
    """Fit the constants, and follow each sweep to see whether they stay bounded."""
    assert claim.quantity
    samples = [sample for track in tracks for sample in track.samples]
    fit = Fit(samples)
    trends = [
        found
        for need in fit.needs
        for track in tracks
        for direction in track.open_ends
        if (found := trend(lab, need, track, direction, claim.quantity, tests + MAX_EXTENSIONS * len(tracks)))
    ]
    swept = [track for track in tracks if track.curve.key not in SCALES]
    constants = {}
    for track in swept:
        for sample in track.samples:
            with suppress(Skipped):
                constants[sample] = fit.constants(sample, track.samples)
    comparison = Comparison(paper, claim, swept, constants)
    bounds = comparison.bounds

    evidence = _verdict(fit, trends, [sample for track in swept for sample in track.samples])
    evidence.tables = requirement_table(claim, fit, swept, trends)
    evidence.figures = list(trend_figures(claim, fit, trends))
    evidence.data["trends"] = [trend_data(one) for one in trends]
    _add_small_step_limit(evidence, claim, fit, swept)
    if bounds and all(value == 1 for value in fit.neutral.values()):
        vacuous = sum(is_vacuous(sample, sample.point.bound(fit.neutral)) for sample in bounds)
        evidence.data["vacuous_with_unit_constants"] = vacuous == len(bounds)
        if vacuous:
            evidence.notes.append(
                f"With its constants set to 1, the bound would be vacuous at {vacuous} of {len(bounds)} "
                "points: no better than the error at the start."
            )
    return evidence, comparison


def _beyond_reach(fit: Fit, samples: list[Sample]) -> Evidence | None:
    """The evidence, if some sample is covered by no value of the constants, or only by an absurd one."""
    for need in fit.needs:
        limit = ABSURD if need.is_absolute else math.inf
        demands = [(demand, sample) for sample in samples if (demand := need.demand(sample))]
        demand, worst = max(demands, key=lambda pair: pair[0].low, default=(None, None))
        if demand and worst and demand.low >= limit:
            truth = f"the true value ${number(worst.measured.value)}$"
            return Evidence(
                method="measurement",
                verdict=Verdict.UNSUPPORTED,
                summary=f"No value of {names(need)} makes the bound cover {truth}."
                if demand.low == math.inf
                else f"To cover {truth}, the bound needs {requirement(need, demand)}: no absolute constant.",
                remedy="Add the term that the bound lacks, or a condition that excludes this instance.",
                instance=worst.point.describe(),
            )
    return None


def _holds(fit: Fit, samples: list[Sample], required: list[str]) -> str:
    holds = f"Holds at {counted(len(samples), 'point')}"
    if required:
        return f"{holds}, and no constant has to drift. {required[0]}"
    if not any(need.ceiling(sample) < math.inf for need in fit.needs for sample in samples):
        raise Skipped("the constants could not be fitted at any point")
    caps = [
        rf"${v.latex} \le {number(need.caps[v.name])}$"
        for need in fit.needs
        for v in need.variables
        if need.caps[v.name] < math.inf
    ]
    return f"{holds}, for any {listed(caps) if caps else 'values of the constants'}."


def _verdict(fit: Fit, trends: list[Trend], samples: list[Sample]) -> Evidence:
    if evidence := _beyond_reach(fit, samples):
        return evidence
    most = [(need, demand) for need in fit.needs if (demand := need.most(samples)) and demand.high < math.inf]
    ranked = sorted(trends, key=lambda one: (one.law[0] != "exponential", one.track.curve.key in SCALES))
    drifting, unclear, allowed = (
        [one for one in ranked if one.outcome == kind] for kind in ("drifts", "unclear", "allowed")
    )
    required = [f"The data require {listed(requirement(*pair) for pair in most)}."] if most else []
    evidence = Evidence(
        method="measurement", verdict=Verdict.CONSISTENT, summary=_holds(fit, samples, required)
    )
    if drifting or unclear:
        worst, *others = drifting or unclear
        varied = "the " * (worst.track.curve.key in LABELS) + f"${worst.track.label}$"
        evidence.instance = worst.points[-1][0].point.describe()
        evidence.notes = [*(f"Also, {describe(one)}." for one in others), *required]
        if drifting:
            evidence.verdict = Verdict.UNSUPPORTED
            evidence.data["drifts_in"] = [*dict.fromkeys(one.track.curve.key for one in drifting + unclear)]
            evidence.summary = f"A constant has to drift. The required {describe(worst)}."
            evidence.remedy = f"State the dependence of {names(worst.need)} on {varied}."
        else:
            evidence.verdict = Verdict.UNDECIDED
            evidence.summary = f"The sweep ended before it showed a limit or a drift: {describe(worst)}."
            evidence.remedy = f"Carry the sweep of {varied} further, or use an objective with a closed form."
    described: dict[tuple[int, str | None], Trend] = {}
    for one in (one for one in allowed if one.track.curve.key not in SCALES):
        described.setdefault((id(one.need), one.track.curve.key), one)
    evidence.notes += [f"As the paper allows, {describe(one)}." for one in described.values()]
    _add_required_values(evidence, most)
    return evidence


def _add_required_values(evidence: Evidence, most: list[tuple[Need, Demand]]) -> None:
    values: dict[str, JsonValue] = {}
    for need, demand in most:
        for variable in need.variables:
            low, value, high = sorted(need.constants(t)[variable.name] for t in demand)
            side = "least" if need.signs[variable.name] > 0 else "greatest"
            values[variable.name] = {side: value, "low": low, "high": high}
            label = f"the {side} ${variable.latex}$ that covers the data"
            evidence.numbers.append(
                Number(name=variable.name, label=label, low=low, high=high, method="fitted to the sweeps")
            )
    evidence.data["required"] = values


def _add_small_step_limit(evidence: Evidence, claim: Claim, fit: Fit, tracks: list[Track]) -> None:
    """What a single constant in a bound on I2 needs as eta -> 0, where I2 = limit * eta/beta + O(eta^2)."""
    if claim.quantity != "I2" or not (need := fit.size) or len(need.variables) > 1:
        return
    limits: dict[str, JsonValue] = {}
    for track in (track for track in tracks if track.curve.key == "step-size" and track.samples):
        with suppress(Skipped, exact.Unavailable):
            demands = []
            for step in (SMALL_STEP, SMALL_STEP / 1000):
                point = track.samples[0].point.changed({"step-size": step})
                limit = exact.small_step_limit(point.objective, point["inverse-temperature"])
                size, error = abs(limit.value), SAFETY * limit.error
                measured = Measurement(size, max(size - error, 0), size + error, limit.method)
                demands.append(
                    need.demand(Sample(step, point, measured.times(step / point["inverse-temperature"])))
                )
            if demands[0] and demands[1] and abs(demands[0].value / demands[1].value - 1) < 1e-4:
                variable, sweep = need.variables[0], track.curve.sweep
                low, value, high = sorted(need.constants(t)[variable.name] for t in demands[1])
                label = f"the limit of ${variable.latex}$ for small steps, on {name_of(point.objective)}"
                evidence.notes.append(
                    rf"As ${track.label} \to 0$, the required ${variable.latex}$ tends to "
                    f"${number(value, 6)}$ ({sweep} sweep)."
                )
                evidence.numbers.append(
                    Number(
                        name=f"{variable.name}-limit-{sweep}",
                        label=label,
                        low=low,
                        high=high,
                        method=limit.method,
                    )
                )
                limits[sweep] = value
    evidence.data["small_step_limit"] = limits
