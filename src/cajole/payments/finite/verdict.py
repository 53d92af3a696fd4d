"""Is a finite game stable: does no player gain by letting her agent pay others? The answer from solvers alone."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cajole import progress
from cajole.checks import as_count, as_list
from cajole.equilibria.finite.correlated import RobustCoarseCorrelated
from cajole.equilibria.finite.region import PayoffRegion, payoff_region
from cajole.errors import InputError, TooLargeError
from cajole.games.finite import FiniteGame
from cajole.games.game import Game
from cajole.payments.finite.bounds import PayerBounds, best_purchase, payer_bounds
from cajole.payments.finite.buying import is_resolved
from cajole.payments.finite.certificates import (
    FOR_SOME,
    STABLE,
    UNKNOWN,
    UNSTABLE,
    SomeLearnersWitness,
    Witness,
    checked_payers,
)
from cajole.payments.finite.guarantees import Guarantee, checked_cap, guarantee, without_offsets
from cajole.payments.finite.search import default_starts
from cajole.payments.finite.witnesses import WitnessSearch
from cajole.simulation.scenario import Scenario, as_scenario

MOST_POLICY_ENTRIES = 50_000_000
MOST_STARTS = 100_000
# Margins to fall back on, as shares of the payer's range of payoffs. The last is below the solver's accuracy.
FINER_MARGINS = (1e-4, 1e-5, 1e-6, 1e-8)


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """Whether a player of a finite game gains by paying the others, against all no-regret learners.

    Attributes:
        game: The payoff table. If it has an error, the verdict and the bounds hold for every table within it.
        cap: The most that one player may pay another at one profile, or None.
        payers: The names of those who may pay.
        verdict: "unstable" if, whichever no-regret learners play, some player has a policy that guarantees her more.
            "unstable-for-some-learners" if that holds for some of them. "stable" if no policy gives any player more
            than her worst equilibrium does. "unknown" if no gain was found, and none was ruled out.
        players: The bounds and the best policy of each player, in the game's order.
        witness: The proof of instability, if that is the verdict.
    """

    game: FiniteGame
    cap: float | None
    payers: tuple[str, ...]
    verdict: str
    players: Sequence[PayerBounds]
    witness: Witness | None

    def __repr__(self) -> str:
        remark = ", by selection" if self.needs_selection else ""
        return f"<Stability of {self.game!r}: {self.verdict}{remark}>"

    @property
    def needs_selection(self) -> bool:
        """Whether the gain needs learners that let the payments choose between equilibria."""
        return isinstance(self.witness, SomeLearnersWitness) and self.witness.selected is not None

    @property
    def intervals(self) -> np.ndarray:
        """A row for each player: her lowest and highest unpaid payoff, her guarantee and her upper bound."""
        return np.array([(each.low, each.high, each.guaranteed, each.upper_bound) for each in self.players])

    @property
    def leading_policy(self) -> Guarantee | None:
        """The policy that best shows the verdict: the one that gains its payer most. None if nobody pays."""

        def gain(player: PayerBounds) -> float:
            return player.guaranteed - (player.high if self.verdict == UNSTABLE else player.low)

        paying = [player for player in self.players if player.payments.any()]
        return max(paying, key=gain).policy if paying else None

    def summary(self) -> dict[str, Any]:
        """The verdict and each player's bounds, as `audit --json` prints them."""
        players = [
            {
                "name": player.name,
                "may_pay": player.may_pay,
                "guaranteed": player.guaranteed,
                "upper_bound": player.upper_bound,
                "optimal": player.is_optimal,
                "unpaid": [player.low, player.high],
                "pure_target_value": player.pure_value,
                "target": player.policy.target,
                "largest_payment": player.payments.max(),
                "largest_total_payment": player.payments.sum(axis=0).max(),
                "payments": player.payments,
            }
            for player in self.players
        ]
        return {"verdict": self.verdict, "needs_selection": self.needs_selection, "cap": self.cap, "players": players}


def stability(
    game: Game | Scenario,
    cap: float | None = None,
    starts: int | None = None,
    policies: Iterable[tuple[str, ArrayLike]] = (),
    *,
    payers: Sequence[str] | None = None,
) -> Stability:
    """Decide whether any player gains by being the only one to pay, whichever no-regret learners play.

    Args:
        game: A game that has a payoff table, or a scenario of one. As in `solve` and `audit`, a scenario's own
            payments are left out, and its `cap` and `payers` are the defaults.
        cap: The most that one player may pay another at one profile. By default there is no limit.
        starts: The effort of the search for mixed targets: 0 for none. The default suits the game's size.
        policies: More policies to try, as pairs of a payer's name and payments of the shape of the game's payoffs.
        payers: The names of those who may pay. By default, everyone.

    Returns:
        The verdict, with each player's bounds and best policy.

    Raises:
        InputError: If the game has no table, or is past the limits of the solvers.
        SolverError: If a linear program has no answer that can be trusted.
    """
    scenario = as_scenario(game)
    game = scenario.table(paid=False)
    cap = scenario.cap if cap is None else checked_cap(cap)
    payers = checked_payers(game, scenario.payers if payers is None else payers)
    starts = default_starts(game) if starts is None else as_count(starts, "starts", 0, MOST_STARTS)
    if len(game.shape) * game.payoffs.size > MOST_POLICY_ENTRIES:
        raise TooLargeError(f"a policy for each player would pass the limit of {MOST_POLICY_ENTRIES:,} payments.")
    centred, offsets = without_offsets(game)
    offers = [guarantee(centred, payer, payments) for payer, payments in _checked_pairs(policies)]
    equilibria = RobustCoarseCorrelated(centred, centred.error)
    players = []
    with progress.task("Bounding what payments can gain", len(game.shape)) as advance:
        for name in game.players:
            own_cap = cap if name in payers else 0
            own_offers = [offer for offer in offers if offer.payer == name]
            allowed = [offer for offer in own_offers if own_cap is None or offer.payments.max() <= own_cap]
            players.append(payer_bounds(equilibria, name, own_cap, starts).with_best_of(allowed))
            advance(1)

    witnesses = WitnessSearch(equilibria, cap)
    found = _with_margins_that_suffice(witnesses, Stability(centred, cap, payers, UNKNOWN, players, None))
    if found.verdict == UNKNOWN and starts and (witness := witnesses.by_selection(players)):
        found = replace(found, verdict=FOR_SOME, witness=witness)
    shifted = [player.shifted(offset) for player, offset in zip(found.players, offsets, strict=True)]
    return replace(found, game=game, players=shifted)


def region_of(found: Stability) -> PayoffRegion | None:
    """The payoffs of the unpaid equilibria, seen from the payer who gains most. None for a lone player."""
    if len(found.players) < 2:
        return None
    payer = found.leading_policy.payer if found.leading_policy else found.game.players[0]
    known = [optimum.distribution for player in found.players for optimum in (player.worst, player.best)]
    return payoff_region(found.game, payer, known)


def _checked_pairs(policies: Iterable[tuple[str, ArrayLike]]) -> list[list[Any]]:
    pairs = [as_list(pair, "each of the policies") for pair in as_list(policies, "the policies")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("give each of the policies as a pair of a payer's name and her payments.")
    return pairs


def _with_margins_that_suffice(witnesses: WitnessSearch, draft: Stability) -> Stability:
    """Margins cost money, so a thin gain may hide behind them. Use the widest that hide nothing."""

    def judged_at(margin: float) -> Stability:
        players = []
        for player in draft.players:
            cap = draft.cap if player.may_pay else 0
            purchase = best_purchase(draft.game, player.name, player.guaranteed, margin, cap)
            players.append(player.with_best_of([purchase]))
        return _judged(witnesses, replace(draft, players=players))

    found = _judged(witnesses, draft)
    if found.verdict in (UNSTABLE, STABLE):
        return found
    finest = judged_at(FINER_MARGINS[-1])
    if finest.verdict == found.verdict:
        return found
    return next(finer for finer in map(judged_at, FINER_MARGINS) if finer.verdict == finest.verdict)


def _judged(witnesses: WitnessSearch, draft: Stability) -> Stability:
    """`draft` with the strongest verdict that its players' bounds support."""
    if for_all := witnesses.for_all_learners(draft.players):
        return replace(draft, verdict=UNSTABLE, witness=for_all)
    if for_some := witnesses.for_some_learners(draft.players):
        return replace(draft, verdict=FOR_SOME, witness=for_some)
    payers = [player for player in draft.players if player.may_pay]
    is_stable = all(player.upper_bound <= most_without_gain(draft.game, player) for player in payers)
    return replace(draft, verdict=STABLE if is_stable else UNKNOWN)


def most_without_gain(game: FiniteGame, player: PayerBounds) -> float:
    """The highest upper bound that proves that the player gains nothing over her worst unpaid equilibrium."""
    index = game.index(player.name)
    if not is_resolved(game, index):
        return -math.inf
    # The upper bound includes the error of a payoff, and the lower one lacks it.
    least_gap = 0 if game.error is None else 2 * np.min(game.error[index])
    return float(player.low + least_gap + player.tolerance)
