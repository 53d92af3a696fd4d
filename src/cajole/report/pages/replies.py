"""The section of a solved game that tells where its leaks on menus lead."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cajole.report.page import Block, Section
from cajole.report.wording import table_of

if TYPE_CHECKING:
    from cajole.deception.menus.solution import ReplySolution


def replies_section(solution: ReplySolution | None) -> Section:
    blocks: list[Block] = [*solution.claims, *map(table_of, solution.exhibits)] if solution else []
    return Section("steering", "Where the replies to each leak lead", blocks)
