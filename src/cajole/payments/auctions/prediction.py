"""The closed form that applies to a scenario, recognised from what its payments amount to and not from their text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.games.auction import Auction
from cajole.games.payment import Transfer, profiles_of
from cajole.payments.auctions.first_price import FirstPriceEquilibrium
from cajole.payments.auctions.rivalry import (
    NoClosedForm,
    as_auction,
    bid_at_least,
    by_strength,
    fixed_values,
    gain_from_winning,
    top_two,
)
from cajole.simulation.scenario import Scenario, as_scenario

MOST_PAIRS_READ = 4_000_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """Long-run figures for each bidder. First-price ones are for continuous bids: a grid moves them by about a tick.

    `bid_cdfs` holds each bidder's chance of bidding at most each of her bids, or None where the theory leaves it open.
    """

    source: str
    payoffs: np.ndarray
    revenue: float
    win_rates: np.ndarray
    bid_cdfs: tuple[np.ndarray | None, ...]

    def summary(self) -> dict[str, Any]:
        return {"source": self.source, "payoffs": self.payoffs, "revenue": self.revenue, "win_rates": self.win_rates}


def predict(scenario: Scenario) -> Prediction | None:
    """The closed-form prediction for `scenario`, or None if none applies."""
    try:
        return auction_prediction(scenario)
    except NoClosedForm:
        return None


def auction_prediction(scenario: Scenario | Auction) -> Prediction:
    """Where the learners of an auction end, by a closed form.

    Args:
        scenario: An auction of one item with fixed values, and no-regret learners.

    Returns:
        The revenue, and each bidder's payoff, share of wins and distribution of bids.

    Raises:
        NoClosedForm: If none applies. The message says why.
    """
    scenario, auction = as_scenario(scenario), as_auction(scenario)
    fixed_values(auction)  # It refuses an auction that the formulas do not cover.
    if not scenario.no_regret:
        raise NoClosedForm("the theory is for no-regret learners, and not all of these are.")
    amounts = _amounts(auction, scenario.transfers)
    if auction.format == "second-price":
        return _second_price(auction, amounts)
    if not all(learner.mean_based for learner in scenario.learners):
        raise NoClosedForm("the first-price theory is for mean-based learners, and not all of these are.")
    return _paid_first_price(auction, amounts) if amounts else _unpaid_first_price(auction)


def _amounts(auction: Auction, checked: Sequence[Transfer]) -> dict[int, np.ndarray]:
    """What the strongest bidder pays each rival, by her own bid and the rival's."""
    payer = by_strength(auction)[0]
    totals: dict[int, np.ndarray] = {}
    for transfer in checked:
        pair = [transfer.payer, transfer.payee]
        if transfer.reads_winners or not set(transfer.players) <= set(pair):
            raise NoClosedForm("the paper's payments depend only on the bids of the payer and the payee.")
        if np.prod([auction.shape[bidder] for bidder in transfer.players]) > MOST_PAIRS_READ:
            raise NoClosedForm("there are too many pairs of bids to compare the payments with the paper's.")
        amounts = np.atleast_2d(transfer.amounts(profiles_of(auction.shape, pair)))
        if amounts.max() > auction.resolution:
            if transfer.payer != payer:
                raise NoClosedForm("in the paper's policies only the strongest bidder pays.")
            totals[transfer.payee] = totals.get(transfer.payee, 0.0) + amounts
    return totals


def _unpaid_first_price(auction: Auction) -> Prediction:
    values, (winner, runner_up, *_) = fixed_values(auction), by_strength(auction)
    lowest = bid_at_least(auction, auction.reserve)
    if values[winner] - max(values[runner_up], lowest) < auction.tick:
        raise NoClosedForm(
            "no bidder can outbid both her rivals and the reserve at a profit, so no winner is predicted."
        )
    if auction.overbidding:
        raise NoClosedForm("with overbidding, losers can hold the price above their own values at no cost.")
    price = max(values[runner_up], lowest)
    wins = np.eye(len(values))[winner]
    source = "competition up to the second value or the reserve"
    return Prediction(source, wins * (values - price), price, wins, (None,) * len(values))


def _paid_first_price(auction: Auction, amounts: dict[int, np.ndarray]) -> Prediction:
    values, (payer, payee, lowest) = fixed_values(auction), top_two(auction)
    table = amounts.get(payee, np.zeros((1, 1)))
    paid = np.flatnonzero(table[0] > auction.resolution)
    is_flat = np.ptp(table, axis=0).max() <= auction.resolution and table.shape[1] > 1
    if len(amounts) > 1 or len(paid) != 1 or not is_flat:
        raise NoClosedForm("the closed form is for one fixed payment, made when the runner-up places one named bid.")
    floor, payment = auction.bids[payee][paid[0]], table[0, paid[0]]
    if floor < lowest or floor + payment >= values[payee] - auction.resolution:
        raise NoClosedForm(
            f"the closed form needs the paid bid to be at least {lowest:g}, and with the payment to stay below the "
            "second value."
        )
    theory = FirstPriceEquilibrium(*map(float, (values[payer], values[payee], payment, floor)))
    payoffs, wins = np.zeros((2, len(values)))
    payoffs[[payer, payee]] = theory.payer_payoff, theory.payee_payoff
    wins[[payer, payee]] = 1 - theory.payee_win_rate, theory.payee_win_rate
    cdfs = {payer: theory.payer_cdf(auction.bids[payer]), payee: theory.payee_cdf(auction.bids[payee])}
    source = "Lemmas 1 to 3" if len(values) == 2 else "Appendix B"
    return Prediction(source, payoffs, theory.revenue, wins, tuple(map(cdfs.get, range(len(values)))))


def _second_price(auction: Auction, amounts: dict[int, np.ndarray]) -> Prediction:
    """Theorem 1's limit holds if the payer's top bid is dominant, and each rival's best reply to it is then 0."""
    values, (payer, *rivals) = fixed_values(auction), by_strength(auction)
    if not amounts:
        raise NoClosedForm("unpaid second-price learners need not bid their values, and no formula says what they bid.")
    top = auction.shape[payer] - 1
    if amounts.keys() != set(rivals) or top < max(auction.reserve_ticks, 1):
        raise NoClosedForm("Theorem 1 has a bidder who can meet the reserve pay every rival.")
    payoffs, least_fine = np.zeros(len(values)), np.zeros(top)
    for rival, table in amounts.items():
        table = np.broadcast_to(table, (top + 1, auction.shape[rival]))
        alternative = table[top, 1:].max(initial=0.0) + gain_from_winning(auction, rival, payer, np.array(top))
        if table[top, 0] <= alternative + auction.resolution:
            raise NoClosedForm(f"the payments do not make a bid of 0 the best reply of {auction.players[rival]}.")
        payoffs[rival] = table[top, 0]
        least_fine += (table[:top] - table[top]).min(1)
    if least_fine.min() <= auction.resolution:
        raise NoClosedForm("the payments do not make the payer's highest bid strictly dominant.")
    payoffs[payer] = values[payer] - auction.reserve - payoffs.sum()
    # The payer makes her top bid, and all others bid 0.
    cdfs = [np.ones(count) for count in auction.shape]
    cdfs[payer][:top] = 0.0
    return Prediction("Theorem 1", payoffs, auction.reserve, np.eye(len(values))[payer], tuple(cdfs))
