"""Going on from an earlier result."""

from dataclasses import replace
from typing import Any

import numpy as np

from cajole.errors import InputError
from cajole.simulation.migration import is_released_run_of, released_state
from cajole.simulation.names import STATE, TOTAL
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulator import Records, Simulator

OBSERVED = ("action", "gain", "played", "direction", "move", "dither", "refreshed", "observed")


def with_saved_defaults(scenario: Scenario, earlier: Runs) -> Scenario:
    """The scenario with the radii that `earlier` was played with, where it leaves them to a default that differs."""
    game, saved = scenario.played, earlier["coordinate_radius"]
    if not scenario.has_default_radii or saved.shape != (game.dimension,):
        return scenario
    if np.array_equal(saved, np.concatenate(scenario.radii)):
        return scenario
    return replace(scenario, radius={name: saved[own] for name, own in zip(game.names, game.slices, strict=True)})


def carried_on(earlier: Runs, written: Simulator, simulator: Simulator, marks: np.ndarray) -> tuple[Any, Records]:
    """The runs of `earlier` as `simulator` holds them, and those of their records that are among `marks`.

    `written` plays the scenario as the user wrote it, and `simulator` with the saved defaults.
    """
    released = earlier.attributes.get("format_version") == 1
    if released:
        is_same = is_released_run_of(earlier, written)
    else:
        is_same = earlier.attributes["fingerprint"] == written.fingerprint()
    if not is_same:
        raise InputError("the earlier result comes from another scenario, seed or number of runs. Start afresh.")
    if not earlier.resumable:
        raise InputError(
            "these runs cannot be resumed, since a black box or your own code kept state to itself. Start afresh."
        )
    if earlier.rounds > marks[-1]:
        raise InputError(f"the earlier result has {earlier.rounds:,} rounds already. Ask for more.")
    planned = earlier.attributes["planned_rounds"]
    if planned != simulator.rounds and any(learner.plans_ahead for learner in simulator.scenario.learners):
        raise InputError(f"a fixed step was set for {planned:,} rounds, so the run cannot be extended. Start afresh.")

    state = {name.removeprefix(STATE): earlier[name] for name in earlier.variables if name.startswith(STATE)}
    try:
        batch = simulator.restored(released_state(earlier, state, simulator) if released else state, earlier.rounds)
    except (KeyError, ValueError):
        raise InputError("the state in the earlier result is damaged. Start afresh.") from None
    kept = np.isin(earlier["round"], marks)
    observed = {name: earlier[name][:, kept] for name in OBSERVED if name in earlier.variables}
    if "regret" in earlier.variables:
        observed["regret"] = earlier[TOTAL + "regret"][:, kept]
    sums = {name.removeprefix(TOTAL): earlier[name][:, kept] for name in earlier.variables if name.startswith(TOTAL)}
    return batch, Records(observed, sums)
