"""Runs of a table or an auction that release 0.1.0 saved, as today's simulators hold them.

The learners keep what they had learned, and every total goes on. Their random numbers start afresh.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cajole.engine.batch import Batch
from cajole.engine.tables import Table
from cajole.engine.tree import flatten, map_leaves, table_entries
from cajole.games.game import View
from cajole.simulation.hedge.description import Description
from cajole.simulation.hedge.games import describe
from cajole.simulation.names import STATE, TOTAL
from cajole.simulation.released_learners import Learned, released_learners
from cajole.simulation.runs import Runs
from cajole.simulation.simulator import EngineSimulator, Simulator
from cajole.simulation.tuned import TunedSimulator


def released_finite_state(earlier: Runs, simulator: Simulator) -> Mapping[str, np.ndarray]:
    """The named arrays from which `simulator` goes on. Raises KeyError or ValueError if the result does not fit it."""
    scenario = simulator.scenario
    if (game := describe(scenario.played)) is None:
        raise ValueError("the release played no such game")
    kinds = [
        (learner.name, int(stop), value)
        for learner, player in zip(scenario.learners, game.players, strict=True)
        for value, (_, stop) in zip(np.ravel(player.values), player.ranges, strict=True)
    ]
    totals = 2 * len(game.players) + 1 + len(scenario.transfers)
    runs = [released_learners(memory, totals, kinds) for memory in earlier[STATE + "memory"].view(float)]
    if isinstance(simulator, TunedSimulator):
        return _for_tuned_path(earlier, simulator, runs)
    assert isinstance(simulator, EngineSimulator)
    return _for_engine(earlier, simulator, game, runs)


def _for_tuned_path(earlier: Runs, simulator: TunedSimulator, runs: list[list[Learned]]) -> Mapping[str, np.ndarray]:
    batch, layout = simulator.start(range(len(runs))), simulator.runner.layout
    state = batch.state
    for run, learners in enumerate(runs):
        for learner, learned in zip(state.learners[run], learners, strict=True):
            cells = slice(learner["first_cell"], learner["stop_cell"])
            state.scores[run, cells], state.played[run, cells] = learned.regrets, learned.played
            learner["rounds_by_end_of_block"], learner["ceiling"] = learned.rounds, learned.regrets.max()
            learner["wins"], learner["spent"] = learned.wins, learned.spent
            # Regrets are scores from which her earnings have been taken, so those must come to 0.
            surplus = learned.wins * learner["value"] - learned.spent
            learner["earned_from_terms"] = -surplus - learned.played @ layout.fixed[cells]
    totals = earlier[TOTAL + "transfer"][:, -1]
    if simulator.runner.game.sale is None:
        totals = np.hstack([totals, earlier[TOTAL + "objective"][:, -1]])
    # The amounts that read one player alone are summed from her counts.
    state.amounts[:] = np.where(layout.amounts["only_reader"] < 0, totals, 0.0)
    state.joint[:] = earlier[STATE + "joint"]
    return simulator.saved(batch)


def _for_engine(
    earlier: Runs, simulator: EngineSimulator, game: Description, runs: list[list[Learned]]
) -> Mapping[str, np.ndarray]:
    round, like = simulator.round_with(simulator.numbers[0]), simulator.like
    memory, tables = [], []
    for run, learners in enumerate(runs):
        state, remaining = round.init(), iter(learners)
        tally = state["tally"]
        for player, (bot, size) in enumerate(zip(round.bots, game.shape, strict=True)):
            own = [next(remaining) for _ in bot.seats]
            for context, learned in enumerate(own):
                held = bot.recall(state["seats"][player], View(context))
                held["learner"] = map_leaves(_widened, held["learner"], learned.state)
                if len(own) > 1:
                    held["round"] = learned.rounds
                state["seats"][player] = bot.store(state["seats"][player], held, View(context))
            tally["played"][player] = Table(sum(_widened(np.zeros(size), learned.played) for learned in own))
            scores = np.array([[*_widened(np.zeros(size), learned.regrets), learned.regrets.max()] for learned in own])
            tally["scores"][player] = Table(scores) if len(own) > 1 else scores[0]
            tally["regret"][player] = sum(learned.regrets.max() for learned in own)
        if "joint" in tally and run == 0:
            tally["joint"] = Table(earlier[STATE + "joint"].reshape(game.shape))
        sums = {name: earlier[TOTAL + name][run, -1] for name in like[1]["sum"] if name != "chosen"}
        sums["chosen"] = earlier["mean_action"][run] * earlier.rounds
        whole = [state, {"sum": sums}]
        memory.append(flatten(whole, like))
        tables.append(table_entries(whole, like))
    fresh = simulator.start(range(len(runs)))
    return simulator.saved(Batch(np.transpose(memory), fresh.streams, fresh.numbers, np.array(tables)))


def _widened(pattern: Any, learned: Any) -> Any:
    """A learner had entries only for the actions open to her value. Today she has zeros for the rest."""
    if isinstance(pattern, Table):
        return Table(_widened(pattern.to_array(), learned.to_array()))
    if not np.ndim(pattern):
        return learned
    return np.pad(learned, [(0, size - own) for size, own in zip(pattern.shape, learned.shape, strict=True)])
