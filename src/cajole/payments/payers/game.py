"""The game between the payers: each player picks a policy, and gets what her learner then earns in the long run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cajole import progress
from cajole.auditing.estimate import margin_of_error
from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.efficiency import Efficiency
from cajole.equilibria.finite.nash import NashEquilibria, extreme_nash
from cajole.errors import InputError, choose
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.game import Game
from cajole.games.payment import Payment
from cajole.payments.auctions.rivalry import bid_at_least
from cajole.payments.families import NOTHING, Policy, PolicyFamily, list_of
from cajole.payments.profiles import as_scenario, payments_of, refund_policy, switched
from cajole.results import Result
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

MOST_PROFILES = 100_000
ROUNDING = 1e-7

Menus = Sequence[Sequence[Policy | PolicyFamily]]


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where a profile of policies leads. Each range is a low and a high end; `marginals` is one way to get there."""

    payoffs: np.ndarray
    welfare: np.ndarray
    marginals: Sequence[np.ndarray]


class Outcomes:
    """The outcomes of profiles in one scenario, `by` "simulation" or "cce". Equal net payments share one outcome."""

    def __init__(self, scenario: Scenario, by: str, hardware: Hardware) -> None:
        self.scenario, self.hardware = scenario, hardware
        self._measure = choose("measure", by, {"simulation": self._simulated, "cce": self._bounded})
        self._known: dict[tuple[Any, ...], Outcome] = {}

    def __call__(self, profile: Sequence[Policy]) -> Outcome:
        payments = payments_of(self.scenario, profile)
        key = _fingerprint(payments)
        if key not in self._known:
            with progress.listening(None):
                self._known[key] = self._measure(replace(self.scenario, payments=payments))
        return self._known[key]

    def _simulated(self, scenario: Scenario) -> Outcome:
        if scenario.runs == 1:
            raise InputError("one run says nothing of its own error. Compare policies on 2 or more runs.")
        simulation = simulate_scenario(scenario, self.hardware)
        samples = np.column_stack([simulation["payoffs"], simulation["payoffs"].sum(1)])
        ranges = samples.mean(0)[:, None] + np.outer(margin_of_error(samples), [-1, 1])
        return Outcome(ranges[:-1], ranges[-1], list(simulation["marginals"].mean(0)))

    @staticmethod
    def _bounded(scenario: Scenario) -> Outcome:
        equilibria = CoarseCorrelated(table := scenario.table())
        play, axes = equilibria.maximize(table.welfare).distribution, set(range(len(table.shape)))
        marginals = [play.sum(tuple(axes - {player})) for player in sorted(axes)]
        return Outcome(equilibria.payoff_ranges(), np.array(equilibria.welfare_range()), marginals)


def _fingerprint(payments: Sequence[Payment]) -> tuple[Any, ...]:
    return tuple((one.payer, one.payee, np.shape(one.amount), np.asarray(one.amount).tobytes()) for one in payments)


@dataclass(frozen=True, eq=False, repr=False)
class PayersGame(Result):
    """Payoffs for each choice from the `menus`, as ranges: over all CCE, or a simulated mean with its margin of error.

    `payoffs` has shape (players, *menu sizes, 2), and `welfare`, their sum, (*menu sizes, 2). `gains` has the shape of
    `welfare`: the least and the most that the best switch by one player may gain.
    """

    kind = "payers_game"

    scenario: Scenario
    menus: Sequence[Sequence[Policy]]
    by: str
    tolerance: float
    payoffs: np.ndarray
    welfare: np.ndarray
    gains: np.ndarray

    @property
    def equilibria(self) -> list[tuple[int, ...]]:
        """The pure profiles from which surely no switch within the menus gains more than the tolerance."""
        return self._within_tolerance(self.gains[..., 1])

    @property
    def possible_equilibria(self) -> list[tuple[int, ...]]:
        """Those, and the profiles that the ranges are too wide to rule out."""
        return self._within_tolerance(self.gains[..., 0])

    def _within_tolerance(self, gains: np.ndarray) -> list[tuple[int, ...]]:
        return list(map(tuple, np.argwhere(gains <= self.tolerance + rounding(self.scenario)).tolist()))

    @cached_property
    def game(self) -> FiniteGame:
        """The finite game whose payoffs are the middles of the ranges, for any solver."""
        names = [[policy.name for policy in menu] for menu in self.menus]
        return FiniteGame(self.payoffs.mean(-1), self.scenario.game.players, names, "the game between the payers")

    def mixed_equilibria(self) -> NashEquilibria:
        """The extreme Nash equilibria of `game`, for two players. There may be no pure one."""
        return extreme_nash(self.game)

    @property
    def efficiency(self) -> Efficiency:
        """The prices of anarchy and stability over the possible equilibria. Revenue does not count as welfare."""
        game = self.scenario.game
        optimum = _most_surplus(game) if isinstance(game, Auction) else float(game.welfare.max())
        ends = np.array([self.welfare[picks] for picks in self.possible_equilibria]).ravel()
        ends = np.minimum(np.where(np.abs(ends) > rounding(self.scenario), ends, 0), optimum).tolist()
        return Efficiency(optimum, min(ends, default=None), max(ends, default=None))

    def summary(self) -> dict[str, Any]:
        return {
            "menus": self.game.actions,
            "by": self.by,
            "tolerance": self.tolerance,
            "payoffs": self.payoffs,
            "equilibria": self.equilibria,
            "possible_equilibria": self.possible_equilibria,
            "efficiency": self.efficiency.summary(),
        }


def payers_game(
    scenario: Scenario | Game,
    menus: Menus,
    *,
    by: str = "simulation",
    refunds: bool = True,
    tolerance: float = 0.0,
    hardware: Hardware = Hardware(),
) -> PayersGame:
    """The game in which each player picks from her menu, in place of the scenario's payments.

    Each menu starts with paying nothing and, with `refunds`, ends with a policy that pays back each offer in the other
    menus. A family stands for its `menu()`.
    A switch counts if it gains more than `tolerance`, the epsilon of an epsilon-equilibrium.
    """
    scenario = as_scenario(scenario)
    check_tolerance(tolerance)
    full = [[NOTHING, *menu] for menu in listed(scenario, menus)]
    if refunds:
        full = [[*menu, *_refunds(scenario, full, player)] for player, menu in enumerate(full)]
    shape = tuple(map(len, full))
    if math.prod(shape) > MOST_PROFILES:
        raise InputError(f"these menus make {math.prod(shape):,} profiles, and the limit is {MOST_PROFILES:,}.")
    outcome_of, outcomes = Outcomes(scenario, by, hardware), []
    with progress.task("Trying each profile of policies", math.prod(shape)) as advance:
        for picks in np.ndindex(shape):
            outcomes.append(outcome_of([menu[pick] for menu, pick in zip(full, picks, strict=True)]))
            advance(1)
    payoffs = np.stack([outcome.payoffs for outcome in outcomes], 1).reshape(len(shape), *shape, 2)
    welfare = np.reshape([outcome.welfare for outcome in outcomes], (*shape, 2))
    gains = _gains(payoffs, np.reshape([id(outcome) for outcome in outcomes], shape))
    return PayersGame(scenario, full, by, tolerance, payoffs, welfare, gains)


def _refunds(scenario: Scenario, menus: Sequence[Sequence[Policy]], player: int) -> Iterator[Policy]:
    """The refunds that the player's menu lacks. Each is a fixed policy, which pays whether or not the offer is made."""
    unpaid = [NOTHING] * len(menus)

    def alone(policy: Policy) -> tuple[Any, ...]:
        return _fingerprint(payments_of(scenario, switched(unpaid, player, policy)))

    known = set(map(alone, menus[player]))
    for payer, menu in enumerate(menus):
        for offer in menu:
            policy = refund_policy(scenario, switched(unpaid, payer, offer), player, f"refund '{offer.name}'")
            if alone(policy) not in known:
                known.add(alone(policy))
                yield policy


def _gains(payoffs: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """A switch that leaves the net payments as they are changes nothing, however wide the ranges."""
    gains = np.zeros(payoffs.shape[1:])
    for player, own in enumerate(payoffs):
        for pick in range(identities.shape[player]):
            differs = identities.take([pick], player) != identities
            gains = np.maximum(gains, differs[..., None] * (own.take([pick], player) - own[..., ::-1]))
    return gains


def listed(scenario: Scenario, menus: Menus) -> list[list[Policy]]:
    """Each player's policies, with each family spelt out."""
    if len(menus) != len(scenario.game.shape):
        raise InputError(f"give a menu, even an empty one, to each of the {len(scenario.game.shape)} players.")
    checked = [list_of(Policy | PolicyFamily, menu, "a Policy(name, payments) or a PolicyFamily") for menu in menus]
    spelt = [[item.menu() if isinstance(item, PolicyFamily) else [item] for item in menu] for menu in checked]
    return [[policy for group in menu for policy in group] for menu in spelt]


def check_tolerance(tolerance: float) -> None:
    if not 0 <= tolerance < math.inf:
        raise InputError(f"the tolerance must be a finite amount of 0 or more, got {tolerance}.")


def rounding(scenario: Scenario) -> float:
    """Payoffs closer than this are equal, as far as a solver can tell."""
    game = scenario.game
    return ROUNDING * (game.highest_value if isinstance(game, Auction) else float(game.ranges.max()))


def _most_surplus(auction: Auction) -> float:
    """What the bidders keep if the highest value always wins at the lowest price."""
    levels = np.unique(np.concatenate([value.values for value in auction.distributions]))
    below = [(levels[:, None] >= value.values) @ np.array(value.probabilities) for value in auction.distributions]
    price = auction.reserve if auction.format == "second-price" else bid_at_least(auction, auction.reserve)
    return float(np.diff(np.prod(below, 0), prepend=0) @ np.maximum(levels - price, 0))
