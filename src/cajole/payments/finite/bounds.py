"""One player's bounds: what she gets unpaid, what payments can guarantee her, and what they cannot pass."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.optimum import Optimum
from cajole.games.finite import FiniteGame, Profile
from cajole.payments.finite.buying import DEFAULT_MARGIN, buy_outcome, outcome_values, payoff_scale, tolerance
from cajole.payments.finite.guarantees import Guarantee, UpperBound, guarantee, upper_bound
from cajole.payments.finite.search import search_policy

# The best target may need more than the cap, and then each further one costs a linear program.
MOST_TARGETS_UNDER_A_CAP = 8
# Deterrents, as shares of the payer's range of payoffs. The first that fits under the cap is used, since a large one
# is learned soonest.
DETERRENTS = (1 / 2, 1 / 20, 0)


@dataclass(frozen=True, eq=False)
class PayerBounds:
    """What one player can earn in a round, in the long run, against all no-regret learners.

    Attributes:
        name: Her name.
        may_pay: Whether she may pay anything. If not, her bounds are her unpaid ones.
        worst: Her worst equilibrium without payments.
        best: Her best equilibrium without payments.
        policy: The best policy found, which may be to pay nothing.
        bound: What no policy of hers can pass, with its proof.
        pure_value: The most that buying a pure outcome would approach without a cap.
        scale: Her range of payoffs.
        tolerance: The difference in her payoff that counts as none.
    """

    name: str
    may_pay: bool
    worst: Optimum
    best: Optimum
    policy: Guarantee
    bound: UpperBound
    pure_value: float
    scale: float
    tolerance: float

    @property
    def low(self) -> float:
        """Her lowest payoff without payments."""
        return self.worst.value

    @property
    def high(self) -> float:
        """Her highest payoff without payments."""
        return max(self.best.value, self.low)

    @property
    def guaranteed(self) -> float:
        """What her policy is sure to earn her."""
        return self.policy.value

    @property
    def upper_bound(self) -> float:
        """What no policy of hers can pass."""
        return max(self.bound.value, self.guaranteed)

    @property
    def payments(self) -> np.ndarray:
        """What her policy pays each player at each profile, in the shape of the game's payoffs."""
        return self.policy.payments

    @property
    def is_optimal(self) -> bool:
        """Whether no policy guarantees more, but for the margin that makes incentives strict."""
        payees = len(self.payments) - 1
        margins = 0 if self.policy.target is None else payees * DEFAULT_MARGIN * self.scale
        return bool(self.upper_bound <= self.guaranteed + margins + self.tolerance)

    def with_best_of(self, policies: Iterable[Guarantee | None]) -> "PayerBounds":
        """The same bounds with the best of her policy and these."""
        best = self.policy
        for policy in policies:
            if policy is not None and policy.value > best.value + self.tolerance:
                best = policy
        return replace(self, policy=best)

    def shifted(self, amount: float) -> "PayerBounds":
        """The same bounds in a game that gives her `amount` more at every profile."""
        return replace(
            self,
            worst=replace(self.worst, value=self.worst.value + amount),
            best=replace(self.best, value=self.best.value + amount),
            policy=replace(self.policy, value=self.policy.value + amount),
            bound=replace(self.bound, value=self.bound.value + amount),
            pure_value=self.pure_value + amount,
        )


def payer_bounds(equilibria: CoarseCorrelated, payer: str, cap: float | None, starts: int) -> PayerBounds:
    """A player's bounds and best policy. The search runs only where a pure target leaves something to find."""
    game = equilibria.game
    index = game.index(payer)
    worst, best = equilibria.minimize(game.lowest_payoffs[index]), equilibria.maximize(game.highest_payoffs[index])
    bounds = PayerBounds(
        name=payer,
        may_pay=cap != 0,
        worst=worst,
        best=best,
        policy=Guarantee(payer, np.zeros(game.payoffs.shape), worst.value, worst.weights),
        bound=UpperBound(**vars(best), by_cap=True) if cap == 0 else upper_bound(game, payer, cap),
        pure_value=float(outcome_values(game, payer).max()),
        scale=payoff_scale(game, index),
        tolerance=tolerance(game, index),
    )
    bounds = bounds.with_best_of([best_purchase(game, payer, bounds.low + bounds.tolerance, DEFAULT_MARGIN, cap)])
    if starts and bounds.may_pay and not bounds.is_optimal:
        to_beat = max(bounds.guaranteed, bounds.pure_value) if cap is None else bounds.guaranteed
        bounds = bounds.with_best_of([search_policy(game, index, bounds.bound.distribution, to_beat, starts, cap)])
    return bounds


def best_purchase(game: FiniteGame, payer: str, to_beat: float, margin: float, cap: float | None) -> Guarantee | None:
    """The best pure outcome to buy within the cap, if one is worth more than `to_beat`.

    `margin` is a share of the payer's range of payoffs; it shrinks where it would eat half of the gain.
    """
    payees = len(game.shape) - 1
    if not payees or cap == 0:
        return None
    values, scale = outcome_values(game, payer), payoff_scale(game, game.index(payer))
    ranked = np.argsort(-values, axis=None, kind="stable")
    best = None
    most_targets = 1 if cap is None else MOST_TARGETS_UNDER_A_CAP
    for profile in ranked[:most_targets]:
        gain = values.flat[profile] - to_beat
        if gain <= 0:
            break
        target = [int(action) for action in np.unravel_index(profile, game.shape)]
        inducement = min(margin * scale, gain / (2 * payees), DETERRENTS[0] * scale)
        policy = purchase_near_cap(game, payer, target, inducement, cap)
        if cap is not None and policy.payments.max() > cap:
            # Cut at the cap, the payments may no longer buy the target.
            policy = guarantee(game, payer, policy.payments.clip(0, cap))
        if policy.value > to_beat:
            best, to_beat = policy, policy.value
    return best


def purchase_near_cap(game: FiniteGame, payer: str, target: Profile, margin: float, cap: float | None) -> Guarantee:
    """The purchase with the largest deterrent that fits under the cap or, if none does, with the least."""
    scale = payoff_scale(game, game.index(payer))
    for deterrent in DETERRENTS:
        policy = buy_outcome(game, payer, target, margin, deterrent=max(margin, deterrent * scale))
        if cap is None or policy.payments.max() <= cap:
            break
    return policy
