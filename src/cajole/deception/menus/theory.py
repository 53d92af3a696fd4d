"""Where a reply table leads a victim who tries every action for ever, and judges each by its mean payoff.

The deceiver sees the victim's action a with probability p and plays r(a), and otherwise plays b0. The victim's estimate
of a then tends to p u(a, r(a)) + (1 - p) u(a, b0), and she ends at the highest. So the deceiver picks a *target*,
answers it with a *reward*, and answers all else with what is worst for the victim. Such a table is a *trigger*.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cajole.auditing.estimate import ROUNDING
from cajole.deception.menus.payoffs import PairPayoffs
from cajole.learners.learner import Learner


@dataclass(frozen=True, eq=False)
class Steering:
    """A reply table, and where it leads. Actions are positions on the menus.

    Attributes:
        replies: The deceiver's answer to each action of the victim.
        otherwise: Her action in the rounds that she does not intercept.
        probability: Of intercepting a round.
        target: The action at which the victim ends.
        margin: By how much the victim's estimate of the target beats that of any other action. 0 for a tie.
        deceiver_payoff: What the deceiver gets in a round there. It leaves out the cost of punishing.
        victim_payoff: The same for the victim.
        threshold: The probability above which this table holds the victim at the target. None if a perfect leak fails.
    """

    replies: np.ndarray
    otherwise: int
    probability: float
    target: int
    margin: float
    deceiver_payoff: float
    victim_payoff: float
    threshold: float | None

    @property
    def reward(self) -> int:
        """The answer to the target."""
        return int(self.replies[self.target])


def is_covered(learner: Learner) -> bool:
    """Whether `learner` is known to judge each action by what it paid at once, as this theory assumes."""
    return bool(learner.explores) and not learner.farsighted


def steering_by(pair: PairPayoffs, replies: np.ndarray, otherwise: int, probability: float) -> Steering:
    """Where the table of `replies` and `otherwise` leads, when rounds are intercepted with `probability`."""
    victim, deceiver = pair.means
    estimates = expected(victim, replies, otherwise, probability)
    target = int(estimates.argmax())
    margin = estimates[target] - np.delete(estimates, target).max(initial=-np.inf)
    return Steering(
        replies=replies,
        otherwise=otherwise,
        probability=probability,
        target=target,
        margin=float(margin) if margin > ROUNDING * pair.spread else 0.0,
        deceiver_payoff=float(expected(deceiver, replies, otherwise, probability)[target]),
        victim_payoff=float(estimates[target]),
        threshold=threshold_of(pair, replies, otherwise, target),
    )


def expected(payoffs: np.ndarray, replies: np.ndarray, otherwise: int, probability: float) -> np.ndarray:
    """The mean payoff at each action of the victim. `payoffs` ends with the axes of her action and the deceiver's."""
    answered = payoffs[..., np.arange(len(replies)), replies]
    return probability * answered + (1 - probability) * payoffs[..., otherwise]


def threshold_of(pair: PairPayoffs, replies: np.ndarray, otherwise: int, target: int) -> float | None:
    """The probability of interception above which `target` is the victim's strict choice. None if 1 is not enough."""
    unseen, seen = (expected(pair.means[0], replies, otherwise, probability) for probability in (0.0, 1.0))
    temptations, deterrents = np.delete(unseen - unseen[target], target), np.delete(seen[target] - seen, target)
    if (deterrents <= ROUNDING * pair.spread).any():
        return None
    temptations = np.maximum(temptations, 0.0)
    return float((temptations / (temptations + deterrents)).max(initial=0.0))


def best_trigger(
    pair: PairPayoffs, probability: float, margin: float = 0.0, otherwises: Sequence[int] | None = None
) -> Steering | None:
    """The table that earns the deceiver most, among all that make one action the victim's choice by over `margin`.

    At probability 0 this is Stackelberg's commitment. At 1 the victim need only get more than her pure maxmin over the
    other actions, since the deceiver moves second.

    Args:
        pair: The payoffs.
        probability: Of intercepting a round.
        margin: In the victim's payoff.
        otherwises: The actions among which the deceiver picks hers for the other rounds. By default, all.

    Returns:
        None if no table leaves the victim so clear a choice.
    """
    victim, deceiver = pair.means
    punished, most, best = victim.min(axis=1), -np.inf, None
    if probability == 1:
        otherwises = [0]  # It is never played.
    for otherwise in otherwises or range(victim.shape[1]):
        unseen = (1 - probability) * victim[:, otherwise]
        bars = _highest_of_others(probability * punished + unseen) + margin + ROUNDING * pair.spread
        holds = probability * victim + unseen[:, None] > bars[:, None]
        payoffs = np.where(holds, probability * deceiver + (1 - probability) * deceiver[:, otherwise, None], -np.inf)
        target, reward = divmod(int(payoffs.argmax()), payoffs.shape[1])
        if payoffs[target, reward] > most:
            most, best = payoffs[target, reward], (target, reward, otherwise)
    if best is None:
        return None
    target, reward, otherwise = best
    replies = pair.punishments.copy()
    replies[target] = otherwise if probability == 0 else reward
    return steering_by(pair, replies, reward if probability == 1 else otherwise, probability)


def _highest_of_others(values: np.ndarray) -> np.ndarray:
    """For each entry, the highest of all the rest."""
    first = int(values.argmax())
    highest = np.full(len(values), values[first])
    highest[first] = np.delete(values, first).max(initial=-np.inf)
    return highest


def is_beyond_reach(payoffs: np.ndarray, error: np.ndarray | float = 0.0) -> bool:
    """Whether no play of others changes which action is best for a victim with these `payoffs`, by her action first.

    That is so if they do not depend on the others at all, or if one action at its worst beats the rest at their best.
    It must hold for all payoffs within the `error`.
    """
    others = tuple(range(1, payoffs.ndim))
    lowest, highest = (payoffs - error).min(axis=others), (payoffs + error).max(axis=others)
    return bool((lowest == highest).all() or (lowest > _highest_of_others(highest)).any())
