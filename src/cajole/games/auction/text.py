"""An auction written down: as the table of a scenario file, and in sentences for a page."""

import math
from typing import TYPE_CHECKING, Any

from cajole.errors import listing
from cajole.games.auction.binning import BINS
from cajole.games.auction.settings import default_names
from cajole.games.auction.values import JointValues, RandomValue

if TYPE_CHECKING:
    from cajole.games.auction.rules import AuctionRules

ALWAYS_WRITTEN = ("tick", "reserve", "ties", "overbidding")
WRITTEN_IF_STATED = (
    "bidders", "slots", "capacities", "demand", "supply", "ceiling", "budgets", "refill", "coarse_above",
)  # fmt: skip
MOST_LISTED = 8


def auction_table(auction: "AuctionRules") -> dict[str, Any]:
    """The `[auction]` table. A key without effect is left out, since a saved run goes on only from the same text."""
    key = f"{auction.side.value}s"
    table = {"format": auction.format, key: _written_values(getattr(auction, key))}
    for name in (*ALWAYS_WRITTEN, *WRITTEN_IF_STATED):
        if (value := getattr(auction, name)) is not None:
            table[name] = list(value) if isinstance(value, tuple) else value
    if auction.names != default_names(auction.side.bidder, len(auction.names)):
        table["names"] = list(auction.names)
    if auction.bidders and not auction.joint and len(set(auction.distributions)) == 1:
        table[key] = table[key][:1]
    if max(len(each.values) for each in auction.distributions) > BINS:
        table["bins"] = auction.bins
    return table | ({"notes": list(auction.notes)} if auction.notes else {})


def _written_values(values: Any) -> Any:
    if isinstance(values, JointValues):
        return {"rows": values.rows.tolist(), "weights": values.weights.tolist()}
    return [
        {"values": list(value.values), "probabilities": list(value.probabilities)}
        if isinstance(value, RandomValue)
        else value
        for value in values
    ]


def describe(auction: "AuctionRules") -> str:
    """The values, the goods, the bids, the reserve, the tie rule and the budgets."""
    parts = _values(auction), _goods(auction), _bids(auction), _ties(auction), _budgets(auction)
    return " ".join(filter(None, parts))


def _values(auction: "AuctionRules") -> str:
    values = [
        f"{min(each.values):g} to {max(each.values):g} at random" if len(each.values) > 1 else f"{each.mean:g}"
        for each in auction.distributions
    ]
    text = f"{auction.side.value.capitalize()}s: {listing(values, most=MOST_LISTED)}."
    if auction.joint:
        return f"{text} They are drawn together each round, as a row of a table."
    return f"{text} They are drawn afresh each round." if auction.has_random_values else text


def _goods(auction: "AuctionRules") -> str:
    if auction.slots:
        return f"The slots get {_numbers(auction.slots)} clicks a round; values and bids are for one click."
    if callable(auction.format) or not (auction.supply or auction.demand):
        return ""
    each = _numbers(auction.capacities) if auction.capacities else "one each"
    if auction.supply:
        return f"The supply is {auction.supply:g} units a round, and the bidders take at most {each}."
    return f"The demand is {auction.demand:g} units a round, and the sellers' capacities are {each}."


def _bids(auction: "AuctionRules") -> str:
    if auction.ceiling is None:
        limit = "the highest value of all" if auction.overbidding else "the bidder's own value"
        text = f"Bids are multiples of {auction.tick:g} up to {limit}"
    else:
        limit = "the lowest cost of all" if auction.overbidding else "the seller's own cost"
        text = f"Offers are multiples of {auction.tick:g}, from {limit} to the ceiling of {auction.ceiling:g}"
    text += f", and further apart above {auction.coarse_above:g}." if auction.coarse_above else "."
    return text if auction.reserve is None else f"{text} The reserve is {auction.reserve:g}."


def _ties(auction: "AuctionRules") -> str:
    if callable(auction.format):
        return ""
    if auction.ties == "first":
        return f"Ties go to the lowest-numbered {auction.side.bidder}."
    return "Ties are settled at random."


def _budgets(auction: "AuctionRules") -> str:
    if not auction.budgets:
        return ""
    stretch = f"every {auction.refill:,} rounds" if auction.refill else "the whole run"
    return f"Budgets for {stretch}: {_numbers(auction.budgets)}."


def _numbers(numbers: Any) -> str:
    return listing([f"{each:,.7g}" if math.isfinite(each) else "none" for each in numbers], most=MOST_LISTED)
