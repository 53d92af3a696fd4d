"""One player's prospects: what she gets unpaid, what payments can guarantee her, and what they cannot pass."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated, Optimum
from cajole.games.finite import FiniteGame
from cajole.payments.finite.buying import DEFAULT_MARGIN, buy_outcome, outcome_values, stake, tolerance
from cajole.payments.finite.guarantees import Ceiling, Guarantee, guarantee, upper_bound
from cajole.payments.finite.search import search_policy

MOST_TARGETS_UNDER_A_CAP = 8


@dataclass(frozen=True, eq=False)
class Prospects:
    """`worst` and `best` are her equilibria without payments, `policy` the best found, and `ceiling` gives U.

    `pure_value` is L, the most that buying a pure outcome approaches without a cap. `stake` is her range of payoffs,
    and `tolerance` the difference in her payoff that counts as none.
    """

    worst: Optimum
    best: Optimum
    policy: Guarantee
    ceiling: Ceiling
    pure_value: float
    stake: float
    tolerance: float

    @property
    def low(self) -> float:
        return self.worst.value

    @property
    def high(self) -> float:
        return max(self.best.value, self.low)

    @property
    def guaranteed(self) -> float:
        return self.policy.value

    @property
    def upper_bound(self) -> float:
        return max(self.ceiling.value, self.guaranteed)

    @property
    def payments(self) -> np.ndarray:
        return self.policy.payments

    @property
    def is_optimal(self) -> bool:
        """Whether no policy guarantees more, but for the margin that makes incentives strict."""
        margins = 0 if self.policy.target is None else (len(self.payments) - 1) * DEFAULT_MARGIN * self.stake
        return bool(self.upper_bound <= self.guaranteed + margins + self.tolerance)

    def offered(self, policies: Iterable[Guarantee | None]) -> "Prospects":
        """The same prospects with the best of her policy and these."""
        best = self.policy
        for policy in policies:
            if policy is not None and policy.value > best.value + self.tolerance:
                best = policy
        return replace(self, policy=best)

    def shifted(self, amount: float) -> "Prospects":
        """The same prospects in a game that gives her `amount` more at every profile."""
        parts = {name: getattr(self, name) for name in ("worst", "best", "policy", "ceiling")}
        moved = {name: replace(part, value=part.value + amount) for name, part in parts.items()}
        return replace(self, pure_value=self.pure_value + amount, **moved)


def prospects(equilibria: CoarseCorrelated, player: int, cap: float | None, starts: int) -> Prospects:
    """A player's bounds and best policy. The search runs only where a pure target leaves something to find."""
    game = equilibria.game
    worst, best = equilibria.minimize(game.payoffs[player]), equilibria.maximize(game.payoffs[player])
    unpaid = Guarantee(player, np.zeros(game.payoffs.shape), worst.value, worst.weights)
    pure_value = float(outcome_values(game, player).max())
    ceiling = upper_bound(game, player, cap)
    found = Prospects(worst, best, unpaid, ceiling, pure_value, stake(game, player), tolerance(game, player))
    found = found.offered([best_purchase(game, player, found.low + found.tolerance, DEFAULT_MARGIN, cap)])
    if starts and cap != 0 and not found.is_optimal:
        to_beat = max(found.guaranteed, pure_value) if cap is None else found.guaranteed
        found = found.offered([search_policy(game, player, found.ceiling.distribution, to_beat, starts, cap)])
    return found


def best_purchase(game: FiniteGame, payer: int, to_beat: float, margin: float, cap: float | None) -> Guarantee | None:
    """The best pure outcome to buy within the cap, if one is worth more than `to_beat`.

    `margin` is a share of the payer's range of payoffs; it shrinks where it would eat half of the gain.
    """
    if len(game.shape) < 2 or cap == 0:
        return None
    values, unit, best = outcome_values(game, payer), stake(game, payer), None
    for place in np.argsort(-values, axis=None, kind="stable")[: 1 if cap is None else MOST_TARGETS_UNDER_A_CAP]:
        if (gain := values.flat[place] - to_beat) <= 0:
            break
        target = [int(action) for action in np.unravel_index(place, game.shape)]
        inducement = min(margin * unit, gain / (2 * len(game.shape) - 2), unit / 2)
        for deterrent in (unit / 2, max(inducement, unit / 20), inducement):
            policy = buy_outcome(game, payer, target, inducement, deterrent=deterrent)
            if cap is None or policy.payments.max() <= cap:
                break
        else:
            policy = guarantee(game, payer, policy.payments.clip(0, cap))
        if policy.value > to_beat:
            best, to_beat = policy, policy.value
    return best
