"""Simulated logs, and the alarm rates of the detectors on them."""

from dataclasses import replace

import numpy as np

import cajole
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.learners.gradient import OnePoint
from cajole.simulation.simulate import simulate_scenario


def paper_scenario(gain, *, warm, refresh=None):
    """The paper's loop. A warm run starts at its equilibrium, with the steps of round 100,000."""
    scenario = cajole.load("resource-allocation")
    scenario = replace(scenario, leaks=[replace(scenario.leaks[0], gain=gain)])
    if refresh:
        scenario = replace(scenario, defence={"player1": cajole.Refresh(refresh)})
    return warmed(scenario, OnePoint(cajole.Schedule(3, 1e5))) if warm else scenario


def warmed(scenario, learner):
    actions = deceptive_equilibria(scenario).actions[0]
    start = {name: actions[own] for name, own in zip(scenario.game.names, scenario.game.slices, strict=True)}
    return replace(scenario, learner=learner, start=start)


def duopoly(gain):
    """One coordinate each, so that every dither is +1 or -1."""
    players = [
        cajole.Player("north", {"q1": (0, 8)}, payoff="q1 * (18 - q1 - q2) - q1^2"),
        cajole.Player("south", {"q2": (0, 8)}, payoff="q2 * (17 - q1 - q2) - q2^2"),
    ]
    return cajole.Scenario(cajole.ContinuousGame(players), [cajole.Leak("south", "north", gain)], radius=0.1)


def logs(scenario, runs, rounds, seed=0):
    """For each run: the first player's records, and what each of the others played."""
    result = simulate_scenario(replace(scenario, runs=runs, rounds=rounds, record=1, seed=seed), log=True)
    own = scenario.game.slices[0]
    for run in range(runs):
        yield {
            "dither": result["direction"][run, :, own],
            "decoy": result["dither"][run, :, own],
            "played": result["played"][run, :, own.stop :],
            "cost": result["observed"][run, :, 0],
            "refreshed": result["refreshed"][run, :, 0],
        }


def watch_suspects(scenario, log):
    game = scenario.game
    suspects = {name: actions.dimension for name, actions in zip(game.names[1:], game.sets[1:], strict=True)}
    detector = cajole.Detector(game.sets[0].dimension, suspects, scenario.radii[0])
    detector.observe(log["dither"], log["played"])
    return detector.result()


def watch_decoys(scenario, log):
    detector = cajole.DecoyDetector(scenario.game.sets[0].dimension, scenario.radii[0])
    detector.observe(log["dither"], log["cost"], log["decoy"], log["refreshed"])
    return detector.result()


def sphere(generator, rounds, size):
    normal = generator.normal(size=(rounds, size))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def allowance(rate, count):
    """Three and a half standard errors of a share."""
    return 3.5 * np.sqrt(rate * (1 - rate) / count)
