"""Markets for differentiated goods, in which firms choose prices."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cajole.checks import as_number, as_positive, require
from cajole.engine.symbolic import cancelling_floor, stack
from cajole.games.continuous import ContinuousGame
from cajole.games.markets.firms import Firms, Labels, Names, PerFirm


def bertrand(
    *,
    cross_slope: Any,
    demand: PerFirm,
    cost: PerFirm,
    own_slope: PerFirm = 1.0,
    fixed_cost: PerFirm = 0.0,
    lowest: PerFirm = None,
    highest: PerFirm = None,
    owner: Labels = None,
    names: Names = None,
) -> ContinuousGame:
    """Firms choose prices under linear demand. Sales stop at 0, and a price past that point counts as that point.

    Args:
        cross_slope: What a firm sells more when the mean of the other prices rises by 1.
        demand: What she would sell if all prices were 0. This and all below take one value for all firms, or a list.
        own_slope: What she sells less when her own price rises by 1.
        cost: The cost of a unit.
        fixed_cost: What she pays in every round, whatever she sells.
        lowest: Her lowest price, by default her cost.
        highest: Her highest price, by default that at which nobody sells anything.
        owner: Rows with the same owner are one player's products.
        names: The names of the firms or products.

    Returns:
        The game, with the quantities `mean_price`, `output`, `consumer_surplus` and `industry_profit`.
    """
    cross_slope = as_number(cross_slope, "cross_slope")
    firms = Firms(
        names,
        demand=demand,
        cost=cost,
        own_slope=own_slope,
        fixed_cost=fixed_cost,
        lowest=lowest,
        highest=highest,
        owner=owner,
    )
    demand, cross = firms.numbers("demand"), cross_slope / max(firms.count - 1, 1)
    slopes = firms.numbers("own_slope") + cross
    firms.require(
        (slopes > 0) & (slopes > cross), "sales must fall with the firm's own price. Give a larger own_slope."
    )
    slack = 1 - cross * (1 / slopes).sum()
    require(slack > 0, lambda: "sales do not fall when all prices rise together. Give a cross_slope below own_slope.")

    def sales(x: Any) -> Any:
        # A good that sells nothing has no more buyers to lose, so raising its price further helps no rival. Where its
        # sales stop is judged at the others' prices as they stand, which is exact unless another sells nothing too.
        counted = np.minimum(x, (demand + cross * (x.sum() - x)) / (slopes - cross))
        return np.maximum(demand - (slopes - cross) * x + cross * (counted.sum() - counted), 0.0)

    def premium(sold: Any) -> Any:
        """Inverse demand: by how much each price must rise for sales to fall from `sold` to nothing."""
        return (sold + cross * (sold / slopes).sum() / slack) / slopes

    def surplus(x: Any) -> Any:
        sold = sales(x)
        return sold @ premium(sold) / 2

    return _market("bertrand", {"cross_slope": cross_slope}, firms, premium(demand), sales, surplus)


def logit(
    *,
    differentiation: Any,
    outside: Any = 0.0,
    size: Any = 1.0,
    quality: PerFirm,
    cost: PerFirm,
    fixed_cost: PerFirm = 0.0,
    lowest: PerFirm = None,
    highest: PerFirm = None,
    owner: Labels = None,
    names: Names = None,
) -> ContinuousGame:
    """Firms choose prices, and buyers choose a firm in proportion to `exp((quality - price) / differentiation)`.

    Args:
        differentiation: How much buyers' tastes differ, in money.
        outside: The quality of buying nothing.
        size: The number of buyers.
        quality: What a firm's good is worth. This and all below take one value for all firms, or a list.
        cost: The cost of a unit.
        fixed_cost: What she pays in every round, whatever she sells.
        lowest: Her lowest price, by default her cost.
        highest: Her highest price, by default somewhat above a cartel's.
        owner: Rows with the same owner are one player's products.
        names: The names of the firms or products.

    Returns:
        The game, with the quantities `mean_price`, `output`, `consumer_surplus` and `industry_profit`.
    """
    firms = Firms(names, quality=quality, cost=cost, fixed_cost=fixed_cost, lowest=lowest, highest=highest, owner=owner)
    settings = _logit_settings(differentiation, outside, size)

    def choose(utility: Any) -> tuple[Any, Any]:
        return _softmax(utility, outside=True)

    return _choice_market("logit", settings, firms, choose)


def nested_logit(
    *,
    differentiation: Any,
    nesting: Any,
    outside: Any = 0.0,
    size: Any = 1.0,
    quality: PerFirm,
    cost: PerFirm,
    fixed_cost: PerFirm = 0.0,
    lowest: PerFirm = None,
    highest: PerFirm = None,
    nest: Labels,
    owner: Labels = None,
    names: Names = None,
) -> ContinuousGame:
    """As `logit`, but goods of one nest are closer substitutes: buyers choose a nest, and then a good within it.

    Args:
        differentiation: How much buyers' tastes differ, in money.
        nesting: How alike tastes are within a nest (rho), from 0, which is plain logit, to below 1.
        outside: The quality of buying nothing.
        size: The number of buyers.
        quality: What a firm's good is worth. This and all below take one value for all firms, or a list.
        cost: The cost of a unit.
        fixed_cost: What she pays in every round, whatever she sells.
        lowest: Her lowest price, by default her cost.
        highest: Her highest price, by default somewhat above a cartel's.
        nest: The name of each good's nest.
        owner: Rows with the same owner are one player's products.
        names: The names of the firms or products.

    Returns:
        The game, with the quantities `mean_price`, `output`, `consumer_surplus` and `industry_profit`.
    """
    firms = Firms(
        names, quality=quality, cost=cost, fixed_cost=fixed_cost, lowest=lowest, highest=highest, nest=nest, owner=owner
    )
    nesting = as_number(nesting, "nesting", 0)
    require(nesting < 1, lambda: f"nesting must be below 1, got {nesting:g}.")
    settings = {**_logit_settings(differentiation, outside, size), "nesting": nesting}
    nests = list(firms.groups("nest").values())
    places = np.argsort(np.concatenate(nests))

    def choose(utility: Any) -> tuple[Any, Any]:
        within, values = zip(*(_softmax(utility[rows] / (1 - nesting), outside=False) for rows in nests), strict=True)
        of_nests, value = _softmax((1 - nesting) * stack(list(values)), outside=True)
        return np.concatenate([shares * share for shares, share in zip(within, of_nests, strict=True)])[places], value

    return _choice_market("nested-logit", settings, firms, choose)


def _logit_settings(differentiation: Any, outside: Any, size: Any) -> dict[str, Any]:
    return {
        "differentiation": as_positive(differentiation, "differentiation"),
        "outside": as_number(outside, "outside"),
        "size": as_positive(size, "size"),
    }


def _softmax(utility: Any, *, outside: bool) -> tuple[Any, Any]:
    """The share that chooses each option, and the log of the sum of the weights. The outside option is worth 0."""
    # Taking out the top keeps the weights from overflowing.
    top = cancelling_floor(np.maximum(utility.max(), 0.0) if outside else utility.max())
    weights = np.exp(utility - top)
    total = weights.sum() + np.exp(-top) if outside else weights.sum()
    return weights * (1 / total), top + np.log(total)


def _choice_market(
    name: str, settings: Mapping[str, Any], firms: Firms, choose: Callable[[Any], tuple[Any, Any]]
) -> ContinuousGame:
    """`choose` gives each good's share and a buyer's expected utility, from utilities in units of differentiation."""
    spread, size = settings["differentiation"], settings["size"]
    appeal, cost = firms.numbers("quality") - settings["outside"], firms.numbers("cost")

    def sales(x: Any) -> Any:
        return size * choose((appeal - x) * (1 / spread))[0]

    def surplus(x: Any) -> Any:
        return size * spread * choose((appeal - x) * (1 / spread))[1]

    # A cartel's margin is spread * (1 + W(z / e)), where z sums the weights at cost, and W(z / e) < log(1 + z).
    return _market(name, settings, firms, cost + spread + surplus(cost) / size, sales, surplus)


def _market(
    name: str,
    settings: Mapping[str, Any],
    firms: Firms,
    ceiling: Any,
    sales: Callable[[Any], Any],
    surplus: Callable[[Any], Any],
) -> ContinuousGame:
    cost, fixed_cost = firms.numbers("cost"), firms.numbers("fixed_cost")
    lowest, highest = firms.numbers("lowest", cost), firms.ceilings("highest", ceiling)
    firms.require(lowest <= highest, "there is no price between its lowest (by default its cost) and its highest.")

    def profits(x: Any) -> Any:
        return (x - cost) * sales(x) - fixed_cost

    quantities = {
        "mean_price": lambda x: x.mean(),
        "output": lambda x: sales(x).sum(),
        "consumer_surplus": surplus,
        "industry_profit": lambda x: profits(x).sum(),
    }
    return firms.game(name, settings, lowest, highest, quantities, "price", payoffs=profits)
