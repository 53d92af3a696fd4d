"""Whether an attack that pays in an estimated table would pay in the true one, wherever within the error that lies."""

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.table_error import adverse_trials, is_usual, trials_in
from cajole.auditing.trials import Trials
from cajole.games.finite import FiniteGame
from cajole.payments.finite.bounds import PayerBounds
from cajole.payments.finite.candidates import Candidate
from cajole.simulation.runs import Runs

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

    def gain_in(paired: Trials) -> Estimate:
        return paired.gains(paired.run(payments=attacked.scenario.payments))[policy.payer]

    if not gain_in(adverse_trials(trials, game, attacked)).positive:
        return False
    if no_regret and bounds and policy.guarantee and policy.guarantee.value > bounds.high + bounds.tolerance:
        return True
    favouring = (trials_in(trials, game, _favouring(play)) for play in _best_outcomes(game, payer, bounds))
    if not all(gain_in(paired).positive for paired in favouring):
        return False
    generator = np.random.default_rng(trials.search_seed())
    count = SLOW_RANDOM_TABLES if attacked.slow_path else RANDOM_TABLES
    at_random = (trials_in(trials, game, generator.random(game.payoffs.shape) < 0.5) for _ in range(count))
    return all(gain_in(paired).mean > 0 for paired in at_random)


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
        favoured.append(np.broadcast_to(is_usual(play.sum(axis=others, keepdims=True)), play.shape))
    return np.array(favoured)
