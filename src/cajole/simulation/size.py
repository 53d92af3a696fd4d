"""How many rounds and runs a scenario gets where it does not say."""

from cajole.simulation.scenario import Scenario
from cajole.simulation.tally import is_tallied

RUNS, TALLIED_RUNS = 64, 8
SLOW_ROUNDS, SLOW_RUNS = 10_000, 8


def runs_python(scenario: Scenario) -> bool:
    """Whether the game or a learner is known to need Python code in every round."""
    in_game = bool(scenario.game.obstacle) and not scenario.played.tabulated
    return in_game or any(learner.opaque for learner in scenario.learners)


def size_of(scenario: Scenario, *, slow: bool = False) -> tuple[int, int]:
    """The rounds and the runs. They are fewer if Python code must run in each round, or is known to be `slow`."""
    if slow or runs_python(scenario):
        return scenario.rounds or SLOW_ROUNDS, scenario.runs or SLOW_RUNS
    runs = scenario.runs or (TALLIED_RUNS if is_tallied(scenario.played) else RUNS)
    pairs = zip(scenario.learners, scenario.block_lengths, strict=True)
    return scenario.rounds or max(learner.horizon * every for learner, every in pairs), runs
