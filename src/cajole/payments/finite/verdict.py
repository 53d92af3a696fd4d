"""Is a finite game stable: does no player gain by letting her agent pay others? The answer from solvers alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole import progress
from cajole.equilibria.finite.correlated import CoarseCorrelated, Optimum, TooLargeError
from cajole.equilibria.finite.linear import maximize
from cajole.errors import SolverError
from cajole.games.finite import FiniteGame
from cajole.payments.finite.buying import TOLERANCE
from cajole.payments.finite.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE
from cajole.payments.finite.guarantees import checked_cap, grounded, guarantee
from cajole.payments.finite.prospects import Prospects, best_purchase, prospects
from cajole.payments.finite.search import default_starts, search_selection

MOST_POLICY_ENTRIES = 50_000_000
MOST_CUTS = 500
FINER_MARGINS = (1e-4, 1e-5, 1e-6, 1e-8)


@dataclass(frozen=True, eq=False)
class Everywhere:
    """Proof that in every equilibrium someone trails her guarantee: weighted by `shares`, the players do on average."""

    shares: np.ndarray
    best: Optimum


@dataclass(frozen=True, eq=False)
class Somewhere:
    """Proof that `player` gains if the learners would end at her worst equilibrium.

    Without `selected`, her guarantee is higher. With it, only that equilibrium of the game with `payments` is.
    """

    player: int
    payments: np.ndarray | None = None
    selected: Optimum | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """A verdict, each player's prospects, and the witness of instability if there is one."""

    game: FiniteGame
    cap: float | None
    verdict: str
    players: Sequence[Prospects]
    witness: Everywhere | Somewhere | None

    def __repr__(self) -> str:
        return f"<Stability of {self.game!r}: {self.verdict}{', by selection' * self.needs_selection}>"

    @property
    def needs_selection(self) -> bool:
        """Whether the gain needs learners that let the payments choose between equilibria."""
        return isinstance(self.witness, Somewhere) and self.witness.selected is not None

    def summary(self) -> dict[str, Any]:
        players = [
            {
                "name": name,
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
            for name, player in zip(self.game.players, self.players, strict=True)
        ]
        return {"verdict": self.verdict, "needs_selection": self.needs_selection, "cap": self.cap, "players": players}


def stability(
    game: FiniteGame, cap: float | None = None, starts: int | None = None, policies: Iterable[tuple[int, Any]] = ()
) -> Stability:
    """The four-way verdict when no player may pay another more than `cap` at any profile.

    - `unstable`: whichever no-regret learners play, some player has a policy that guarantees her more.
    - `unstable-for-some-learners`: that holds for some of them, or (`needs_selection`) can if payments steer them.
    - `stable`: no policy gives any player more than her worst equilibrium does.
    - `unknown`: no gain was found, and none was ruled out.

    `starts` sets the effort of the search for mixed targets (0 for none). `policies` are more (payer, payments) to try.
    """
    cap = checked_cap(cap)
    if len(game.shape) * game.payoffs.size > MOST_POLICY_ENTRIES:
        raise TooLargeError(f"a policy for each player would pass the limit of {MOST_POLICY_ENTRIES:,} payments.")
    base, levels = grounded(game)
    equilibria = CoarseCorrelated(base)
    starts = default_starts(game) if starts is None else starts
    players = []
    with progress.task("Bounding what payments can gain", len(game.shape)) as advance:
        for player in range(len(game.shape)):
            players.append(prospects(equilibria, player, cap, starts))
            advance(1)
    for payer, payments in policies:
        offer = guarantee(base, payer, payments)
        if cap is None or offer.payments.max() <= cap:
            players[offer.payer] = players[offer.payer].offered([offer])
    found = _with_margins_that_suffice(equilibria, players, cap)
    if found.verdict == UNKNOWN and starts and (witness := _selection(base, players, cap)):
        found = replace(found, verdict=FOR_SOME, witness=witness)
    shifted = [player.shifted(level) for player, level in zip(found.players, levels, strict=True)]
    return replace(found, game=game, players=shifted)


def _with_margins_that_suffice(equilibria: CoarseCorrelated, players: list[Prospects], cap: float | None) -> Stability:
    """Margins cost money, so a thin gain may hide behind them. Use the widest that hide nothing."""

    def judged(margin: float) -> Stability:
        offers = [best_purchase(equilibria.game, i, each.guaranteed, margin, cap) for i, each in enumerate(players)]
        return _judge(equilibria, [each.offered([offer]) for each, offer in zip(players, offers, strict=True)], cap)

    found = _judge(equilibria, players, cap)
    if found.verdict in (UNSTABLE, STABLE) or (finest := judged(FINER_MARGINS[-1]).verdict) == found.verdict:
        return found
    return next(finer for finer in map(judged, FINER_MARGINS) if finer.verdict == finest)


def _judge(equilibria: CoarseCorrelated, players: list[Prospects], cap: float | None) -> Stability:
    game = equilibria.game
    gains = np.array([(player.guaranteed - player.low) / player.tolerance for player in players])
    spreads = np.array([(player.high - player.low) / player.tolerance for player in players])
    witness: Everywhere | Somewhere | None = None
    if cap == 0:
        # Without any payment there is nothing for learners to tell their equilibria apart by, either.
        return Stability(game, cap, STABLE, players, None)
    if gains.max() > 1:
        witness = _everywhere(equilibria, players) or Somewhere(int(gains.argmax()))
    elif spreads.max() > 1:
        player = int(spreads.argmax())
        witness = Somewhere(player, np.zeros(game.payoffs.shape), players[player].best)
    if witness:
        return Stability(game, cap, UNSTABLE if isinstance(witness, Everywhere) else FOR_SOME, players, witness)
    closed = all(player.upper_bound <= player.low + player.tolerance for player in players)
    # Beside a vast payoff, the tolerance could swallow all the ordinary ones, and a gain among them with it.
    closed = closed and all(
        player.tolerance < 1e-2 * ordinary or not ordinary
        for player, ordinary in zip(players, game.ordinary_ranges, strict=True)
    )
    return Stability(game, cap, STABLE if closed else UNKNOWN, players, None)


def _everywhere(equilibria: CoarseCorrelated, players: list[Prospects]) -> Everywhere | None:
    """Decide whether some equilibrium gives every player her guarantee, by cutting planes on the players' shares."""
    game, count = equilibria.game, len(players)
    units = np.array([player.tolerance / TOLERANCE for player in players])
    guaranteed = np.array([player.guaranteed for player in players])
    clear = (guaranteed - [player.high for player in players]) / units
    if clear.max() > TOLERANCE:
        return Everywhere(np.eye(count)[clear.argmax()], players[clear.argmax()].best)
    surpluses = [(game.expected(player.best.distribution) - guaranteed) / units for player in players]
    for _ in range(MOST_CUTS):
        # The shares under which the equilibria met so far fall furthest short.
        matrix = np.block([[np.array(surpluses), np.ones((len(surpluses), 1))], [np.ones(count), 0]])
        bounds = [-np.inf] * len(surpluses) + [1], [0] * len(surpluses) + [1]
        cut = maximize([0] * count + [1], matrix, *bounds, [0] * count + [-np.inf])
        if cut.value <= 2 * TOLERANCE:
            return None
        shares = np.maximum(cut.point[:count], 0) / units
        best = equilibria.maximize(np.tensordot(shares, game.payoffs, 1))
        if best.value - shares @ guaranteed < -TOLERANCE:
            return Everywhere(shares, best)
        surpluses.append((game.expected(best.distribution) - guaranteed) / units)
    raise SolverError("the test of all equilibria against the guarantees did not settle.")


def _selection(game: FiniteGame, players: list[Prospects], cap: float | None) -> Somewhere | None:
    for payer, player in enumerate(players):
        if player.upper_bound > player.low + player.tolerance:
            for share in (1, 0.5, 0.1):
                guide = share * player.ceiling.distribution + (1 - share) * player.best.distribution
                found = search_selection(game, payer, guide, cap)
                if found and found[1].value > player.low + 1e3 * player.tolerance:
                    return Somewhere(payer, *found)
    return None
