"""Results of format 1, in which markets had one layout and tables and auctions another.

Each gains the variables of today's layout, and loses none.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cajole.documents import as_toml
from cajole.engine.batch import Batch
from cajole.engine.tree import flatten
from cajole.games.auction.binning import BINS, MOST_BINS
from cajole.results import Variables
from cajole.simulation.names import ENTRIES, TOTAL
from cajole.simulation.released_runs import released_finite_state
from cajole.simulation.runs import Runs
from cajole.simulation.simulator import EngineSimulator, Simulator


def upgraded(variables: Variables, attributes: Mapping[str, Any]) -> tuple[Variables, dict[str, Any]]:
    """The variables and attributes of a simulation of format 1, in today's terms."""
    document, values = tomllib.loads(attributes["scenario"]), {name: array for name, (_, array) in variables.items()}
    in_market = attributes["kind"] == "deception_simulation"
    labels, totals = _market(values) if in_market else _table_or_auction(values, document)
    added = {TOTAL + name: (("run", "round", ENTRIES.get(name, "player")), total) for name, total in totals.items()}
    settings = {
        "title": document.get("title", ""),
        "planned_rounds": document["simulation"]["rounds"],
        "burn_in": 0.5 if in_market else 0.0,
    }
    if any(
        isinstance(value, dict) and len(value["values"]) > BINS
        for value in document.get("auction", {}).get("values", ())
    ):
        # No values were binned then.
        document["auction"]["bins"] = MOST_BINS
        attributes = {**attributes, "scenario": as_toml(document)}
    return {**variables, **labels, **added}, {**settings, **attributes, "kind": Runs.kind}


def is_released_run_of(earlier: Runs, simulator: Simulator) -> bool:
    """Whether a result of format 1 was played from this scenario, for however many rounds."""
    scenario = simulator.scenario
    spellings = [scenario]
    # Learners then began at the centre of their sets, so a scenario that now says so is the same one.
    starts = zip(scenario.stated_starts, scenario.played.sets, strict=True)
    if all(start is None or np.array_equal(start, actions.centre) for start, actions in starts):
        spellings.append(replace(scenario, start=None))
    saved = _without_length(earlier.attributes["scenario"])
    is_same = any(_without_length(each.toml(runs=simulator.runs)) == saved for each in spellings)
    return is_same and earlier["coordinate"].tolist() == list(scenario.game.coordinates)


def _without_length(toml: str) -> dict[str, Any]:
    document = tomllib.loads(toml)
    document.pop("title", None)
    document["simulation"].pop("rounds", None)
    return document


def released_state(earlier: Runs, state: Mapping[str, np.ndarray], simulator: Simulator) -> Mapping[str, np.ndarray]:
    """The named arrays for a state of format 1. A market's was a column of numbers for each run, in today's order."""
    if "streams" not in state or not isinstance(simulator, EngineSimulator):
        return released_finite_state(earlier, simulator)
    memory, like = state["memory"], simulator.like
    if len(memory) != flatten(like, like).size:
        raise ValueError("the state has another size")
    batch = Batch(memory, state["streams"], state["numbers"], np.zeros((memory.shape[1], 0)))
    return simulator.saved(batch)


def _market(values: Mapping[str, np.ndarray]) -> tuple[Variables, dict[str, np.ndarray]]:
    lengths = np.diff(values["round"], prepend=0)[:, None]
    totals = {name: np.cumsum(values[name] * lengths, axis=1) for name in ("objective", "quantity")}
    radii = dict(zip(values["player"], values["radius"], strict=True))
    return {"coordinate_radius": (("coordinate",), np.array([radii[owner] for owner in values["owner"]]))}, totals


def _table_or_auction(
    values: Mapping[str, np.ndarray], document: Mapping[str, Any]
) -> tuple[Variables, dict[str, np.ndarray]]:
    marks, players, in_auction = values["round"], values["player"], "auction" in document
    count, history = len(players), values["state_history"]
    _, wins, revenue, amounts, regret = np.split(history, [count, 2 * count, 2 * count + 1, -count], axis=2)
    totals = {"objective": values["payoffs_so_far"] * marks[:, None], "transfer": amounts, "regret": regret}
    totals |= {"quantity": revenue, "win_rates": wins} if in_auction else {"quantity": revenue[..., :0]}

    learners = document["learning"]["learner"]
    learners = learners if isinstance(learners, list) else [learners] * count
    actions = values["bid"] if in_auction else np.arange(values["marginals"].shape[-1])
    lengths = np.diff(marks, prepend=0)[:, None]
    labels: Variables = {
        "run": (("run",), np.arange(len(history))),
        "coordinate": (("coordinate",), np.array([f"{'b' if in_auction else 'a'}{i + 1}" for i in range(count)])),
        "measure": (("measure",), np.array(["revenue"] if in_auction else [], str)),
        "owner": (("coordinate",), players),
        "sign": (("player",), -np.ones(count)),
        "coordinate_radius": (("coordinate",), np.zeros(count)),
        "learner": (("player",), np.array([each if isinstance(each, str) else each["name"] for each in learners])),
        "defence": (("player",), np.array(["none"] * count)),
        "mean_action": (("run", "coordinate"), values["marginals"] @ actions),
        "objective": (("run", "round", "player"), np.diff(totals["objective"], axis=1, prepend=0.0) / lengths),
        "quantity": (("run", "round", "measure"), np.diff(totals["quantity"], axis=1, prepend=0.0) / lengths),
    }
    return labels, totals
