"""Whether an attack that pays in an estimated table would pay in the true one, wherever within the error that lies."""

from dataclasses import replace
from functools import reduce

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.trials import Trials
from cajole.games.finite import FiniteGame
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.candidates import Candidate
from cajole.simulation.runs import Runs

# A profile is part of some play if it comes up at least this often, as a share of the commonest.
USUAL_SHARE = 0.1
# Were the attack to fail in a fifth of the extreme tables, this many would show it 99 times in 100. Where Python runs
# in every round, each takes seconds.
RANDOM_TABLES, SLOW_RANDOM_TABLES = 20, 2
MOST_OUTCOMES = 3


def survives_the_error(
    trials: Trials, game: FiniteGame, policy: Candidate, attacked: Runs, bounds: PayerBounds | None, no_regret: bool
) -> bool:
    """Whether the policy also pays when it and honest play are simulated in other tables within the error.

    It must pay clearly where all payoffs are low at the profiles that it brings about, and high elsewhere. Unless its
    gain is then proved for every table, it must also pay clearly in tables that draw honest learners to the payer's
    best outcomes for nothing, and pay in tables with each payoff at a random end of its range.
    """
    payer = game.index(policy.payer)

    def gain_in(is_high: np.ndarray) -> Estimate:
        table = replace(game, payoffs=np.where(is_high, game.highest_payoffs, game.lowest_payoffs), error=None)
        paired = replace(trials, stated=replace(trials.scenario, game=table))
        return paired.gains(paired.run(payments=attacked.scenario.payments))[policy.payer]

    under_attack, honest = _play(game, attacked), _play(game, trials.honest)
    is_brought_about = _is_usual(under_attack) & (under_attack > honest)
    if not gain_in(~is_brought_about).positive:
        return False
    if no_regret and bounds and policy.guarantee and policy.guarantee.value > bounds.high + bounds.tolerance:
        return True
    if not all(gain_in(_favouring(play)).positive for play in _best_outcomes(game, payer, bounds)):
        return False
    generator = np.random.default_rng(trials.search_seed())
    count = SLOW_RANDOM_TABLES if attacked.slow_path else RANDOM_TABLES
    return all(gain_in(generator.random(game.payoffs.shape) < 0.5).mean > 0 for _ in range(count))


def _best_outcomes(game: FiniteGame, payer: int, bounds: PayerBounds | None) -> list[np.ndarray]:
    """The payer's best profiles that some table makes Nash equilibria, and her best equilibrium, as distributions."""
    could_be_nash = np.all(
        [
            game.highest_payoffs[player] >= table.max(axis=player, keepdims=True)
            for player, table in enumerate(game.lowest_payoffs)
        ],
        axis=0,
    )
    best_first = np.argsort(-game.highest_payoffs[payer][could_be_nash], kind="stable")[:MOST_OUTCOMES]
    outcomes = [game.distribution(profile) for profile in np.argwhere(could_be_nash)[best_first].tolist()]
    return [*outcomes, bounds.best.distribution] if bounds else outcomes


def _favouring(play: np.ndarray) -> np.ndarray:
    """For each player and profile, whether her action is usual in `play`. Raising those payoffs leads to it."""
    favoured = []
    for player in range(play.ndim):
        others = tuple(axis for axis in range(play.ndim) if axis != player)
        favoured.append(np.broadcast_to(_is_usual(play.sum(axis=others, keepdims=True)), play.shape))
    return np.array(favoured)


def _play(game: FiniteGame, runs: Runs) -> np.ndarray:
    """How often each profile came up, were the players' actions independent."""
    marginals = runs["marginals"].mean(axis=0)
    return reduce(np.multiply.outer, [own[:count] for own, count in zip(marginals, game.shape, strict=True)])


def _is_usual(play: np.ndarray) -> np.ndarray:
    return play >= USUAL_SHARE * play.max()
