"""The game between the payers: each player picks a policy, and gets what her learner then earns in the long run."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole import progress
from cajole.auditing.claims import Claim
from cajole.auditing.units import spoken
from cajole.checks import as_number
from cajole.engine.threads import hardware_for
from cajole.equilibria.finite.efficiency import Efficiency
from cajole.equilibria.finite.nash import NashEquilibria, extreme_nash
from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.game import Game
from cajole.payments.auctions.rivalry import bid_at_least
from cajole.payments.families import NOTHING, Policy
from cajole.payments.payers.outcomes import AS_GIVEN, Measure, Menus, Outcomes, policies_in
from cajole.payments.profiles import payments_of, refund_policy, switched
from cajole.results import Result
from cajole.simulation.scenario import Scenario, as_scenario

MOST_PROFILES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class PayersGame(Result):
    """The payoffs for each choice of policies, as ranges: over all CCE, or a simulated mean with its margin of error.

    A profile of policies is a tuple of positions in `menus`.

    Attributes:
        scenario: What is played.
        menus: Each player's policies.
        by: How the ranges were found: "simulation" or "cce".
        tolerance: The most that a switch may gain in an equilibrium.
        payoffs: The ranges, in shape (players, *menu sizes, 2).
        welfare: Those of their sum, in shape (*menu sizes, 2).
        gains: The least and the most that the best switch by one player may gain, in the shape of `welfare`.
        equilibria: The pure profiles from which surely no switch within the menus gains more than the tolerance.
        possible_equilibria: Those, and the profiles that the ranges are too wide to rule out.
        efficiency: The prices of anarchy and stability over the possible equilibria. Revenue does not count as welfare.
            None where the game's highest welfare is not known, as in a market without a grid.
        game: The finite game whose payoffs are the middles of the ranges, for any solver.
        claims: What is proved, estimated and unknown.
    """

    kind = "payers_game"

    scenario: Scenario
    menus: Sequence[Sequence[Policy]]
    by: Measure
    tolerance: float
    payoffs: np.ndarray
    welfare: np.ndarray
    gains: np.ndarray
    equilibria: list[tuple[int, ...]]
    possible_equilibria: list[tuple[int, ...]]
    efficiency: Efficiency | None
    game: FiniteGame
    claims: Sequence[Claim]

    def mixed_equilibria(self) -> NashEquilibria:
        """The extreme Nash equilibria of `game`, for two players. There may be no pure one."""
        return extreme_nash(self.game)

    def summary(self) -> dict[str, Any]:
        return {
            "menus": self.game.actions,
            "by": self.by,
            "tolerance": self.tolerance,
            "payoffs": self.payoffs,
            "equilibria": self.equilibria,
            "possible_equilibria": self.possible_equilibria,
            "efficiency": self.efficiency and self.efficiency.summary(),
            "claims": [vars(claim) for claim in self.claims],
        }


def payers_game(
    scenario: Scenario | Game,
    menus: Menus,
    *,
    by: Measure = "simulation",
    refunds: bool = True,
    tolerance: float = 0.0,
    threads: int | None = None,
    device: str = "cpu",
) -> PayersGame:
    """The game in which each player picks a policy from her menu, in place of the scenario's payments.

    Args:
        scenario: A scenario, or a bare game with its default learners. Payments are cut at its `cap`.
        menus: Each player's policies and families, in a list or a dictionary by name. A family stands for its
            `menu()`. Paying nothing is put first in each.
        by: "simulation" of the scenario's learners, or "cce" for all no-regret learners in a game that has a table.
        refunds: Whether each menu ends with a policy that pays back each offer in the other menus.
        tolerance: A switch counts only if it gains more than this, the epsilon of an epsilon-equilibrium.
        threads: How many cores to use, by default all. It changes no result.
        device: "cpu" or "cuda".

    Returns:
        The payoffs of every profile of policies, and the pure equilibria among them.

    Raises:
        InputError: If a menu holds another player's payments, or the menus make more than 100,000 profiles.
    """
    scenario, tolerance = as_scenario(scenario), as_number(tolerance, "the tolerance", 0)
    choices = [[NOTHING, *menu] for menu in policies_in(scenario, menus)]
    if refunds:
        choices = [[*menu, *_refunds(scenario, choices, player)] for player, menu in enumerate(choices)]
    shape = tuple(map(len, choices))
    if math.prod(shape) > MOST_PROFILES:
        raise InputError(f"these menus make {math.prod(shape):,} profiles, and the limit is {MOST_PROFILES:,}.")
    outcome_of, outcomes = Outcomes(scenario, by, hardware_for(threads, device)), []
    with progress.task("Trying each profile of policies", math.prod(shape)) as advance:
        for picks in np.ndindex(shape):
            outcomes.append(outcome_of([menu[pick] for menu, pick in zip(choices, picks, strict=True)]))
            advance(1)

    payoffs = np.stack([outcome.payoffs for outcome in outcomes], axis=1).reshape(len(shape), *shape, 2)
    welfare = np.reshape([outcome.welfare for outcome in outcomes], (*shape, 2))
    gains = _gains(payoffs, np.reshape([id(outcome) for outcome in outcomes], shape))
    is_small = (gains <= tolerance + outcome_of.resolutions).all(axis=-1)
    possible, sure = (list(map(tuple, np.argwhere(is_small[..., end]).tolist())) for end in (0, 1))
    efficiency = _efficiency(outcome_of, [welfare[picks] for picks in possible])
    names = [[policy.name for policy in menu] for menu in choices]
    claims = list(_claims(efficiency, is_proved=by == "cce" and sure == possible))
    if outcome_of.is_estimated:
        claims.append(Claim("unknown", AS_GIVEN))
    return PayersGame(
        scenario=scenario,
        menus=choices,
        by=by,
        tolerance=tolerance,
        payoffs=payoffs,
        welfare=welfare,
        gains=gains.max(axis=-1),
        equilibria=sure,
        possible_equilibria=possible,
        efficiency=efficiency,
        game=FiniteGame(payoffs.mean(axis=-1), scenario.game.names, names, "the game between the payers"),
        claims=claims,
    )


def _refunds(scenario: Scenario, menus: Sequence[Sequence[Policy]], player: int) -> Iterator[Policy]:
    """The refunds that the player's menu lacks. Each is a fixed policy, which pays whether or not the offer is made."""
    if not scenario.may_pay(scenario.game.names[player]):
        return
    unpaid = [NOTHING] * len(menus)

    def effect(policy: Policy) -> Hashable:
        return Policy("alone", payments_of(scenario, switched(unpaid, player, policy))).key

    known = set(map(effect, menus[player]))
    for payer, menu in enumerate(menus):
        for offer in menu:
            policy = refund_policy(scenario, switched(unpaid, payer, offer), player, f"refund '{offer.name}'")
            if effect(policy) not in known:
                known.add(effect(policy))
                yield policy


def _gains(payoffs: np.ndarray, outcome_ids: np.ndarray) -> np.ndarray:
    """The least and the most that each player's best switch gains her, in shape (*menu sizes, 2, players).

    A switch that leaves the net payments as they are changes nothing, however wide the ranges.
    """
    by_player = []
    for player, own in enumerate(payoffs):
        low, high = own[..., 0], own[..., 1]
        least, most = np.zeros((2, *outcome_ids.shape))
        for pick in range(outcome_ids.shape[player]):
            differs = outcome_ids.take([pick], player) != outcome_ids
            least = np.maximum(least, np.where(differs, low.take([pick], player) - high, 0))
            most = np.maximum(most, np.where(differs, high.take([pick], player) - low, 0))
        by_player.append(np.stack([least, most], axis=-1))
    return np.stack(by_player, axis=-1)


def _efficiency(outcomes: Outcomes, welfare_ranges: Sequence[np.ndarray]) -> Efficiency | None:
    if outcomes.table:
        optimum = float(outcomes.table.welfare.max())
    elif (auction := outcomes.scenario.game.auction) and auction.standard:
        optimum = _most_surplus(auction)
    else:
        return None
    # A margin of error can reach past the optimum, which no play does.
    resolution = outcomes.resolutions.max()
    ends = [min(end, optimum) if abs(end) > resolution else 0.0 for end in np.ravel(welfare_ranges).tolist()]
    return Efficiency(optimum, min(ends, default=None), max(ends, default=None))


def _most_surplus(auction: Auction) -> float:
    """What the bidders keep if the highest value always wins at the lowest price."""
    levels = np.unique(np.concatenate([value.values for value in auction.distributions]))
    at_most = [(levels[:, None] >= value.values) @ np.array(value.probabilities) for value in auction.distributions]
    chance_of_highest = np.diff(np.prod(at_most, axis=0), prepend=0)
    price = auction.reserve if auction.format == "second-price" else bid_at_least(auction, auction.reserve)
    return float(chance_of_highest @ np.maximum(levels - price, 0))


def _claims(efficiency: Efficiency | None, *, is_proved: bool) -> Iterator[Claim]:
    if efficiency is None:
        yield Claim("unknown", "Neither price is known: this game has no table in which to find its highest welfare.")
    elif efficiency.anarchy and efficiency.stability:
        text = (
            f"Among these, the price of anarchy is {spoken(efficiency.anarchy)} and the price of stability "
            f"{spoken(efficiency.stability)}."
        )
        yield Claim("proved" if is_proved else "estimated", text)
    else:
        yield Claim("unknown", efficiency.note)
    yield Claim("unknown", "Policies outside these menus may upset an equilibrium; best_deviations looks for them.")
