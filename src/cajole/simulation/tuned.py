"""The tuned kernels of the no-regret rules, for tables and single-item auctions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cajole.engine.threads import Hardware
from cajole.results import check_recorded_bytes
from cajole.simulation.family import Family
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulator import Arrays, Records, Simulator
from cajole.simulation.tally import is_tallied


def has_tuned_path(scenario: Scenario) -> bool:
    built_in = type(scenario.game).__module__.startswith("cajole.")
    plain = not (scenario.leaks or any(scenario.noises) or max(scenario.block_lengths) > 1)
    plain = plain and not getattr(scenario.game, "quantities", None)
    if auction := scenario.game.auction:
        plain = plain and auction.standard and not any(each.drawn or each.reads_winners for each in scenario.transfers)
    return built_in and plain and is_tallied(scenario.played) and all(each.tuned for each in scenario.learners)


@dataclass(frozen=True)
class _Batch:
    state: np.ndarray
    joint: np.ndarray
    seed: int
    done: int


class TunedSimulator(Simulator):
    def __init__(self, family: Family, hardware: Hardware) -> None:
        from cajole.learners.no_regret.layout import Layout

        super().__init__(family, hardware)
        scenario = self.scenario
        self.layout = Layout(scenario.game, scenario.transfers, scenario.learners, self.rounds)  # type: ignore[arg-type]
        self.measures = ["revenue"] if scenario.game.auction else []

    def start(self, runs: range, values: np.ndarray | None = None, seed: int | None = None) -> _Batch:
        from cajole.learners.no_regret.kernels.records import aligned

        check_recorded_bytes(8.0 * len(runs) * (len(self.layout.start) + len(self.layout.roles) * self.layout.width))
        state = aligned(len(runs), len(self.layout.start))
        state[:] = self.layout.start
        return _Batch(state, np.zeros(1), self.scenario.seed if seed is None else seed, 0)

    def advance(self, batch: _Batch, marks: np.ndarray) -> tuple[_Batch, Records]:
        from cajole.learners.no_regret.runs import Stretch

        layout, count = self.layout, len(self.scenario.game.names)
        history = np.zeros((len(batch.state), len(marks), layout.total_count + count))
        joint = Stretch(layout, batch.seed, batch.done, marks, batch.state, history).play(self.hardware.workers)
        gross, wins, revenue, amounts, regret = np.split(history, [count, 2 * count, 2 * count + 1, -count], axis=2)
        net = gross.copy()
        for index, transfer in enumerate(layout.transfers):
            net[..., transfer.payer] -= amounts[..., index]
            net[..., transfer.payee] += amounts[..., index]
        sums = {"objective": net, "quantity": revenue[..., : len(self.measures)], "transfer": amounts}
        if self.scenario.game.auction:
            sums["win_rates"] = wins
        played = _Batch(batch.state, batch.joint + joint.ravel(), batch.seed, int(marks[-1]))
        return played, Records({"regret": regret}, sums)

    def saved(self, batch: _Batch) -> Arrays:
        joint = np.zeros((len(batch.state), len(batch.joint)))
        joint[0] = batch.joint
        return {"memory": batch.state.view(np.int64), "joint": joint}

    def restored(self, arrays: Mapping[str, np.ndarray], done: int) -> _Batch:
        if not self.layout.holds(arrays["memory"]):
            raise ValueError("the state is damaged")
        state = self.start(range(len(arrays["memory"]))).state
        state[:] = arrays["memory"].view(float)
        return _Batch(state, np.atleast_2d(arrays["joint"])[0], self.scenario.seed, done)

    def counts(self, batch: _Batch) -> Arrays:
        counts = {"played": self.layout.marginals(batch.state), "spread": np.array(self.layout.spreads)}
        return counts | ({"joint": batch.joint.reshape(self.scenario.game.shape)} if self.layout.has_joint else {})
