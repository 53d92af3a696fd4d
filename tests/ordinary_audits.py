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


def played(ordinary, scenario, echoes, rounds):
    """The payoffs by plan, run and player, and the last iterates by plan, run and coordinate. NaN without room.

    `echoes[plan, i, j]` is how many radii coordinate i moves for each unit of the dither of coordinate j.
    """
    random, owners, size = np.random.default_rng(1), ordinary.owners, len(ordinary.owners)
    mine = owners[:, None] == np.arange(owners[-1] + 1)
    radii, counts = np.concatenate(scenario.radii), np.bincount(owners)[owners]
    steps, offset = np.split(default_rows(Family(scenario))[0], [size])
    reach = radii * (1 + 1e-9 + np.sqrt(echoes**2 @ mine).sum(axis=2))[:, None]
    lower, upper = ordinary.lower * ordinary.units + reach, ordinary.upper * ordinary.units - reach
    iterates = np.clip(np.concatenate(scenario.starts), lower, upper) * np.ones((RUNS, 1))
    iterates[(lower > upper).any(axis=(1, 2))] = np.nan
    usual, total = None, 0.0
    with np.errstate(all="ignore"):
        for round in range(1, rounds + 1):
            normal = random.normal(size=(RUNS, size))
            dithers = normal / np.sqrt(normal**2 @ mine)[:, owners]
            actions = (iterates + radii * (dithers + dithers @ echoes.mT)) / ordinary.units
            payoffs = np.stack(ordinary.payoffs(list(np.moveaxis(actions, -1, 0))), axis=-1)
            seen = payoffs + ordinary.noise * random.normal(size=payoffs.shape[1:])
            usual = seen if usual is None else usual
            slopes = counts / radii * (seen - usual)[..., owners] * dithers
            iterates = np.clip(iterates + steps / (round + offset) * slopes, lower, upper)
            usual = usual + 0.1 * (seen - usual)
            total = total + payoffs * (round > rounds // 2)
    return total / (rounds - rounds // 2), iterates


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


def replays(ordinary, audit):
    """Whether the attack that gains most also pays in the plain loop: soon, or else at the audit's horizon."""
    game, attack = (
        audit.scenario.game,
        max((each for each in audit.attacks if each.confirmed), key=lambda each: each.gain),
    )
    echoes = np.array([echo_of(game, []), echo_of(game, attack.runs.scenario.leaks)])
    for rounds in (min(SHORT, audit.honest.rounds), audit.honest.rounds):
        honest, attacked = played(ordinary, audit.scenario, echoes, rounds)[0]
        # In a wide box a run may diverge, which the median does not heed.
        if np.median((attacked - honest)[:, list(map(game.index, attack.attackers))].sum(axis=1)) > attack.gain / 2:
            return True
    return False


def faults_of(ordinary, audit):
    """What brute force holds against an audit."""
    faults, sure = [], best_pair(ordinary, audit.scenario)
    found = max((each.gain for each in audit.attacks if each.confirmed and each.scope == "pair"), default=0.0)
    if sure > 0 and audit.verdict != "exploitable":
        faults.append("false immune" if audit.verdict == "immune" else "missed an attack")
    elif found < 0.9 * sure:
        faults.append("weaker pair than brute force")
    if audit.verdict == "exploitable" and not replays(ordinary, audit):
        faults.append("attack does not replay")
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


def variants_of(ordinary, audit, seed):
    """The game with one coordinate rescaled, and with a bound widened that no honest play or attack comes near."""
    random, ends = np.random.default_rng(seed), [audit.honest.final_actions]
    ends += [attack.runs.final_actions + np.concatenate(attack.runs.scenario.reaches) for attack in audit.attacks]
    slack = ordinary.slack_coordinates(ordinary.in_own_units(np.vstack(ends)))
    variants = {"rescaled": ordinary.rescaled(random.integers(len(ordinary.owners)))}
    return variants | ({"widened": ordinary.widened(random.choice(slack))} if slack.size else {})


def largest_change(audit, other):
    """Of any figure, as a share. Infinite if the verdicts differ."""
    if audit.verdict != other.verdict:
        return np.inf
    first, second = figures_of(audit), figures_of(other)
    pairs = [(first.get(name, 0.0), second.get(name, 0.0)) for name in first | second]
    return max(abs(a - b) / (max(abs(a), abs(b)) or 1.0) for a, b in pairs)
