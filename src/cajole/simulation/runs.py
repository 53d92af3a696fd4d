"""What bandit learners do in a scenario."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from cajole.documents import PYTHON_MARK, meaning
from cajole.engine.batch import Batch
from cajole.engine.runners import Compiled
from cajole.engine.threads import Hardware
from cajole.errors import InputError
from cajole.leaks.gains import GainRule
from cajole.results import Recording, check_recorded_bytes, recorded_rounds, standard_error
from cajole.simulation.radii import radii_by_player
from cajole.simulation.scenario import DeceptionScenario, Family
from cajole.simulation.simulator import Simulator

_ENTRIES = {
    "action": "coordinate",
    "played": "coordinate",
    "direction": "coordinate",
    "dither": "coordinate",
    "objective": "player",
    "observed": "player",
    "refreshed": "player",
    "quantity": "measure",
    "gain": "leak",
}
_SUMMED = ("objective", "quantity")


@dataclass(frozen=True, repr=False, eq=False)
class DeceptionSimulation(Recording):
    """Runs of bandit play.

    By run and recorded round: `action` is the iterate; `objective` and `quantity` are as realised at the played
    actions, averaged since the previous record; `gain` is that of each leak that adapts its own.
    """

    scenario: DeceptionScenario | None = None
    """None for a result that was reopened from a file."""

    kind = "deception_simulation"

    @property
    def rounds(self) -> int:
        return int(self["round"][-1])

    @property
    def runs(self) -> int:
        return len(self["run"])

    @property
    def resumable(self) -> bool:
        """False if an agent kept its state to itself."""
        return bool(self["state_memory"].size)

    @property
    def slow_path(self) -> str | None:
        """Why the runs went round by round through Python, or None if they were compiled."""
        return self.attributes.get("slow_path")

    @property
    def radii(self) -> dict[str, float | dict[str, float]]:
        """By player: one number if her coordinates share a radius, and otherwise a dictionary by coordinate."""
        if self.variables["radius"][0] == ("player",):  # As release 0.1.0 stored them.
            return dict(zip(self["player"].tolist(), self["radius"].tolist(), strict=True))
        return radii_by_player(self["owner"].tolist(), self["coordinate"].tolist(), self["radius"])

    @property
    def final_actions(self) -> np.ndarray:
        """The last iterate, by run and coordinate."""
        return self["action"][:, -1]

    @property
    def realised_objectives(self) -> np.ndarray:
        """The mean over about the last half of the rounds, by run and player."""
        return self._late_mean("objective")

    @property
    def realised_quantities(self) -> np.ndarray:
        return self._late_mean("quantity")

    def summary(self) -> dict[str, Any]:
        samples = {
            "actions": ("coordinate", self.final_actions),
            "objectives": ("player", self.realised_objectives),
            "quantities": ("measure", self.realised_quantities),
            "gains": ("leak", self["gain"][:, -1]),
        }

        def named(labels: str, values: np.ndarray) -> dict[str, float]:
            return dict(zip(self[labels].tolist(), values.tolist(), strict=True))

        return {
            **{key: named(labels, values.mean(axis=0)) for key, (labels, values) in samples.items()},
            "standard_errors": {
                key: named(labels, standard_error(values)) for key, (labels, values) in samples.items()
            },
            "radii": self.radii,
            "rounds": self.rounds,
            "runs": self.runs,
            "seed": self.attributes["seed"],
            "slow_path": self.slow_path,
        }

    def _late_mean(self, name: str) -> np.ndarray:
        lengths = np.diff(self["round"], prepend=0) * (self["round"] > halfway(self["round"]))
        return np.moveaxis(self[name], 1, -1) @ (lengths / lengths.sum())


def halfway(marks: np.ndarray) -> int:
    """The last recorded round in the first half of a run, or 0. Realised values are averaged from there on."""
    return int(marks[marks <= marks[-1] / 2].max(initial=0))


def simulate_deception(
    scenario: DeceptionScenario,
    hardware: Hardware = Hardware(),
    *,
    until: int | None = None,
    resume: DeceptionSimulation | None = None,
    log: bool = False,
) -> DeceptionSimulation:
    """Simulate `scenario`, or its rounds up to `until`. Going on from `resume` gives the numbers of an unbroken run.

    With `log`, each recorded round also shows what was `played`, in which `direction`, the `dither` that leaked,
    whether it was `refreshed`, and the objective `observed`.
    """
    simulator = Simulator(Family(scenario), hardware, log=log)
    scenario = replace(scenario, rounds=simulator.rounds, runs=simulator.runs)
    marks = recorded_rounds(min(until or simulator.rounds, simulator.rounds), scenario.record)
    entries = sum(np.size(array) for arrays in simulator.runner.layout for array in arrays.values())
    check_recorded_bytes(8.0 * entries * (len(marks) + 4) * simulator.runs)
    attributes = {"scenario": scenario.toml(), "title": scenario.title, "seed": scenario.seed}
    attributes["fingerprint"] = fingerprint(simulator)
    if simulator.slow_path:
        attributes["slow_path"] = simulator.slow_path

    if resume is None:
        batch = simulator.start(range(simulator.runs))
    elif resume.attributes.get("fingerprint") != attributes["fingerprint"]:
        raise InputError("the earlier result comes from another scenario, seed or number of runs. Start afresh.")
    elif resume.rounds > marks[-1]:
        raise InputError(f"the earlier result has {resume.rounds:,} rounds already. Ask for more.")
    elif resume.rounds == marks[-1]:
        return resume
    else:
        batch = Batch(resume["state_memory"], resume["state_streams"], resume["state_numbers"], resume.rounds)

    kept = int((marks <= batch.done).sum())
    batch, records = simulator.advance(batch, marks[kept:])
    sums = np.concatenate([records[name] for name in _SUMMED], axis=-1)
    if not (finite := np.isfinite(sums[:, -1]).all(axis=-1)).all():
        _explain_undefined(scenario, hardware, int(np.argmin(finite)))
    # A result ends on a record that a longer run may not have, so the sums at the one before are kept too.
    before = resume["state_sums"][:, kept - len(resume["round"]) - 1] if resume else np.zeros_like(sums[:, 0])
    sums = np.concatenate([before[:, None], sums], axis=1)
    means = np.diff(sums, axis=1) / np.diff(marks, prepend=0)[kept:, None]
    records |= dict(zip(_SUMMED, np.split(means, [len(scenario.game.players)], axis=-1), strict=True))
    if resume:
        records = {name: np.concatenate([resume[name][:, :kept], new], axis=1) for name, new in records.items()}
    variables = {
        **_labels(scenario, marks, simulator.runs),
        **{name: (("run", "round", _ENTRIES[name]), array) for name, array in records.items()},
        "state_memory": (("state_row", "run"), batch.memory),
        "state_streams": (("state_word", "run"), batch.streams),
        "state_numbers": (("state_number", "run"), batch.numbers),
        "state_sums": (("run", "state_record", "state_sum"), sums[:, -2:].copy()),
    }
    return DeceptionSimulation(variables, attributes, scenario)


def fingerprint(simulator: Simulator) -> str:
    """A digest of all that decides the runs but their length. Python code counts by its trace or its first rounds."""
    game = simulator.scenario.game
    text = meaning(replace(simulator.scenario, rounds=None, runs=simulator.runs, title="").toml())
    text += f"{game.coordinates} {list(game.quantities)} {simulator.hardware.precision} {simulator.log}"
    if PYTHON_MARK in text:
        if isinstance(simulator.runner, Compiled):
            text += repr(simulator.runner.program.instructions)
        elif (opening := simulator.opening()) == simulator.opening():
            text += repr(opening)
        text += repr(game.probed[1].tolist()) if game.obstacle else ""
    return hashlib.sha256(text.encode()).hexdigest()


def _labels(scenario: DeceptionScenario, marks: np.ndarray, runs: int) -> dict[str, Any]:
    game = scenario.game
    names = {
        "coordinate": game.coordinates,
        "player": game.names,
        "measure": list(game.quantities),
        "leak": [leak.label for leak in scenario.leaks if isinstance(leak.gain, GainRule)],
    }
    return {
        "run": (("run",), np.arange(runs)),
        "round": (("round",), marks),
        **{dimension: ((dimension,), np.array(labels, dtype=str)) for dimension, labels in names.items()},
        "owner": (("coordinate",), np.array(game.owners)),
        "sign": (("player",), game.signs),
        "radius": (("coordinate",), np.concatenate(scenario.radii)),
        "learner": (("player",), np.array([learner.name for learner in scenario.learners])),
        "defence": (("player",), np.array([defence.name for defence in scenario.defences])),
    }


def _explain_undefined(scenario: DeceptionScenario, hardware: Hardware, run: int) -> NoReturn:
    """Replay the run in which a value was not finite, to tell the user where."""
    for chunk in Simulator(Family(scenario), replace(hardware, device="cpu"), log=True).chunks(run):
        for index in np.flatnonzero(~np.isfinite(np.hstack([chunk[name] for name in _SUMMED])).all(axis=1))[:1]:
            place = f"in round {chunk['round'][index]:,} of run {run}"
            if not np.isfinite(chunk["played"][index]).all():
                raise InputError(f"an action became NaN {place}. Check the steps of the learners, leaks and defences.")
            scenario.game.check_defined(chunk["played"][index])
            raise InputError(f"an objective overflowed {place}. Use larger units.")
    raise InputError(f"an objective was not finite in run {run}. Narrow the action sets, or use larger units.")
