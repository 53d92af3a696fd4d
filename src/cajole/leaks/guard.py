"""A defence that watches for deception, and refreshes every dither once it has found some."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_number, as_positive, settle
from cajole.engine.random import Random
from cajole.errors import InputError
from cajole.games.game import State
from cajole.leaks.defences import Defence
from cajole.leaks.evidence import RATE, alarm_threshold, as_level, log_evidence, standardise, whiten
from cajole.learners.learner import Learner, Seat, Turn


@dataclass(frozen=True, eq=False)
class Guard(Defence):
    """Refresh the dither now and then, and test whether the cost follows the discarded one, the decoy.

    Once that anytime-valid test rings, refresh always.

    Attributes:
        share: The share of rounds with a decoy.
        alpha: The greatest chance that honest rivals ever ring it.
    """

    share: Any = 0.2
    alpha: float = 0.05

    name = "guard"
    _rule_methods = (*Defence._rule_methods, "watch")

    def __post_init__(self) -> None:
        share = as_number(as_positive(self.share, "the share of decoys"), "the share of decoys", 0, 1)
        settle(self, share=share, alpha=as_level(self.alpha))

    @property
    def surviving(self) -> float:
        """None of a coupling, in the long run: any that steers the victim rings the alarm."""
        return 0.0

    def init(self, dimension: int) -> State:
        numbers = dict.fromkeys(["refreshed", "cost", "surprise", "spread", "evidence", "alarm_round"], 0.0)
        return {**numbers, "decoy": np.zeros(dimension), "score": np.zeros((1, dimension)), "weight": np.zeros((1, 1))}

    def step(self, state: State, dither: Any, random: Random) -> tuple[State, Any]:
        refreshed = np.maximum(random.bernoulli(self.share), 1.0 * (state["alarm_round"] > 0))
        direction = np.where(refreshed, random.sphere(len(dither)), dither)
        return {**state, "refreshed": refreshed, "decoy": dither}, direction

    def check(self, learner: Learner, seat: Seat) -> None:
        super().check(learner, seat)
        if len(learner.frequencies_of(seat.coordinates)):
            raise InputError("a guard needs random dithers, and anyone can foretell a sinusoid. Use another learner.")

    def watch(self, state: State, cost: Any, learner: Learner, turn: Turn) -> State:
        surprise = np.where(turn.round == 1, 0.0, cost - state["cost"]) + (1 - RATE) * state["surprise"]
        spread = RATE * surprise**2 + (1 - RATE) * state["spread"]
        # In the second round of a pair, a two-point learner draws no dither of its own and keeps its direction.
        draws_dither = (turn.round - 1) % learner.cycle == 0 if learner.cycle > 1 else 1.0
        response = state["refreshed"] * draws_dither * standardise(surprise, spread, turn.round)
        score, weight = state["score"] + response * whiten(state["decoy"]), state["weight"] + response**2
        evidence = log_evidence(score, weight)
        rings = (state["alarm_round"] == 0) & (evidence >= alarm_threshold(self.alpha))
        return {
            **state,
            "cost": cost,
            "surprise": surprise,
            "spread": spread,
            "score": score,
            "weight": weight,
            "evidence": evidence,
            "alarm_round": np.where(rings, turn.round, state["alarm_round"]),
        }
