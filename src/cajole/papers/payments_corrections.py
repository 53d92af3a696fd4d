"""The claims of the payments paper that fail as printed, each with a counterexample that is computed here."""

import math
from collections.abc import Iterator

import numpy as np

from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import CoarseCorrelated
from cajole.equilibria.finite.dominance import undominated_actions
from cajole.equilibria.finite.efficiency import efficiency
from cajole.equilibria.finite.stackelberg import pure_stackelberg
from cajole.games.auction import Auction
from cajole.games.finite import FiniteGame
from cajole.games.paid import paid
from cajole.games.payment import Payment
from cajole.papers.findings import Correction
from cajole.papers.payments_numbers import CAP, EXACT, MARGIN
from cajole.payments.auctions.first_price import equal_bids_revenue, first_price_equilibrium
from cajole.payments.auctions.policies import first_price_policy
from cajole.payments.finite import counterexamples
from cajole.payments.finite.buying import buy_outcome, outcome_values
from cajole.payments.finite.certificates import STABLE
from cajole.payments.finite.guarantees import with_policy
from cajole.payments.finite.verdict import stability
from cajole.payments.payers.counterexamples import COUNTERED_AUCTION, HIGH_REWARD, LOW_TEMPTATION
from cajole.payments.payers.deviations import best_deviations
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

FIGURE_3 = "Figure 3's table, from the appendix's thresholds and welfare"


def corrections(hardware: Hardware) -> Iterator[Correction]:
    """Each claim that fails, in the order of the paper."""
    yield _theorem_1(hardware)
    yield _observation_1()
    yield _theorem_3()
    yield _lemma_4()
    yield _theorem_4()
    yield _theorem_6()
    yield _proposition_1()
    yield _blocking_profile()
    yield _low_temptation()
    yield _appendix_b(hardware)


def _table(game: FiniteGame) -> str:
    """A two-player game, row by row."""
    rows = (" ".join(f"({own:g}, {other:g})" for own, other in row) for row in np.moveaxis(game.payoffs, 0, -1))
    return f"[{'; '.join(rows)}]"


def _chance(game: FiniteGame, profile: tuple[int, ...]) -> tuple[float, float]:
    """The least and the most that a coarse correlated equilibrium plays `profile`."""
    return CoarseCorrelated(game).range(game.distribution(profile))


def _theorem_1(hardware: Hardware) -> Correction:
    second = best_deviations(COUNTERED_AUCTION, trials=1, threads=hardware.threads).players[1]
    return Correction(
        "Theorem 1, two bidders",
        "With two bidders too, the proof's profile is an epsilon-equilibrium: bidder 2 does best to pay nothing.",
        f"Values (1, 0.5), epsilon = 0.01, M = 5, Hedge. Bidder 2 earns {second.before.mean():.3f} by paying nothing, "
        f"and {second.after.mean():.3f} if she chooses to {second.policy.name}.",
        second.sure_gain > MARGIN,
        "The policy has the stated effect, and the auction is unstable. The argument for an equilibrium needs three or "
        "more bidders, so that no single rival can afford to refund the fine.",
    )


def _observation_1() -> Correction:
    theory = first_price_equilibrium([1, 1], 1 / math.e)
    return Correction(
        "Observation 1, read as a joint distribution",
        "With values (1, 1) and a payment of 1/e, bids are distributed as in the unpaid CCE of least revenue.",
        f"The equilibrium's independent bids raise {theory.revenue:.4f}, and the CCE's equal bids "
        f"{equal_bids_revenue(theory):.4f}.",
        theory.revenue > equal_bids_revenue(theory) + EXACT,
        "Each bidder's own distribution is the same. The joint distribution and the revenue differ.",
        "the cited CCE, taken to have equal bids distributed as (1/e) / (1 - b)",
    )


def _theorem_3() -> Correction:
    game = counterexamples.NO_PARETO_GAIN
    before = game.expected((1, 1))
    values = np.array([outcome_values(game, player)[0, 0] for player in game.players])
    second = game.expected((0, 0)).sum() - values[0]
    return Correction(
        "Theorem 3",
        "The player who induces the optimum raises every player's payoff.",
        f"In {_table(game)}, from the bottom right, only player 1 gains by inducing the optimum (she gets {values[0]:g}"
        f" for {before[0]:g}), and the proof's policy takes player 2 from {before[1]:g} to {second:g}.",
        bool(values[0] > before[0] and values[1] <= before[1] and second < before[1]),
        "Player i can induce y, gain and leave nobody worse off exactly if w(y), less the sum over the others of the "
        "greater of their best reply to y and their former payoff, exceeds her former payoff. She must add top-ups. "
        "With two players that always works; with three it may not.",
    )


def _lemma_4() -> Correction:
    game = counterexamples.FLAT_PENALTY
    fine = (game.payoffs[0].max() + 1) / 2
    # Each payee gets her regret at the target, a margin for her part in it, and half of the payer's fine.
    printed = [
        Payment(1, payee, f"(a1 + a2 + a3 == 0) + {MARGIN} * (a{payee} == 0) + {fine} * (a1 != 0)") for payee in (2, 3)
    ]
    target = (0, 0, 0)
    repaired = buy_outcome(game, "Player 1", target).payments
    _, most = _chance(paid(game, printed), target)
    least, _ = _chance(with_policy(game, "Player 1", repaired), target)
    return Correction(
        "Lemma 4, the construction",
        "A fine of her highest payoff plus 1 makes the payer's target action dominant for her own agent.",
        "With three players, the payer's payoff always 0, and two others who each gain 1 by leaving the target, she "
        f"pays over 2 at the target and a fine of 1 elsewhere. The target then has a chance of at most {most:.2f} in a "
        f"CCE; with the repaired fine, of {least:.2f}.",
        most < 1 - EXACT < least,
        "The lemma holds, once each fine is sized against her payoff net of the inducements that she pays.",
    )


def _theorem_4() -> Correction:
    game = counterexamples.mixed_best_equilibrium(1)
    best = efficiency(game, "nash").best or 0.0
    before = game.expected((2, 2))
    bought = max(outcome_values(game, player).max() for player in game.players)
    return Correction(
        "Corollary 1 and the proof of Theorem 4",
        "If some Nash equilibrium has more welfare than the learners reach, Lemma 5 lets a player gain by inducing it.",
        f"In {_table(game)}, the bottom right has welfare {before.sum():g} and a mixed equilibrium {best:g}. Lemma 5 "
        f"induces pure outcomes, and none is worth more than {bought:g} to its buyer, who has {before.max():g} now.",
        bool(best > before.sum() and bought <= before.min()),
        "Both hold when the better equilibrium is pure. For a mixed one the proof does not apply.",
    )


def _theorem_6() -> Correction:
    game = counterexamples.MATCHING_PENNIES
    spread = max(np.ptp(_chance(game, profile)) for profile in np.ndindex(game.shape))
    values = [pure_stackelberg(game, leader).value for leader in game.players]
    found = stability(game)
    most = max(player.upper_bound for player in found.players)
    return Correction(
        "Theorem 6",
        "A two-player game with one CCE and two different pure Stackelberg outcomes is unstable.",
        f"Matching pennies, {_table(game)}, has one CCE, worth {found.players[0].low:g} to each. Either leader gets "
        f"{max(values):g}, and no policy earns a player more than {most:g}.",
        bool(spread < EXACT and found.verdict == STABLE),
        "With one CCE, the game is unstable if a player's pure Stackelberg value is strictly above her payoff.",
    )


def _proposition_1() -> Correction:
    game = counterexamples.DOMINANCE_SOLVABLE
    survivors, least = undominated_actions(game), _chance(game, (1, 1))[0]
    return Correction(
        "Proposition 1",
        "In a game that is solvable by dominance, all no-regret learners converge to the Nash equilibrium.",
        f"Dominance reduces {_table(game)} to row 2 and column 2, yet a CCE plays that with a chance of {least:.3f}.",
        survivors == [[1], [1]] and least < 1 - EXACT,
        "It holds if the players can be ordered so that each has a strictly dominant action given the earlier ones', "
        "as the proof assumes. The paper's own policies all give games of that kind.",
    )


def _blocking_profile() -> Correction:
    profile = HIGH_REWARD.blocking_profile("Player 1", MARGIN, CAP)
    second = best_deviations(Scenario(HIGH_REWARD.game, cap=CAP), profile, by="cce", trials=1).players[1]
    return Correction(
        "Appendix A, x > 2",
        "Paying for cooperation while blocking one's own is an equilibrium whenever x > 2.",
        f"With x = 3, y = 2.4, epsilon = 0.01 and M = 10, player 2 gets {second.before[1]:.3f}, and can guarantee "
        f"{second.after[0]:.3f} with counter-payments within the same cap.",
        second.sure_gain > MARGIN,
        "It is an epsilon-equilibrium if y < x - 1 - epsilon, so that the payer still defects after a full refund.",
        FIGURE_3,
    )


def _low_temptation() -> Correction:
    value = buy_outcome(LOW_TEMPTATION.game, "Player 1", (0, 0)).value
    return Correction(
        "Appendix A, x <= 2",
        "If x is at most 2 for both players, neither has a profitable policy.",
        f"With x = 2 and y = 1.8, player 1 guarantees {value:.3f} in place of 1 by buying mutual cooperation.",
        value > LOW_TEMPTATION.punishment + EXACT,
        "Player i's best value is the greatest of 1, x_i - 1 and y_1 + y_2 - x_j.",
        FIGURE_3,
    )


def _appendix_b(hardware: Hardware) -> Correction:
    values = (1.0, 0.8, 0.5)
    auction, printed = Auction(values, tick=0.005), min(values[1] / 2, values[1] - values[2])
    best = first_price_equilibrium(values).payment
    scenarios = [Scenario(auction, first_price_policy(auction, eta).payments) for eta in (printed, best)]
    worse, better = (simulate_scenario(scenario, hardware)["payoffs"][:, 0] for scenario in scenarios)
    return Correction(
        "Appendix B",
        "With three or more bidders, the best payment is the lesser of v2 / 2 and v2 - v3.",
        f"With values (1, 0.8, 0.5), that is {printed:g} and earns bidder 1 {worse.mean():.3f} with Hedge, which is "
        f"v1 - v2. A payment of {best:g} earns her {better.mean():.3f}.",
        bool(better.min() > worse.max()),
        "The best payment is (v2 - v3) / 2. The constant c is (v1 - v3) G2(v3), and the integral starts at v3.",
    )
