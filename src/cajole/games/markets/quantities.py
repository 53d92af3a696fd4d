"""Cournot markets: firms choose outputs, and demand sets one price."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cajole.checks import as_positive, require
from cajole.games.continuous import ContinuousGame
from cajole.games.markets.firms import Firms, Labels, Names, PerFirm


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
    owner: Labels = None,
    names: Names = None,
) -> ContinuousGame:
    """Firms choose outputs, and the price is `intercept - slope * total output`.

    Args:
        intercept: The price at no output.
        slope: How much one more unit lowers it.
        cost: The marginal cost of the first unit. This and all below take one value for all firms, or a list.
        capacity: The most that a firm can produce. If it equals `minimum`, her output is fixed.
        minimum: The least that she must produce.
        fixed_cost: What she pays in every round, whatever her output.
        rise: The marginal cost of an output q is `cost + rise * (q / scale) ** (1 / supply_elasticity)`.
        scale: See `rise`.
        supply_elasticity: See `rise`.
        owner: Rows with the same owner are one player's plants.
        names: The names of the firms or plants.

    Returns:
        The game, with the quantities `price`, `output`, `consumer_surplus` and `industry_profit`.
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
        owner=owner,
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
    owner: Labels = None,
    names: Names = None,
) -> ContinuousGame:
    """Firms choose outputs, and the price is `(demand / total output) ** (1 / elasticity)`.

    Up to an elasticity of 1 consumer surplus is infinite. It is then given less a constant, so its changes are right.

    Args:
        demand: The output that sells at a price of 1.
        elasticity: The price elasticity of demand, as a positive number.
        cost: The marginal cost of the first unit. This and all below take one value for all firms, or a list.
        capacity: The most that a firm can produce. If it equals `minimum`, her output is fixed.
        minimum: The least that she must produce.
        fixed_cost: What she pays in every round, whatever her output.
        rise: The marginal cost of an output q is `cost + rise * (q / scale) ** (1 / supply_elasticity)`.
        scale: See `rise`.
        supply_elasticity: See `rise`.
        owner: Rows with the same owner are one player's plants.
        names: The names of the firms or plants.

    Returns:
        The game, with the quantities `price`, `output`, `consumer_surplus` and `industry_profit`.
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
        owner=owner,
    )
    require(firms.numbers("minimum").sum() > 0, lambda: "the price is infinite at no output. Give a minimum above 0.")

    def price(total: Any) -> Any:
        return (demand / total) ** (1 / elasticity)

    def surplus(total: Any) -> Any:
        is_unit_elastic = elasticity == 1
        divisor = np.where(is_unit_elastic, 1.0, elasticity - 1)
        return np.where(is_unit_elastic, -demand * np.log(price(total)), price(total) * total / divisor)

    return _market("cournot-isoelastic", {"demand": demand, "elasticity": elasticity}, firms, price, surplus)


def _market(
    name: str, settings: Mapping[str, Any], firms: Firms, price: Callable[[Any], Any], surplus: Callable[[Any], Any]
) -> ContinuousGame:
    cost, minimum, fixed_cost, rise, scale, elasticity = map(
        firms.numbers, ["cost", "minimum", "fixed_cost", "rise", "scale", "supply_elasticity"]
    )
    capacity = firms.ceilings("capacity")
    firms.require(minimum >= 0, "the minimum output is negative. Give 0 or more.")
    firms.require(capacity >= minimum, "the capacity is below the minimum output. Raise it, or lower the minimum.")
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
    return firms.game(name, settings, minimum, capacity, quantities, "output", payoffs=profits)
