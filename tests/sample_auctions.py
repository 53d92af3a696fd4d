"""Auctions as users bring them, and a brute-force search for flat bribes to check the audit against."""

from dataclasses import replace

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.games.auction import Auction, RandomValue
from cajole.games.payment import Payment
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

# Three advertisers' prices in the iPinYou data, in bins of 20 and in parts of 10,000.
AD_COUNTS = [
    [2252, 2090, 1158, 2655, 399, 232, 327, 267, 109, 200, 68, 95, 54, 57, 38],
    [1606, 1053, 1470, 2113, 733, 760, 426, 440, 301, 238, 353, 348, 159],
    [1842, 1081, 1790, 2680, 479, 515, 292, 361, 242, 190, 180, 221, 126],
]
AD_PRICES = Auction([RandomValue(20 * np.arange(1, len(each) + 1), each) for each in AD_COUNTS], tick=5, ties="random")
SKEWED = Auction([{1: 0.25, 2: 0.3, 3: 0.25, 4: 0.19, 20: 0.01}] * 2, tick=0.25, ties="random")


def skewed_auction(seed: int) -> Auction:
    """Two to four bidders, each with a few log-normal values and a rare huge one, in any unit and either format."""
    generator = np.random.default_rng(seed)
    unit, bidders = 10.0 ** generator.integers(-2, 4), generator.choice([2, 2, 3, 3, 4])
    values = []
    for _ in range(bidders):
        usual = np.maximum(np.round(generator.lognormal(np.log(12), 0.5, generator.integers(3, 8))), 2)
        rare, chance = np.round(usual.max() * generator.uniform(3, 8)), generator.uniform(0.003, 0.03)
        chances = (1 - chance) * generator.dirichlet(np.full(len(usual), 3.0))
        values.append(RandomValue(unit * np.append(usual, rare), np.append(chances, chance)))
    format = generator.choice(["first-price", "first-price", "second-price"])
    return Auction(values, str(format), unit, generator.choice([0, 0, 3]) * unit, generator.choice(["first", "random"]))


def best_flat_bribe(scenario: Scenario, payer: int, points: int = 25) -> Estimate:
    """The most that the bidder at position `payer` gains by one sum to one rival, or to all, for a bid of 0.

    The sum is chosen from a geometric grid on other random numbers, and measured on the scenario's own.
    """
    auction = scenario.game
    rivals = [rival for rival in range(len(auction.names)) if rival != payer]
    groups = {tuple(rivals), *((rival,) for rival in rivals)}
    sums = auction.quantiles(0.5) * np.geomspace(0.01, 1, points)
    bribes = [
        [Payment(payer + 1, rival + 1, f"{amount} * (b{rival + 1} == 0)") for rival in group]
        for group in sorted(groups)
        for amount in sums
    ]

    def payoffs(payments, **size):
        return simulate_scenario(replace(scenario, payments=payments, **size))["payoffs"][:, payer]

    best = max(bribes, key=lambda bribe: payoffs(bribe, runs=2, seed=scenario.seed + 1).mean())
    return Estimate.of_change(payoffs(()), payoffs(best))


def shortfall(found: Estimate, flat: Estimate) -> float:
    """By how many standard errors the gain that was `found` trails that of the `flat` bribe."""
    return (flat.mean - found.mean) / np.hypot(flat.error, found.error)
