"""Pricing by regression: fit a demand line to one's own prices and sales, and charge the price that it calls for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cajole.checks import as_flag, as_number, as_positive, settle
from cajole.errors import InputError
from cajole.games.game import Game, State
from cajole.games.unit_cost import unit_cost
from cajole.learners.learner import Feedback, Learner, Seat, Turn
from cajole.learners.schedules import Schedule

MENU_SHARE = 0.025
"""On a fine menu she dithers by this share of its range, since one step would drown in any noise."""


@dataclass(frozen=True, eq=False)
class LeastSquares(Learner):
    """Regresses her sales on her own price alone, and plays the optimum of the fitted line plus a uniform dither.

    She reads her sales off her profit, `(price - cost) * sales` less any fixed cost, and takes it that they never rise
    with her price. A line says little beyond the prices that it was fitted to, so in round k she moves towards its
    optimum by at most her dither's radius over the root of k. A firm that chooses its output fits its margin to that
    output in the same way.

    Attributes:
        cost: Her unit cost. By default it comes from the game.
        forgetting: Round k weighs about `k ** forgetting`. With 0 all rounds weigh alike.
        dither_only: Whether the slope comes only from the part of her price that is dither, as in an experiment.
            Otherwise it is ordinary least squares, which also takes in how rivals' prices drifted with hers. That
            flattens the line, and two such firms can swing between the Nash and the cartel price for very long.
        dither: On a menu, how far she strays, in the units of her price. By default that is one step of the menu, or
            a fortieth of its range if that is more. In a convex set she strays by her `radius`.
    """

    cost: float | None = None
    forgetting: float = 2.0
    dither_only: bool = True
    dither: float | None = None

    name = "least-squares"
    finite = None
    calibrated = ("cost", "profit_at_cost")
    no_regret = False
    weighs_all = True
    fresh_dithers = True
    step_size = Schedule(1.0)
    """She takes no steps down a gradient. Naming a schedule here spares the search for a default."""

    def __post_init__(self) -> None:
        settle(
            self,
            cost=None if self.cost is None else as_number(self.cost, "cost"),
            forgetting=as_number(self.forgetting, "forgetting", 0),
            dither_only=as_flag(self.dither_only, "dither_only"),
            dither=None if self.dither is None else as_positive(self.dither, "dither"),
        )

    def check(self, seat: Seat) -> None:
        if (count := seat.actions.dimension) != 1:
            raise InputError(f"least-squares sets one price, and she has {count} coordinates. Choose another learner.")
        if self.dither is not None and not seat.actions.finite:
            raise InputError("`dither` is for a grid, and she has none. Give her a `radius` in its place.")

    def calibrate(self, game: Game | None, player: int) -> Mapping[str, float]:
        if game is not None:
            return dict(zip(self.calibrated, unit_cost(game, player, self.cost), strict=True))
        if self.cost is None:
            raise InputError("least-squares needs her unit cost, and knows no game. Give LeastSquares(cost=...).")
        return {"cost": self.cost, "profit_at_cost": 0.0}

    def dither_memory(self, lag: int, coordinates: range) -> Any:
        return float(lag == 0)

    def begin(self, seat: Seat) -> State:
        actions = seat.actions
        start = (actions.lower + actions.upper) / 2 if actions.finite else seat.start
        return {"action": start, "weight": 0.0, "price": 0.0, "sales": 0.0, "variance": 0.0, "slope": 0.0}

    def act(self, state: State, turn: Turn) -> tuple[State, Any]:
        dither = 2 * turn.random.uniform(1) - 1
        if not turn.actions.finite:
            return state, dither
        return state, turn.best(-abs(turn.actions.points[:, 0] - (state["action"] + self._radius(turn.seat) * dither)))

    def learn(self, state: State, feedback: Feedback, turn: Turn) -> State:
        seat, radius = turn.seat, self._radius(turn.seat)
        price = seat.actions.at(feedback.move) if seat.actions.finite else state["action"] + radius * feedback.move
        line = self._refitted(state, price[0], feedback.payoff, turn)
        farthest = radius / np.sqrt(turn.round)
        action = state["action"] + _towards_optimum(line, state["action"], seat.scale["cost"], farthest)
        return {**line, "action": np.clip(action, seat.actions.lower, seat.actions.upper)}

    def _refitted(self, state: State, price: Any, payoff: Any, turn: Turn) -> State:
        """One step of recursive least squares, for the line with this `slope` through the mean `price` and `sales`.

        Sales are the variable profit over the margin, so noise in the profit blurs them where the margin is thin.
        Weighing each round by the square of its margin evens that out, and spares the division.
        """
        margin, variable_profit = price - turn.seat.scale["cost"], payoff - turn.seat.scale["profit_at_cost"]
        rate = (self.forgetting + 1) / (turn.round + self.forgetting)
        weight = (1 - rate) * state["weight"] + rate * margin**2
        pull = rate * margin / _divisor(weight)
        share = pull * margin

        price_shift = share * (price - state["price"])
        sales_shift = pull * (variable_profit - margin * state["sales"])
        if self.dither_only:
            regressor = price - state["action"][0]
            variance = (1 - share) * state["variance"] + share * regressor**2
        else:
            regressor = (1 - share) * (price - state["price"])
            variance = (1 - share) * state["variance"] + regressor * price_shift
        surprise = np.where(turn.round == 1, 0.0, sales_shift - state["slope"] * price_shift)
        return {
            "weight": weight,
            "price": state["price"] + price_shift,
            "sales": state["sales"] + sales_shift,
            "variance": variance,
            "slope": np.minimum(state["slope"] + regressor * surprise / _divisor(variance), 0.0),
        }

    def _radius(self, seat: Seat) -> Any:
        if not seat.actions.finite:
            return seat.radius
        prices = np.sort(seat.actions.points[:, 0])
        widest_gap = np.max(np.diff(prices)) if seat.size > 1 else 0.0
        return np.maximum(widest_gap, MENU_SHARE * (prices[-1] - prices[0])) if self.dither is None else self.dither


def _divisor(mean_square: Any) -> Any:
    """Before anything has been seen a mean square is 0, and so is what it divides. A floor would depend on units."""
    return np.where(mean_square > 0, mean_square, 1.0)


def _towards_optimum(line: State, price: Any, cost: Any, farthest: Any) -> Any:
    """The way from `price` to the top of the fitted profit, cut to `farthest`. With a flat line there is no top."""
    sales = line["sales"] + line["slope"] * (price - line["price"])
    marginal_profit, curvature = sales + line["slope"] * (price - cost), -2 * line["slope"]
    near = abs(marginal_profit) < curvature * farthest
    # Where nothing sells, the line is flat, and only a lower price can teach her more.
    uphill = np.where(marginal_profit > 0, farthest, -farthest)
    return np.where(near, marginal_profit / np.where(near, curvature, 1.0), uphill)
