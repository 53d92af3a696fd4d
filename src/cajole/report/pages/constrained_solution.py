"""The page of a market's equilibria under shared constraints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cajole.auditing.units import number
from cajole.report.page import Page, Section, Table
from cajole.report.pages.setting import reading_notes, subject

if TYPE_CHECKING:
    from cajole.deception.theory.constrained import ConstrainedSolution

_TABLES = {
    "actions": "action",
    "objectives": "player",
    "quantities": "quantity",
    "multipliers": "price of",
    "slack": "slack of",
}


def page(solution: ConstrainedSolution) -> Page:
    points = {"equilibrium": solution.nash, "deceived": solution.deceptive}
    points |= {f"equilibrium {place}": other for place, other in enumerate(solution.others, 2)}
    found = {name: point for name, point in points.items() if point}
    tables = []
    for part, heading in _TABLES.items():
        columns = [getattr(point, part) for point in found.values()]
        if columns and columns[0]:
            rows = [[name, *(number(column[name], 6) for column in columns)] for name in columns[0]]
            tables.append(Table([heading, *found], rows))
    sections = [
        Section("outcome", "Where the players rest", tables),
        Section("assumptions", "What is known", solution.claims),
        reading_notes(solution.scenario.game),
    ]
    return Page(f"Equilibria: {subject(solution.scenario)}", sections, scenario=solution.scenario.toml())
