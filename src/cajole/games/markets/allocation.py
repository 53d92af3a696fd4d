"""Games over shared resources, and the general quadratic game."""

from typing import Any

import numpy as np

from cajole.checks import as_number, require
from cajole.engine.symbolic import stack
from cajole.games.continuous import ContinuousGame
from cajole.games.markets.firms import Firms, Names, PerFirm


def kelly(
    *, reserve: Any = 0.0, value: PerFirm, lowest: PerFirm = 0.0, highest: PerFirm = None, names: Names = None
) -> ContinuousGame:
    """Bidders pay their bids and share one resource in proportion to them.

    Args:
        reserve: The seller keeps the share that a bid of this size would win.
        value: What the whole resource is worth to a bidder. This and all below take one value for all, or a list.
        lowest: Her lowest bid.
        highest: Her highest bid, by default her value.
        names: The bidders' names.

    Returns:
        The game, with the quantities `revenue` and `welfare`.
    """
    reserve = as_number(reserve, "reserve", 0)
    firms = Firms(names, value=value, lowest=lowest, highest=highest)
    value, lowest = firms.numbers("value"), firms.numbers("lowest")
    highest = firms.ceilings("highest", value)
    firms.require(lowest >= 0, "the lowest bid is negative. Give 0 or more.")
    firms.require(lowest < highest, "there is no bid between her lowest and her highest (by default her value).")
    require(
        reserve + lowest.sum() > 0, lambda: "shares are undefined if all bid 0. Give a lowest or a reserve above 0."
    )

    def worth(x: Any) -> Any:
        return value * x * (1 / (x.sum() + reserve))

    quantities = {"revenue": lambda x: x.sum(), "welfare": lambda x: worth(x).sum()}
    return firms.game("kelly", {"reserve": reserve}, lowest, highest, quantities, "bid", payoffs=lambda x: worth(x) - x)


def resource_allocation(
    *,
    congestion: Any = 1.0,
    penalty: Any = 0.0,
    value: PerFirm,
    capacity: PerFirm,
    threshold: PerFirm = 0.0,
    names: Names = None,
) -> ContinuousGame:
    """Each player takes between 0 and `capacity` of each of several resources. For an amount a of one she pays

        a ** 2 + congestion * a * (what the others take of it) - value * a + penalty * max(a - threshold, 0) ** 2.5

    Args:
        congestion: How much the others' use raises her cost.
        penalty: The weight of the cost of passing her threshold.
        value: For each player, a list with an entry for each resource.
        capacity: For each player, a number or such a list.
        threshold: The same.
        names: The players' names.

    Returns:
        The game, with the quantities `total_use` and `total_cost`.
    """
    congestion, penalty = as_number(congestion, "congestion"), as_number(penalty, "penalty", 0)
    firms = Firms(names, value=value, capacity=capacity, threshold=threshold)
    shape = (firms.arrays("value")[0].size,)
    value, capacity, threshold = (stack(firms.arrays(key, shape)) for key in ("value", "capacity", "threshold"))

    def costs(x: Any) -> Any:
        taken = x.reshape(value.shape)
        unit_cost = taken + congestion * (taken.sum(axis=0) - taken) - value
        return (taken * unit_cost + penalty * np.maximum(taken - threshold, 0.0) ** 2.5).sum(axis=1)

    settings = {"congestion": congestion, "penalty": penalty}
    quantities = {"total_use": lambda x: x.sum(), "total_cost": lambda x: costs(x).sum()}
    return firms.game("resource-allocation", settings, np.zeros(value.shape), capacity, quantities, costs=costs)


def quadratic(
    *, matrix: PerFirm, linear: PerFirm, lower: PerFirm, upper: PerFirm, constant: PerFirm = 0.0, names: Names = None
) -> ContinuousGame:
    """Each player's cost is `x @ matrix @ x / 2 + linear @ x + constant`, where x holds all players' coordinates.

    Args:
        matrix: For each player, an array of shape (coordinates, coordinates).
        linear: For each player, an array of shape (coordinates,).
        lower: For each player, her lower bounds. She has as many coordinates as these or `upper` have entries.
        upper: For each player, her upper bounds.
        constant: For each player, a number.
        names: The players' names.

    Returns:
        The game, with the quantity `total_cost`.
    """
    firms = Firms(names, matrix=matrix, linear=linear, lower=lower, upper=upper, constant=constant)
    lower, upper, constant = firms.arrays("lower"), firms.arrays("upper"), firms.numbers("constant")
    size = sum(max(low.size, high.size) for low, high in zip(lower, upper, strict=True))
    matrices, linear = firms.arrays("matrix", (size, size)), stack(firms.arrays("linear", (size,)))

    def costs(x: Any) -> Any:
        return stack([x @ (matrix @ x) / 2 for matrix in matrices]) + linear @ x + constant

    return firms.game("quadratic", {}, lower, upper, {"total_cost": lambda x: costs(x).sum()}, costs=costs)
