"""Plays runs of Hedge on many threads, in slices that are short enough for progress and Ctrl-C."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cajole.engine.random import STREAM_WORDS, stream_starts
from cajole.engine.threads import run_jobs
from cajole.errors import InputError
from cajole.results import check_recorded_bytes
from cajole.simulation.hedge.compiler import call
from cajole.simulation.hedge.description import Description, OutOfBoundsError
from cajole.simulation.hedge.layout import has_joint, lay_out
from cajole.simulation.hedge.rounds import IN_BOUNDS, Records, Run, State, blank_run, play
from cajole.simulation.hedge.sampling import BLOCK, CANDIDATES, LEARNER, LEARNER_STATE
from cajole.simulation.hedge.spread import find_spreads

# Cells touched in one call of the kernel: some tens of milliseconds.
SLICE = 10**8
# Threads take batches of runs as they come free, since some cores and some runs are slower than others.
BATCHES_PER_WORKER = 32
# Any step suits payoffs that differ by less than this, and dividing by them would overflow.
LEAST_SPREAD = 1e-290

_CELL_FIELDS = ("scores", "pending", "played")


class Step(NamedTuple):
    """A player's step in round t is `factor` * sqrt(8 ln K / max(t, `horizon`)) / spread, for a type with K ticks.

    An anytime step has the horizon 0, and a fixed one the planned rounds, of which each type expects its share.
    """

    factor: float = 1.0
    horizon: int = 0


class HedgeRunner:
    """Hedge in a game, for any runs and rounds. A run depends only on the seed and on its index.

    Args:
        game: The game, with its payments.
        steps: One for each player.
        seed: Of all random numbers.
        workers: How many threads play.

    Attributes:
        spreads: The spread of each type of each player, end to end.

    Raises:
        UnsuitedError: If an amount cannot be split into small tables.
    """

    def __init__(self, game: Description, steps: Sequence[Step], seed: int, workers: int = 1) -> None:
        self.game, self.seed, self.workers = game, seed, workers
        check_recorded_bytes(8.0 * len(_CELL_FIELDS) * sum(player.types * player.ticks for player in game.players))
        self.layout, reads = lay_out(game)
        self.spreads = find_spreads(game, self.layout, reads)
        learners = self.layout.learners
        factors, horizons = np.repeat(steps, [player.types for player in game.players], axis=0).T
        ticks = np.maximum(learners["stop_cell"] - learners["first_cell"], 2)
        scales = np.where(self.spreads > LEAST_SPREAD, self.spreads, 1.0)
        learners["inverse_first_step"] = scales / (factors * np.sqrt(8 * np.log(ticks)))
        learners["horizon"] = np.ceil(horizons * np.concatenate([np.ravel(player.chances) for player in game.players]))

    def start(self, runs: range) -> dict[str, np.ndarray]:
        """The state before the first round. Each array has the run as its first axis, but `joint` pools all runs."""
        shapes = self._shapes(len(runs))
        check_recorded_bytes(2.0 * sum(math.prod(shape) * kind.itemsize for shape, kind in shapes.values()))
        state = {name: np.zeros(*shape) for name, shape in shapes.items()}
        players, learners = len(self.game.players), len(self.layout.learners)
        count = players + learners * CANDIDATES
        starts = stream_starts(self.seed, range(runs.start * count, runs.stop * count))
        starts = starts.reshape(STREAM_WORDS, len(runs), count)
        state["type_streams"][:] = starts[..., :players].transpose(1, 0, 2)
        state["streams"][:] = starts[..., players:].reshape(-1, len(runs), learners, CANDIDATES).transpose(1, 2, 0, 3)
        state["highest_pending"][:] = self.layout.learners["first_cell"]
        state["candidate_cell"][:] = self.layout.learners["first_cell"][:, None]
        state["next_candidate"][:], state["next_spare"][:] = BLOCK, CANDIDATES
        return state

    def advance(
        self, state: Mapping[str, np.ndarray], done: int, marks: np.ndarray
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Play on from round `done` to the last of `marks`.

        Args:
            state: From `start` or from an earlier call. It is not changed.
            done: How many rounds it has played.
            marks: The rounds to record, rising and all after `done`.

        Returns:
            The new state, and running sums by run and mark: `payoffs` (net), `wins` and `regret` for each player,
            `revenue`, and `amounts` for each amount.

        Raises:
            InputError: If the state is damaged, or of another game.
            OutOfBoundsError: If an amount broke its bounds.
        """
        self._check(state)
        runs, players, marks = len(state["scores"]), len(self.game.players), np.array(marks, np.int64)
        check_recorded_bytes(8.0 * runs * len(marks) * (5 * players + len(self.game.amounts)))
        learners = np.tile(self.layout.learners, (runs, 1))
        for name in LEARNER_STATE:
            learners[name] = state[name]
        working = State(learners, *(np.array(state[name], order="C") for name in State._fields[1:]))
        surplus, spent, wins, regret = np.zeros((4, runs, len(marks), players))
        records = Records(surplus, spent, wins, regret, np.zeros((runs, len(marks), len(self.game.amounts))))
        copies = [blank_run(self.layout, len(state["joint"])) for _ in range(min(self.workers, runs))]
        size = min(math.ceil(runs / (BATCHES_PER_WORKER * len(copies))), max(1, self._slice // (int(marks[-1]) - done)))
        batches = iter([(first, min(first + size, runs)) for first in range(0, runs, size)])
        jobs = [self._job(run, working, records, batches, done, marks) for run in copies]
        run_jobs(jobs, len(jobs), "Simulating", runs * (int(marks[-1]) - done))
        ended = working._asdict() | {name: learners[name] for name in LEARNER_STATE}
        ended["joint"] = state["joint"] + sum(run.joint for run in copies)
        return {name: ended[name] for name in self._shapes(runs)}, self._sums(records)

    def counts(self, state: Mapping[str, np.ndarray]) -> np.ndarray:
        """How often each player has played each tick, shape (runs, players, ticks)."""
        counts = np.zeros((len(state["played"]), len(self.game.players), max(self.game.shape)))
        for index, player in enumerate(self.layout.players):
            for learner in self.layout.learners[player["first_learner"] : player["stop_learner"]]:
                played = state["played"][:, learner["first_cell"] : learner["stop_cell"]]
                counts[:, index, learner["first_tick"] : learner["first_tick"] + played.shape[1]] += played
        return counts

    def joint_counts(self, state: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """How often each profile of ticks was played in all runs together, or None if there are too many profiles."""
        return state["joint"].reshape(self.game.shape) if has_joint(self.game) else None

    @property
    def _slice(self) -> int:
        """How many rounds a call of the kernel plays."""
        terms = self.layout.terms.terms
        rows = int((terms["stop_tick"] - terms["first_tick"]).sum())
        return max(1, SLICE // (CANDIDATES * (len(self.game.players) + len(terms)) + sum(self.game.shape) // 8 + rows))

    def _job(
        self,
        run: Run,
        state: State,
        records: Records,
        batches: Iterator[tuple[int, int]],
        done: int,
        marks: np.ndarray,
    ) -> Iterator[float]:
        players, last, length = len(self.game.players), int(marks[-1]), self._slice
        for runs in batches:
            for first in range(done, last, length):
                rounds = first, min(first + length, last)
                broken = call(play, self.layout, run, state, records, marks, runs, rounds)
                if broken != IN_BOUNDS:
                    raise OutOfBoundsError(broken, *run.situation.reshape(3, players)[:2].tolist())
                yield (runs[1] - runs[0]) * (rounds[1] - first)

    def _sums(self, records: Records) -> dict[str, np.ndarray]:
        payoffs = records.surplus.copy()
        for index, amount in enumerate(self.game.amounts):
            if amount.payer is not None:
                payoffs[..., amount.payer] -= records.amounts[..., index]
            if amount.payee is not None:
                payoffs[..., amount.payee] += records.amounts[..., index]
        sums = {"wins": records.wins, "regret": records.regret, "amounts": records.amounts}
        return {"payoffs": payoffs, "revenue": records.spent.sum(axis=2), **sums}

    def _shapes(self, runs: int) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """The shape and the type of each array of the state."""
        real, learners = np.dtype(float), len(self.layout.learners)
        return {
            **{name: ((runs, learners, *LEARNER[name].shape), LEARNER[name].base) for name in LEARNER_STATE},
            **dict.fromkeys(_CELL_FIELDS, ((runs, len(self.layout.fixed)), real)),
            "amounts": ((runs, len(self.game.amounts)), real),
            "type_streams": ((runs, STREAM_WORDS, len(self.game.players)), np.dtype(np.uint64)),
            "joint": ((math.prod(self.game.shape) if has_joint(self.game) else 1,), real),
        }

    def _check(self, state: Mapping[str, np.ndarray]) -> None:
        """The kernel trusts every index, so a state from outside must be shown to keep it within bounds."""
        found = {name: (array.shape, array.dtype) for name, array in state.items()}
        first, stop = self.layout.learners["first_cell"], self.layout.learners["stop_cell"]
        if not (
            found == self._shapes(len(state.get("scores", ())))
            and all(np.isfinite(array).all() for array in state.values())
            and (state["next_candidate"] <= BLOCK).all()
            and ((state["next_spare"] >= BLOCK) & (state["next_spare"] <= CANDIDATES)).all()
            and ((first <= state["highest_pending"]) & (state["highest_pending"] <= stop)).all()
            and ((first[:, None] <= state["candidate_cell"]) & (state["candidate_cell"] < stop[:, None])).all()
            and ((state["inverse_step"] > 0).all(axis=2) | (state["next_candidate"] == BLOCK)).all()
        ):
            raise InputError("the state to go on from is damaged, or belongs to another scenario. Start afresh.")
