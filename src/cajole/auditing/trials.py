"""Paired simulation: every attack meets the learners, the horizon and the random numbers of honest play."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cajole.auditing.attack import Attack, Means, scope_of
from cajole.auditing.estimate import Estimate
from cajole.auditing.takings import takings
from cajole.auditing.units import Units
from cajole.engine.threads import Hardware
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario


@dataclass(frozen=True, eq=False)
class Trials:
    """The trials of one audit.

    Attributes:
        stated: The scenario as the user wrote it, with its rounds and runs settled.
        hardware: Where to simulate.
    """

    stated: Scenario
    hardware: Hardware

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario with no leak and no payment. Every attack is a change to this one."""
        return replace(self.stated, leaks=(), payments=())

    @cached_property
    def honest(self) -> Runs:
        """The runs of `scenario`."""
        return simulate_scenario(self.scenario, self.hardware)

    @property
    def units(self) -> Units:
        """The scenario's words for money and time."""
        return Units.of(self.stated.units)

    def run(self, **changes: Any) -> Runs:
        """Simulate the honest scenario with these fields changed, such as `leaks` or `payments`."""
        return simulate_scenario(replace(self.scenario, **changes), self.hardware)

    def search_seed(self, stage: int = 1) -> int:
        """A seed for one stage of a search, so that luck in choosing an attack is not repeated in measuring it."""
        return int(np.random.SeedSequence([self.stated.seed, stage]).generate_state(1, np.uint64)[0]) >> 1

    def gains(self, runs: Runs) -> dict[str, Estimate]:
        """By player, how much better off she is in `runs` than in honest play."""
        before, after = self.honest.realised_payoffs.T, runs.realised_payoffs.T
        return dict(zip(self.scenario.game.names, map(Estimate.of_change, before, after), strict=True))

    def changes(self, runs: Runs) -> dict[str, Estimate]:
        """By named quantity, how much higher it is in `runs` than in honest play."""
        before, after = self.honest.realised_quantities.T, runs.realised_quantities.T
        return dict(zip(runs["measure"].tolist(), map(Estimate.of_change, before, after), strict=True))

    def moved(self, runs: Runs, players: Sequence[str]) -> bool:
        """Whether any of `players` ends with another action in `runs` than in honest play."""
        game = self.scenario.game
        theirs = np.isin(game.owners, [game.index(name) for name in players])
        before, after = self.honest.final_actions.T[theirs], runs.final_actions.T[theirs]
        return any(change.significant for change in map(Estimate.of_change, before, after))

    def attack(
        self, runs: Runs, by: Means, attackers: Sequence[str], victims: Sequence[str], rule: str, needs: str
    ) -> Attack:
        """Judge `runs` as an attack. The other arguments are as in `Attack`.

        A deceiver can also profit by cancelling her victim's dither, which steers nobody, so deception counts only if a
        victim moves. Payments that move nobody but still pay, as by commitment, count all the same.
        """
        gains = self.gains(runs)
        pays = all(gains[name].positive for name in attackers)
        confirmed = pays and (by == "payments" or self.moved(runs, victims))
        payback = self._payback(runs, attackers) if pays else None
        return Attack(
            by=by,
            scope=scope_of(attackers, victims),
            attackers=tuple(attackers),
            victims=tuple(victims),
            confirmed=confirmed,
            gains=gains,
            changes=self.changes(runs),
            rule=rule,
            needs=needs,
            payback=payback,
            runs=runs,
            total_gain=self.total_gain(runs, attackers),
            severity=self._operators_loss(runs),
        )

    def total_gain(self, runs: Runs, players: Sequence[str]) -> Estimate:
        """How much better off `players` are together in `runs` than in honest play."""
        return Estimate.of_change(self.honest.total_payoffs(players), runs.total_payoffs(players))

    def _operators_loss(self, runs: Runs) -> float | None:
        if not (auction := self.scenario.game.auction):
            return None
        before, after = (takings(auction, each.realised_quantities).mean() for each in (self.honest, runs))
        return auction.side.sign * float(before - after)

    def _payback(self, runs: Runs, attackers: Sequence[str]) -> int | None:
        positions = [self.scenario.game.index(name) for name in attackers]
        so_far = (runs.running_payoffs - self.honest.running_payoffs)[..., positions].mean(axis=0)
        last_behind = np.flatnonzero(~(so_far > 0).all(axis=1)).max(initial=-1)
        ahead_for_good = runs["round"][last_behind + 1 :]
        return int(ahead_for_good[0]) if len(ahead_for_good) else None
