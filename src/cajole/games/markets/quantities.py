"""Cournot markets: firms choose outputs, and demand sets one price."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cajole.checks import as_positive, require
from cajole.games.continuous import ContinuousGame
from cajole.games.markets.firms import Firms, Names, PerFirm


def cournot(
    *,
    intercept: Any,
    slope: Any = 1.0,
    cost: PerFirm,
    capacity: PerFirm,
    minimum: PerFirm = 0.0,
    fixed_cost: PerFirm = 0.0,
    rise: PerFirm = 0.0,
    scale: PerFirm = 1.0,
    supply_elasticity: PerFirm = 1.0,
    names: Names = None,
) -> ContinuousGame:
    """The price is `intercept - slope * total output`, and each output q lies between `minimum` and `capacity`.

    The marginal cost is `cost + rise * (q / scale) ** (1 / supply_elasticity)`: constant by default.
    """
    intercept, slope = as_positive(intercept, "intercept"), as_positive(slope, "slope")
    firms = Firms(
        names,
        cost=cost,
        capacity=capacity,
        minimum=minimum,
        fixed_cost=fixed_cost,
        rise=rise,
        scale=scale,
        supply_elasticity=supply_elasticity,
    )
    settings = {"intercept": intercept, "slope": slope}
    return _market(
        "cournot", settings, firms, lambda total: intercept - slope * total, lambda total: slope * total**2 / 2
    )


def cournot_isoelastic(
    *,
    demand: Any,
    elasticity: Any,
    cost: PerFirm,
    capacity: PerFirm,
    minimum: PerFirm,
    fixed_cost: PerFirm = 0.0,
    rise: PerFirm = 0.0,
    scale: PerFirm = 1.0,
    supply_elasticity: PerFirm = 1.0,
    names: Names = None,
) -> ContinuousGame:
    """As `cournot`, with the price `(demand / total output) ** (1 / elasticity)`.

    Up to an elasticity of 1 consumer surplus is infinite. It is then given less a constant, so its changes are right.
    """
    demand, elasticity = as_positive(demand, "demand"), as_positive(elasticity, "elasticity")
    firms = Firms(
        names,
        cost=cost,
        capacity=capacity,
        minimum=minimum,
        fixed_cost=fixed_cost,
        rise=rise,
        scale=scale,
        supply_elasticity=supply_elasticity,
    )
    require(firms.numbers("minimum").sum() > 0, lambda: "the price is infinite at no output. Give a minimum above 0.")

    def price(total: Any) -> Any:
        return (demand / total) ** (1 / elasticity)

    def surplus(total: Any) -> Any:
        unit = elasticity == 1
        return np.where(unit, -demand * np.log(price(total)), price(total) * total / (elasticity - 1 + unit))

    return _market("cournot-isoelastic", {"demand": demand, "elasticity": elasticity}, firms, price, surplus)


def _market(
    name: str, settings: Mapping[str, Any], firms: Firms, price: Callable[[Any], Any], surplus: Callable[[Any], Any]
) -> ContinuousGame:
    cost, capacity, minimum, fixed_cost, rise, scale, elasticity = map(
        firms.numbers, ["cost", "capacity", "minimum", "fixed_cost", "rise", "scale", "supply_elasticity"]
    )
    firms.require(minimum >= 0, "the minimum output is negative. Give 0 or more.")
    firms.require(capacity > minimum, "the capacity must be above the minimum output. Leave out a firm with no choice.")
    firms.require((scale > 0) & (elasticity > 0), "scale and supply_elasticity must be above 0.")
    power = 1 + 1 / elasticity

    def profits(x: Any) -> Any:
        return x * (price(x.sum()) - cost) - (rise * scale / power) * (x / scale) ** power - fixed_cost

    quantities = {
        "price": lambda x: price(x.sum()),
        "output": lambda x: x.sum(),
        "consumer_surplus": lambda x: surplus(x.sum()),
        "industry_profit": lambda x: profits(x).sum(),
    }
    return firms.game(name, settings, minimum, capacity, payoffs=profits, quantities=quantities)
