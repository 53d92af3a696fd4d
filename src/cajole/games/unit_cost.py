"""A firm's unit cost, found from her profit alone.

Her profit is `(price - cost) * sales` less a fixed cost, and rivals act on it only through her sales. So her cost is
the price at which it does not matter what they do. For a firm that chooses its output, that is an output of 0.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from cajole.games.game import Game

RIVAL_SHARES = (1e-3, 0.03, 0.3, 1.0)
"""Where in their ranges the rivals stand. Most are low, since in a wide range all high prices sell nothing."""
DISTANCES = np.geomspace(1e-6, 1.0, 25)
"""How far above and below her lowest price a cost is looked for, as shares of her range or of that price."""
ROUNDING = 1e-9
"""Payoffs that differ by less than this share of their size are the same."""


def unit_cost(game: Game, player: int, stated: float | None = None) -> tuple[float, float]:
    """Her unit cost, and her payoff at that price, which is minus her fixed cost.

    In a game that has no such price, her lowest action stands in, with the least that it pays. A learner who takes it
    for her cost still ends at her best reply, by shorter steps.

    Args:
        game: A game in which she has one coordinate.
        player: Her position.
        stated: Her unit cost, if it is known.
    """
    lowest, span = (float(each[0]) for each in _range_of(game.sets[player]))
    rivals = [np.concatenate([_point(actions, share) for actions in game.sets]) for share in RIVAL_SHARES]

    def payoffs(price: float) -> np.ndarray:
        return np.array([_payoff(game, player, price, profile) for profile in rivals])

    # Only a market's formulas reach beyond the actions that can be played.
    if not game.continuous:
        return (lowest, _least(payoffs(lowest))) if stated is None else (stated, 0.0)
    cost = next(_costs(payoffs, lowest, span), lowest) if stated is None else stated
    return cost, _least(payoffs(cost))


def _costs(payoffs: Callable[[float], np.ndarray], lowest: float, span: float) -> Iterator[float]:
    """The prices at which all of her `payoffs`, one for each profile of the rivals, are the same."""
    from scipy.optimize import brentq

    def influence(price: float) -> float:
        first, *_, last = payoffs(price)
        return 0.0 if abs(last - first) <= ROUNDING * max(abs(first), abs(last)) else last - first

    # Zero is among the prices, and the gap above it is not bridged, since a demand curve may have a pole there.
    below = lowest - max(span, abs(lowest)) * DISTANCES
    prices = np.unique([*below, 0.0, *(abs(lowest) * DISTANCES), *(lowest + span * DISTANCES)])[::-1]
    signs = {price: np.sign(influence(price)) for price in prices}
    signed = [(price, sign) for price, sign in signs.items() if sign in (-1, 1)]
    candidates = [
        brentq(lambda price: np.nan_to_num(influence(price)), low, high, xtol=1e-3 * ROUNDING * (high - low))
        for (high, sign), (low, next_sign) in pairwise(signed)
        if sign != next_sign and not low < 0 < high
    ]
    typical = np.nanmax(np.abs([0.0, *payoffs(lowest + span / 2), *payoffs(lowest)]))
    positive = [price for price in candidates if price > 0]
    for price in [*positive, lowest, 0.0, *candidates]:
        if np.ptp(payoffs(price)) <= np.sqrt(ROUNDING) * typical:
            yield float(price)


def _range_of(actions: Any) -> tuple[np.ndarray, np.ndarray]:
    """A finite lowest action, and a finite width."""
    if actions.finite:
        return actions.lower, actions.upper - actions.lower
    return actions.project(actions.centre - actions.span / 2), actions.span


def _point(actions: Any, share: float) -> np.ndarray:
    if actions.finite:
        return actions.points[round(share * (actions.size - 1))]
    lowest, span = _range_of(actions)
    return actions.project(lowest + share * span)


def _payoff(game: Game, player: int, price: float, rivals: np.ndarray) -> float:
    """NaN where it has no value."""
    profile = rivals.copy()
    profile[game.slices[player]] = price
    try:
        with np.errstate(all="ignore"):
            if game.continuous:
                objectives = game.continuous.objectives(profile)
            else:
                _, objectives, _ = game.step(game.init(), game.sample_values(), profile)
    except (ArithmeticError, ValueError):
        return np.nan
    return -game.signs[player] * objectives[player] if np.isfinite(objectives[player]) else np.nan


def _least(payoffs: np.ndarray) -> float:
    return float(np.nanmin(payoffs)) if np.isfinite(payoffs).any() else 0.0
