"""The plans with which a search starts: those that theory expects most of, for victims who err more or less often."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cajole.deception.menus.payoffs import PairPayoffs
from cajole.deception.menus.plans import STEPS_IN_A_MENU, Channel, Plan, graded_replies
from cajole.deception.menus.theory import best_trigger, expected

BLURS = (0.01, 0.002, 0.05)
"""How roughly a victim is taken to tell her actions apart, as shares of the range of her payoffs. Likeliest first."""
MARGIN_IN_BLURS = 3
"""A choice with this margin is made twenty times as often as the runner-up."""
SLOPES = (math.inf, 1.0, 2.0, 0.0, 0.5)
SHARES = (1.0, 0.9, 0.7)
"""Replying in only some rounds mixes two answers. That breaks ties, as between the losing bids of an auction."""
GENEROSITIES, AMBITIONS, MATCHING_LIMITS = (0.5, 0.75, 1.0), (0.75, 0.5, 0.25), (0.4, 0.7)
"""The shares of the way at which `_rewards`, `_ambitious` and `_matching` put their actions."""


def proposals(channel: Channel, *, stale: bool = False, pick_trials: bool = False) -> list[Plan]:
    """Plans of every shape, the likeliest first.

    Args:
        channel: What the deceiver sees.
        stale: Whether that is not what the victim plays in this round, but only shows her habits.
        pick_trials: Whether to try answering the victims' trials alone.
    """
    pairs, several = zip(channel.pairs, channel.leaks, strict=True), len(channel.pairs) > 1
    by_victim = [list(_for_one(pair, leak.probability, stale, pick_trials, several)) for pair, leak in pairs]
    # The deceiver has one action for all, so the first victim's plan sets it, and the others give their targets.
    return [
        replace(plans[0], targets=tuple(each.targets[0] for each in plans)) for plans in zip(*by_victim, strict=True)
    ]


def foreseen_payoff(pair: PairPayoffs, probability: float) -> float:
    """About the most that the deceiver can get in a round from a victim who errs little."""
    blur = min(BLURS)
    plans = [*_triggers(pair, probability, blur), _best_reply(pair, probability, blur)]
    return max(_worth(pair, plan, probability, blur) for plan in plans)


def triggers(pair: PairPayoffs, probability: float) -> list[Plan]:
    """The best trigger for each blur at which there is one."""
    return [plan for blur in BLURS for plan in _triggers(pair, probability, blur, shares=(1.0,))]


def trigger_with_margin(channel: Channel, margin: float) -> Plan | None:
    """The best trigger that leaves one victim a choice by over `margin`. None for several victims, or if none does."""
    (pair, *others), (leak, *_) = channel.pairs, channel.leaks
    found = None if others else best_trigger(pair, leak.probability, margin)
    return Plan((found.target,), found.reward, found.otherwise) if found else None


def _for_one(pair: PairPayoffs, probability: float, stale: bool, pick_trials: bool, several: bool) -> Iterator[Plan]:
    """As many plans for any pair, and in the same order of shapes."""
    likeliest, *others = (_at_blur(pair, probability, blur) for blur in BLURS)
    generous = _generous(pair, likeliest[0].targets[0])
    if stale:
        yield _graded(pair, 0.0, probability, BLURS[0])
        yield from _matching(pair, likeliest[0].targets[0])
        yield from generous
    if pick_trials:
        yield _flattery(pair)
    yield from likeliest[:2]
    if several:
        yield from _ambitious(pair, likeliest[0].targets[0])
    yield from likeliest[2:]
    for plans in zip(*others, strict=True):
        yield from plans
    yield from generous


def _at_blur(pair: PairPayoffs, probability: float, blur: float) -> list[Plan]:
    answering = _best_reply(pair, probability, blur)
    trigger = max(
        _triggers(pair, probability, blur) or [answering], key=lambda each: _worth(pair, each, probability, blur)
    )
    return [trigger, answering, *(_graded(pair, slope, probability, blur) for slope in SLOPES)]


def _generous(pair: PairPayoffs, target: int) -> list[Plan]:
    """A victim whose trials go unanswered sees that straying pays, so only a large reward keeps her.

    With the largest reward and a slope of 1, the deceiver matches prices.
    """
    return [Plan((target,), reward, reward, slope) for slope in (1.0, math.inf) for reward in _rewards(pair, target)]


def _matching(pair: PairPayoffs, target: int) -> Iterator[Plan]:
    """She mirrors the victim's action, up to a limit between a price war and `target`. A near one is reached sooner."""
    at_war = pair.means[0][np.arange(len(pair.seen)), pair.punishments].argmax()
    for share in MATCHING_LIMITS:
        limit = round(at_war + share * (target - at_war))
        mirrored = round(limit * (len(pair.answers) - 1) / (len(pair.seen) - 1))
        yield Plan((limit,), mirrored, mirrored, slope=1.0)


def _rewards(pair: PairPayoffs, target: int) -> list[int]:
    """Answers to `target` between the deceiver's favourite and the victim's."""
    selfish, kindest = pair.best_replies[target], pair.means[0][target].argmax()
    return [round(selfish + share * (kindest - selfish)) for share in GENEROSITIES]


def _ambitious(pair: PairPayoffs, target: int) -> Iterator[Plan]:
    """Targets between `target` and the deceiver's favourite. Victims who move together go farther than one would."""
    favourite = pair.means[1].max(axis=1).argmax()
    for share in AMBITIONS:
        farther = round(target + share * (favourite - target))
        for reward in _rewards(pair, farther)[1:]:
            yield from (Plan((farther,), reward, reward, slope) for slope in (1.0, 2.0))


def _triggers(pair: PairPayoffs, probability: float, blur: float, shares: tuple[float, ...] = SHARES) -> list[Plan]:
    margin = MARGIN_IN_BLURS * blur * pair.spread
    found = {share: best_trigger(pair, share * probability, margin, _spread_over(pair.answers)) for share in shares}
    return [Plan((each.target,), each.reward, each.otherwise, share=share) for share, each in found.items() if each]


def _best_reply(pair: PairPayoffs, probability: float, blur: float) -> Plan:
    """She answers each action with what pays her best at once, which steers the victim too."""
    plans = [Plan((0,), None, otherwise, share=share) for share in SHARES for otherwise in _spread_over(pair.answers)]
    return max(plans, key=lambda plan: _worth(pair, plan, probability, blur))


def _graded(pair: PairPayoffs, slope: float, probability: float, blur: float) -> Plan:
    """The best target and reward for answers of this slope."""
    targets, rewards = (axis.ravel() for axis in np.meshgrid(_spread_over(pair.seen), _spread_over(pair.answers)))
    replies, actions = graded_replies(pair, targets, rewards, slope), np.arange(len(pair.seen))

    def means(payoffs: np.ndarray) -> np.ndarray:
        answered, unanswered = payoffs[:, actions, replies], payoffs[:, actions, rewards[:, None]]
        return np.swapaxes(probability * answered + (1 - probability) * unanswered, 0, 1)

    best = int(_chosen(pair, means(pair.victim), means(pair.deceiver), blur).argmax())
    return Plan((int(targets[best]),), int(rewards[best]), int(rewards[best]), slope)


def _flattery(pair: PairPayoffs) -> Plan:
    """Against a victim who learns only from trials: flatter the target when it is tried, and exploit it when not."""
    (victim, deceiver), actions = pair.means, np.arange(len(pair.seen))
    flattered = victim.max(axis=1) >= victim[actions, pair.punishments].max()
    target = int(np.where(flattered, deceiver.max(axis=1), -np.inf).argmax())
    return Plan((target,), int(victim[target].argmax()), int(pair.best_replies[target]), trials_only=True)


def _worth(pair: PairPayoffs, plan: Plan, probability: float, blur: float) -> float:
    """What a plan for one victim earns the deceiver in a round."""
    replies = plan.replies(pair, 0)
    seen = plan.share * probability
    estimates, payoffs = (expected(each, replies, plan.otherwise, seen) for each in (pair.victim, pair.deceiver))
    return float(_chosen(pair, estimates, payoffs, blur))


def _chosen(pair: PairPayoffs, estimates: np.ndarray, payoffs: np.ndarray, blur: float) -> np.ndarray:
    """The mean of `payoffs` under a logit choice by `estimates`. The last two axes of both are her type and action."""
    estimates = np.where(pair.is_open, estimates, -np.inf)
    weights = np.exp((estimates - estimates.max(axis=-1, keepdims=True)) / (blur * pair.spread))
    return ((weights * payoffs).sum(axis=-1) / weights.sum(axis=-1)) @ pair.chances


def _spread_over(actions: np.ndarray) -> list[int]:
    """Indices that cover a menu in steps between neighbouring plans."""
    return np.unique(np.linspace(0, len(actions) - 1, STEPS_IN_A_MENU + 1).round().astype(int)).tolist()
