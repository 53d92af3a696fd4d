"""A defence for a victim whose actions are public: she adjusts her payoff for what her rivals played."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import settle
from cajole.errors import InputError, choose
from cajole.games.game import State
from cajole.leaks.defences import Defence
from cajole.learners.learner import Feedback, Learner, Seat, Turn

MEMORY = 100
"""Means and variances forget over so many rounds. A mean that forgot faster would follow a dither that repeats."""
STEP = 0.25
"""The share of a round's error that the regression learns. It adds about a seventh to the variance of noise."""


@dataclass(frozen=True, eq=False)
class Adjust(Defence):
    """Regress the payoff on her own action and her rivals' together, and learn from what the rivals do not explain.

    Her learner then steps on her own coefficient, whether or not a rival's action follows hers. That needs some
    movement of the rival which is no copy of hers, so it fails against a deceiver who gives up exploring.

    The regression is updated by normalised least mean squares, whose cost is in proportion to the actions watched.

    Attributes:
        rivals: The names of the rivals whose actions she sees. By default, all.
    """

    rivals: Sequence[str] | None = None

    name = "adjust"
    reads_profile = True

    def __post_init__(self) -> None:
        if self.rivals is not None:
            names = [self.rivals] if isinstance(self.rivals, str) else self.rivals
            if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
                raise InputError(f"rivals must be a list of the names of rivals, got {self.rivals!r:.60}.")
            settle(self, rivals=tuple(dict.fromkeys(names)))

    def check(self, learner: Learner, seat: Seat) -> None:
        if seat.actions.finite:
            raise InputError(
                "adjust corrects the slope that a dither finds, and she picks from a list. Choose another."
            )
        self._regressors(seat)

    def begin(self, seat: Seat) -> State:
        zeros = np.zeros(len(self._regressors(seat)))
        return {"payoff": 0.0, "means": zeros, "variances": zeros, "coefficients": zeros}

    def adjusted(self, state: State, feedback: Feedback, turn: Turn) -> tuple[State, Feedback]:
        size = max(positions.stop for positions in turn.seat.layout.values())
        if np.shape(feedback.profile) != (size,):
            raise InputError(
                f"adjust needs the {size} number(s) that were played. Give tell() a profile of that length, and make "
                "the agent with `rivals`, the count of those that are not its own."
            )
        actions, first = feedback.profile[self._regressors(turn.seat)], turn.round == 1
        rate = np.maximum(1 / turn.round, 1 / MEMORY)
        means, usual = np.where(first, actions, state["means"]), np.where(first, feedback.payoff, state["payoff"])
        deviations, surprise = actions - means, feedback.payoff - usual
        variances = state["variances"] + rate * (deviations**2 - state["variances"])
        # In standard deviations, no unit matters. An action that has never moved has a deviation of zero.
        scores = deviations / np.sqrt(np.where(variances > 0, variances, 1.0))

        effects = state["coefficients"] * scores
        error = surprise - effects.sum()
        state = {
            "payoff": usual + rate * surprise,
            "means": means + rate * deviations,
            "variances": variances,
            "coefficients": state["coefficients"] + STEP * error / (1 + scores @ scores) * scores,
        }
        return state, feedback._replace(payoff=feedback.payoff - effects[turn.dimension :].sum())

    def _regressors(self, seat: Seat) -> Any:
        """The positions in a profile of her own coordinates, and then of those that she watches."""
        watched = (
            seat.layout.values() if self.rivals is None else (choose("rival", n, seat.layout) for n in self.rivals)
        )
        rivals = [position for positions in watched if positions != seat.coordinates for position in positions]
        return np.array([*seat.coordinates, *rivals])
