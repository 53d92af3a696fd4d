"""From a simulator's records to the labelled arrays of a result."""

from typing import Any

import numpy as np

from cajole.games.game import OUTSIDERS, Game
from cajole.leaks.gains import GainRule
from cajole.simulation.names import ENTRIES, STATE, TOTAL
from cajole.simulation.simulator import Records, Simulator
from cajole.simulation.tally import is_tallied

Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]


def variables_of(simulator: Simulator, batch: Any, marks: np.ndarray, records: Records) -> Variables:
    """All that a result holds."""
    game, (observed, sums) = simulator.scenario.played, records
    means = {name: between_records(total, marks) for name, total in sums.items()}
    shown = {**observed, "objective": means["objective"], "quantity": means["quantity"]}
    totals = dict(sums)
    if "regret" in shown:
        totals["regret"], shown["regret"] = shown["regret"], shown["regret"] / marks[:, None]
    if is_tallied(game):
        shown.pop("action", None)
    else:
        # One round on a menu may be an experiment, so her action is the mean of those since the last record.
        shown["action"][..., coordinates_on_menus(game)] = means["chosen"]

    variables = _labels(simulator, marks)
    for prefix, arrays in {"": shown, TOTAL: totals}.items():
        for name, array in arrays.items():
            entry = ENTRIES.get(name, "player")
            if entry == "move_entry" and array.shape[-1] == game.dimension:
                entry = "coordinate"
            variables[prefix + name] = ("run", "round", entry), array
    for name, array in simulator.saved(batch).items():
        variables[STATE + name] = ("run", f"{STATE}{name}_entry"), array.reshape(len(array), -1)
    variables |= _by_run(simulator, marks, sums)
    variables |= simulator.convergence(batch)
    if is_tallied(game):
        variables |= _tallies(simulator, marks, records, simulator.counts(batch))
    return variables


def coordinates_on_menus(game: Game) -> np.ndarray:
    """For each coordinate, whether its player picks from a menu."""
    return np.array([actions.finite for actions in game.sets])[game.owners]


def mean_actions(game: Game, marginals: np.ndarray) -> np.ndarray:
    """By run and coordinate, from the share of the rounds by run, player and action."""
    return np.hstack([marginals[:, player, : menu.size] @ menu.points for player, menu in enumerate(game.sets)])


def between_records(totals: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The mean of each stretch between two records, from totals by run, record and entry."""
    return np.diff(totals, axis=1, prepend=0.0) / np.diff(marks, prepend=0)[:, None]


def first_scored(marks: np.ndarray, burn_in: float) -> int:
    """The last recorded round within the share `burn_in` of a run, or 0. Headline figures are means from there on."""
    return int(marks[marks <= burn_in * marks[-1]].max(initial=0))


def scored_mean(totals: np.ndarray, marks: np.ndarray, burn_in: float) -> np.ndarray:
    """The mean after the burn-in, from totals whose last two axes are the record and the entry."""
    start = first_scored(marks, burn_in)
    before = totals[..., np.searchsorted(marks, start), :] if start else 0.0
    return (totals[..., -1, :] - before) / (marks[-1] - start)


def _labels(simulator: Simulator, marks: np.ndarray) -> Variables:
    scenario, game = simulator.scenario, simulator.scenario.played
    names = {
        "coordinate": game.coordinates,
        "player": game.names,
        "measure": simulator.measures,
        "leak": [leak.label for leak in scenario.leaks if isinstance(leak.gain, GainRule)],
    }
    return {
        "run": (("run",), np.arange(simulator.runs)),
        "round": (("round",), marks),
        **{dimension: ((dimension,), np.array(labels, dtype=str)) for dimension, labels in names.items()},
        "owner": (("coordinate",), np.array(game.names)[game.owners]),
        "sign": (("player",), game.signs),
        "radius": (("player",), np.array([radii.max() for radii in scenario.radii])),
        "coordinate_radius": (("coordinate",), np.concatenate(scenario.radii)),
        "learner": (("player",), np.array([learner.name for learner in scenario.learners])),
        "defence": (("player",), np.array([defence.name for defence in scenario.defences])),
    }


def _by_run(simulator: Simulator, marks: np.ndarray, sums: dict[str, np.ndarray]) -> Variables:
    """What each player paid each other one, and the quantities that have a number for each player."""
    game = simulator.scenario.played
    means = {name: scored_mean(total, marks, game.burn_in) for name, total in sums.items()}
    variables: Variables = {
        name: (("run", "player"), mean) for name, mean in means.items() if name not in (*ENTRIES, "objective")
    }
    if game.transfers or is_tallied(game):
        paid = np.zeros((simulator.runs, len(game.names), len(game.names)))
        for transfer, amounts in zip(game.transfers, means["transfer"].T, strict=True):
            paid[:, transfer.payer, transfer.payee] += amounts
        variables["transfers"] = ("run", "payer", "payee"), paid
    return variables


def _tallies(simulator: Simulator, marks: np.ndarray, records: Records, counts: dict[str, np.ndarray]) -> Variables:
    """The figures of a table or an auction."""
    game, (observed, sums) = simulator.scenario.played, records
    payoffs = scored_mean(-game.signs * sums["objective"], marks, game.burn_in)
    marginals = counts["played"] / marks[-1]
    variables: Variables = {
        "payoffs": (("run", "player"), payoffs),
        "payoffs_so_far": (("run", "round", "player"), -game.signs * sums["objective"] / marks[:, None]),
        "marginals": (("run", "player", "action"), marginals),
        "mean_action": (("run", "coordinate"), mean_actions(game, marginals)),
        "spread": (("player",), counts["spread"]),
    }
    welfare = payoffs.sum(axis=1)
    for name, total in zip(simulator.measures, np.moveaxis(sums["quantity"], -1, 0), strict=True):
        if name in OUTSIDERS:
            mean = scored_mean(total[..., None], marks, game.burn_in)[:, 0]
            variables |= {name: (("run",), mean), f"{name}_so_far": (("run", "round"), total / marks)}
            welfare = welfare + OUTSIDERS[name] * mean
    if "shortfall" in simulator.measures:
        means = scored_mean(sums["quantity"], marks, game.burn_in)
        variables["shortfall"] = ("run",), means[:, list(simulator.measures).index("shortfall")]
    variables["welfare"] = ("run",), welfare
    if "regret" in observed:
        variables["cce_gap"] = ("run",), np.maximum(observed["regret"][:, -1].max(axis=1) / marks[-1], 0)
    if "joint" in counts:
        axes = tuple(f"action_{number}" for number in range(1, len(game.names) + 1))
        variables["joint"] = axes, counts["joint"] / counts["joint"].sum()
    if game.auction:
        variables["bid"] = ("action",), max((menu.values for menu in game.sets), key=len)
    return variables
