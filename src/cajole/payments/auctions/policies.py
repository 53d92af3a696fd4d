"""The paper's payment policies for auctions, and the wider families that a search explores."""

import math
from functools import partial

import numpy as np

from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.payments.auctions.rivalry import (
    NoClosedForm,
    bid_at_least,
    by_strength,
    fixed_values,
    top_two,
    top_values,
)
from cajole.payments.families import Policy, PolicyFamily

FLOORS_TRIED = 2
# The offers and slopes that a search starts from: the paper's flat payment, then towards the slope of 1, which attains
# the upper bound in its best equilibrium; and a small offer, for rivals who are many.
RAMPS = [(0.5, 0), (0.5625, 0.5), (0.60625, 0.85), (0.1, 0)]
# With random values rivals are often weak and no theory names the floor, so smaller offers are tried at three floors.
RANDOM_RAMPS = [
    *[(offer, slope, 0.0) for offer, slope in [(0.5, 0), (0.55, 0.85), (0.1, 0), (0.25, 0.5)]],
    *[(offer, 0.5, floor) for floor in (0.25, 0.5) for offer in (0, 0.25)],
]


def paper_policy(auction: Auction) -> Policy:
    """What the paper has the strongest bidder pay in this format."""
    return first_price_policy(auction) if auction.format == "first-price" else second_price_policy(auction)


def first_price_policy(auction: Auction, payment: float | None = None) -> Policy:
    """Theorem 2: the strongest bidder pays the runner-up to bid the reserve or, if it is higher, the third value.

    `payment` (eta) defaults to her best: half of what the second value exceeds that bid by.
    """
    payer, payee, floor = top_two(auction)
    payment = (fixed_values(auction)[payee] - floor) / 2 if payment is None else payment
    amount = f"{payment:.12g} * (b{payee + 1} == {_bid(floor)})"
    return Policy("Theorem 2", (Payment(payer + 1, payee + 1, amount),))


def second_price_policy(auction: Auction, reward: float | None = None, penalty: float | None = None) -> Policy:
    """Theorem 1: the strongest bidder shares `reward` (epsilon) among rivals who bid 0, and binds her own agent.

    Whenever it does not bid her value, rounded down to a tick, it pays the rivals `penalty` (M) between them. Both
    default to amounts within the theorem's conditions.
    """
    values = fixed_values(auction)
    payer, *rivals = by_strength(auction)
    gap, stake = values[payer] - values[rivals[0]], values[rivals[0]] - auction.reserve
    if reward is None:
        if stake <= auction.resolution:
            raise NoClosedForm("no rival's value is above the reserve, so paying lowers no price.")
        if gap <= auction.resolution:
            raise NoClosedForm("Theorem 1 needs one value above all others, and the top two are equal.")
        reward = float(f"{min(gap, stake) / (2 * len(values) * len(rivals)):.3g}") * len(rivals)  # A round sum each.
    penalty = (2 * len(values) + 1) * values[payer] if penalty is None else penalty
    if not 0 < reward < penalty < math.inf:
        raise InputError(f"the reward must be above 0 and below the penalty, got {reward:g} and {penalty:g}.")
    own, top = f"b{payer + 1}", _bid(auction.bids[payer][-1])
    each, fine = reward / len(rivals), penalty / len(rivals)
    amounts = {
        rival: f"{each:.12g} * ({own} == {top}) * (b{rival + 1} == 0) + {fine:.12g} * ({own} != {top})"
        for rival in sorted(rivals)
    }
    return Policy("Theorem 1", _payments(payer, amounts))


def auction_families(auction: Auction, payer: int) -> list[PolicyFamily]:
    """Policies for the bidder of index `payer`. Their numbers are shares of the values, and so free of units."""
    rival_values = np.sort(np.delete(top_values(auction), payer))[::-1]
    lowest = bid_at_least(auction, auction.reserve)
    if (
        not len(rival_values)
        or min(rival_values[0], auction.bids[payer][-1] + auction.tick) <= lowest + auction.resolution
    ):
        return []
    if auction.format == "second-price":
        starts = [{"floor": 0, "reward": reward, "penalty": fine} for reward in (0.15, 0.4) for fine in (0, 0.5)]
        ranges = {"floor": (0.0, 0.9), "reward": (0.0, 1.0), "penalty": (0.0, 1.0)}
        return [PolicyFamily("reward and commitment", partial(_commitment, auction, payer), ranges, starts)]

    ranges = {"offer": (0.0, 1.0), "slope": (0.0, 1.0), "knee": (0.0, 1.0)}
    ramp = partial(_ramp, auction, payer)
    if auction.has_random_values:
        starts = [{"offer": offer, "slope": slope, "knee": 0.5, "floor": at} for offer, slope, at in RANDOM_RAMPS]
        return [PolicyFamily("ramp", ramp, {**ranges, "floor": (0.0, 0.9)}, starts)]
    starts = [{"offer": offer, "slope": slope, "knee": 0.5} for offer, slope in RAMPS]
    # Each rival who is paid lowers the floor to the next rival's value.
    floors = {max(lowest, bid_at_least(auction, value)) for value in (*rival_values[1:], 0.0)}
    useful = sorted((floor for floor in floors if floor < rival_values[0] - auction.resolution), reverse=True)
    shares = [(floor - lowest) / (rival_values[0] - lowest) for floor in useful[:FLOORS_TRIED]]
    return [PolicyFamily("ramp", partial(ramp, floor=share), ranges, starts) for share in shares]


def _ramp(auction: Auction, payer: int, offer: float, slope: float, knee: float, floor: float) -> tuple[Payment, ...]:
    """Pay rivals to bid the floor, and pay more the further the payer's own bid lies below a knee.

    The slope weakens her agent's wish to underbid, so rivals see fewer cheap chances and take the payment more often.
    `offer` is the mean payment if she bids as in Lemma 1. Good policies share it, so it is the number to search along.
    """
    above = max(1 - knee, offer, 1e-9)
    mean_shortfall = knee - 1 + above - offer * math.log(above)
    base = round(max(offer - slope * mean_shortfall, 0), 3)
    bid, stakes = _floor_and_stakes(auction, payer, floor)
    amounts = {}
    for rival, stake in stakes.items():
        rise = f" + {slope:.3f} * max(0, {bid + round(knee, 3) * stake:.10g} - b{payer + 1})" if slope >= 5e-4 else ""
        amounts[rival] = f"(b{rival + 1} == {_bid(bid)}) * ({base * stake:.10g}{rise})"
    return _payments(payer, amounts)


def _commitment(auction: Auction, payer: int, floor: float, reward: float, penalty: float) -> tuple[Payment, ...]:
    """Theorem 1's policy for a finite horizon. The shares are squared, since small amounts need the finest steps."""
    bid, stakes = _floor_and_stakes(auction, payer, floor)
    top = auction.bids[payer][-1]
    overbid = max(top - top_values(auction)[payer], 0)
    fine = (overbid + round(penalty**2, 4) * top) / max(len(stakes), 1)
    binding = f" + {fine:.4g} * (b{payer + 1} < {_bid(top)})" if fine else ""
    amounts = {}
    for rival, stake in stakes.items():
        # What she forgoes by not outbidding the payer. A value that she has only at times is not worth matching.
        forgone = 0.0 if auction.has_random_values else max(bid + stake - top, 0)
        amounts[rival] = f"{forgone + round(reward**2, 4) * stake:.6g} * (b{rival + 1} <= {_bid(bid)}){binding}"
    return _payments(payer, amounts)


def _floor_and_stakes(auction: Auction, payer: int, share: float) -> tuple[float, dict[int, float]]:
    """The bid `share` of the way from the reserve to the best rival's value, and how far rivals' values exceed it."""
    values = dict(enumerate(top_values(auction).tolist()))
    del values[payer]
    lowest = bid_at_least(auction, auction.reserve)
    bid = bid_at_least(auction, lowest + share * (max(values.values()) - lowest) - auction.tick / 2)
    return bid, {rival: value - bid for rival, value in values.items() if value > bid + auction.resolution}


def _payments(payer: int, amounts: dict[int, str]) -> tuple[Payment, ...]:
    return tuple(Payment(payer + 1, payee + 1, amount) for payee, amount in amounts.items())


def _bid(bid: float) -> str:
    return repr(float(bid)).removesuffix(".0")
