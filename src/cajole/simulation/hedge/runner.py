"""Plays runs of Hedge on many threads, in slices that are short enough for progress and Ctrl-C."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cajole.engine.random import STREAM_WORDS, stream_starts
from cajole.engine.threads import run_jobs
from cajole.learners.no_regret import LEAST_SPREAD
from cajole.results import check_recorded_bytes
from cajole.simulation.hedge.compiler import call
from cajole.simulation.hedge.description import Description, OutOfBoundsError, Step
from cajole.simulation.hedge.layout import lay_out
from cajole.simulation.hedge.rounds import IN_BOUNDS, Records, Run, State, aligned_zeros, empty_room, play
from cajole.simulation.hedge.sampling import BLOCK, CANDIDATES, LEARNER, LEARNER_SETTINGS, LEARNER_STATE
from cajole.simulation.hedge.spread import find_spreads
from cajole.simulation.tally import has_joint

# Cells touched in one call of the kernel: some tens of milliseconds.
SLICE = 10**8
# Threads take batches of runs as they come free, since some cores and some runs are slower than others.
BATCHES_PER_WORKER = 32
# Laying out a game takes about this many arrays with an entry for each type and tick.
CELL_ARRAYS = 12


class HedgeRunner:
    """Hedge in a game, for any runs and rounds. A run depends only on the seed and on its index.

    Args:
        game: The game, with its payments.
        steps: One for each player.
        workers: How many threads play.

    Attributes:
        profiles: How many profiles are counted: all, or 1 if they are too many.
        spreads: The spread of each type of each player, end to end.

    Raises:
        UnsuitedError: If an amount cannot be split into small tables.
    """

    def __init__(self, game: Description, steps: Sequence[Step], workers: int = 1) -> None:
        self.game, self.workers = game, workers
        self.profiles = math.prod(game.shape) if has_joint(game.shape) else 1
        check_recorded_bytes(8.0 * CELL_ARRAYS * sum(player.types * player.ticks for player in game.players))
        self.layout, reads = lay_out(game)
        self.spreads = find_spreads(game, self.layout, reads)
        learners = self.layout.learners
        factors, horizons = np.repeat(steps, [player.types for player in game.players], axis=0).T
        ticks = np.maximum(learners["stop_cell"] - learners["first_cell"], 2)
        scales = np.where(self.spreads > LEAST_SPREAD, self.spreads, 1.0)
        learners["inverse_first_step"] = scales / (factors * np.sqrt(8 * np.log(ticks)))
        learners["horizon"] = np.ceil(horizons * np.concatenate([np.ravel(player.chances) for player in game.players]))

    def start(self, runs: range, seed: int) -> State:
        """The state of `runs` before their first round."""
        state, players, learners = self._blank(len(runs)), len(self.game.players), self.layout.learners
        count = players + len(learners) * CANDIDATES
        for index, run in enumerate(runs):
            starts = stream_starts(seed, range(run * count, (run + 1) * count))
            state.type_streams[index] = starts[:, :players]
            state.learners["streams"][index] = starts[:, players:].reshape(-1, len(learners), CANDIDATES).swapaxes(0, 1)
        state.learners["highest_pending"] = learners["first_cell"]
        state.learners["candidate_cell"] = learners["first_cell"][:, None]
        state.learners["next_candidate"], state.learners["next_spare"] = BLOCK, CANDIDATES
        return state

    def advance(self, state: State, done: int, marks: np.ndarray) -> dict[str, np.ndarray]:
        """Play on from round `done` to the last of `marks`.

        Args:
            state: From `start` or `from_named`. It is changed in place.
            done: How many rounds it has played.
            marks: The rounds to record, rising and all after `done`.

        Returns:
            Running sums by run and mark: `payoffs` (net), `wins` and `regret` for each player, `revenue`, and `amounts`
            for each amount.

        Raises:
            OutOfBoundsError: If an amount broke its bounds.
        """
        runs, players, marks = len(state.scores), len(self.game.players), np.array(marks, np.int64)
        surplus, spent, wins, regret = np.zeros((4, runs, len(marks), players))
        records = Records(surplus, spent, wins, regret, np.zeros((runs, len(marks), len(self.game.amounts))))
        rooms = [empty_room(self.layout, self.profiles) for _ in range(min(self.workers, runs))]
        size = min(math.ceil(runs / (BATCHES_PER_WORKER * len(rooms))), max(1, self._slice // (int(marks[-1]) - done)))
        batches = iter([(first, min(first + size, runs)) for first in range(0, runs, size)])
        jobs = [self._job(room, state, records, batches, done, marks) for room in rooms]
        run_jobs(jobs, len(jobs), "Simulating", runs * (int(marks[-1]) - done))
        for room in rooms:
            state.joint[:] += room.joint
        return self._sums(records)

    def named(self, state: State) -> dict[str, np.ndarray]:
        """Views of all that `from_named` needs. The run is the first axis of each but `joint`, which pools the runs."""
        arrays = state._asdict()
        learners = arrays.pop("learners")
        return {name: learners[name] for name in LEARNER_STATE} | arrays

    def from_named(self, arrays: Mapping[str, np.ndarray]) -> State:
        """A copy of the state with these `named` arrays. The axes after the first may have been joined.

        Raises:
            KeyError: If an array is missing.
            ValueError: If one does not fit the game. The kernel trusts every index, so each is checked here.
        """
        state = self._blank(len(arrays["scores"]))
        for name, array in self.named(state).items():
            if arrays[name].dtype != array.dtype or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} holds other numbers")
            array[:] = arrays[name].reshape(array.shape)
        learners = state.learners
        first, stop, drawn = learners["first_cell"], learners["stop_cell"], learners["candidate_cell"]
        if not (
            (learners["next_candidate"] <= BLOCK).all()
            and ((learners["next_spare"] >= BLOCK) & (learners["next_spare"] <= CANDIDATES)).all()
            and ((first <= learners["highest_pending"]) & (learners["highest_pending"] <= stop)).all()
            and ((first[..., None] <= drawn) & (drawn < stop[..., None])).all()
            and ((learners["inverse_step"] > 0).all(axis=2) | (learners["next_candidate"] == BLOCK)).all()
        ):
            raise ValueError("an index or a step is out of range")
        return state

    def counts(self, state: State) -> np.ndarray:
        """How often each player has played each tick, shape (runs, players, ticks)."""
        learners, players, width = self.layout.learners, len(self.game.players), max(self.game.shape) + 1
        owners = np.repeat(np.arange(players), [player.types for player in self.game.players])
        # Each learner has one cell past her ticks, which is never played.
        shifts = owners * width + learners["first_tick"] - learners["first_cell"]
        places = np.arange(len(self.layout.fixed)) + np.repeat(
            shifts, learners["stop_cell"] - learners["first_cell"] + 1
        )
        counts = [np.bincount(places, played, players * width) for played in state.played]
        return np.reshape(counts, (-1, players, width))[..., :-1]

    @property
    def _slice(self) -> int:
        """How many rounds a call of the kernel plays."""
        terms = self.layout.terms.terms
        rows = int((terms["stop_tick"] - terms["first_tick"]).sum())
        return max(1, SLICE // (CANDIDATES * (len(self.game.players) + len(terms)) + sum(self.game.shape) // 8 + rows))

    def _job(
        self,
        room: Run,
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
                broken = call(play, self.layout, room, state, records, marks, runs, rounds)
                if broken != IN_BOUNDS:
                    raise OutOfBoundsError(broken, *room.situation.reshape(3, players)[:2].tolist())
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

    def _blank(self, runs: int) -> State:
        """Zeros, but for the learners' settings."""
        layout, cells = self.layout, len(self.layout.fixed)
        # A result holds a second copy.
        check_recorded_bytes(2.0 * runs * (layout.learners.nbytes + 3 * 8 * cells))
        learners = aligned_zeros((runs, len(layout.learners)), LEARNER)
        for name in LEARNER_SETTINGS:
            learners[name] = layout.learners[name]
        scores, pending, played = np.zeros((3, runs, cells))
        streams = np.zeros((runs, STREAM_WORDS, len(layout.players)), np.uint64)
        amounts = np.zeros((runs, len(layout.amounts)))
        return State(learners, scores, pending, played, amounts, streams, np.zeros(self.profiles))
