"""The no-regret rules of finite games. An action's *score* is what it would have earned so far."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from cajole.checks import as_number, as_positive, settle
from cajole.engine.symbolic import reciprocal
from cajole.engine.tables import Table, lookup
from cajole.errors import InputError, choose, unknown
from cajole.games.game import State
from cajole.learners.learner import Feedback, Learner, Seat, Turn, as_index

MOST_STEP = 1e6
LEAST_SPREAD = 1e-290
"""Any step suits payoffs that differ by less, and dividing by their spread would overflow."""
ROUNDING = 1e-9
"""Scores that are closer than this share of the spread count as tied."""
NEGLIGIBLE_EXPONENT = 40
"""No random number could pick a weight of e^-40 times the largest. Counting it as 0 spares its exponential."""
LEAST_WEIGHT = 1e-280
"""A weight that is multiplied again and again is held here, above the slow subnormal numbers, so it can come back."""
LEAST_RATE = 1e-3
"""In swap-regret, the share of the spread that is added to each rate of outflow."""
MOST_SWAP_ACTIONS = 4001
"""Its table of regrets then takes 128 MB."""


@dataclass(frozen=True)
class FiniteLearner(Learner):
    """One of the no-regret rules, by name.

    Attributes:
        name: "hedge", "expected-hedge", "optimistic-hedge", "linear-weights", "perturbed-leader", "exp3",
            "regret-matching", "regret-matching-plus", "fictitious-play" or "swap-regret".
        step: The first six have the standard step sqrt(8 ln K / t) / spread for K actions, which this multiplies.
        schedule: With "anytime", t is the current round. With "fixed" it is the planned number of rounds.

    >>> print(FiniteLearner("perturbed-leader", step=4))
    perturbed-leader (step 4.0)
    """

    name: str = "hedge"
    step: float = 1.0
    schedule: str | None = None

    schedules: ClassVar[tuple[str, ...]] = ("anytime", "fixed")
    """Those that the rule has, the default first."""
    feedback = "full"
    scales = ("spread",)
    _rule_methods = (*Learner._rule_methods, "weights", "step_in")

    def __new__(cls, name: str = "hedge", step: float = 1.0, schedule: str | None = None) -> Self:
        """The name picks the subclass that holds the rule."""
        return object.__new__(choose("learner", str(name), RULES) if cls is FiniteLearner else cls)

    def __post_init__(self) -> None:
        if not self.schedules and (self.step != 1 or self.schedule):
            raise InputError(f"{self.name} has no step. Leave out step and schedule.")
        settle(self, step=as_number(as_positive(self.step, "the step"), "the step", 0, MOST_STEP))
        if self.schedules:
            settle(self, schedule=self.schedule or self.schedules[0])
            if self.schedule not in self.schedules:
                raise unknown(f"schedule of {self.name}", self.schedule, self.schedules)
        settle(self, plans_ahead=self.schedule == "fixed")

    def __repr__(self) -> str:
        return f"FiniteLearner(name={self.name!r}, step={self.step!r}, schedule={self.schedule!r})"

    def __str__(self) -> str:
        changed = [f"{key} {value}" for key, value in self.settings().items() if key != "name"]
        return f"{self.name} ({', '.join(changed)})" if changed else self.name

    def settings(self) -> dict[str, Any]:
        """The name, and whatever differs from the defaults."""
        changed: dict[str, Any] = {} if np.array_equal(self.step, 1) else {"step": self.step}
        if self.schedules and self.schedule != self.schedules[0]:
            changed["schedule"] = self.schedule
        return {"name": self.name, **changed}

    def begin(self, seat: Seat) -> State:
        return {"scores": np.zeros(seat.size)}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, turn.draw(self.weights(state, turn))

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return {"scores": state["scores"] + feedback.payoffs}

    def weights(self, state: State, turn: Turn) -> Any:
        """She plays each open action in proportion to its weight."""
        raise NotImplementedError

    def step_in(self, turn: Turn) -> Any:
        """Her step in this round."""
        rounds = np.ceil(turn.seat.rounds) if self.schedule == "fixed" else turn.round
        return self.step * np.sqrt(8 * np.log(np.maximum(turn.open_count, 2.0)) / rounds) / spread_of(turn)


def spread_of(turn: Turn) -> Any:
    """The widest gap between two of her actions in one round or, for a bandit, between any two of her payoffs."""
    scale = turn.seat.scale
    spread = scale["spread"] if "spread" in scale else scale["highest"] - scale["lowest"]
    return np.where(spread > LEAST_SPREAD, spread, 1.0)


def _softmax(scores: Any, step: Any, turn: Turn) -> Any:
    scores = turn.among_open(scores, -np.inf)
    exponents = step * (scores - np.max(scores))
    return np.exp(np.where(exponents > -NEGLIGIBLE_EXPONENT, exponents, -np.inf))


def _or_even(weights: Any, turn: Turn) -> Any:
    """Equal weights in place of ones that are all 0."""
    return weights + (np.max(turn.among_open(weights, 0.0)) <= 0)


class Hedge(FiniteLearner):
    """Plays in proportion to exp(step * score)."""

    no_regret, mean_based, tuned = True, True, True
    explores = False

    def weights(self, state: State, turn: Turn) -> Any:
        return _softmax(state["scores"], self.step_in(turn), turn)


class ExpectedHedge(Hedge):
    """Hedge on the payoffs that she expects from the mixed strategies of rivals who learn so too."""

    no_regret, mean_based, tuned = True, True, False
    explores = False
    feedback = "expected"  # type: ignore[assignment]

    def chances(self, state: State, turn: Turn) -> Any:
        weights = turn.among_open(self.weights(state, turn), 0.0)
        return weights * reciprocal(np.cumsum(weights)[-1])


class OptimisticHedge(FiniteLearner):
    """Hedge with the last round counted twice, as a forecast of the next."""

    no_regret, mean_based = True, True
    explores = False

    def begin(self, seat: Seat) -> State:
        return {"scores": np.zeros(seat.size), "forecast": np.zeros(seat.size)}

    def weights(self, state: State, turn: Turn) -> Any:
        return _softmax(state["forecast"], self.step_in(turn), turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        scores = state["scores"] + feedback.payoffs
        return {"scores": scores, "forecast": scores + feedback.payoffs}


class LinearWeights(FiniteLearner):
    """Multiplies each weight by 1 - step * (best payoff - payoff), with a step that at most halves one."""

    no_regret, mean_based = True, True
    explores = False
    schedules = ("fixed",)

    def begin(self, seat: Seat) -> State:
        return {"weights": np.ones(seat.size)}

    def weights(self, state: State, turn: Turn) -> Any:
        return state["weights"]

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        step = np.minimum(self.step_in(turn), 0.5 / spread_of(turn))
        shortfalls = np.max(turn.among_open(feedback.payoffs, -np.inf)) - feedback.payoffs
        weights = state["weights"] * turn.among_open(np.maximum(1 - step * shortfalls, 0.5), 0.0)
        return {"weights": np.maximum(weights * reciprocal(np.max(weights)), LEAST_WEIGHT)}


class PerturbedLeader(FiniteLearner):
    """Plays the best of step * score plus fresh exponential noise."""

    no_regret, mean_based = True, True
    explores = False

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        # Each sum's exponential is a weight over a uniform number. Most weights are negligible, and need no work.
        weights = _softmax(state["scores"], self.step_in(turn), turn)
        return state, turn.best(weights / turn.random.uniform(turn.seat.size))


class Exp3(FiniteLearner):
    """Hedge for a bandit. The action played loses its shortfall from the highest payoff, divided by its chance."""

    no_regret, mean_based = True, True
    explores = True
    feedback = "bandit"  # type: ignore[assignment]
    scales = ("lowest", "highest")  # type: ignore[assignment]

    def begin(self, seat: Seat) -> State:
        return {"scores": np.zeros(seat.size), "highest": seat.scale["highest"], "chance": 1.0}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        # The standard step is for payoffs of variance 1/8, and these estimates have K/2.
        step = self.step_in(turn) / np.sqrt(4 * np.maximum(turn.open_count, 2.0))
        weights = turn.among_open(_softmax(state["scores"], step, turn), 0.0)
        move = turn.draw(weights)
        return {**state, "chance": lookup(weights, move) / np.cumsum(weights)[-1]}, move

    def is_trial(self, state: State, move: Any, turn: Turn) -> Any:
        return move != turn.best(state["scores"])

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        highest = np.maximum(state["highest"], feedback.payoff)
        loss = (highest - feedback.payoff) / state["chance"]
        scores = state["scores"] - np.where(np.arange(turn.seat.size) == feedback.move, loss, 0.0)
        return {**state, "scores": scores, "highest": highest}


class RegretMatching(FiniteLearner):
    """Plays in proportion to positive regret: what an action would have earned beyond her own play."""

    no_regret, mean_based = True, False
    explores = False
    schedules = ()

    def begin(self, seat: Seat) -> State:
        return {"regrets": np.zeros(seat.size)}

    def weights(self, state: State, turn: Turn) -> Any:
        return _or_even(np.maximum(state["regrets"], 0.0), turn)

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return {"regrets": state["regrets"] + (feedback.payoffs - lookup(feedback.payoffs, feedback.move))}


class RegretMatchingPlus(RegretMatching):
    """Regret matching, with regrets floored at 0 after each round."""

    no_regret, mean_based = True, False
    explores = False

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        return {"regrets": np.maximum(super().learn(state, feedback, turn)["regrets"], 0.0)}


class FictitiousPlay(FiniteLearner):
    """Makes a random first move, and then the first of the best replies to the past."""

    no_regret, mean_based = False, True
    explores = False
    schedules = ()

    def begin(self, seat: Seat) -> State:
        # Each action starts a little behind the one before it, so that rounding breaks no tie.
        return {"scores": -ROUNDING * seat.scale["spread"] / seat.size * np.arange(seat.size)}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, as_index(np.where(turn.round == 1, turn.any(), turn.best(state["scores"])))


class SwapRegret(FiniteLearner):
    """Matches internal regrets, which leaves no swap regret and so leads to correlated equilibria.

    `regrets[a, b]` is what b would have gained in the rounds in which she played a. Let probability flow from a to b at
    the rate max(regrets[a, b], 0). Chances under which these flows balance meet Blackwell's condition. They are not
    solved for: each round, the action that most lacks the chance to pass on its net inflow is given it. That never
    raises the total imbalance, and adds enough weight to keep it within O(sqrt(regret)), so swap regret is O(t^(2/3)).
    """

    no_regret, mean_based = True, False
    explores = False
    schedules = ()

    def check(self, seat: Seat) -> None:
        if seat.size > MOST_SWAP_ACTIONS:
            raise InputError(
                f"swap-regret takes at most {MOST_SWAP_ACTIONS:,} actions, got {seat.size:,}. Use another learner."
            )

    def begin(self, seat: Seat) -> State:
        zeros = np.zeros(seat.size)
        regrets = Table(0.0, (seat.size, seat.size))
        return {"regrets": regrets, "chances": zeros + 1 / seat.size, "inflows": zeros, "outflow_rates": zeros}

    def weights(self, state: State, turn: Turn) -> Any:
        return state["chances"]

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        actions, regrets, rates = np.arange(turn.seat.size), state["regrets"], state["outflow_rates"]
        # An action that nothing flows out of would otherwise lack an infinite chance.
        lacking = (state["inflows"] - state["chances"] * rates) / (rates + LEAST_RATE * spread_of(turn))
        neediest, added = np.argmax(lacking), np.maximum(np.max(lacking), 0.0)
        chances = state["chances"] + np.where(actions == neediest, added, 0.0)
        inflows = state["inflows"] + added * np.maximum(regrets[neediest], 0.0)

        played, before = feedback.move, regrets[feedback.move]
        after = before + turn.among_open(feedback.payoffs - lookup(feedback.payoffs, played), 0.0)
        outflow = np.maximum(after, 0.0)
        inflows = inflows + lookup(chances, played) * (outflow - np.maximum(before, 0.0))
        share = reciprocal(1 + added)
        return {
            "regrets": regrets.set(played, after),
            "chances": np.maximum(share * chances, LEAST_WEIGHT),
            "inflows": share * inflows,
            "outflow_rates": np.where(actions == played, outflow.sum(), rates),
        }


RULES: dict[str, type[Any]] = {
    "hedge": Hedge,
    "expected-hedge": ExpectedHedge,
    "optimistic-hedge": OptimisticHedge,
    "linear-weights": LinearWeights,
    "perturbed-leader": PerturbedLeader,
    "exp3": Exp3,
    "regret-matching": RegretMatching,
    "regret-matching-plus": RegretMatchingPlus,
    "fictitious-play": FictitiousPlay,
    "swap-regret": SwapRegret,
}
