"""The page of a sweep."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.claims import Claim
from cajole.auditing.units import number, with_error
from cajole.report.page import Page, Section, Table
from cajole.report.wording import swept_value

if TYPE_CHECKING:
    from cajole.files.sweep import Sweep

MOST_POINTS_LISTED = 6
# Each simulated figure, and the theory that may stand beside it.
_FIGURES = {
    "objective": ("deceptive_objective", "nash_objective"),
    "quantity": ("deceptive_quantity", "nash_quantity"),
    "revenue": ("predicted_revenue",),
    "bill": (),
    "collusion": (),
    "payoffs": ("predicted_payoffs",),
}


def page(result: Sweep) -> Page:
    columns = result.columns()
    statuses = Counter(columns["status"].tolist())
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    axes = [[path, f"{len(result[path]):,}", _span(result[path])] for path in result.paths]
    evidence: list[Claim | Table] = [
        Claim(
            "estimated",
            "Simulated figures are means ± standard errors over runs. All points share their random numbers.",
        ),
        Table(["varied", "values", "from"], axes, f"{len(columns['status']):,} points: {tally}."),
    ]
    if result.audited:
        outcome = Section("outcome", "The risk at each point", _risks(result, columns))
    else:
        outcome = _figures(result, columns)
    sections = [outcome, Section("evidence", "The grid", evidence)]
    examples = [np.argmax(columns["status"] == status) for status in statuses if status != "ok"]
    if examples:
        rows = [
            [columns["status"][point], _place(result, columns, point), columns["reason"][point]] for point in examples
        ]
        sections.append(
            Section("assumptions", "Points without a full answer", [Table(["status", "first at", "reason"], rows)])
        )
    return Page(
        f"Sweep: {result.attributes['title'] or 'a scenario'}", sections, scenario=result.attributes["scenario"]
    )


def _risks(result: Sweep, columns: dict[str, np.ndarray]) -> list[str | Table]:
    """A table for each question that was asked, and the remedies in one of their own."""
    blocks: list[str | Table] = []
    for threat in result["threat"].tolist():
        own = {name.partition(".")[0]: values for name, values in columns.items() if name.endswith(f".{threat}")}
        # The verdict may be about other learners than the user's, which only its headline tells.
        verdicts = own.get("headline", own["verdict"])
        risks, remedies = [], []
        for point in np.flatnonzero(own["verdict"] != ""):
            place = [swept_value(columns[path][point]) for path in result.paths]
            figures = [with_error(own[name][point], own[f"{name}_error"][point]) for name in ("harm", "attacker_gain")]
            risks.append([*place, verdicts[point], own["attack"][point] or "-", *figures])
            if own["remedy"][point]:
                removed = own["removed"][point]
                remedies.append([*place, own["remedy"][point], "-" if np.isnan(removed) else f"{min(removed, 1):.0%}"])
        if risks:
            caption = f"By {threat}, in a round, under the worst attack that was confirmed. A dash is not known."
            blocks.append(Table([*result.paths, "verdict", "who", "others lose", "attackers gain"], risks, caption))
        if remedies:
            blocks.append(Table([*result.paths, f"what to do against {threat}", "risk removed"], remedies))
    return blocks


def _figures(result: Sweep, columns: dict[str, np.ndarray]) -> Section:
    """Each figure at every point of a small grid, and otherwise where it is lowest and highest."""
    is_small, rows = len(columns["status"]) <= MOST_POINTS_LISTED, []
    for column, values in columns.items():
        figure, dot, entry = column.partition(".")
        if figure not in _FIGURES or column in result.paths or np.isnan(values).all():
            continue
        theories = [columns[name + dot + entry] for name in _FIGURES[figure] if name + dot + entry in columns]
        errors = columns[f"{figure}_error{dot}{entry}"]
        lowest, highest = np.nanargmin(values), np.nanargmax(values)
        words = {lowest: "lowest", highest: "highest"} if lowest != highest else {}
        points = np.arange(len(values)) if is_small else dict.fromkeys([lowest, highest])
        for point in points:
            theory = number(theories[0][point]) if theories else "-"
            found = with_error(values[point], errors[point])
            place = _place(result, columns, point)
            rows.append([_title(result, figure, entry), words.get(point, ""), found, theory, place])
    heading = "At each point" if is_small else "The extremes over the grid"
    return Section("outcome", heading, [Table(["figure", "", "simulated", "equilibrium", "at"], rows)])


def _title(result: Sweep, figure: str, entry: str) -> str:
    if figure == "objective":
        return f"{'cost' if result['sign'][result['player'] == entry][0] > 0 else 'payoff'} of {entry}"
    return f"payoff of {entry}" if figure == "payoffs" else entry or figure


def _place(result: Sweep, columns: dict[str, np.ndarray], point: np.intp) -> str:
    return ", ".join(f"{path} = {swept_value(columns[path][point])}" for path in result.paths)


def _span(values: np.ndarray) -> str:
    return (
        f"{swept_value(values[0])} to {swept_value(values[-1])}"
        if values.dtype.kind == "f"
        else ", ".join(map(str, values))
    )
