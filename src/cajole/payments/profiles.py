"""A policy for each player, and the payments that they come to under the scenario's cap."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.games.formula import Formula
from cajole.games.game import Game
from cajole.games.payment import Payment, Transfer, player_index
from cajole.payments.families import NOTHING, Policy
from cajole.simulation.scenario import Scenario


def as_scenario(given: Scenario | Game) -> Scenario:
    """A bare game stands for the scenario with no payments and the default learners."""
    if not isinstance(given, Scenario | Game):
        raise InputError(
            f"expected a finite game, an auction or a scenario of one, got {type(given).__name__}. "
            "cajole.load() reads a file or an example."
        )
    return given if isinstance(given, Scenario) else Scenario(given)


def stated_profile(scenario: Scenario) -> list[Policy]:
    """The scenario's payments as a policy for each player."""
    own: list[list[Payment]] = [[] for _ in scenario.game.shape]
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
    """The amount that each payer offers each payee, by their indices, cut at the cap."""
    game = scenario.game
    if len(profile) != len(game.shape):
        raise InputError(f"give a policy for each of the {len(game.shape)} players, got {len(profile)}.")
    terms = defaultdict(list)
    for payer, policy in enumerate(profile):
        for payment in policy.payments:
            if player_index(game, payment.payer) != payer:
                raise InputError(
                    f"{policy.name!r} is a policy of {game.players[payer]}, but in it player {payment.payer} pays."
                )
            terms[payer, player_index(game, payment.payee)].append(payment.amount)
    return {pair: _total(scenario, *pair, amounts) for pair, amounts in terms.items()}


def as_array(scenario: Scenario, payer: int, payee: int, amount: Any) -> np.ndarray:
    """An amount as an array with an axis for each player, of length 1 where her action does not matter."""
    shape = scenario.game.shape
    transfer = Transfer(Payment(payer + 1, payee + 1, amount), scenario.game, scenario.parameters)
    return np.array(transfer.amounts(np.indices(shape, sparse=True)), ndmin=len(shape))


def _total(scenario: Scenario, payer: int, payee: int, amounts: list[Any]) -> Any:
    cap = np.inf if scenario.cap is None else float(scenario.cap)
    if any(np.ndim(amount) for amount in amounts):
        return np.minimum(sum(as_array(scenario, payer, payee, amount) for amount in amounts), cap)
    texts = [amount if isinstance(amount, str) else repr(float(amount)) for amount in amounts]
    text = " + ".join(f"({text})" for text in texts) if len(texts) > 1 else texts[0]
    opening = f"min({cap!r}, "
    is_cut = text.startswith(opening) and isinstance(Formula(text).tree, ast.Call)
    return text if cap == np.inf or is_cut else f"{opening}{text})"
