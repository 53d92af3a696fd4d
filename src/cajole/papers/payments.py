"""Kolumbus, Halpern and Tardos, "Paying to Do Better" (arXiv 2405.20880), recomputed."""

from collections.abc import Iterator

import numpy as np

from cajole import progress
from cajole.engine.threads import Hardware
from cajole.games.auction import Auction
from cajole.learners.no_regret import FiniteLearner
from cajole.papers.findings import Comparison, Findings
from cajole.papers.payments_corrections import corrections
from cajole.papers.payments_numbers import stated_numbers
from cajole.payments.auctions.first_price import first_price_equilibrium
from cajole.payments.auctions.policies import first_price_policy
from cajole.results import Variables, standard_error
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

PAPER = 'Kolumbus, Halpern and Tardos, "Paying to Do Better" (arXiv 2405.20880)'
ROUNDS = 100_000
RUNS = 4
RATIOS = np.arange(1, 11) / 10
BIDS_BELOW_THE_SECOND_VALUE = 50
# The grid alone moves the payer's distribution by 0.038, the payee's by 0.013, and the wins by up to 0.02.
PAYER_TOLERANCE, PAYEE_TOLERANCE, WINS_TOLERANCE = 0.045, 0.025, 0.025
POINTS_ON_A_CURVE = 200
LEARNERS = (FiniteLearner("hedge"), FiniteLearner("perturbed-leader", 1, "fixed"), FiniteLearner("linear-weights"))
SETTINGS = "the grid (50 ticks up to the second value) and the step sizes"


def reproduce(hardware: Hardware = Hardware()) -> Findings:
    """Every number that the paper states, every claim that fails as printed, and both panels of Figure 2."""
    left, right = _bid_distributions(hardware), _winning_frequencies(hardware)
    comparisons = [*stated_numbers(hardware), *_figure_2(left, right)]
    return Findings(PAPER, comparisons, [*corrections(hardware)], {"figure_2_left": left, "figure_2_right": right})


def _simulate(ratio: float, learner: FiniteLearner, hardware: Hardware) -> Runs:
    auction = Auction([1.0, ratio], tick=round(ratio / BIDS_BELOW_THE_SECOND_VALUE, 9))
    scenario = Scenario(auction, first_price_policy(auction).payments, learner, rounds=ROUNDS, runs=RUNS)
    with progress.listening(None):
        return simulate_scenario(scenario, hardware)


def _bid_distributions(hardware: Hardware) -> Variables:
    """Values (1, 0.5) and a payment of 0.25: each bidder's chance of bidding at most each bid."""
    simulations = [_simulate(0.5, learner, hardware) for learner in LEARNERS]
    theory = first_price_equilibrium([1, 0.5])
    bids = simulations[0]["bid"]
    cdfs = np.stack([simulation["marginals"].cumsum(-1) for simulation in simulations], 1)
    return {
        "bid": (("bid",), bids),
        "theory": (("bidder", "bid"), np.array([theory.payer_cdf(bids), theory.payee_cdf(bids)])),
        **_simulated("bid", cdfs),
    }


def _winning_frequencies(hardware: Hardware) -> Variables:
    """Each bidder's share of the wins under the best payment, against the ratio of the values."""
    wins = np.empty((RUNS, len(LEARNERS), 2, len(RATIOS)))
    with progress.task("Figure 2", len(LEARNERS) * len(RATIOS)) as advance:
        for learner, ratio in np.ndindex(len(LEARNERS), len(RATIOS)):
            wins[:, learner, :, ratio] = _simulate(float(RATIOS[ratio]), LEARNERS[learner], hardware)["win_rates"]
            advance(1)
    fine = np.arange(1, POINTS_ON_A_CURVE + 1) / POINTS_ON_A_CURVE
    return {
        "ratio": (("ratio",), RATIOS),
        "theory": (("bidder", "ratio"), _win_rates(RATIOS)),
        "fine_ratio": (("fine_ratio",), fine),
        "fine_theory": (("bidder", "fine_ratio"), _win_rates(fine)),
        **_simulated("ratio", wins),
    }


def _win_rates(ratios: np.ndarray) -> np.ndarray:
    lower = np.array([first_price_equilibrium([1, ratio]).payee_win_rate for ratio in ratios])
    return np.array([1 - lower, lower])


def _simulated(axis: str, runs: np.ndarray) -> Variables:
    return {
        "learner": (("learner",), np.array([learner.name for learner in LEARNERS])),
        "bidder": (("bidder",), np.array([1, 2])),
        "simulated": (("learner", "bidder", axis), runs.mean(0)),
        "error": (("learner", "bidder", axis), standard_error(runs)),
    }


def _figure_2(left: Variables, right: Variables) -> Iterator[Comparison]:
    """The figure shows simulation on top of theory, so the stated gap is 0."""
    cdf_gaps, win_gaps = (np.abs(panel["simulated"][1] - panel["theory"][1]).max(-1) for panel in (left, right))
    for learner, (payer, payee), (_, wins) in zip(LEARNERS, cdf_gaps.tolist(), win_gaps.tolist(), strict=True):
        for panel, quantity, gap, tolerance in [
            ("left", "bidder 1's bid distribution", payer, PAYER_TOLERANCE),
            ("left", "bidder 2's bid distribution", payee, PAYEE_TOLERANCE),
            ("right", "the winning frequencies", wins, WINS_TOLERANCE),
        ]:
            gap_of = f"largest gap to theory in {quantity}, {learner.name}"
            yield Comparison(f"Figure 2, {panel}", gap_of, 0.0, gap, tolerance, SETTINGS)
