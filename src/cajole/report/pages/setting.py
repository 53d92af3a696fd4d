"""What several pages say of the setting: its name, how it was read and simulated, and its scenario file."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.report.page import Section

if TYPE_CHECKING:
    from cajole.games.game import Game
    from cajole.simulation.runs import Runs
    from cajole.simulation.scenario import Scenario

MOST_PLAYERS_IN_A_TITLE = 5
MOST_PAYOFFS_IN_A_SCENARIO = 10_000


def subject(scenario: Scenario) -> str:
    """The scenario's title or, without one, its game's or its players' names."""
    game = scenario.game
    players = listing(game.names, "and", MOST_PLAYERS_IN_A_TITLE)
    if game.auction:
        return scenario.title or f"{game.auction.title} ({players})"
    return scenario.title or game.title or players


def units_of(runs: Runs) -> Units:
    return Units.of(runs.known_scenario.units if runs.known_scenario else {})


def reading_notes(game: Game) -> Section:
    """What was ignored, left out or binned when the game was read."""
    return Section("assumptions", "How the game was read", game.notes)


def how_simulated(runs: Runs) -> Iterator[str]:
    """Who learned, for how long, and under which rules."""
    learners = listing(list(dict.fromkeys(runs["learner"].tolist())), "and")
    errors = f"means ± standard errors over {runs.runs:,} runs" if runs.runs > 1 else "from one run, with no error,"
    scored = f", counted after the first {runs.burn_in:,}" if runs.burn_in else ""
    span, seed = units_of(runs).span(runs.rounds), runs.attributes["seed"]
    yield f"Learners: {learners}. Figures are {errors} of {span}{scored}; seed {seed}."
    if runs.slow_path:
        yield f"This took the slow path, round by round, because {runs.slow_path}."
    if runs.known_scenario and (auction := runs.known_scenario.game.auction):
        yield auction.description()


def scenario_text(scenario: Scenario, runs: Runs | None = None) -> str:
    """The scenario as TOML, as `runs` were played if they are given; unless it holds a table too long to read."""
    game = scenario.game
    if game.is_table and len(game.names) * math.prod(game.shape) > MOST_PAYOFFS_IN_A_SCENARIO:
        return ""
    return runs.attributes["scenario"] if runs else scenario.toml()
