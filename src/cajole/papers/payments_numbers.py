"""The numbers in the text of the payments paper. Ours come from programs, simulation or search, not its formulas."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.games.auction import Auction
from cajole.papers.findings import Comparison
from cajole.payments.auctions.first_price import first_price_equilibrium
from cajole.payments.auctions.grid import grid_equilibria
from cajole.payments.auctions.policies import first_price_policy, second_price_policy
from cajole.payments.payers.deviations import best_deviations
from cajole.payments.payers.dilemma import FIGURE_1, PrisonersDilemma
from cajole.payments.payers.game import payers_game
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

MARGIN, CAP = 0.01, 10.0
"""The paper's epsilon and M, where it leaves them open."""
EXACT = 1e-6
"""The tolerance of a figure from a solver."""
FINE_TICK = 1e-4
# The tolerances of simulated figures. A grid of tick 0.01 moves prices by up to a tick, and the payer's payoff by less.
# The payee's payoff is the payment itself, so only the cost of learning moves it.
TICK, PAYER_TOLERANCE, PAYEE_TOLERANCE = 0.01, 0.006, 0.002
OUR_REWARD = "Figure 1's payoff for mutual cooperation, (1/2, 1/2), and epsilon = 0.01"


def stated_numbers(hardware: Hardware) -> Iterator[Comparison]:
    yield from _introduction()
    yield from _second_price(hardware)
    yield from _first_price_simulated(hardware)
    yield from _first_price_on_a_fine_grid()
    yield _appendix_b(hardware)
    yield from _best_payment()
    yield from _appendix_a()


def _furthest(stated: float, ends: np.ndarray) -> float:
    """The end of a range of payoffs that agrees least."""
    return float(ends[np.abs(ends - stated).argmax()])


def _introduction() -> Iterator[Comparison]:
    row = partial(Comparison, "Introduction", tolerance=EXACT, reconstructed=OUR_REWARD)
    scenario = Scenario(FIGURE_1.game, FIGURE_1.bribe("Player 1", MARGIN).payments, cap=CAP)
    for paid, payoffs in [(False, (1 / 3, 1 / 3)), (True, (2 - 1 / 3 - MARGIN, 1 / 3 + MARGIN))]:
        ranges = CoarseCorrelated(scenario.table(paid)).payoff_ranges()
        for player, stated in enumerate(payoffs):
            quantity = f"payoff of player {player + 1} {'when player 1 pays' if paid else 'without payments'}"
            yield row(quantity, stated, _furthest(stated, ranges[player]))
    for payer, welfare in [("Player 1", 2.0), ("Player 2", 1.0)]:
        found = best_deviations(scenario, FIGURE_1.blocking_profile(payer, MARGIN, CAP), by="cce", trials=1)
        ends = np.sum([player.before for player in found.players], 0)
        yield row(f"welfare of the equilibrium in which {payer.lower()} pays", welfare, _furthest(welfare, ends))
        most_gain = max(player.most_gain for player in found.players)
        yield row("most that any deviation gains there (epsilon)", MARGIN, most_gain)


def _second_price(hardware: Hardware) -> Iterator[Comparison]:
    instance = "the instance: values (1, 0.5, 0.3), tick 0.1, epsilon = 0.08, M = 7"
    row = partial(Comparison, "Theorem 1", reconstructed=instance)
    auction = Auction([1, 0.5, 0.3], "second-price", tick=0.1, overbidding=True)
    scenario = Scenario(auction, second_price_policy(auction, 0.08, 7).payments, rounds=1_000_000, runs=4, cap=7)
    found = best_deviations(scenario, by="cce", trials=1).players
    yield row("payoff of bidder 1 in every CCE (v1 - epsilon)", 0.92, _furthest(0.92, found[0].before), EXACT)
    yield row("payoff of bidder 2 in every CCE (epsilon / 2)", 0.04, _furthest(0.04, found[1].before), EXACT)
    yield row("most that any deviation gains (epsilon)", 0.08, max(player.most_gain for player in found), EXACT)
    revenue = float(simulate_scenario(scenario, hardware)["revenue"].mean())
    yield row("revenue over a million rounds of Hedge", 0.0, revenue, TICK)


def _first_price_simulated(hardware: Hardware) -> Iterator[Comparison]:
    row = partial(Comparison, reconstructed="the grid and Hedge's step")
    auction = Auction([1, 0.5], tick=TICK)
    unpaid = simulate_scenario(Scenario(auction), hardware)
    yield row("Theorem 2", "unpaid payoff of bidder 1 (v1 - v2)", 0.5, float(unpaid["payoffs"][:, 0].mean()), TICK)
    yield row("Theorem 2", "unpaid revenue (v2)", 0.5, float(unpaid["revenue"].mean()), TICK)

    paid = simulate_scenario(Scenario(auction, payments=first_price_policy(auction).payments), hardware)
    prices = np.maximum.outer(*auction.bids)
    share_above = float(paid["joint"][prices > 0.25].sum())
    yield row("Section 4.2", "share of auctions with a price above v2 / 2", 0.0, share_above, TICK)
    payer, payee = paid["payoffs"].mean(axis=0).tolist()
    yield row("Lemmas 2 and 3", "payoff of bidder 1 with Hedge", 0.5625, payer, PAYER_TOLERANCE)
    yield row("Lemmas 2 and 3", "payoff of bidder 2 with Hedge (v2 / 2)", 0.25, payee, PAYEE_TOLERANCE)


def _first_price_on_a_fine_grid() -> Iterator[Comparison]:
    """The grid moves a distribution by a tick over the payment, which is about four ticks here."""
    row = partial(Comparison, tolerance=5 * FINE_TICK, reconstructed="the grid: an exact equilibrium at tick 0.0001")
    payer, payee = grid_equilibria(Auction([1, 0.5], tick=FINE_TICK))[0].mixes
    yield row("Lemma 1", "chance that bidder 1 bids 0", 0.5, float(payer[0]))
    yield row("Lemma 1", "chance that bidder 2 bids 0", 0.75, float(payee[0]))
    yield row("Lemma 1", "highest bid (v2 - eta)", 0.25, float(np.flatnonzero(np.array(payee)).max() * FINE_TICK))

    equal_values = Auction([1, 1], tick=FINE_TICK)
    cdfs = np.array(grid_equilibria(equal_values, 1 / math.e)[0].mixes, float).cumsum(axis=1)
    collusive_cdf = 1 / np.maximum(math.e * (1 - equal_values.bids[0]), 1)
    gap = float(np.abs(cdfs - collusive_cdf).max())
    source = "the cited distribution, (1/e) / (1 - b), and the grid"
    yield row("Observation 1", "largest gap between the bid distributions", 0.0, gap, reconstructed=source)


def _appendix_b(hardware: Hardware) -> Comparison:
    auction = Auction([1, 0.8, 0.5], tick=0.005)
    runs = simulate_scenario(Scenario(auction, payments=first_price_policy(auction, 0.15).payments), hardware)
    payoff = float(runs["payoffs"][:, 1].mean())
    instance = "the instance: values (1, 0.8, 0.5), eta = 0.15"
    return Comparison("Appendix B", "payoff of bidder 2 with Hedge (eta)", 0.15, payoff, PAYEE_TOLERANCE, instance)


def _best_payment() -> Iterator[Comparison]:
    search = partial(minimize_scalar, method="bounded", options={"xatol": 1e-9})
    best = search(lambda payment: -first_price_equilibrium([1, 0.5], payment).payer_payoff, bounds=(0, 0.5))
    yield Comparison("Lemma 2", "best payment for values (1, 0.5)", 0.25, float(best.x), EXACT)
    for limit, ratio, stated in [("0", 1e-9, 0.0), ("v1", 1 - 1e-9, 3 / 8)]:
        wins = first_price_equilibrium([1, ratio]).payee_win_rate
        yield Comparison("Lemma 2", f"winning frequency of bidder 2 as v2 nears {limit}", stated, wins, EXACT)
    worst = search(lambda ratio: -first_price_equilibrium([1, ratio]).welfare_loss, bounds=(0, 1))
    # The paper rounds these two, so each may be off by half of its last digit.
    yield Comparison("Section 4.2", "v2 / v1 at the greatest loss of welfare", 0.50959, float(worst.x), 5e-6)
    yield Comparison("Section 4.2", "greatest loss of welfare, in percent", 8.96, float(-100 * worst.fun), 0.005)


def _appendix_a() -> Iterator[Comparison]:
    """Each player may pay nothing, use the appendix's policy, or refund the other's."""
    for (first, second), quantity, stated in [
        ((4.0, 4.0), "price of anarchy, symmetric (2y / x)", 2 * 2.5 / 4),
        ((40.0, 4.0), "price of anarchy, asymmetric (x1 / x2)", 40 / 4),
    ]:
        dilemma = PrisonersDilemma((first, second), (2.5, 2.5))
        cap = 2 * first
        menus = [[dilemma.blocking_profile(name, MARGIN, cap)[own]] for own, name in enumerate(dilemma.game.players)]
        efficiency = payers_game(Scenario(dilemma.game, cap=cap), menus, by="cce").efficiency
        anarchy = efficiency.anarchy if efficiency else None
        instance = f"Figure 3's table, and the instance: x = ({first:g}, {second:g}), y = 2.5"
        yield Comparison("Appendix A", quantity, stated, anarchy or math.nan, EXACT, instance)
