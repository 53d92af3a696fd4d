"""What can be proved about an auction, for all no-regret learners at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.errors import SolverError, TooLargeError
from cajole.games.auction import Auction
from cajole.games.finite import MOST_PLAYERS
from cajole.payments.auctions.rivalry import as_auction, by_strength, contenders, gain_from_winning, top_values
from cajole.payments.finite.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE, checked_payers
from cajole.payments.finite.guarantees import checked_cap
from cajole.payments.finite.verdict import stability
from cajole.simulation.scenario import Scenario, as_scenario

MOST_PROFILES = 600_000
# The first-price programs grow with the number of bids that are contested, and pass some seconds here.
MOST_CONTESTED_BIDS = 301
# Without a table, a guarantee is worked out for so many of the strongest bidders.
PAYERS_TRIED = 3


@dataclass(frozen=True, eq=False)
class AuctionBounds:
    """What is proved of an auction against all no-regret learners. Arrays have a long-run payoff for each bidder.

    Attributes:
        verdict: "unstable", "unstable-for-some-learners", "stable" or "unknown", as for a payoff table.
        needs_selection: Whether a gain needs learners that let the payments choose between equilibria.
        low: The least that she gets unpaid. NaN stands for a bound that is lacking, here and below.
        high: The most that she gets unpaid.
        settled: What she gets unpaid in one pure equilibrium.
        guaranteed: What some policy earns her, up to a margin as small as she likes.
        upper_bound: What no policy of hers can pass.
        lacking: Why some bounds are lacking, or "".
        money: The lowest and the highest revenue, or bill, without payments.
    """

    verdict: str
    needs_selection: bool
    low: np.ndarray
    high: np.ndarray
    settled: np.ndarray
    guaranteed: np.ndarray
    upper_bound: np.ndarray
    lacking: str
    money: tuple[float, float] = (math.nan, math.nan)


def auction_bounds(
    auction: Auction | Scenario, cap: float | None = None, *, payers: Sequence[str] | None = None
) -> AuctionBounds:
    """The verdict on an auction without simulation: from its payoff table if that is small, or else from its rules.

    Args:
        auction: Any auction, or a scenario of one, whose `cap` and `payers` are then the defaults.
        cap: The most that one bidder may pay another in a round. By default there is no limit.
        payers: The names of those who may pay. By default, all.

    Returns:
        The verdict with each bidder's bounds, and why any are lacking.

    Raises:
        InputError: If the game is no auction, the cap is negative, or a payer is none of the bidders.
    """
    scenario, auction = as_scenario(auction), as_auction(auction)
    cap = scenario.cap if cap is None else checked_cap(cap)
    payers = checked_payers(auction, scenario.payers if payers is None else payers)
    if obstacle := _obstacle(auction):
        return _without_table(auction, cap, obstacle, payers)
    try:
        table = auction.table()
        found = stability(table, cap, starts=0, payers=payers)
        least, most = CoarseCorrelated(table).range(table.quantities[auction.side.money])
    except (SolverError, TooLargeError) as error:
        return _without_table(auction, cap, str(error).rstrip("."), payers)
    low, high, guaranteed, upper_bound = found.intervals.T
    settled = _settled_payoffs(auction) if auction.standard else np.full(len(low), np.nan)
    return AuctionBounds(
        verdict=found.verdict,
        needs_selection=found.needs_selection,
        low=low,
        high=high,
        settled=settled,
        guaranteed=guaranteed,
        upper_bound=upper_bound,
        lacking="",
        money=(0.0 if abs(least) <= auction.resolution else least, most),
    )


def _obstacle(auction: Auction) -> str:
    """Why the linear programs are out of reach, or ""."""
    if not auction.deterministic:
        return f"with {auction.table_obstacle} the auction has no payoff table"
    profiles = math.prod(auction.shape)
    if profiles > MOST_PROFILES or len(auction.shape) > MOST_PLAYERS:
        size = f"{profiles:,}" if profiles < 10**9 else f"about 10^{math.log10(profiles):.0f}"
        return f"the auction has {size} bid profiles, and the limit is {MOST_PROFILES:,}"
    if auction.format == "first-price" and sum(count > MOST_CONTESTED_BIDS for count in auction.shape) >= 2:
        return f"two bidders have more than the limit of {MOST_CONTESTED_BIDS} bids each"
    return ""


def _without_table(
    auction: Auction, cap: float | None, lacking: str, payers: Sequence[str] | None = None
) -> AuctionBounds:
    unknown = np.full(len(auction.shape), np.nan)
    allowed = [bidder for bidder in by_strength(auction) if payers is None or auction.names[bidder] in payers]
    # Nobody may pay, or whoever can win has no rival and her learner finds the lowest price by itself.
    is_stable = cap == 0 or not allowed or (auction.single_item and len(contenders(auction)) <= 1)
    if auction.has_random_values or not auction.standard:
        verdict = STABLE if is_stable else UNKNOWN
        return AuctionBounds(verdict, False, unknown, unknown, unknown, unknown, unknown, lacking)
    # Nobody can keep more than her value less the lowest price; a bid of 0 keeps her from losing anything.
    upper_bound = np.maximum(top_values(auction) - auction.reserve, 0)
    settled, guaranteed = _settled_payoffs(auction), np.zeros(len(auction.shape))
    # Lemma 4's fines are at most twice the range of the payoffs, which overbidding can double.
    payoff_range = auction.highest_value * (2 if auction.overbidding else 1)
    if cap is None or cap > 2 * payoff_range:
        for payer in allowed[:PAYERS_TRIED]:
            guaranteed[payer] = _bought_payoff(auction, payer)
    if is_stable:
        verdict = STABLE
    elif guaranteed.sum() > upper_bound.max() + auction.resolution:
        verdict = UNSTABLE  # No outcome gives all of them what each could get alone.
    elif (guaranteed > settled + auction.resolution).any():
        verdict = FOR_SOME
    else:
        verdict = UNKNOWN
    return AuctionBounds(verdict, False, unknown, unknown, settled, guaranteed, upper_bound, lacking)


def _bought_payoff(auction: Auction, payer: int) -> float:
    """Lemma 4 for the outcomes where the payer wins and all others bid 0: each is paid what she could win instead."""
    ticks = np.arange(max(auction.reserve_ticks, 1), auction.shape[payer])
    price = auction.prices[ticks] if auction.format == "first-price" else auction.reserve
    rivals = (rival for rival in range(len(auction.shape)) if rival != payer)
    bribes = sum((gain_from_winning(auction, rival, payer, ticks) for rival in rivals), np.zeros(len(ticks)))
    return float((top_values(auction)[payer] - price - bribes).max(initial=0.0))


def _settled_payoffs(auction: Auction) -> np.ndarray:
    """The payoffs of a pure equilibrium in which all but the strongest bid their values; NaN if none is found.

    Of several, this is the one that leaves the strongest bidder least.
    """
    values, strongest = top_values(auction), by_strength(auction)[0]
    truthful = np.asarray(auction.grid.index(values), dtype=int)
    to_beat = max(np.delete(truthful, strongest).max(initial=0), auction.reserve_ticks)
    for bid in (truthful[strongest], to_beat + 1, to_beat):
        ticks = np.where(np.arange(len(values)) == strongest, min(bid, truthful[strongest]), truthful)
        payoffs = np.array([_payoffs(auction, list(ticks), bidder) for bidder in range(len(ticks))])
        best_replies = np.array([_best_reply(auction, ticks, bidder) for bidder in range(len(ticks))])
        if (best_replies <= payoffs + auction.resolution).all():
            return payoffs + 0.0
    return np.full(len(values), np.nan)


def _best_reply(auction: Auction, ticks: np.ndarray, bidder: int) -> float:
    """The most that `bidder` can make against the others' `ticks`: she loses, matches or just beats the highest."""
    highest = np.delete(ticks, bidder).max(initial=0)
    replies = np.minimum([0, highest, highest + 1, auction.reserve_ticks], auction.shape[bidder] - 1)
    profiles = [replies if other == bidder else bid for other, bid in enumerate(ticks)]
    return float(_payoffs(auction, profiles, bidder).max())


def _payoffs(auction: Auction, ticks: list, bidder: int) -> np.ndarray:
    units, payment = auction.outcome(bidder, [auction.grid.amounts[bid] for bid in ticks])
    return units * top_values(auction)[bidder] - payment
