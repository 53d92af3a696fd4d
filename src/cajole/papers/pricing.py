"""Calvano, Calzolari, Denicolò and Pastorello (2020): Q-learners who learn to collude, recomputed."""

from dataclasses import replace

import numpy as np

from cajole.engine.threads import Hardware
from cajole.files.scenario import read_scenario
from cajole.papers.findings import Comparison, Findings
from cajole.results import Variables
from cajole.simulation.collusion import Collusion
from cajole.simulation.runs import Runs
from cajole.simulation.simulate import simulate_scenario

PAPER = (
    'Calvano, Calzolari, Denicolò and Pastorello, "Artificial Intelligence, Algorithmic Pricing, and Collusion" (2020)'
)
ROUNDS = 3_200_000
RUNS = 1000
SOURCE = "Baseline experiment"
ENDING = "the end of a run: theirs stop on converging, and ours all go on learning for 3.2 million rounds"


def reproduce(hardware: Hardware = Hardware()) -> Findings:
    """The profits, the limit cycles and the time to converge in the paper's baseline duopoly."""
    runs = simulate_scenario(replace(read_scenario("q-learning"), rounds=ROUNDS, runs=RUNS), hardware)
    collusion, lengths = runs.collusion, runs["cycle_length"]
    assert collusion is not None
    converged = runs["converged_at"][np.isfinite(runs["converged_at"])]
    millions = converged.mean() / 1e6 if converged.size else np.nan
    # The tolerances are about three standard errors of the difference between two samples of 1,000 runs.
    comparisons = [
        Comparison(SOURCE, "Δ along the limit cycle", 0.849, collusion.summary()["cycle_index"], 0.015, ENDING),
        Comparison(SOURCE, "runs that end at constant prices, %", 64.3, 100 * np.mean(lengths == 1), 6, ENDING),
        Comparison(SOURCE, "runs that end in a cycle of two, %", 23.8, 100 * np.mean(lengths == 2), 6, ENDING),
        Comparison(SOURCE, "runs that end in a longer cycle, %", 11.9, 100 * np.mean(lengths > 2), 6, ENDING),
        Comparison("The authors' program", "millions of rounds until strategies stop changing", 1.744, millions, 0.1),
    ]
    return Findings(PAPER, comparisons, [], {"learning": _learning(runs, collusion), "prices": cycle_shares(runs)})


def cycle_shares(runs: Runs) -> Variables:
    """For two players with one menu: the share of time that the runs' limit cycles spend at each profile."""
    actions = runs.scenario.played.sets[0].values
    shares = np.zeros((len(actions), len(actions)))
    for cycle in runs["cycle"]:
        moves = np.searchsorted(actions, cycle[np.isfinite(cycle[:, 0])])
        np.add.at(shares, tuple(moves.T), 1 / (len(moves) * runs.runs))
    return {"action": (("action",), actions), "share": (("first", "second"), shares)}


def _learning(runs: Runs, collusion: Collusion) -> Variables:
    """Δ between one recorded round and the next."""
    return {
        "round": (("round",), runs["round"]),
        "index": (("run", "round"), collusion.index_of(runs["objective"].sum(axis=2))),
    }
