"""Whether a profile of policies is an equilibrium among all policies: the best switch found, and a bound on any."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cajole.auditing.trials import Trials
from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.deviations import FixedDeviations
from cajole.equilibria.finite.linear import maximize
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.game import Game
from cajole.games.payment import Payment, Transfer, profiles_of
from cajole.payments.auctions.rivalry import by_strength
from cajole.payments.families import NOTHING, Policy, list_of
from cajole.payments.finite.guarantees import upper_bound
from cajole.payments.payers.game import Menus, Outcome, Outcomes, check_tolerance, listed, rounding
from cajole.payments.profiles import (
    as_array,
    as_scenario,
    offers_of,
    payments_of,
    refund_policy,
    stated_profile,
    switched,
)
from cajole.payments.race import FINAL_RUNS, race_on
from cajole.payments.search import checked_trials
from cajole.payments.tuning import default_families
from cajole.results import Result
from cajole.simulation.scenario import Scenario

MOST_ENTRIES_BOUNDED = 5_000_000
MOST_PROFILES_COUNTERED = 4_000_000
CUTS = 5
# Bidders below the top two, who may be many, get this share of the trials.
OUTSIDER_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Deviation:
    """One player's best switch found. `before` and `after` are ranges of her payoff.

    No policy within the cap gains her more than `most_gain`, with any no-regret learners; infinity if unknown.
    """

    policy: Policy
    before: np.ndarray
    after: np.ndarray
    most_gain: float

    @property
    def sure_gain(self) -> float:
        return float(self.after[0] - self.before[1])


@dataclass(frozen=True, eq=False, repr=False)
class Deviations(Result):
    """Each player's best switch from `profile`."""

    kind = "payers_deviations"

    scenario: Scenario
    profile: Sequence[Policy]
    by: str
    tolerance: float
    players: Sequence[Deviation]

    @property
    def verdict(self) -> str:
        """One of "not-an-equilibrium", "equilibrium" (proved, within the tolerance) and "unknown"."""
        allowed = self.tolerance + rounding(self.scenario)
        if any(player.sure_gain > allowed for player in self.players):
            return "not-an-equilibrium"
        bounds_apply = self.by == "cce" or all(learner.no_regret for learner in self.scenario.learners)
        is_proved = bounds_apply and all(player.most_gain <= allowed for player in self.players)
        return "equilibrium" if is_proved else "unknown"

    def summary(self) -> dict[str, Any]:
        players = [{**vars(player), "policy": player.policy.name} for player in self.players]
        return {"verdict": self.verdict, "by": self.by, "tolerance": self.tolerance, "players": players}


def best_deviations(
    scenario: Scenario | Game,
    profile: Sequence[Policy] | None = None,
    menus: Menus | None = None,
    *,
    by: str = "simulation",
    tolerance: float = 0.0,
    trials: int | None = None,
    hardware: Hardware = Hardware(),
) -> Deviations:
    """Look for each player's best switch from `profile`, which defaults to the scenario's payments.

    She tries her entry of `menus`, refunds, counter-payments, and `trials` members of the default families. By
    "cce" a switch is worth what it guarantees; by "simulation" it is chosen and measured on different random numbers.
    """
    scenario = as_scenario(scenario)
    check_tolerance(tolerance)
    trials = checked_trials(scenario, trials)
    profile = stated_profile(scenario) if profile is None else list_of(Policy, profile, "a Policy(name, payments)")
    offered = listed(scenario, menus or [[]] * len(scenario.game.shape))
    measured = Outcomes(scenario, by, hardware)
    seed = Trials(scenario, hardware).search_seed()
    searched = Outcomes(replace(scenario, seed=seed, runs=FINAL_RUNS, record=None), by, hardware)
    outsiders = by_strength(scenario.game)[2:] if isinstance(scenario.game, Auction) else []
    now, players = measured(profile), []

    def worth(player: int, policy: Policy) -> float:
        return float(searched(switched(profile, player, policy)).payoffs[player, 0])

    for player in range(len(profile)):
        passive = replace(scenario, payments=payments_of(scenario, switched(profile, player, NOTHING)))
        effort = math.ceil(trials * OUTSIDER_SHARE) if player in outsiders else trials
        own = race_on(default_families(passive, player), partial(worth, player), effort)
        back = refund_policy(scenario, profile, player, "refund everything")
        own += [Policy(f"{back.name}, and {policy.name}", [*back.payments, *policy.payments]) for policy in own]
        candidates = [profile[player], NOTHING, back, *own, *offered[player]]
        best = max(itertools.chain(candidates, _counters(scenario, profile, player, now)), key=partial(worth, player))
        after = measured(switched(profile, player, best)).payoffs[player]
        players.append(Deviation(best, now.payoffs[player], after, _most_gain(scenario, profile, passive, player)))
    return Deviations(scenario, profile, by, tolerance, players)


def _counters(scenario: Scenario, profile: Sequence[Policy], player: int, now: Outcome) -> Iterator[Policy]:
    """Turn a payer's commitment against her.

    A payer holds her agent to one action by fining the others. The payee can refund some of those fines, and hold her
    own agent to an action that makes the payer's choice a poor one.
    """
    game = scenario.game
    for (payer, payee), offer in offers_of(scenario, profile).items():
        if payee != player:
            continue
        transfer, name = Transfer(Payment(payer + 1, payee + 1, offer), game, scenario.parameters), game.players[payer]
        if math.prod(game.shape[reader] for reader in transfer.players) > MOST_PROFILES_COUNTERED:
            continue
        largest = transfer.amounts(profiles_of(game.shape, transfer.players)).max()
        fine = float(largest if scenario.cap is None else scenario.cap)
        held = int(now.marginals[payer].argmax())
        refunds = {f"unless she plays {_label(game, payer, held)}": _test(game, payer, "!=", held)}
        for cut in _spread(game.shape[payer])[1:-1]:
            refunds[f"when she plays below {_label(game, payer, cut)}"] = _test(game, payer, "<", cut)
        for when, test in refunds.items():
            part = f"({offer}) * {test}" if isinstance(offer, str) else offer * as_array(scenario, payer, payee, test)
            back = Payment(payee + 1, payer + 1, part)
            yield Policy(f"refund {name} {when}", [back])
            for action in _spread(game.shape[payee]):
                binding = f"{fine!r} * {_test(game, payer, '==', held)} * {_test(game, payee, '!=', action)}"
                answer = f"answer {_label(game, payer, held)} with {_label(game, payee, action)}"
                yield Policy(f"refund {name} {when}, and {answer}", [back, Payment(payee + 1, payer + 1, binding)])


def _test(game: Any, player: int, comparison: str, action: int) -> str:
    """The formula that compares what a player does with one of her actions."""
    if isinstance(game, Auction):
        return f"(b{player + 1} {comparison} {float(game.bids[player][action])!r})"
    return f"(a{player + 1} {comparison} {action})"


def _spread(count: int) -> list[int]:
    """A few of `count` actions, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, CUTS).round()).astype(int).tolist()


def _label(game: Any, player: int, action: int) -> str:
    return f"{game.bids[player][action]:g}" if isinstance(game, Auction) else game.actions[player][action]


def _most_gain(scenario: Scenario, profile: Sequence[Policy], passive: Scenario, player: int) -> float:
    game = scenario.game
    entries = math.prod(game.shape) * 2 ** (len(game.shape) - 1) * sum(game.shape)
    if entries > MOST_ENTRIES_BOUNDED or (isinstance(game, Auction) and game.has_random_values):
        return math.inf
    table = replace(scenario, payments=payments_of(scenario, profile)).table()
    least = CoarseCorrelated(table).minimize(table.payoffs[player]).value
    return payoff_ceiling(passive.table(), player, scenario.cap) - least


def payoff_ceiling(game: FiniteGame, payer: int, cap: float | None) -> float:
    """The most that the player of index `payer` can earn with any payments of at most `cap`, against no-regret play.

    What a payee gains by always playing one action must be covered by what she is paid when she plays another. Under a
    cap, a payment is a mixture of nothing and the cap, so the unknowns are the chances of each profile together with
    each set of players who are paid in full there.
    """
    if cap is None:
        return upper_bound(game, game.players[payer]).value
    unit, size, top = float(game.ranges.max()) or 1.0, math.prod(game.shape), game.payoffs[payer].max()
    deviations = FixedDeviations(game.payoffs / unit)
    rows = np.flatnonzero(deviations.owners != payer)
    owners, gains = deviations.owners[rows], deviations.block(rows, np.arange(size))
    elsewhere = np.indices(game.shape).reshape(-1, size)[owners] != (rows - deviations.starts[owners])[:, None]
    paid = [cap / unit * np.insert(each, payer, 0) for each in itertools.product([0, 1], repeat=len(game.shape) - 1)]
    regrets = np.hstack([gains - amounts[owners, None] * elsewhere for amounts in paid])
    costs = np.concatenate([(game.payoffs[payer].ravel() - top) / unit - amounts.sum() for amounts in paid])
    matrix, is_total = np.vstack([np.ones(len(costs)), regrets]), np.arange(1 + len(rows)) == 0
    return float(top + unit * maximize(costs, matrix, np.where(is_total, 1, -np.inf), 1.0 * is_total).value)
