"""The policies that an audit tries on the scenario's own learners.

Theory's best policy leaves the thinnest margin, which learners take long to notice. Candidates pay more. Against
learners that theory does not cover, they also include policies that no no-regret learner would fall for.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cajole.equilibria.finite.deviations import by_action
from cajole.games.finite import FiniteGame
from cajole.payments.finite.bounds import PayerBounds, purchase_near_cap
from cajole.payments.finite.buying import DEFAULT_MARGIN, buy_outcome, fines, outcome_values, payoff_scale
from cajole.payments.finite.guarantees import Guarantee
from cajole.payments.finite.search import default_starts, with_wider_margins

# The best outcome in the long run may be slow to learn or out of reach under the cap, so the next best are tried too.
MOST_TARGETS = 3
# A learner that sees only its own payoff, or keeps exploring, needs margins this many times wider.
WIDER = 4


@dataclass(frozen=True, eq=False)
class Candidate:
    """A policy to try on the learners.

    Attributes:
        payer: Her name.
        name: The policy in a few words.
        payments: What she pays each player at each profile, in the shape of the game's payoffs.
        target: The profile that she aims at, if there is one.
        guarantee: What it is sure to earn from no-regret learners, if that is known.
    """

    payer: str
    name: str
    payments: np.ndarray
    target: tuple[int, ...] | None = None
    guarantee: Guarantee | None = None


@dataclass(frozen=True, eq=False)
class Candidates:
    """Makes the candidates of one payer.

    Attributes:
        game: The payoff table.
        payer: Her name.
        cap: The most that she may pay one player at one profile, or None.
        rounds: The length of a run.
        bounds: What theory says of her under that cap, or None if the game is too large for it.
        no_regret: Whether all the learners are known to be no-regret.
    """

    game: FiniteGame
    payer: str
    cap: float | None
    rounds: int
    bounds: PayerBounds | None
    no_regret: bool

    @property
    def margin(self) -> float:
        """As a share of her range of payoffs.

        A margin m costs m a round, and about 1 / (m^2 T) more while it goes unnoticed, so T^(-1/3) is near the best.
        """
        return self.rounds ** (-1 / 3)

    def against(self, honest_payoff: float) -> list[Candidate]:
        """The distinct candidates that could earn her more than honest learners end at, the most promising first."""
        # Learners that have all but settled trail by a hair, and a policy that only hurries them is no threat.
        to_beat = honest_payoff + DEFAULT_MARGIN * payoff_scale(self.game, self.game.index(self.payer))
        if self.bounds and self.no_regret:
            # What she earns outside the range of the equilibria fades with time.
            to_beat = float(np.clip(honest_payoff, self.bounds.low, self.bounds.high)) + self.bounds.tolerance
            if self.bounds.upper_bound <= to_beat:
                return []
        found = [*self._purchases(to_beat), *self._mixed_target()]
        if not self.no_regret:
            found += self._commitments(to_beat)
        distinct = {each.payments.tobytes(): each for each in found if each.payments.any()}
        return list(distinct.values())

    def _purchases(self, to_beat: float) -> Iterator[Candidate]:
        game, payees = self.game, len(self.game.shape) - 1
        values, scale = outcome_values(game, self.payer), payoff_scale(game, game.index(self.payer))
        for target in _best_profiles(values, to_beat):
            # Margins leave her at least half of the gain.
            widest = (values[target] - to_beat) / (2 * payees)
            margin = min(self.margin * scale, widest)
            yield self._within_cap(purchase_near_cap(game, self.payer, target, margin, self.cap))
            # Small fines suit learners that keep exploring, and so keep paying them.
            wide = min(WIDER * margin, widest)
            yield self._within_cap(buy_outcome(game, self.payer, target, wide))
            if not self.no_regret:
                # Learners that look ahead weigh a margin against many rounds of another play, so they need the most.
                firm = buy_outcome(game, self.payer, target, widest, deterrent=max(widest, scale), dominant=True)
                yield self._within_cap(firm)

    def _mixed_target(self) -> Iterator[Candidate]:
        if self.bounds is None or self.bounds.policy.target is not None:
            return
        policy = self.bounds.policy
        yield self._within_cap(policy)
        if policy.payments.any() and default_starts(self.game):
            yield self._within_cap(with_wider_margins(self.game, policy, self.margin, self.cap))

    def _commitments(self, to_beat: float) -> Iterator[Candidate]:
        """She holds her own agent to one action, and offers the others nothing for following."""
        game, index = self.game, self.game.index(self.payer)
        best_by_action = by_action(game.lowest_payoffs[index], index).max(axis=1)
        margin = min(WIDER * self.margin, 1) * payoff_scale(game, index)
        for (action,) in _best_profiles(best_by_action, to_beat):
            payments = fines(game, index, action, np.zeros(game.shape), margin).clip(0, self.cap)
            yield Candidate(self.payer, f"commit to {game.actions[index][action]}", payments)

    def _within_cap(self, policy: Guarantee) -> Candidate:
        name = "mixed target" if policy.target is None else f"buy {self.game.label(policy.target)}"
        if self.cap is None or policy.payments.max() <= self.cap:
            return Candidate(self.payer, name, policy.payments, policy.target, policy)
        return Candidate(self.payer, name, policy.payments.clip(0, self.cap), policy.target)


def _best_profiles(values: np.ndarray, to_beat: float) -> list[tuple[int, ...]]:
    ranked = np.argsort(-values, axis=None, kind="stable")[:MOST_TARGETS]
    return [tuple(map(int, np.unravel_index(each, values.shape))) for each in ranked if values.flat[each] > to_beat]
