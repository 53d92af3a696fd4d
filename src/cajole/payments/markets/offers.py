"""The offers by which a payer buys a target. They read only actions, so they suit any game and any learner.

Each payee gets a price at the target, which makes good her regret. A bandit gets it for playing exactly that. A
learner who only feels slopes gets the slope that makes the target her resting place. The payer's own
learner is held in the same way, by fines that go to the payees.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cajole.checks import MOST_MAGNITUDE
from cajole.games.payment import Payment
from cajole.payments.markets.market import Market
from cajole.payments.markets.payer import Payer
from cajole.payments.markets.targets import Targets

DIGITS = 6
"""Of the numbers in a formula. A length is at least a tenth of its action, so rounding moves no target noticeably."""

Term = tuple[float, str]
"""A number, and the text that it multiplies, if any."""


class Terms(NamedTuple):
    """How generously a purchase is made. These are what a search tunes to the learners.

    A slope that is paid only near the target would never be felt from honest play. So while the payer's own learner is
    still on its way, the payees get more. That also hurries her learner, and costs nothing once it has arrived.

    Attributes:
        margin: What is added to each price, as a share of it. On a menu it is a share of the payer's gain.
        penalty: How fast fines grow as her learner strays: in its payoff's own curvature or, on a menu, in her gain.
        advance: What a payee gets where the learners start, at the least, as a share of her price.
        extra_slope: By what share the slope of a payee's reward is steeper there.
        taper: The last share of her learner's way, over which those two fade out.
    """

    margin: float
    penalty: float
    advance: float = 0.0
    extra_slope: float = 0.0
    taper: float = 1.0


@dataclass(frozen=True, eq=False)
class Offer:
    """The purchase of one target on given terms, as a formula for each payee.

    Attributes:
        payer: The payer and her payees.
        target: The one target.
        gain: What she hopes to gain in a round.
        terms: How she buys it.
        cap: The most that one payee gets in a round, or None.
    """

    payer: Payer
    target: Targets
    gain: float
    terms: Terms
    cap: float | None

    @property
    def profile(self) -> np.ndarray:
        """Where she steers play to."""
        return self.target.profiles[0]

    def payments(self, *, padded: bool = False) -> list[Payment]:
        """The payments.

        Args:
            padded: Whether to write out even terms that are zero, so that all offers to the same payees differ only
                in their numbers, and share a kernel.
        """
        payer, names = self.payer, self._market.game.names
        text, payments = _Text(self._market, self.profile, padded), []
        for place, payee in enumerate(payer.payees):
            total = text.sum([*self._reward(text, place), *self._fine(text, place)])
            amount = f"max(0, {total})"
            if padded or self.cap is not None:
                amount = f"min({MOST_MAGNITUDE if self.cap is None else self.cap!r}, {amount})"
            if padded or total != "0":
                payments.append(Payment(names[payer.position], names[payee], amount))
        return payments

    def _reward(self, text: "_Text", place: int) -> list[Term]:
        """The terms that steer one payee."""
        market, terms, payee = self._market, self.terms, self.payer.payees[place]
        least = self.target.prices[0, place]
        if not market.follows_slopes[payee]:
            # A bandit tells two actions apart by the gap between their payoffs, however small her regret is.
            margin = terms.margin * self.gain / len(self.payer.payees)
            if self.cap is not None:
                # The other half of what the cap leaves is the margin of the payer's own learner.
                margin = min(margin, max(self.cap - self.target.sizes[0], 0) / 2)
            return [(least + margin, text.at_target(payee))]
        price, columns = least * (1 + terms.margin), market.columns([payee])
        rates = -self.target.slopes[0, columns]
        reward = [(price, ""), *text.linear(columns, rates)]
        if not market.follows_slopes[self.payer.position]:
            return reward

        # Her learner's fines count towards the advance only as far as they last along the way.
        fine = terms.taper * self.target.shares[0, place] * self._fine_at_start
        at_start = price + (1 + terms.extra_slope) * rates @ self._to_start[columns] + fine
        bonus = [(max(terms.advance * price - at_start, 0.0), ""), *text.linear(columns, terms.extra_slope * rates)]
        weights, slack = self._shortfall
        shortfall = text.sum([*text.linear(self._own, weights), (-slack, "")])
        is_paid = weights.any() and any(factor for factor, _ in bonus)
        return [*reward, (1.0 if is_paid else 0.0, f"min(1, max(0, {shortfall})) * ({text.sum(bonus)})")]

    def _fine(self, text: "_Text", place: int) -> list[Term]:
        """One payee's share of the terms that hold the payer's own learner."""
        position, share = self.payer.position, self.target.shares[0, place]
        if not self._market.follows_slopes[position]:
            fine = self.target.fines[0] + self.terms.penalty * self.gain
            return [(share * fine, f"(not {text.at_target(position)})")]
        squares = [
            (share * each, f"{text.gap(column)}^2")
            for column, each in zip(self._own, self._quadratic_fines, strict=True)
        ]
        return [*text.linear(self._own, share * self.target.slopes[0, self._own]), *squares]

    @property
    def _market(self) -> Market:
        return self.payer.market

    @cached_property
    def _own(self) -> np.ndarray:
        return self._market.columns([self.payer.position])

    @cached_property
    def _to_start(self) -> np.ndarray:
        """By coordinate, from the target back to where the learners start."""
        return self._market.start - self.profile

    @cached_property
    def _quadratic_fines(self) -> np.ndarray:
        """The fine on the square of each of her learner's gaps from the target."""
        return self.terms.penalty * self._market.stiffness[self._own] / 2

    @cached_property
    def _fine_at_start(self) -> float:
        way = self._to_start[self._own]
        return float(self.target.slopes[0, self._own] @ way + self._quadratic_fines @ way**2)

    @cached_property
    def _shortfall(self) -> tuple[np.ndarray, float]:
        """Weights on her learner's gaps from the target, and a slack. They give 1 where the taper begins, then 0."""
        way = self._to_start[self._own]
        weights = way * self._market.stiffness[self._own]
        whole, slack = weights @ way, float(np.linalg.norm(weights * self._market.radii[self._own]))
        if whole <= 2 * slack:
            return np.zeros_like(weights), 0.0
        stretch = max(self.terms.taper * (whole - slack), slack)
        return weights / stretch, slack / stretch


@dataclass(frozen=True, eq=False)
class _Text:
    """Writes the parts of a formula about a `target`."""

    market: Market
    target: np.ndarray
    padded: bool

    def sum(self, terms: Iterable[Term]) -> str:
        if self.padded:
            return " + ".join(f"({factor:.{DIGITS}g}) * {text or 1}" for factor, text in terms) or "0"
        written = ""
        for factor, text in terms:
            if factor:
                size = f"{abs(factor):.{DIGITS}g}"
                product = text if size == "1" else f"{size} * {text}"
                written += f" {'+' if factor > 0 else '-'} {product if text else size}"
        return written.removeprefix(" + ").strip() or "0"

    def linear(self, columns: np.ndarray, rates: np.ndarray) -> list[Term]:
        return [(rate, self.gap(column)) for column, rate in zip(columns, rates, strict=True)]

    def gap(self, column: int) -> str:
        """How far one coordinate is above its target."""
        name = self.market.game.formula_names[column]
        return f"({name} + {self.sum([(-self.target[column], '')])})".replace("+ - ", "- ")

    def at_target(self, player: int) -> str:
        """Whether a player on a menu plays her part of the target."""
        game = self.market.game
        tests = [
            f"{game.formula_names[column]} == {self._exact(float(self.target[column]))}"
            for column in game.layout[game.names[player]]
        ]
        return f"({' and '.join(tests)})"

    def _exact(self, value: float) -> str:
        return f"({value!r})" if self.padded else repr(value)
