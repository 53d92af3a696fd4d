"""Chooses how a scenario's round runs, and runs it."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cajole import progress
from cajole.checks import check_table_size
from cajole.documents import PYTHON_MARK, meaning
from cajole.engine.batch import Batch
from cajole.engine.program import MOST_INSTRUCTIONS, QUESTIONS, trace
from cajole.engine.runners import Compiled, Consulting, Interpreted
from cajole.engine.symbolic import lift, symbols
from cajole.engine.threads import Hardware
from cajole.engine.tree import flatten, tables_of, unflatten
from cajole.errors import InputError
from cajole.games.continuous import reason_untraceable
from cajole.results import Variables
from cajole.simulation.convergence import convergence_variables
from cajole.simulation.defaults import blank_defaults, default_rows, with_defaults
from cajole.simulation.family import Family
from cajole.simulation.names import STRAY_MOVES
from cajole.simulation.own_code import own_parts, snapshot, with_own_copies
from cajole.simulation.round import Round
from cajole.simulation.scenario import Scenario
from cajole.simulation.seating import seated_bots
from cajole.simulation.size import size_of
from cajole.simulation.tally import Tally, is_tallied

CHECKED_ROUNDS = 6
"""A user's own code is compared with its trace for so many rounds. Over many more, rounding could part them."""
AGREEMENT = 1e-8
"""The share of their size within which the two must agree: half the digits."""
MOST_WEIGHED_ACTIONS = MOST_INSTRUCTIONS // 50
"""A rule that weighs all its actions in every round takes up to about 50 operations for each."""
MOST_ROUNDS_IN_FLOAT32 = 2**24
"""Past this, float32 has only even numbers, and a rule that takes turns by the round would stop doing so."""
LOGGED_NUMBERS = 1 << 21
"""The size of one chunk of a log."""
LOGGED_PER_COORDINATE = 64
"""Ample room for what a logged round holds for each coordinate."""

Arrays = dict[str, np.ndarray]


class Records(NamedTuple):
    """Arrays by run, recorded round and entry.

    Attributes:
        observed: What held in that round: `action`, `gain`, the total `regret` if it is kept, and any log.
        sums: Totals from the first round on: `objective`, `quantity`, `transfer` by payment, the coordinates `chosen`
            from menus, and each quantity that has a number for each player.
    """

    observed: Arrays
    sums: Arrays


class Simulator(ABC):
    """A way to play the scenarios of a family.

    Attributes:
        measures: The names of the game's quantities.
        slow_path: Why Python code runs in every round, if any does.
        log: Whether each recorded round shows its play.
    """

    measures: Sequence[str]
    slow_path: str | None = None
    log: bool = False

    def __init__(self, family: Family, hardware: Hardware) -> None:
        self.family, self.scenario, self.hardware = family, family.scenario, hardware
        self.rounds, self.runs = size_of(self.scenario)

    @abstractmethod
    def start(self, runs: range, values: np.ndarray | None = None, seed: int | None = None) -> Any:
        """`runs` at each row of `values`, before their first round. By default, the family's values and seed."""

    @abstractmethod
    def advance(self, batch: Any, marks: np.ndarray) -> tuple[Any, Records]:
        """Play up to the last of `marks`, the rounds to record."""

    @abstractmethod
    def saved(self, batch: Any) -> Arrays:
        """All that `restored` needs, by name, with a first axis of runs. Empty if an agent keeps its own state."""

    @abstractmethod
    def restored(self, arrays: Mapping[str, np.ndarray], done: int) -> Any:
        """The runs that were saved after `done` rounds. Raises KeyError or ValueError if the arrays do not fit."""

    @abstractmethod
    def counts(self, batch: Any) -> Arrays:
        """For a table or an auction: how often each action was `played`, by run, player and action; and, if they are
        known, how often each profile was in all (`joint`), and each player's `spread`."""

    def convergence(self, batch: Any) -> Variables:
        """When each run converged and its limit cycle, for learners that can tell."""
        return {}

    def fingerprint(self) -> str:
        """A digest of all that decides the runs but their length."""
        return hashlib.sha256(self._identity().encode()).hexdigest()

    def _identity(self) -> str:
        text = meaning(self.scenario.toml(rounds=None, runs=self.runs, title=""))
        return text + f"{self.scenario.game.coordinates} {list(self.measures)} {self.hardware.precision} {self.log}"


class EngineSimulator(Simulator):
    """Any scenario, through one trace of its round. With `tally`, a table or an auction also counts what is played."""

    def __init__(self, family: Family, hardware: Hardware, *, log: bool = False, tally: bool = False) -> None:
        super().__init__(family, hardware)
        if hardware.precision != "float64" and any(self.scenario.played.shape):
            raise InputError("players who pick from lists are simulated in float64. Leave out the precision.")
        if hardware.precision != "float64" and self.rounds > MOST_ROUNDS_IN_FLOAT32:
            raise InputError(
                f"float32 counts up to {MOST_ROUNDS_IN_FLOAT32:,} rounds. Use fewer, or leave out the precision."
            )
        self.log = log
        self._tallied = tally and is_tallied(self.scenario.played)
        self._blank = blank_defaults(self.scenario, varied=bool(family.symbols.size))
        self._latest: tuple[Any, Any] = None, None
        self.runner = self._choose_runner()

    def numbers_at(self, values: np.ndarray) -> np.ndarray:
        """The kernel's inputs at points of the family: their values, then their defaults."""
        # A sweep plays the same points for one share of the runs after another.
        # Its shards may share this simulator across threads, so the pair is read once and replaced whole.
        known_values, numbers = self._latest
        if not np.array_equal(values, known_values):
            numbers = np.column_stack([values, default_rows(replace(self.family, values=values))])
            self._latest = values, numbers
        return numbers

    @property
    def is_traced(self) -> bool:
        """Whether the round was traced, and plays as the code that it was traced from."""
        return isinstance(self.runner, Compiled)

    def with_defaults(self, defaults: np.ndarray) -> "EngineSimulator":
        """This kernel with one row of defaults at every point of its family."""
        other = copy.copy(self)
        other.family, other._latest = replace(self.family, defaults=defaults), (None, None)
        return other

    def at(self, values: np.ndarray, scenario: Scenario) -> "EngineSimulator":
        """This kernel at one point of its family, standing for a `scenario` that plays as that point does."""
        other = copy.copy(self)
        other.family, other.scenario = replace(self.family, values=values[None]), scenario
        other.rounds, other.runs = size_of(scenario)
        return other

    def start(self, runs: range, values: np.ndarray | None = None, seed: int | None = None) -> Batch:
        numbers = self.numbers if values is None else self.numbers_at(values)
        batch = self.runner.start(numbers, self.scenario.seed if seed is None else seed, runs)
        return replace(batch, numbers=np.repeat(numbers.T, len(runs), axis=1))

    def advance(self, batch: Batch, marks: np.ndarray) -> tuple[Batch, Records]:
        batch, records = self.runner.advance(batch, marks, self.hardware, "Simulating")
        parts = unflatten(np.moveaxis(records, 0, -1), self.runner.layout.recorded)
        observed, sums = (
            {name: np.moveaxis(part[name], 0, -1) for name in part if name != QUESTIONS} for part in parts
        )
        if (strays := sums.pop(STRAY_MOVES, None)) is not None and strays.any():
            player = int(np.argmax(strays.any(axis=(0, 1))))
            raise InputError(
                f"{type(self.scenario.learners[player]).__name__}.act gave a move that is no index of an action of "
                f"{self.scenario.game.names[player]}. Keep it a whole number from 0 to "
                f"{self.scenario.played.shape[player] - 1}."
            )
        return batch, Records(observed, sums)

    def saved(self, batch: Batch) -> Arrays:
        if self.scenario is not self.family.scenario:
            return {}  # The scenario's own kernel could not go on from the state of its family's.
        if not batch.memory.size or any(learner.opaque for learner in self.scenario.learners):
            return {}
        if not self.is_traced and self._has_state_outside():
            return {}
        return {"defaults": batch.numbers.T, **batch.named(self.like)}

    def restored(self, arrays: Mapping[str, np.ndarray], done: int) -> Batch:
        numbers = arrays["defaults"][0].reshape(flatten(self._blank, self._blank).shape)
        return Batch.from_named(arrays, self.like, numbers, done)

    def counts(self, batch: Batch) -> Arrays:
        if not self._tallied:
            return {}
        shape = self.scenario.played.shape
        if batch.objects:
            tallies = [state["tally"] for state, _ in batch.objects]
            named = {
                "tally.played": np.array([np.concatenate([t.to_array() for t in each["played"]]) for each in tallies])
            }
            if "joint" in tallies[0]:
                named["tally.joint"] = np.array([each["joint"].to_array() for each in tallies])
        else:
            named = batch.named(self.like)
        played = np.zeros((batch.runs, len(shape), max(shape)))
        played[:, np.arange(max(shape)) < np.array(shape)[:, None]] = named["tally.played"]
        scales = unflatten(batch.numbers[self.family.symbols.size :, 0], self._blank)["scales"]
        counts = {"played": played, "spread": np.array([np.max(_spread_in(scale)) for scale in scales])}
        return counts | ({"joint": named["tally.joint"].sum(axis=0).reshape(shape)} if "tally.joint" in named else {})

    def convergence(self, batch: Batch) -> Variables:
        if not self.runner.layout.state["convergence"]:
            return {}
        return convergence_variables(self.scenario, (batch.held(run, self.like)[0] for run in range(batch.runs)))

    @property
    def like(self) -> list[Any]:
        """A tree shaped as all that a run carries from round to round."""
        return [self.runner.layout.state, {"sum": self.runner.layout.summed}]

    def chunks(self, run: int) -> Iterator[Arrays]:
        """Every round of one run, as arrays of shape (round, entry), a stretch at a time."""
        batch = self.start(range(run, run + 1))
        step = max(1, LOGGED_NUMBERS // (LOGGED_PER_COORDINATE * self.scenario.game.dimension))
        with progress.task("Simulating", self.rounds) as advance:
            for done in range(0, self.rounds, step):
                marks = np.arange(done, min(done + step, self.rounds)) + 1
                with progress.listening(None):
                    batch, records = self.advance(batch, marks)
                yield {"round": marks, **{name: array[0] for name, array in (records.observed | records.sums).items()}}
                advance(len(marks))

    def _identity(self) -> str:
        """Python code counts by its trace or, without one, by its first rounds."""
        text = super()._identity()
        if PYTHON_MARK not in text:
            return text
        if isinstance(self.runner, Compiled):
            program = self.runner.program
            text += repr(program.instructions) + hashlib.sha256(program.constants.tobytes()).hexdigest()
        if self.slow_path:
            opening, again = self._opening(self.runner)[0], self._opening(self.runner)[0]
            # Code with randomness of its own opens differently each time, and would never match itself.
            if np.array_equal(opening, again):
                text += repr(opening.tolist())
        game = self.scenario.game.continuous
        return text + (repr(game.probed[1].tolist()) if game and game.obstacle else "")

    @property
    def numbers(self) -> np.ndarray:
        """The kernel's inputs at the family's own points."""
        return self.numbers_at(self.family.values)

    def round_with(self, defaults: Any, seed: int = 0) -> Round:
        """The round, with a row of defaults: numbers, or symbols. `seed` goes to generators in a user's own code."""
        defaults = unflatten(defaults, self._blank)
        scenario = with_own_copies(with_defaults(self.scenario, defaults), seed)
        bots = seated_bots(scenario, defaults, self.rounds, self.hardware.precision)
        # Bandits are not slowed by a regret that no theory of theirs speaks of.
        regret = any(learner.feedback != "bandit" or learner.no_regret for learner in scenario.learners)
        weighs_all = regret or any(learner.weighs_all for learner in scenario.learners)
        if weighs_all and (actions := sum(scenario.played.shape)) > MOST_WEIGHED_ACTIONS:
            raise InputError(
                f"the players have {actions:,} actions in all, and these learners take {MOST_WEIGHED_ACTIONS:,}. "
                "Use fewer, or hedge for everyone in a table or a single-item auction."
            )
        # With budgets, no action could have been kept to for the whole run.
        regret = regret and not (scenario.game.auction and scenario.game.auction.has_budgets)
        round = Round(scenario, bots, Tally(scenario.played, self.runs, regret) if self._tallied else None, self.log)
        first = round.init()
        check_table_size(sum(table.size for table in tables_of(first, first)), "the learners' tables", self.runs)
        return round

    def _choose_runner(self) -> Compiled | Interpreted:
        if self.family.symbols.size:
            return self._compiled()
        try:
            compiled = self._compiled()
            if not own_parts(self.scenario) or (not self._has_state_outside() and self._agrees(compiled)):
                return compiled
            obstacle = "its trace disagrees with the code itself, as when that keeps state or draws its own randomness"
        except InputError:
            raise
        except Exception as error:  # A real fault in a user's code comes up again below, on plain numbers.
            obstacle = reason_untraceable(error)
        self.slow_path = f"a game, learner, leak, defence or set cannot be compiled: {obstacle}"
        self.rounds, self.runs = size_of(self.scenario, slow=True)
        round = self.round_with(self.numbers[0])
        plain = Interpreted(round, partial(self.round_with, self.numbers[0]))
        _ = plain.layout  # Playing a round names the measures.
        self.measures = round.measures
        return plain

    def _compiled(self) -> Compiled:
        defaults = symbols("default", flatten(self._blank, self._blank).size)
        round = self.round_with(defaults)
        program = trace(round, lift(np.concatenate([self.family.symbols, defaults])))
        self.measures = round.measures
        if not program.callbacks:
            return Compiled(program)
        self.slow_path = program.callbacks[0].reason
        return Consulting(program)

    def _has_state_outside(self) -> bool:
        """Whether playing changes an attribute, a global or a random generator of the user's own code."""
        round = self.round_with(self.numbers[0])
        plain = Interpreted(round)
        _ = plain.layout  # The first round may fill caches.
        before = snapshot(round.scenario)
        self._opening(plain)
        return snapshot(round.scenario) != before

    def _agrees(self, runner: Compiled) -> bool:
        """Whether the first rounds, and the state after them, are those of the user's code on plain numbers."""
        compiled, expected = self._opening(runner), self._opening(Interpreted(self.round_with(self.numbers[0])))
        return all(map(_is_close, compiled, expected))

    def _opening(self, runner: Compiled | Interpreted) -> tuple[np.ndarray, np.ndarray]:
        """The actions and the objectives in the first rounds of one run, by round and entry; and its state then."""
        with progress.listening(None):
            batch = runner.start(self.numbers, 0, range(1))
            batch, records = runner.advance(batch, np.arange(CHECKED_ROUNDS) + 1, Hardware(), "")
        observed, sums = unflatten(records[..., 0].T, runner.layout.recorded)
        return np.vstack([observed["action"], sums["objective"]]).T, np.append(batch.memory, batch.tables)


def _is_close(found: np.ndarray, expected: np.ndarray) -> bool:
    """Whether they agree, as a share of the largest finite entry along the first axis."""
    sizes = np.abs(expected).max(axis=0, initial=0.0, where=np.isfinite(expected))
    return found.shape == expected.shape and np.allclose(found, expected, 0, AGREEMENT * sizes, equal_nan=True)


def _spread_in(scale: Mapping[str, Any]) -> Any:
    """A bandit cannot tell her rivals' doing from her own, so her spread is the whole range of her payoffs."""
    return scale["spread"] if "spread" in scale else scale.get("highest", np.nan) - scale.get("lowest", np.nan)
