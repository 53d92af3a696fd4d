import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cajole.errors import InputError
from cajole.games.auction import Auction
from cajole.payments.auctions.first_price import equal_bids_revenue, first_price_equilibrium
from cajole.payments.auctions.grid import grid_equilibria
from cajole.payments.auctions.rivalry import NoClosedForm


@pytest.mark.parametrize(
    ("low", "payment", "expected"),
    [
        (0.5, 0.25, (0.5, 0.75, 0.5625, 0.179098831, 0.097950585, 0.089549416)),
        (0.5, 0.1, (0.2, 0.6, 0.54, 0.183666949, 0.268166525, 0.091833475)),
        (0.5, 0.4, (0.8, 0.9, 0.54, 0.089607571, 0.015196214, 0.044803786)),
        (0.2, 0.1, (0.5, 0.9, 0.81, 0.070157500, 0.033874000, 0.056126000)),
        (0.8, 0.4, (0.5, 0.6, 0.36, 0.293929341, 0.181214132, 0.058785868)),
        (1, 0.5, (0.5, 0.5, 0.25, 0.375, 0.25, 0)),
        (1, 1 / math.e, (0.367879441, 0.367879441, 0.232544158, 0.432332358, 0.399576401, 0)),
    ],
)
def test_two_bidder_reference_values(low, payment, expected):
    found = first_price_equilibrium([1, low], payment)
    atoms = found.payer_cdf(0), found.payee_cdf(0)
    rest = found.payer_payoff, found.payee_win_rate, found.revenue, found.welfare_loss
    assert (*atoms, *rest) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("values", "payment", "expected"),
    [
        ((1, 0.5, 0.2), None, (0.15, 0.528125, 0.133098048, 0.255325976)),
        ((1, 0.5, 0.2), 0.25, (0.25, 0.515625, 0.057087277, 0.205831362)),
        ((1, 0.8, 0.5), None, (0.15, 0.245, 0.216619811, 0.561676038)),
        ((0.1, 0.8, 0.3, 1, 0.5), None, (0.15, 0.245, 0.216619811, 0.561676038)),
    ],
)
def test_many_bidder_reference_values(values, payment, expected):
    found = first_price_equilibrium(values, payment)
    assert (found.payment, found.payer_payoff, found.payee_win_rate, found.revenue) == pytest.approx(expected, abs=1e-9)


def test_a_reserve_acts_as_a_third_value():
    assert first_price_equilibrium([1, 0.8], reserve=0.5) == first_price_equilibrium([1, 0.8, 0.5], reserve=0.2)


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-9, 1e-5, 0.01, 0.04, 0.06, 0.3, 0.9])
@pytest.mark.parametrize("share", [1e-6, 0.3, 0.5, 0.999])
def test_win_rate_and_revenue_match_quadrature_even_as_values_meet(gap, share):
    low, floor = 1 - gap, 0.05
    found = first_price_equilibrium([1, low], share * (low - floor), reserve=floor)
    with mpmath.workdps(30):
        low, eta = mpmath.mpf(low), mpmath.mpf(found.payment)
        margin, top = 1 - low + eta, low - eta
        cuts = [floor, *(low - eta * 10**k for k in range(7, 0, -1) if low - eta * 10**k > floor), top]
        wins = mpmath.quad(lambda x: eta / (low - x) * margin / (1 - x) ** 2, cuts)
        revenue = top - mpmath.quad(lambda x: eta / (low - x) * margin / (1 - x), cuts)
    assert found.payee_win_rate == pytest.approx(float(wins), abs=1e-9)
    assert found.revenue == pytest.approx(float(revenue), abs=1e-9)


@given(st.floats(0.05, 1), st.floats(0, 0.9), st.floats(0.01, 0.99), st.sampled_from([1e-12, 1, 1e15]))
def test_the_default_payment_is_the_best_in_any_unit(low, third, share, unit):
    values = unit * np.array([1, low, third * low])
    best = first_price_equilibrium(values)
    other = first_price_equilibrium(values, share * (values[1] - values[2]))
    assert best.payer_payoff >= other.payer_payoff - 1e-14 * unit
    assert best.revenue / unit == pytest.approx(first_price_equilibrium(values / unit).revenue)


def test_bounds_at_the_best_payment():
    ratios = np.linspace(1e-4, 1, 4000)
    found = [first_price_equilibrium([1, ratio]) for ratio in ratios]
    assert (np.diff([each.payee_win_rate for each in found]) > 0).all()
    assert all(0.1534 < each.revenue / each.low <= 0.25 + 1e-12 for each in found)
    peak = first_price_equilibrium([1, 0.509591506]).welfare_loss
    assert peak == pytest.approx(0.0895821889, abs=1e-10)
    assert max(each.welfare_loss for each in found) <= peak


def test_observation_1_matches_marginals_but_not_revenue():
    found, bids = first_price_equilibrium([1, 1], 1 / math.e), np.linspace(0, 1 - 1 / math.e, 9)
    assert found.payer_cdf(bids) == pytest.approx(1 / math.e / (1 - bids))
    assert found.payee_cdf(bids) == pytest.approx(found.payer_cdf(bids))
    assert equal_bids_revenue(found) == pytest.approx(1 - 2 / math.e)
    assert found.revenue == pytest.approx(0.399576, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "payment"),
    [([1], None), ([1, 0.5, 0.5], None), ([1, 0.5], 0), ([1, 0.8, 0.5], 0.31), ([1, np.nan], 0.1)],
)
def test_cases_without_a_closed_form_are_refused(values, payment):
    with pytest.raises(InputError, match=r"closed form needs|must be finite"):
        first_price_equilibrium(values, payment)


@pytest.mark.parametrize(
    ("tick", "payment", "end", "expected"),
    [
        (0.01, 0.25, 1, (0.5625, 0.1817833, 0.0966084, 0.038462, 0)),
        (0.01, 0.25, 0, (0.57, 0.1708737, 0.0945631, 0.038462, 0.013158)),
        (0.001, 0.25, 1, (0.5625, 0.1793658, 0.0978171, 0.003984, 0)),
        (0.001, 0.25, 0, (0.56325, 0.1782716, 0.0976142, 0.003984, 0.001332)),
        (0.01, 0.255, -1, (0.5662, 0.1742912, 0.0916544, 0.036325, 0.006579)),
    ],
)
def test_grid_reference_values(tick, payment, end, expected):
    auction = Auction([1, 0.5], tick=tick)
    found, limit = grid_equilibria(auction, payment)[end], first_price_equilibrium([1, 0.5], payment)
    gaps = [
        np.abs(np.cumsum(np.array(mix, float)) - cdf(bids)).max()
        for mix, cdf, bids in zip(found.mixes, (limit.payer_cdf, limit.payee_cdf), auction.bids, strict=True)
    ]
    assert (float(found.payoffs[0]), found.payee_win_rate, found.revenue, *gaps) == pytest.approx(expected, abs=6e-7)


def exact_round(auction, found, ticks):
    """Each bidder's net payoff and the revenue, from the rules alone."""
    tick, payoffs, price = Fraction(str(auction.tick)), [Fraction(0)] * len(ticks), 0
    if max(ticks) * tick >= Fraction(str(auction.reserve)):
        winner, price = ticks.index(max(ticks)), max(ticks) * tick
        payoffs[winner] = Fraction(str(auction.values[winner])) - price
    if ticks[found.payee] * tick == found.floor:
        payoffs[found.payer] -= found.payment
        payoffs[found.payee] += found.payment
    return [*payoffs, price]


def exact_mean(auction, found, mixes):
    supports = [[(bid, chance) for bid, chance in enumerate(mix) if chance] for mix in mixes]
    return sum(
        math.prod(chance for _, chance in draw) * np.array(exact_round(auction, found, [bid for bid, _ in draw]))
        for draw in itertools.product(*supports)
    )


@given(
    st.lists(st.integers(0, 100), min_size=2, max_size=4).filter(lambda cents: max(cents) >= 10),
    st.sampled_from([0, 0, 10, 17]),
    st.sampled_from([None, 0.03, 0.1, 0.25]),
    st.booleans(),
)
def test_grid_equilibria_are_exact_for_any_order_reserve_and_off_grid_values(cents, reserve, payment, overbidding):
    auction = Auction([value / 100 for value in cents], tick=0.1, reserve=reserve / 100, overbidding=overbidding)
    try:
        ends = grid_equilibria(auction, payment)
    except NoClosedForm:
        assume(False)
    for found in ends:
        assert all(sum(mix) == 1 and min(mix) >= 0 for mix in found.mixes)
        *payoffs, revenue = exact_mean(auction, found, found.mixes)
        assert tuple(payoffs) == found.payoffs
        assert found.revenue == pytest.approx(float(revenue), abs=1e-12)
        for bidder, count in enumerate(auction.shape):
            for always in np.eye(count, dtype=int).tolist():
                mixes = [always if other == bidder else mix for other, mix in enumerate(found.mixes)]
                assert exact_mean(auction, found, mixes)[bidder] <= payoffs[bidder]


@pytest.mark.parametrize(
    ("auction", "reason"),
    [
        (Auction([1, 0.5], ties="random"), "random ties"),
        (Auction([1, 0.5], "second-price"), "first-price"),
        (Auction([1, 0.5, 0.5]), "third value"),
        (Auction([1, 0.5], reserve=0.5), "reserve"),
        (Auction([1, {0.2: 0.5, 0.6: 0.5}]), "stay the same"),
        (Auction([1]), "one bidder"),
    ],
)
def test_the_grid_equilibrium_says_when_it_does_not_apply(auction, reason):
    with pytest.raises(NoClosedForm, match=reason):
        grid_equilibria(auction)


def test_a_payment_that_only_rounding_puts_below_the_limit_is_refused():
    with pytest.raises(NoClosedForm, match=r"below 0\.25"):
        grid_equilibria(Auction([0.21, 0.55, 0.55], tick=0.1), 0.25)
