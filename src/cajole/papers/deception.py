"""Tang, Abdelgalil and Poveda, "The Deceptive Bandit Problem" (arXiv 2610.09120), recomputed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cajole import progress
from cajole.api import load
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.rest_point import rest_points
from cajole.deception.theory.sensitivity import leak_sensitivity
from cajole.deception.theory.solution import DeceptionSolution
from cajole.deception.theory.solve import solve_deception
from cajole.engine.threads import Hardware
from cajole.equilibria.continuous.nash import model_of
from cajole.games.continuous import ContinuousGame
from cajole.games.player import Player
from cajole.games.sets import Box
from cajole.leaks.leak import Leak
from cajole.papers.findings import Comparison, Correction, Findings
from cajole.results import Variables, standard_error
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

PAPER = 'Tang, Abdelgalil and Poveda, "The Deceptive Bandit Problem" (arXiv 2610.09120)'
ROUNDS = 1_000_000
RUNS = 300
DEFENCES = ("delay", "mask", "refresh")
STATED_NASH = (2 / 3, 2, 8 / 3, 1)
STATED_DECEPTIVE = (0.48, 1.44, 2.76, 1.26)
ROUNDING = 0.005
"""Half of the last digit that the paper prints."""
EXACT = 1e-9
# The gains of Figure 2's right panel: nearly all that are feasible, from -1.9 to 5.
GAINS = np.arange(-38, 101) / 20
# The rate is fitted over the last decade and a half of rounds, where the start is forgotten.
UNFITTED_SHARE, RATE_TOLERANCE = 1 / 30, 0.1
# A shift or a saving this large is real: it is twenty times the paper's rounding.
CLEAR_EFFECT = 0.1
SETTINGS = "the start (the centre of each box), the inner radius (2.5) and the number of rounds"


def reproduce(hardware: Hardware = Hardware()) -> Findings:
    """Every number that the paper states, the claims that need care, and the data of Figures 2 and 3."""
    example = load("resource-allocation")
    example = replace(example, rounds=ROUNDS, runs=RUNS)
    solution = solve_deception(example)
    cases = {"honest": replace(example, leaks=()), "deceived": example}
    cases |= {defence: replace(example, defence={"player1": defence}) for defence in DEFENCES}
    runs = {}
    with progress.task("Figures 2 and 3", len(cases)) as advance, progress.listening(None):
        for name, scenario in cases.items():
            runs[name] = simulate_scenario(scenario, hardware)
            advance(1)
    figures = {
        "figure_2_left": _trajectories(solution, runs["deceived"]),
        "figure_2_middle": _costs(solution, runs),
        "figure_2_right": _against_the_gain(solution),
        "figure_3": _defences(solution, runs),
    }
    return Findings(PAPER, [*_comparisons(solution, runs)], [*_cautions(solution)], figures)


def _points(solution: DeceptionSolution) -> tuple[np.ndarray, np.ndarray]:
    """The Nash equilibrium and the deceptive one."""
    assert solution.nash and solution.deceptive
    return solution.nash.actions, solution.deceptive.actions


def _spread(name: str, dimensions: tuple[str, ...], samples: np.ndarray) -> Variables:
    """The mean over runs, its standard error, and the band that holds the middle 80% of them."""
    low, high = np.quantile(samples, [0.1, 0.9], axis=0)
    parts = {"": samples.mean(axis=0), "_error": standard_error(samples), "_low": low, "_high": high}
    return {name + suffix: (dimensions, values) for suffix, values in parts.items()}


def _square_distances(simulation: Runs, point: np.ndarray) -> np.ndarray:
    return ((simulation["action"] - point) ** 2).sum(axis=-1)


def _trajectories(solution: DeceptionSolution, deceived: Runs) -> Variables:
    """The iterates under deception, and their squared distance from the deceptive equilibrium beside the error law."""
    (nash, deceptive), law = _points(solution), solution.error_law
    assert law is not None
    return {
        **{name: deceived.variables[name] for name in ("round", "coordinate")},
        **_spread("action", ("round", "coordinate"), deceived["action"]),
        **_spread("square_distance", ("round",), _square_distances(deceived, deceptive)),
        "error_law": (("round",), law.mean_square(1) / deceived["round"]),
        "nash": (("coordinate",), nash),
        "deceptive": (("coordinate",), deceptive),
    }


def _costs(solution: DeceptionSolution, runs: Mapping[str, Runs]) -> Variables:
    """Each player's cost at the iterate and as realised, in honest and in deceived play."""
    model, cases = model_of(solution.scenario.game), ["honest", "deceived"]
    dimensions = ("case", "round", "player")
    return {
        "case": (("case",), np.array(cases)),
        **{name: runs["honest"].variables[name] for name in ("round", "player")},
        **_spread("cost", dimensions, np.stack([model.objectives(runs[case]["action"]) for case in cases], axis=1)),
        **_spread("realised", dimensions, np.stack([runs[case]["objective"] for case in cases], axis=1)),
        "equilibrium": (("case", "player"), model.objectives(np.array(_points(solution)))),
    }


def _against_the_gain(solution: DeceptionSolution) -> Variables:
    """The change in the deceiver's cost, and the displacement of the equilibrium, over nearly all feasible gains."""
    scenario, gains = solution.scenario, GAINS
    rows, theory = [[gain] for gain in gains], solution.leaks[0]
    actions, realised = deceptive_equilibria(scenario, rows).actions, rest_points(scenario, rows).realised[:, 1]
    costs = model_of(scenario.game).objectives(actions)[:, 1]
    assert theory.monotone and solution.nash and solution.rests
    return {
        "gain": (("gain",), gains),
        "cost_change": (("gain",), costs - solution.nash.objectives[1]),
        "realised_change": (("gain",), realised - solution.rests.realised[-1, 1]),
        "displacement": (("gain",), np.linalg.norm(actions - solution.nash.actions, axis=1)),
        "meets_condition_13": (("gain",), np.abs(gains) < theory.sufficient),
        "monotone": (("gain",), (theory.monotone[0] < gains) & (gains < theory.monotone[1])),
        "paper_gain": ((), np.array(solution.gains[0])),
    }


def _defences(solution: DeceptionSolution, runs: Mapping[str, Runs]) -> Variables:
    """The iterates, and their distance from Nash, in honest play and under deception with each defence or none."""
    nash, deceptive = _points(solution)
    actions = np.stack([simulation["action"] for simulation in runs.values()], axis=1)
    return {
        "case": (("case",), np.array(list(runs))),
        **{name: runs["honest"].variables[name] for name in ("round", "coordinate")},
        **_spread("action", ("case", "round", "coordinate"), actions),
        **_spread("distance", ("case", "round"), np.linalg.norm(actions - nash, axis=-1)),
        "nash": (("coordinate",), nash),
        "deceptive": (("coordinate",), deceptive),
    }


def _comparisons(solution: DeceptionSolution, runs: Mapping[str, Runs]) -> Iterator[Comparison]:
    (nash, deceptive), game = _points(solution), solution.scenario.game
    for name, stated, computed in zip(game.coordinates, STATED_NASH, nash, strict=True):
        yield Comparison("Section VII", f"Nash equilibrium, {name}", stated, computed, EXACT)
    for name, stated, computed in zip(game.coordinates, STATED_DECEPTIVE, deceptive, strict=True):
        yield Comparison("Section VII", f"deceptive equilibrium, {name}", stated, computed, ROUNDING)
    before, after = model_of(game).objectives(np.array([nash, deceptive]))[:, 1]
    yield Comparison("Section VII", "fall in the deceiver's cost", 1.15, before - after, ROUNDING)

    # The paper promises a neighbourhood, so a mean may miss by the rest point's own bias as well as by its noise.
    assert solution.rests
    bias = np.linalg.norm(solution.rests.actions[0] - deceptive)
    for case, simulation in runs.items():
        source = "Figure 3" if case in DEFENCES else "Figure 2"
        name, point = ("the deceptive equilibrium", deceptive) if case == "deceived" else ("Nash", nash)
        final = simulation.final_actions
        distance = float(np.linalg.norm(final.mean(axis=0) - point))
        tolerance = float(bias + 3 * np.linalg.norm(standard_error(final)))
        yield Comparison(source, f"{case}: distance of the mean action from {name}", 0, distance, tolerance, SETTINGS)

    late = runs["deceived"]["round"] >= UNFITTED_SHARE * ROUNDS
    errors = _square_distances(runs["deceived"], deceptive).mean(axis=0)
    slope = np.polyfit(np.log(runs["deceived"]["round"][late]), np.log(errors[late]), 1)[0]
    yield Comparison(
        "Theorem 1", "exponent of the mean squared error in the rounds", -1, slope, RATE_TOLERANCE, SETTINGS
    )


def _cautions(solution: DeceptionSolution) -> Iterator[Correction]:
    """The paper's theorems hold as printed. These are readings of them that do not."""
    example, bounds, law, (nash, deceptive) = solution.scenario, solution.bounds, solution.error_law, _points(solution)
    assert bounds is not None and law is not None
    radius, rounds = bounds.budget(0.01)
    yield Correction(
        "Theorem 1, Corollary 1",
        "The bounds can be used to plan the experiment of Section VII.",
        f"There the limit R delta^2 is {bounds.floor:.1f}, and no squared distance in the sets is above "
        f"{bounds.diameter**2:.0f}. For a mean squared error of 0.01 the corollary asks for a radius of {radius:.1e} "
        f"and {rounds:.1e} rounds, where the radius 0.25 needs about {law.rounds_for(0.1):.1e}.",
        bounds.vacuous,
        "The bounds are right, and give the rate. To plan a run, use the law of the error for many rounds.",
        "the inner radius (2.5) and the Lipschitz constants",
    )

    before, after = model_of(example.game).objectives(np.array([nash, deceptive]))[:, 1]
    assert solution.rests
    realised = solution.rests.realised[1, 1] - solution.rests.realised[0, 1]
    yield Correction(
        "Section VII",
        "The deceiver's gain of 1.15 is what she saves in play.",
        f"She saves {before - after:.3f} at the equilibrium, and {realised:.3f} at the actions that she plays.",
        bool(realised < before - after - 10 * ROUNDING),
        "The figure is right for the equilibrium. Injecting the leak has a price of order delta^2 in every round.",
        "the inner radius (2.5)",
    )

    def shift(scenario: Scenario) -> float:
        return float(np.linalg.norm(deceptive_equilibria(scenario).actions[0] - nash))

    played = replace(example, leaks=[replace(example.leaks[0], source="played")], defence={"player1": "refresh"})
    yield Correction(
        "Section IV-A, Figure 3",
        "Masking or refreshing the dither also protects a victim whose played action leaks.",
        f"If it is the played action that leaks, refreshing leaves the equilibrium {shift(played):.3f} from Nash.",
        shift(played) > CLEAR_EFFECT,
        "They work when the leak comes before the mask or the refresh, as in the paper's Figure 3.",
    )
    paired = replace(example, learner="two-point", defence={"player1": "delay"})
    yield Correction(
        "Figure 3",
        "A delay of one round protects any bandit learner.",
        f"A two-point learner behind that delay ends {shift(paired):.3f} from Nash.",
        shift(paired) > CLEAR_EFFECT,
        "It protects the paper's learner, whose dither is fresh in each round.",
    )
    yield _matrix_gain()


def _matrix_gain() -> Correction:
    """The victim's cost depends on the deceiver's second coordinate only, and the leak reaches her first."""
    victim = Player("x", Box(-2, 2), cost="x^2 + y_2")
    game = ContinuousGame([victim, Player("y", Box([-2, -2], 2), cost="y_1^2 + y_2^2 + x")])
    scalar, turned = (Scenario(game, [Leak("y", "x", gain)]) for gain in (1.0, [[0, 0], [1, 0]]))
    saved = -model_of(game).objectives(deceptive_equilibria(turned).actions)[0, 1]
    return Correction(
        "Theorem 2",
        "A game that passes the test of immunity is safe from the leak.",
        "With costs x^2 + y2 and y1^2 + y2^2 + x, and a leak of x's dither into y1, the test is passed. A deceiver "
        f"who plays the same signal in y2 saves {saved:.2f}.",
        bool(leak_sensitivity(scalar).immune and saved > CLEAR_EFFECT),
        "The theorem is right for the paper's scalar gain. Against a matrix gain, the victim's whole gradient in the "
        "deceiver's action must vanish, or the leak must carry nothing.",
    )
