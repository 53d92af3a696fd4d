"""How many rounds and runs a scenario gets where it does not say."""

from cajole.simulation.scenario import Scenario
from cajole.simulation.tally import is_tallied

RUNS, TALLIED_RUNS = 64, 8
SLOW_ROUNDS, SLOW_RUNS = 10_000, 8


def size_of(scenario: Scenario, *, slow: bool = False) -> tuple[int, int]:
    """The rounds and the runs. They are fewer if Python code must run in each round, or is known to be `slow`."""
    calls_python = scenario.game.obstacle and not scenario.played.tabulated
    if slow or calls_python or any(learner.opaque for learner in scenario.learners):
        return scenario.rounds or SLOW_ROUNDS, scenario.runs or SLOW_RUNS
    runs = scenario.runs or (TALLIED_RUNS if is_tallied(scenario.played) else RUNS)
    pairs = zip(scenario.learners, scenario.block_lengths, strict=True)
    return scenario.rounds or max(learner.horizon * every for learner, every in pairs), runs
