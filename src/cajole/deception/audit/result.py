"""What an audit of a continuous game found, and the verdict that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cajole.deception.attacks.channel import Attack, Channel
from cajole.deception.attacks.strongest import GainCurve, trace_curve
from cajole.deception.audit.defences import DefenceTrial
from cajole.deception.audit.threats import Threat
from cajole.deception.audit.trials import Evidence, Trial, missing_theory, settled_leaks
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.deception.theory.solution import DeceptionSolution
from cajole.deception.theory.solve import solve_deception
from cajole.equilibria.continuous.cartel import Outcome, joint_optimum
from cajole.equilibria.continuous.couplings import Couplings
from cajole.equilibria.continuous.monotone import Monotonicity, monotonicity
from cajole.equilibria.continuous.nash import model_of, require_nash
from cajole.errors import SolverError
from cajole.results import Result
from cajole.simulation.scenario import Scenario

LARGE_GAME = 40
"""From this many coordinates on, an audit has fewer runs by default, and leaves the constants to `solve`."""
THEORY_KEYS = ("leaks", "constants", "bounds", "sharp_bounds", "error_law", "other_equilibria")


@dataclass(frozen=True, repr=False, eq=False)
class DeceptionAudit(Result):
    """The `threats`, worst first, and the `worst_case`: the `strongest` attack found, with any feasible gain.

    Trials: `honest` has no leaks and `stated` has the scenario's own. `evidence` begins with the worst case and goes on
    to milder attacks until one is confirmed. Where theory finds `immunity`, the learners face a `probe` instead.
    If honest learners miss the equilibrium from the default start, all trials are `restarted` from it.
    """

    scenario: Scenario
    honest: Trial
    stated: Trial | None
    threats: Sequence[Threat] = ()
    worst_case: Threat | None = None
    strongest: Attack | None = None
    evidence: Sequence[Evidence] = ()
    defences: Sequence[DefenceTrial] = ()
    immunity: Literal["closed", "stuck"] | None = None
    probe: Trial | None = None
    restarted: bool = False

    kind = "deception_audit"

    @property
    def verdict(self) -> Literal["exploitable", "immune", "inconclusive"]:
        if any(evidence.confirmed for evidence in self.evidence):
            return "inconclusive" if self.off_equilibrium else "exploitable"
        withstood = self.probe and self.probe.predicted and self.probe.agreement() == "agrees"
        contradicted = self.stated and self.stated.agreement() == "disagrees"
        return "immune" if withstood and not contradicted else "inconclusive"

    @property
    def off_equilibrium(self) -> bool:
        """Whether the strongest attack pays as played, though the deceptive equilibrium gives its deceiver nothing.

        A large gain can crowd her off her own equilibrium action, to a place from which the victim can be steered.
        """
        return self.strongest is not None and self.strongest.benefit <= 0

    @property
    def recommended(self) -> list[str]:
        """The defences that were seen to work."""
        return [tried.defence.name for tried in self.defences if tried.outcome == "works"]

    @property
    def benefits(self) -> np.ndarray:
        """The threats' benefits, with a row for each deceiver and a column for each victim. NaN if there is none."""
        game = self.scenario.game
        table = np.full((len(game.players), len(game.players)), np.nan)
        for threat in reversed(self.threats):
            table[game.index(threat.deceiver), game.index(threat.victim)] = threat.benefit
        return table

    @property
    def missing_theory(self) -> str | None:
        """Why the audit rests on simulation alone, if it does."""
        return missing_theory(self.scenario)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """The equilibria `nash`, `stated` and `worst_case`, where they exist. Without theory, mean iterates."""
        model = model_of(self.scenario.game)
        if self.missing_theory:
            trials = {
                "nash": self.honest,
                "stated": self.stated,
                "worst_case": self.evidence and self.evidence[0].trial,
            }
            return {name: Outcome.at(model, trial.mean_actions) for name, trial in trials.items() if trial}
        points = {"nash": require_nash(model.game)}
        if self.stated:
            points["stated"] = deceptive_equilibria(self._settled).actions[0]
        if self.strongest:
            points["worst_case"] = self.strongest.actions
        return {name: Outcome.at(model, actions) for name, actions in points.items()}

    @cached_property
    def joint_optimum(self) -> Outcome | None:
        """What a cartel would choose, if the objectives are all payoffs, the game is not large and it is found."""
        game = self.scenario.game
        if self.missing_theory or (game.signs > 0).any() or game.dimension >= LARGE_GAME:
            return None
        try:
            return joint_optimum(game)
        except SolverError:
            return None

    @cached_property
    def monotonicity(self) -> dict[str, Monotonicity]:
        """For each of `outcomes`, whether learners are sure to reach it from every start. Empty without theory."""
        if self.missing_theory:
            return {}
        model = model_of(self.scenario.game)
        scenarios = {"nash": self.honest.scenario, "stated": self._settled}
        if self.strongest:
            scenarios["worst_case"] = replace(self.scenario, leaks=[self.strongest.leak])
        return {
            name: monotonicity(model, Couplings.between(model.game.slices, scenarios[name].couplings() or {}))
            for name in self.outcomes
        }

    @cached_property
    def theory(self) -> DeceptionSolution | None:
        """The paper's constants and bounds for the stated leaks or, if there are none, for the worst case."""
        if self.missing_theory or self.scenario.game.dimension >= LARGE_GAME:
            return None
        leaks = self._settled.leaks or [attack.leak for attack in [self.strongest] if attack]
        try:
            return solve_deception(replace(self.scenario, leaks=leaks))
        except SolverError:
            return None

    @cached_property
    def curve(self) -> GainCurve | None:
        """Outcomes against a scalar gain, for the worst case's leak. It is computed when first asked for."""
        return trace_curve(Channel(self.scenario, self.strongest.leak)) if self.strongest else None

    def summary(self) -> dict[str, Any]:
        simulation = self.honest.simulation
        outcomes = self.outcomes | ({"joint_optimum": self.joint_optimum} if self.joint_optimum else {})
        trials = {"honest": self.honest, "stated": self.stated, "probe": self.probe}
        return {
            "verdict": self.verdict,
            "threats": [vars(threat) for threat in self.threats],
            "worst_case": self.worst_case and vars(self.worst_case),
            "outcomes": {name: self._named(outcome) for name, outcome in outcomes.items()},
            "guarantee": {name: "global" if found.holds else "local" for name, found in self.monotonicity.items()},
            "trials": {name: self._trial(trial) for name, trial in trials.items() if trial},
            "evidence": [
                self._trial(each.trial)
                | {"agreement": each.agreement, "benefit": vars(each.benefit), "confirmed": each.confirmed}
                for each in self.evidence
            ],
            "defences": [
                {"defence": tried.defence.name, "outcome": tried.outcome, "adapted": tried.adapted}
                | {"remains": vars(tried.remains), "benefit": vars(tried.benefit)}
                | {"displaced": vars(tried.displaced), "victim_benefit": vars(tried.victim_benefit)}
                for tried in self.defences
            ],
            "recommended": self.recommended,
            "theory": self.theory
            and {key: value for key, value in self.theory.summary().items() if key in THEORY_KEYS},
            "missing_theory": self.missing_theory,
            "radii": self.scenario.named_radii,
            "restarted": self.restarted,
            "rounds": simulation.rounds,
            "runs": simulation.runs,
            "seed": self.scenario.seed,
        }

    @property
    def _settled(self) -> Scenario:
        leaks = settled_leaks(self.scenario, self.stated.simulation) if self.stated else ()
        return replace(self.scenario, leaks=leaks)

    def _named(self, outcome: Outcome) -> dict[str, dict[str, float]]:
        game = self.scenario.game
        labels = {"actions": game.coordinates, "objectives": game.names, "quantities": game.quantities}
        return {key: dict(zip(names, np.ravel(getattr(outcome, key)), strict=True)) for key, names in labels.items()}

    def _trial(self, trial: Trial) -> dict[str, Any]:
        simulated = trial.simulation.summary()
        leaks = settled_leaks(trial.scenario, trial.simulation)
        return {
            "leaks": [{"deceiver": leak.deceiver, "victim": leak.victim, "gain": leak.gain} for leak in leaks],
            "predicted": trial.predicted and self._named(trial.predicted),
            "simulated": {key: simulated[key] for key in ("actions", "objectives", "quantities", "standard_errors")},
            "agreement": trial.predicted and trial.agreement(),
        }
