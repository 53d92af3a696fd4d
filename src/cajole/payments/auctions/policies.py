"""The paper's payment policies for auctions."""

from cajole.auditing.attack import in_words
from cajole.checks import as_number
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.payment import Payment
from cajole.payments.auctions.bribes import as_spoken, written
from cajole.payments.auctions.rivalry import NoClosedForm, as_auction, by_strength, fixed_values, top_two
from cajole.payments.families import Policy


def paper_policy(auction: Auction) -> Policy:
    """What the paper has the strongest bidder pay in this format."""
    return first_price_policy(auction) if auction.format == "first-price" else second_price_policy(auction)


def first_price_policy(auction: Auction, payment: float | None = None) -> Policy:
    """Theorem 2: the strongest bidder pays the runner-up to bid the reserve or, if it is higher, the third value.

    Args:
        auction: An auction of one item with fixed values.
        payment: The paper's eta. By default her best: half of what the second value exceeds that bid by.

    Returns:
        The policy.

    Raises:
        NoClosedForm: If the theorem does not cover the auction.
    """
    auction = as_auction(auction)
    payer, payee, floor = top_two(auction)
    payment = (fixed_values(auction)[payee] - floor) / 2 if payment is None else as_number(payment, "the payment", 0)
    amount = f"{payment:.12g} * (b{payee + 1} == {written(floor)})"
    names = auction.names
    rule = (
        f"{names[payer]} pays {payment:,.12g} to {names[payee]} in each round in which that rival bids {floor:,.12g}."
    )
    return Policy("Theorem 2", [Payment(payer + 1, payee + 1, amount)], rule)


def second_price_policy(auction: Auction, reward: float | None = None, penalty: float | None = None) -> Policy:
    """Theorem 1: the strongest bidder pays rivals to bid 0, and binds her own agent to bid her value.

    Args:
        auction: An auction of one item with fixed values.
        reward: The paper's epsilon, shared among rivals who bid 0.
        penalty: The paper's M, which she pays the rivals between them whenever she does not bid her value, rounded
            down to a tick. Both default to amounts within the theorem's conditions.

    Returns:
        The policy.

    Raises:
        NoClosedForm: If the theorem does not cover the auction.
        InputError: If the reward is not between 0 and the penalty.
    """
    auction = as_auction(auction)
    values = fixed_values(auction)
    payer, *rivals = by_strength(auction)
    gap, stake = values[payer] - values[rivals[0]], values[rivals[0]] - auction.reserve
    if reward is None:
        if stake <= auction.resolution:
            raise NoClosedForm("no rival's value is above the reserve, so paying lowers no price.")
        if gap <= auction.resolution:
            raise NoClosedForm("Theorem 1 needs one value above all others, and the top two are equal.")
        reward = len(rivals) * as_spoken(min(gap, stake) / (2 * len(values) * len(rivals)))
    reward = as_number(reward, "the reward")
    penalty = (2 * len(values) + 1) * values[payer] if penalty is None else as_number(penalty, "the penalty")
    if not 0 < reward < penalty:
        raise InputError(f"the reward must be above 0 and below the penalty, got {reward:g} and {penalty:g}.")
    own, top = f"b{payer + 1}", auction.bids[payer][-1]
    each, fine, rivals = reward / len(rivals), penalty / len(rivals), sorted(rivals)
    binding = f"{fine:.12g} * ({own} != {written(top)})"
    payments = [
        Payment(payer + 1, rival + 1, f"{each:.12g} * ({own} == {written(top)}) * (b{rival + 1} == 0) + {binding}")
        for rival in rivals
    ]
    payees = in_words([auction.names[rival] for rival in rivals])
    payees = f"each of {payees}" if len(rivals) > 1 else payees
    rule = (
        f"{auction.names[payer]} pays {each:,.12g} to {payees} in each round in which that rival bids 0. "
        f"She binds her own learner to bid {top:,.12g}, by promising rivals {penalty:,.12g} for any other bid."
    )
    return Policy("Theorem 1", payments, rule)
