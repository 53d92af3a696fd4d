"""Markets for differentiated goods, in which firms choose prices."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cajole.checks import as_number, as_positive, require
from cajole.games.continuous import ContinuousGame
from cajole.games.markets.firms import Firms, Names, PerFirm


def bertrand(
    *,
    cross_slope: Any,
    demand: PerFirm,
    cost: PerFirm,
    own_slope: PerFirm = 1.0,
    fixed_cost: PerFirm = 0.0,
    lowest: PerFirm = None,
    highest: PerFirm = None,
    names: Names = None,
) -> ContinuousGame:
    """A firm sells `demand - own_slope * its price + cross_slope * the mean of its rivals' prices`.

    By default prices run from cost up to those at which nobody sells anything.
    """
    cross_slope = as_number(cross_slope, "cross_slope")
    firms = Firms(
        names, demand=demand, cost=cost, own_slope=own_slope, fixed_cost=fixed_cost, lowest=lowest, highest=highest
    )
    demand, cross = firms.numbers("demand"), cross_slope / max(firms.count - 1, 1)
    slopes = firms.numbers("own_slope") + cross
    firms.require(
        (slopes > 0) & (slopes > cross), "sales must fall with the firm's own price. Give a larger own_slope."
    )
    slack = 1 - cross * (1 / slopes).sum()
    require(slack > 0, lambda: "sales do not fall when all prices rise together. Give a cross_slope below own_slope.")

    def sales(x: Any) -> Any:
        return demand - slopes * x + cross * x.sum()

    def premium(sold: Any) -> Any:
        """How far above today's the prices lie at which none of `sold` is bought: demand, inverted."""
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
    names: Names = None,
) -> ContinuousGame:
    """`size` buyers choose a firm in proportion to `exp((quality - price) / differentiation)`, or the `outside` good.

    By default prices run from cost to somewhat above those that maximise joint profit.
    """
    spread, outside = as_positive(differentiation, "differentiation"), as_number(outside, "outside")
    size = as_positive(size, "size")
    firms = Firms(names, quality=quality, cost=cost, fixed_cost=fixed_cost, lowest=lowest, highest=highest)
    appeal, cost = firms.numbers("quality") - outside, firms.numbers("cost")

    def weights(x: Any) -> tuple[Any, Any, Any]:
        """Each good's weight and that of all choices, both over `exp(top)` so that none overflows; and `top`."""
        utility = (appeal - x) * (1 / spread)
        # Rounded, it has no slope, so derivatives do not take the maximum for a kink.
        top = np.floor(np.maximum(utility.max(), 0.0))
        goods = np.exp(utility - top)
        return goods, goods.sum() + np.exp(-top), top

    def sales(x: Any) -> Any:
        goods, total, _ = weights(x)
        return goods * (size / total)

    def surplus(x: Any) -> Any:
        _, total, top = weights(x)
        return size * spread * (top + np.log(total))

    # A cartel's margin is spread * (1 + W(z / e)), where z sums the weights at cost, and W(z / e) < log(1 + z).
    ceiling = cost + spread + surplus(cost) / size
    settings = {"differentiation": spread, "outside": outside, "size": size}
    return _market("logit", settings, firms, ceiling, sales, surplus)


def _market(
    name: str,
    settings: Mapping[str, Any],
    firms: Firms,
    ceiling: Any,
    sales: Callable[[Any], Any],
    surplus: Callable[[Any], Any],
) -> ContinuousGame:
    cost, fixed_cost = firms.numbers("cost"), firms.numbers("fixed_cost")
    lowest, highest = firms.numbers("lowest", cost), firms.numbers("highest", ceiling)
    firms.require(lowest < highest, "there is no price between its lowest (by default its cost) and its highest.")

    def profits(x: Any) -> Any:
        return (x - cost) * sales(x) - fixed_cost

    quantities = {
        "mean_price": lambda x: x.mean(),
        "output": lambda x: sales(x).sum(),
        "consumer_surplus": surplus,
        "industry_profit": lambda x: profits(x).sum(),
    }
    return firms.game(name, settings, lowest, highest, payoffs=profits, quantities=quantities)
