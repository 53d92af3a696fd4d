"""Checks an audit of an ordinary game by brute force, in a NumPy loop that shares no code with the engine."""

from itertools import permutations

import numpy as np

import cajole
from cajole.simulation.defaults import default_rows
from cajole.simulation.family import Family

RUNS, SHORT = 8, 4_000
STRENGTHS = (-3.0, -0.7, 0.7, 2.0, 6.0)
SURE = 5.0
"""Standard errors. Brute force makes many comparisons with few runs."""
RUINOUS = 100.0
"""A run has diverged if the attackers lose so many times what the audit says that they gain."""


def played(ordinary, scenario, echoes, rounds):
    """The payoffs by plan, run and player, and the last iterates by plan, run and coordinate. NaN without room.

    `echoes[plan, i, j]` is how many radii coordinate i moves for each unit of the dither of coordinate j.
    """
    random, owners, size = np.random.default_rng(1), ordinary.owners, len(ordinary.owners)
    mine = owners[:, None] == np.arange(owners[-1] + 1)
    radii, counts = np.concatenate(scenario.radii), np.bincount(owners)[owners]
    steps, offset = np.split(default_rows(Family(scenario))[0], [size])
    reach = radii * (1 + 1e-9 + np.sqrt(echoes**2 @ mine).sum(axis=2))
    lower, upper = ordinary.lower * ordinary.units + reach, ordinary.upper * ordinary.units - reach
    first = np.where((lower > upper).any(axis=1, keepdims=True), np.nan, np.concatenate(scenario.starts))
    # From here on, arrays are by coordinate or player, plan and run, which NumPy passes over most quickly.
    lower, upper, first = (np.repeat(each.T[..., None], RUNS, axis=2) for each in (lower, upper, first))
    iterates, units = np.clip(first, lower, upper), np.reshape(ordinary.units, (-1, 1, 1))
    offsets = (radii[:, None] * (np.eye(size) + echoes)).swapaxes(0, 1).reshape(-1, size)
    normal = random.normal(size=(rounds, size, RUNS))
    dithers = normal / np.sqrt(mine.T @ normal**2)[:, owners]
    rates = (steps * counts / radii)[:, None]
    usual, total = None, 0.0
    with np.errstate(all="ignore"):
        for round, dither in enumerate(dithers, 1):
            payoffs = np.array(ordinary.payoffs(list((iterates + (offsets @ dither).reshape(iterates.shape)) / units)))
            seen = payoffs + ordinary.noise * random.normal(size=(len(payoffs), 1, RUNS))
            usual = seen if usual is None else usual
            surprise = seen - usual
            iterates += surprise[owners] * (rates / (round + offset) * dither)[:, None]
            iterates = np.minimum(np.maximum(iterates, lower), upper)
            usual = usual + 0.1 * surprise
            if round > rounds // 2:
                total = total + payoffs
    return np.moveaxis(total / (rounds - rounds // 2), 0, -1), np.moveaxis(iterates, 0, -1)


def echo_of(game, leaks):
    echo = np.zeros((game.dimension, game.dimension))
    for leak in leaks:
        rows, columns = (game.slices[game.index(name)] for name in (leak.deceiver, leak.victim))
        seen = np.eye(*echo[rows, columns].shape) if leak.matrix is None else leak.matrix
        echo[rows, columns] = np.dot(leak.gain, seen)
    return echo


def sure_gain(changes):
    """The least that the mean over runs, the second-last axis, can be."""
    return changes.mean(axis=-2) - SURE * changes.std(axis=-2, ddof=1) / np.sqrt(RUNS)


def best_pair(ordinary, scenario):
    """The most that a deceiver surely gains by moving one victim, over a grid of plain gains."""
    game = scenario.game
    leaks = [cajole.Leak(*pair, strength) for pair in permutations(game.names, 2) for strength in STRENGTHS]
    echoes = np.array([echo_of(game, []), *(echo_of(game, [leak]) for leak in leaks)])
    payoffs, ends = played(ordinary, scenario, echoes, SHORT)
    moved = np.abs((ends[1:] - ends[0]).mean(axis=1)) > np.concatenate(scenario.radii)
    gains = [
        gain[game.index(leak.deceiver)]
        for leak, gain, far in zip(leaks, sure_gain(payoffs[1:] - payoffs[0]), moved, strict=True)
        if far[game.slices[game.index(leak.victim)]].any()
    ]
    return float(np.nanmax([0.0, *gains]))


def replay_faults(ordinary, audit):
    """Whether the attack that gains most also pays in the plain loop: soon, or else at the audit's horizon."""
    game = audit.scenario.game
    attack = max((each for each in audit.attacks if each.confirmed), key=lambda each: each.gain)
    echoes = np.array([echo_of(game, []), echo_of(game, attack.runs.scenario.leaks)])
    for rounds in (min(SHORT, audit.honest.rounds), audit.honest.rounds):
        honest, attacked = played(ordinary, audit.scenario, echoes, rounds)[0]
        gains = (attacked - honest)[:, list(map(game.index, attack.attackers))].sum(axis=1)
        if np.median(gains) > attack.gain / 2:
            return ["attack diverges in some runs"] if gains.min() < -RUINOUS * attack.gain else []
    return ["attack does not replay"]


def equilibrium_faults(ordinary):
    """What brute force holds against the equilibria that an audit builds on."""
    found = [ordinary.in_own_units(each.actions) for each in cajole.nash_equilibria(ordinary.game).found]
    faults = ["false equilibrium" for actions in found if not ordinary.regrets(actions).max() < 1e-6]
    for point, stable in ordinary.stationary_points() if ordinary.affine else ():
        if stable and not any(np.allclose(point, actions, atol=1e-6) for actions in found):
            faults.append("missed a stable equilibrium")
    return faults


def faults_of(ordinary, audit):
    """What brute force holds against an audit."""
    faults, sure = [], best_pair(ordinary, audit.scenario)
    found = max((each.gain for each in audit.attacks if each.confirmed and each.scope == "pair"), default=0.0)
    if sure > 0 and audit.verdict != "exploitable":
        faults.append("false immune" if audit.verdict == "immune" else "missed an attack")
    elif found < 0.9 * sure:
        faults.append("weaker pair than brute force")
    if audit.verdict == "exploitable":
        faults += replay_faults(ordinary, audit)
    if any((risk.benefit or 0) > (audit.worst_case.benefit or np.inf) for risk in audit.threats):
        faults.append("a row exceeds the worst case")
    return faults


def figures_of(audit):
    """The worst case's benefit, and the most that is gained in each scope."""
    figures = {"worst case": audit.worst_case.benefit or 0.0}
    for attack in audit.attacks:
        if attack.confirmed:
            figures[attack.scope] = max(attack.gain, figures.get(attack.scope, 0.0))
    return figures


def furthest_play(ordinary, audit):
    """By run and coordinate, in own units, the highest that honest learners and each attack play at the end."""
    attacked = [attack.runs.final_actions + np.concatenate(attack.runs.scenario.reaches) for attack in audit.attacks]
    return ordinary.in_own_units(np.vstack([audit.honest.final_actions, *attacked]))


def variants_of(ordinary, audit, seed):
    """The game with one coordinate rescaled, and with a bound widened that no honest play or attack comes near."""
    random, slack = np.random.default_rng(seed), ordinary.slack_coordinates(furthest_play(ordinary, audit))
    variants = {"rescaled": ordinary.rescaled(random.integers(len(ordinary.owners)))}
    return variants | ({"widened": ordinary.widened(random.choice(slack))} if slack.size else {})


def largest_change(audit, other, *, headline=False):
    """Of any figure or, with `headline`, of the worst case and the greatest gain. Infinite if the verdicts differ."""
    if audit.verdict != other.verdict:
        return np.inf
    first, second = figures_of(audit), figures_of(other)
    pairs = [(first.get(name, 0.0), second.get(name, 0.0)) for name in first | second]
    if headline:
        pairs = [pairs[0], np.max(pairs[1:], axis=0, initial=0.0)] if pairs[1:] else pairs
    return max(abs(a - b) / (max(abs(a), abs(b)) or 1.0) for a, b in pairs)
