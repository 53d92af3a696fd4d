"""Theory beside an audit's evidence: equilibria, ceilings, and the paper's constants."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from cajole.auditing.attack import Attack
from cajole.deception.audit.evidence import Measured
from cajole.deception.audit.examination import Examination
from cajole.deception.audit.finding import Trial
from cajole.deception.audit.limits import Matrices
from cajole.deception.audit.risks import couplings_of
from cajole.deception.theory.solution import DeceptionSolution
from cajole.deception.theory.solve import solve_deception
from cajole.equilibria.continuous.cartel import Outcome, joint_optimum
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.monotone import monotonicity
from cajole.errors import SolverError
from cajole.simulation.runs import Runs

LARGE_GAME = 20
"""From so many coordinates on, the cartel and the paper's constants are left to `joint_optimum` and `solve`."""


@dataclass(frozen=True, eq=False)
class Theory:
    """What theory says of the attacks that were `examined`."""

    examined: Examination

    @property
    def is_large(self) -> bool:
        return self.examined.trials.scenario.game.dimension >= LARGE_GAME

    def honest(self) -> Trial:
        return self._trial(self.examined.trials.honest, self.examined.limits.nash)

    def trial(self, measured: Measured, attack: Attack | None = None) -> Trial:
        """The trial of an attack or of the stated leaks, with its ceiling. `attack` may stand in for its own."""
        outcome, attack = self._limits[measured], attack or measured.attack
        benefits = self.examined.limits.benefits(outcome)
        ceiling = None if benefits is None else float(benefits[measured.plan.attackers].sum())
        return self._trial(attack.runs, outcome, replace(attack, ceiling=ceiling))

    def outcomes(self) -> dict[str, Outcome]:
        """The equilibria that were found or, without theory, what the learners ended with."""
        examined, cases = self.examined, self._cases
        if examined.limits.missing:
            runs = {"nash": examined.trials.honest} | {name: each.attack.runs for name, each in cases.items()}
            return {name: _ended_with(each) for name, each in runs.items()}
        found = {"nash": examined.limits.nash} | {name: self._limits[each] for name, each in cases.items()}
        return {name: outcome for name, outcome in found.items() if outcome}

    def guarantees(self) -> dict[str, str]:
        """For each equilibrium, "global" if the game is monotone under its leaks, and otherwise "local"."""
        if not (self.solution and self.solution.constants):
            return {}
        constants, slices = self.solution.constants, self.examined.trials.scenario.game.slices
        found = {"nash": constants.honest}
        for place, (name, measured) in enumerate(self._cases.items()):
            if place == 0:  # The `solution` is that of the first case.
                found[name] = constants.deceived
            else:
                couplings = Couplings.between(slices, self._couplings(measured) or {})
                found[name] = monotonicity(self.examined.limits.model, couplings)
        return {name: "global" if found[name].holds else "local" for name in self.outcomes()}

    def cartel(self) -> Outcome | None:
        game = self.examined.trials.scenario.convex_game
        if not (self.examined.limits.missing or self.is_large or (game.signs > 0).any()):
            with suppress(SolverError):
                return joint_optimum(game)
        return None

    @cached_property
    def solution(self) -> DeceptionSolution | None:
        """The paper's constants and bounds for the stated leaks or, if there are none, for the worst case."""
        plans = [each.plan for each in self._cases.values()]
        if not (self.examined.limits.missing or self.is_large):
            with suppress(SolverError):
                leaks = plans[0].leaks if plans else ()
                return solve_deception(replace(self.examined.trials.scenario, leaks=leaks), brief=True)
        return None

    @cached_property
    def _cases(self) -> dict[str, Measured]:
        examined = self.examined
        stated = [examined.stated] if examined.stated else []
        worst = [each for each in (*examined.attacks, *stated) if each.plan is examined.ranking.worst_plan]
        return {name: found[0] for name, found in {"stated": stated, "worst_case": worst}.items() if found}

    @cached_property
    def _limits(self) -> dict[Measured, Outcome | None]:
        measured = list(dict.fromkeys([*self.examined.attacks, *self._cases.values()]))
        ends = [each.attack.runs.final_actions.mean(axis=0) for each in measured]
        return dict(zip(measured, self.examined.limits.under(list(map(self._couplings, measured)), ends), strict=True))

    def _couplings(self, measured: Measured) -> Matrices | None:
        scenario, plan = self.examined.trials.scenario, measured.plan
        if self.examined.limits.missing:
            return None
        if len(plan.gains) == 1:
            return couplings_of(plan, scenario)
        if measured is self.examined.stated:
            # Its runs may have gains that adapt, and its plan has them where they ended.
            return replace(scenario, leaks=plan.leaks).couplings()
        return measured.attack.runs.scenario.couplings()

    def _trial(self, runs: Runs, outcome: Outcome | None, attack: Attack | None = None) -> Trial:
        return Trial(runs, outcome, self.examined.limits.agreement(runs, outcome) if outcome else None, attack)


def _ended_with(runs: Runs) -> Outcome:
    by_run = runs.final_actions, runs.realised_objectives, runs.realised_quantities
    return Outcome(*(each.mean(axis=0) for each in by_run))
