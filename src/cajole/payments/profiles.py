"""A policy for each player, and the payments that they come to under the scenario's cap."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.games.formula import Formula
from cajole.games.payment import Payment, Transfer, player_index
from cajole.payments.families import NOTHING, Policy
from cajole.simulation.scenario import Scenario


def stated_profile(scenario: Scenario) -> list[Policy]:
    """The scenario's payments as a policy for each player."""
    own: list[list[Payment]] = [[] for _ in scenario.game.names]
    for payment, transfer in zip(scenario.payments, scenario.transfers, strict=True):
        own[transfer.payer].append(payment)
    return [Policy("as stated", tuple(payments)) if payments else NOTHING for payments in own]


def switched(profile: Sequence[Policy], player: int, policy: Policy) -> list[Policy]:
    """`profile` with `policy` for the player of that index."""
    return [*profile[:player], policy, *profile[player + 1 :]]


def payments_of(scenario: Scenario, profile: Sequence[Policy]) -> tuple[Payment, ...]:
    """One payment for each pair between whom money flows.

    An offer and its exact refund are both left out, so that a refunded game is the unpaid one to the last bit.
    """
    offers = offers_of(scenario, profile)
    return tuple(
        Payment(payer + 1, payee + 1, offer)
        for (payer, payee), offer in sorted(offers.items())
        if not np.array_equal(offer, offers.get((payee, payer), ()))
    )


def refund_policy(scenario: Scenario, profile: Sequence[Policy], player: int, name: str) -> Policy:
    """The policy by which the player of that index pays back exactly what `profile` offers her."""
    offers = offers_of(scenario, profile).items()
    return Policy(name, [Payment(payee + 1, payer + 1, offer) for (payer, payee), offer in offers if payee == player])


def offers_of(scenario: Scenario, profile: Sequence[Policy]) -> dict[tuple[int, int], Any]:
    """The amount that each payer offers each payee, by their positions, cut at the cap."""
    names = scenario.game.names
    if len(profile) != len(names):
        raise InputError(f"give a policy for each of the {len(names)} players, got {len(profile)}.")
    for player, policy in enumerate(profile):
        check_payer(scenario, policy, player)
    return _offers(scenario, [payment for policy in profile for payment in policy], cut=scenario.cap is not None)


def check_payer(scenario: Scenario, policy: Policy, player: int) -> None:
    """Refuse a policy of the player at that position in which somebody else pays."""
    names = scenario.game.names
    if others := set(policy.payers_in(scenario.game)) - {player}:
        raise InputError(f"{policy.name!r} is a policy of {names[player]}, but in it {names[min(others)]} pays.")


def within_cap(scenario: Scenario, policy: Policy) -> tuple[Payment, ...]:
    """The policy as one payment for each pair, cut at the scenario's cap if it could pass it."""
    offers = _offers(scenario, policy, cut=scenario.cap is not None and policy.largest > scenario.cap)
    return tuple(Payment(payer + 1, payee + 1, offer) for (payer, payee), offer in sorted(offers.items()))


def amount_table(scenario: Scenario, payer: int, payee: int, amount: Any) -> np.ndarray:
    """An amount as an array with an axis for each player, of length 1 where her action does not matter."""
    game = scenario.played.game
    transfer = Transfer(Payment(payer + 1, payee + 1, amount), game, scenario.parameters)
    return np.array(transfer.amounts(np.indices(game.shape, sparse=True)), ndmin=len(game.shape))


def _offers(scenario: Scenario, payments: Iterable[Payment], *, cut: bool) -> dict[tuple[int, int], Any]:
    terms = defaultdict(list)
    for payment in payments:
        pair = player_index(scenario.game, payment.payer), player_index(scenario.game, payment.payee)
        terms[pair].append(payment.amount)
    cap = float(scenario.cap or 0) if cut else np.inf
    return {pair: _total(scenario, *pair, amounts, cap) for pair, amounts in terms.items()}


def _total(scenario: Scenario, payer: int, payee: int, amounts: list[Any], cap: float) -> Any:
    """The sum of what one player pays another, cut at the cap. It is a formula unless a term is a table."""
    if any(np.ndim(amount) for amount in amounts):
        return np.minimum(sum(amount_table(scenario, payer, payee, amount) for amount in amounts), cap)
    texts = [amount if isinstance(amount, str) else repr(float(amount)) for amount in amounts]
    text = " + ".join(f"({text})" for text in texts) if len(texts) > 1 else texts[0]
    opening = f"min({cap!r}, "
    is_cut = text.startswith(opening) and isinstance(Formula(text).tree, ast.Call)
    return text if cap == np.inf or is_cut else f"{opening}{text})"
