"""Trials: the learners simulated beside what theory predicts, and what can be read from them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cajole.deception.theory.injection import unknown_coupling
from cajole.deception.theory.rest_point import rest_points
from cajole.engine.threads import Hardware
from cajole.equilibria.continuous.cartel import Outcome
from cajole.equilibria.continuous.nash import model_of
from cajole.leaks.gains import GainRule
from cajole.leaks.leak import Leak
from cajole.results import standard_error
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

CONFIDENCE = 3.5
"""In standard errors of many runs. Chance gets that far about once in 2,000 times."""
QUADRATURE_ERROR = 2e-3
RESOLUTION = 0.4
"""Runs tell two profiles apart when their doubt is below this share of the distance."""

Agreement = Literal["agrees", "unsettled", "disagrees"]


@dataclass(frozen=True)
class Estimate:
    """A `mean` over runs with its standard `error`, and the `doubt` within which other values are as likely."""

    mean: float
    error: float
    doubt: float

    @property
    def positive(self) -> bool:
        return self.mean > self.doubt


@dataclass(frozen=True, eq=False)
class Trial:
    """A `simulation` of `scenario`. Theory `predicted` the rest point and what is realised there, if it could."""

    scenario: Scenario
    simulation: Runs
    predicted: Outcome | None

    @property
    def mean_actions(self) -> np.ndarray:
        return self.simulation.final_actions.mean(axis=0)

    @property
    def destination(self) -> np.ndarray:
        """Where the learners should rest or, without theory, where they ended."""
        return self.mean_actions if self.predicted is None else self.predicted.actions

    def benefit(self, honest: "Trial", player: int) -> Estimate:
        """How much better off `player` was than in the `honest` trial, as realised."""
        changes = honest.simulation.realised_objectives[:, player] - self.simulation.realised_objectives[:, player]
        error = float(standard_error(changes))
        return Estimate(float(self.scenario.game.signs[player] * changes.mean()), error, _errors(len(changes)) * error)

    def progress(self, origin: np.ndarray, shift: np.ndarray) -> Estimate:
        """Where the runs ended along the line from `origin` (0) to `origin + shift` (1)."""
        weights = shift / self._units**2
        with np.errstate(all="ignore"):
            shares = (self.simulation["action"] - origin) @ (weights / (weights @ shift))
        return Estimate(float(shares[:, -1].mean()), float(standard_error(shares[:, -1])), float(self._doubt(shares)))

    def agreement(self, shift: np.ndarray | None = None) -> Agreement:
        """Whether the runs ended at the rest point, closely enough to tell it from a point that is `shift` away.

        With no `shift`, they must tell it from any point that is a tenth of an action's range away.
        """
        doubt = self._doubt(self.simulation["action"])
        blur = (2 * doubt / self._units).max() if shift is None else self.progress(self.destination, shift).doubt
        if not blur < RESOLUTION:
            return "unsettled"
        return (
            "agrees" if (np.abs(self.mean_actions - self.destination) <= self.allowance(shift)).all() else "disagrees"
        )

    def allowance(self, shift: np.ndarray | None = None) -> np.ndarray:
        """How far each mean action may end from the rest point and still agree with it."""
        doubt = self._doubt(self.simulation["action"])
        return doubt + QUADRATURE_ERROR * self._units + (0.0 if shift is None else 0.02 * np.abs(shift))

    @property
    def owners(self) -> np.ndarray:
        """The position of each coordinate's player."""
        return model_of(self.scenario.game).owners

    @property
    def _units(self) -> np.ndarray:
        return model_of(self.scenario.game).region.units[0]

    def _doubt(self, paths: np.ndarray) -> np.ndarray:
        """How far the mean of paths (by run and round) may end from their limit.

        Besides sampling error, a finite run has something left of its start, which is taken to be what it moved in its
        last nine tenths; and a bias from curvature and boundaries, which is at most of the order of its spread.
        """
        rounds, runs = self.simulation["round"], len(paths)
        earlier = paths[:, np.searchsorted(rounds, rounds[-1] / 10)]
        left_over = np.abs((paths[:, -1] - earlier).mean(axis=0))
        return (_errors(runs) + math.sqrt(runs)) * standard_error(paths[:, -1]) + left_over


@dataclass(frozen=True, eq=False)
class Evidence:
    """A `trial` of one leak against the honest one: the deceiver's realised `benefit`, and how the runs met theory."""

    trial: Trial
    benefit: Estimate
    agreement: Agreement

    @property
    def confirmed(self) -> bool:
        return self.agreement == "agrees" and self.benefit.positive


def weigh(honest: Trial, attacked: Trial) -> Evidence:
    """Both trials must end where theory says, and be seen to end apart. Without theory, the victim must have moved."""
    deceiver, victim = attacked.scenario.ends(attacked.scenario.leaks[0])
    if missing_theory(attacked.scenario):
        moves = (attacked.simulation.final_actions - honest.simulation.final_actions)[:, attacked.owners == victim]
        moved = (np.abs(moves.mean(axis=0)) > _errors(len(moves)) * standard_error(moves)).any()
        return Evidence(attacked, attacked.benefit(honest, deceiver), "agrees" if moved else "unsettled")
    if not (honest.predicted and attacked.predicted):
        return Evidence(attacked, attacked.benefit(honest, deceiver), "unsettled")
    # A small bystander may be lost in the others' noise, and says nothing of whether these two moved.
    shift = (attacked.destination - honest.destination) * np.isin(attacked.owners, (deceiver, victim))
    both = [trial.agreement(shift) for trial in (honest, attacked)]
    worst = min(both, key=["disagrees", "unsettled", "agrees"].index)
    return Evidence(attacked, attacked.benefit(honest, deceiver), worst)


def run_trial(scenario: Scenario, hardware: Hardware) -> Trial:
    """Simulate and predict. A gain that adapts is taken at its mean final value."""
    simulation = simulate_scenario(scenario, hardware)
    if missing_theory(scenario):
        return Trial(scenario, simulation, None)
    rest = rest_points(replace(scenario, leaks=settled_leaks(scenario, simulation)))
    predicted = Outcome(rest.actions[0], rest.realised[0], rest.quantities[0]) if rest.converged[0] else None
    return Trial(scenario, simulation, predicted)


def settled_leaks(scenario: Scenario, simulation: Runs) -> list[Leak]:
    """The scenario's leaks, with each gain that adapts fixed where it ended."""
    ended = iter(simulation["gain"][:, -1].mean(axis=0))
    return [replace(leak, gain=next(ended)) if isinstance(leak.gain, GainRule) else leak for leak in scenario.leaks]


def missing_theory(scenario: Scenario) -> str | None:
    """Why equilibria under deception cannot be computed, or None if they can."""
    if scenario.game.obstacle:
        return f"the game cannot be differentiated ({scenario.game.obstacle})"
    return unknown_coupling(scenario)


def _errors(runs: int) -> float:
    """The standard errors that count as `CONFIDENCE` with so few runs: Wallace's upper bound on Student's quantile."""
    freedom = max(runs - 1, 1)
    return math.sqrt(freedom * math.expm1(CONFIDENCE**2 / (freedom - 0.5)))
