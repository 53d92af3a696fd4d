"""The tuned path of Hedge as a simulator."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from cajole.engine.threads import Hardware
from cajole.errors import InputError, at
from cajole.simulation.family import Family
from cajole.simulation.hedge.description import OutOfBoundsError, Step, UnsuitedError
from cajole.simulation.hedge.games import describe, is_describable
from cajole.simulation.own_code import own_parts
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulator import Arrays, Records, Simulator

if TYPE_CHECKING:
    from cajole.simulation.hedge.rounds import State


def has_tuned_path(scenario: Scenario) -> bool:
    """Whether all players use plain Hedge, and nothing but payments comes between them and a table or a sale."""
    if scenario.leaks or any(scenario.noises) or max(scenario.block_lengths) > 1 or own_parts(scenario):
        return False
    return all(learner.tuned for learner in scenario.learners) and is_describable(scenario.played)


class TunedBatch(NamedTuple):
    """Runs after `done` rounds. Playing on changes their `state` in place."""

    state: "State"
    done: int


class TunedSimulator(Simulator):
    """A scenario that `has_tuned_path`.

    Raises:
        UnsuitedError: If a payment cannot be split into small tables.
    """

    def __init__(self, family: Family, hardware: Hardware) -> None:
        # Numba takes half a second to load, which a job without Hedge is spared.
        from cajole.simulation.hedge.runner import HedgeRunner

        super().__init__(family, hardware)
        if (described := describe(self.scenario.played)) is None:
            raise UnsuitedError("the game is neither a table nor a sale of one item")
        learners: Any = self.scenario.learners
        steps = [Step(learner.step, self.rounds if learner.plans_ahead else 0) for learner in learners]
        self.runner = HedgeRunner(described, steps, hardware.workers)
        self.measures = described.measures

    def start(self, runs: range, values: np.ndarray | None = None, seed: int | None = None) -> TunedBatch:
        return TunedBatch(self.runner.start(runs, self.scenario.seed if seed is None else seed), 0)

    def advance(self, batch: TunedBatch, marks: np.ndarray) -> tuple[TunedBatch, Records]:
        game = self.runner.game
        try:
            totals = self.runner.advance(batch.state, batch.done, marks)
        except OutOfBoundsError as error:
            self._explain(error)
        payments = len(self.scenario.transfers)
        sums = {"objective": totals["payoffs"], "transfer": totals["amounts"][..., :payments]}
        if game.sale:
            sums |= {"quantity": game.sale.quantities(totals, marks), "win_rates": totals["wins"]}
        else:
            sums["quantity"] = totals["amounts"][..., payments : payments + len(self.measures)]
        return TunedBatch(batch.state, int(marks[-1])), Records({"regret": totals["regret"]}, sums)

    def saved(self, batch: TunedBatch) -> Arrays:
        arrays = self.runner.named(batch.state)
        # All runs share the counts of profiles, and each saved array has a row for each run. So they are dealt out.
        runs, joint = len(arrays["scores"]), arrays["joint"]
        return arrays | {"joint": np.pad(joint, (0, -len(joint) % runs)).reshape(runs, -1)}

    def restored(self, arrays: Mapping[str, np.ndarray], done: int) -> TunedBatch:
        joint = arrays["joint"].ravel()[: self.runner.profiles]
        return TunedBatch(self.runner.from_named({**arrays, "joint": joint}), done)

    def counts(self, batch: TunedBatch) -> Arrays:
        first_learners, shape = self.runner.layout.players["first_learner"], self.scenario.game.shape
        counts = {"played": self.runner.counts(batch.state)}
        counts["spread"] = np.maximum.reduceat(self.runner.spreads, first_learners)
        if self.runner.profiles == math.prod(shape):
            counts["joint"] = batch.state.joint.reshape(shape)
        return counts

    def _identity(self) -> str:
        return super()._identity() + " tuned"

    def _explain(self, error: OutOfBoundsError) -> NoReturn:
        """Only an auction's payments have bounds. Those of a table are checked everywhere beforehand."""
        auction: Any = self.scenario.game
        bids = [own[tick] for own, tick in zip(auction.bids, error.ticks, strict=True)]
        with at(f"payment {error.amount + 1}"):
            self.scenario.transfers[error.amount].checked_in(auction.values_at(error.types), bids)
            raise InputError("the amount was negative or too large in a round. max(0, ...) cuts off the former.")
