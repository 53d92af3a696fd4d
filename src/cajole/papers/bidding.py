"""Banchio and Skrzypacz (2022): Q-learners who collude at first price and not at second price, recomputed."""

from cajole.engine.threads import Hardware
from cajole.games.auction import Auction
from cajole.learners.q_learning import QLearning
from cajole.papers.findings import Comparison, Findings
from cajole.papers.pricing import cycle_shares
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

PAPER = 'Banchio and Skrzypacz, "Artificial Intelligence and Auction Design" (2022)'
ROUNDS = 1_000_000
RUNS = 160
LEARNER = QLearning(alpha=0.05, beta=2e-4, delta=0.99, memory=0, epsilon=0.025, initial=100, patience=1000)
SOURCE = "Baseline experiment"
SETTINGS = "that every value starts at 100, and that a coin settles a tie"

LOWEST_BID = 0.05
VALUE = 1 - LOWEST_BID - 1e-7
"""The paper has a value of 1 and bids from 0.05 to 0.95. Ours start at 0, so values and bids are all 0.05 lower, which
changes no payoff. The hair's breadth leaves out the bid that equals the value."""


def reproduce(hardware: Hardware = Hardware()) -> Findings:
    """The seller's revenue from the bids that two learners end at, under both formats."""
    first, second = (_simulate(format, hardware) for format in ("first-price", "second-price"))
    at_first = LOWEST_BID + first["cycle_action"].max(axis=1).mean()
    at_second = LOWEST_BID + second["cycle_action"].min(axis=1).mean()
    # The paper's figure gives 0.2265 at first price and its text 0.24, and the tolerance leaves room for both.
    comparisons = [
        Comparison(SOURCE, "revenue at first price", 0.2265, at_first, 0.0235, SETTINGS),
        Comparison(SOURCE, "revenue at second price", 0.947, at_second, 0.017, SETTINGS),
    ]
    figures = {}
    for name, runs in {"first price": first, "second price": second}.items():
        shares = cycle_shares(runs)
        figures[name] = {**shares, "action": (("action",), LOWEST_BID + shares["action"][1])}
    return Findings(PAPER, comparisons, [], figures)


def _simulate(format: str, hardware: Hardware) -> Runs:
    auction = Auction([VALUE, VALUE], format, tick=0.05, ties="random")
    return simulate_scenario(Scenario(auction, learner=LEARNER, rounds=ROUNDS, runs=RUNS), hardware)
