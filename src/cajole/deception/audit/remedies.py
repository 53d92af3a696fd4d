"""Each defence, tried on the scenario's own learners against a deceiver who adapts to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole import progress
from cajole.auditing.attack import Attack, Remedy, harm_of
from cajole.auditing.claims import Claim
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import SLIGHT, outcome_of
from cajole.auditing.result import FEWEST_RUNS
from cajole.auditing.trials import Trials
from cajole.deception.attacks.evaluation import Evaluation, PlanSimulator, Play, SampleSize
from cajole.deception.attacks.plans import Plan, names_of
from cajole.deception.attacks.tuning import Effort, Tuner, best_of
from cajole.deception.audit.evidence import Measured, share_diverged
from cajole.deception.defences import DRAFT, PUBLIC, action_for, best_first, total_change
from cajole.errors import listing
from cajole.games.game import State
from cajole.leaks.adjust import Adjust
from cajole.leaks.defences import Defence, Delay, Mask, Refresh
from cajole.learners.gradient import Baseline
from cajole.learners.learner import Turn

ADAPTATIONS = 3.0 ** np.arange(-1, 2)
"""The multiples of her gain, of either sign, that an attacker tries first against a defence."""
SOFTENINGS = 3.0 ** -np.arange(1, 4)
"""Those that she tries in turn if the learners diverge under it."""
MOST_MASKED, MOST_SIMULATED = 50, 300
"""Past so many coordinates, mask is not tried beside refresh, which does the same. Past the second number, a refresh
that is proved to close the leak is not simulated either, nor is adjust if the leak is of a draft."""
MOST_WATCHED = 200
"""If the victims together would regress on more actions than this, they watch only their deceivers."""

WHILE_EXPLORING = "a public action, while the deceiver goes on testing"


@dataclass(frozen=True, eq=False, kw_only=True)
class DefenceTrial(Remedy):
    """A defence against an injection. Its figures are None where it was not simulated, or the learners diverged.

    Attributes:
        remains: How far injecting still moves the victims, as a share of how far it moved them undefended.
        displaced: How far they then are from honest play, likewise.
    """

    remains: Estimate | None = None
    displaced: Estimate | None = None


@dataclass(frozen=True, eq=False)
class Steady(Baseline):
    """A deceiver who gives up exploring, and so stays where she starts. All her movement is then a copy of others'."""

    name = "steady"

    def explore(self, state: State, turn: Turn) -> tuple[State, Any]:
        return state, np.zeros(turn.dimension)


class Defences:
    """Simulates the `plans` of an audit's attacks against victims who have changed their defence."""

    def __init__(self, trials: Trials, effort: Effort, plans: Sequence[Plan]) -> None:
        self.trials, self.effort = trials, effort
        honest = trials.honest
        # A defence is seen to work or fail by a wide margin, so half the runs are enough.
        self.sample_size = SampleSize(honest.rounds, max(honest.runs // 2, FEWEST_RUNS), trials.scenario.seed)
        self._plans, self._simulators = plans, dict[str, PlanSimulator]()
        self._diverged: dict[str, float] = {}
        self._known: dict[tuple[str, Plan], Evaluation] = {}

    def with_control(self, measured: Measured) -> Attack:
        """The attack, with its gain if attackers see only the last round's play. That is None if learners diverge."""
        evaluation, learners = self._measured(Delay(), measured.plan), self.trials.scenario.learners
        diverges = self._diverges(Delay(), evaluation, measured.attack)
        foretold = any(learners[victim].fresh_dithers is False for victim in measured.plan.victims)
        return replace(measured.attack, control=None if diverges else _gain(evaluation), foretold=foretold)

    def remedies(self, confirmed: Sequence[Measured]) -> list[DefenceTrial]:
        """Those against the first of `confirmed`. The ones that work lead, and of those, what a victim can do alone."""
        if not confirmed:
            return []
        # Only a lone deceiver can follow public actions within the round, since in a ring each would wait for another.
        worst, worst_alone = confirmed[0], min(confirmed, key=lambda each: each.plan.scope == "ring")
        sees_draft = all(link.leak.source == "dither" for link in worst.plan.gains)
        with progress.task("Trying defences", 3) as advance:
            remedies = self._secrecy(worst, DRAFT if sees_draft else PUBLIC)
            # These act before the play, so whoever sees the play sees through them. That needs no simulation.
            against_drafts = [each for each in remedies if each.covers == DRAFT]
            exposed = [DefenceTrial(each.name, each.against, each.action, PUBLIC, "fails") for each in against_drafts]
            advance(1)
            if not (sees_draft and self.trials.scenario.game.dimension > MOST_SIMULATED):
                remedies += self._adjusting(worst_alone)
            advance(1)
            delayed = self._adapted(Delay(), worst_alone.plan, worst_alone.attack)
            remedies.append(self._remedy(Delay(), worst_alone.attack, PUBLIC, delayed))
        return best_first([*remedies, *exposed])

    def claims(self) -> list[Claim]:
        """What a reader must know of the simulations so far."""
        if not self._diverged:
            return []
        text = (
            f"Under {listing(list(self._diverged), 'and')}, the attacker's swings made the learners diverge in up to "
            f"{max(self._diverged.values()):.0%} of the runs, to her own ruin as well, so any figures are for milder "
            "swings. Such learners need shorter steps before a defence is safe against an attacker who persists."
        )
        return [Claim("estimated", text)]

    def _secrecy(self, worst: Measured, covers: str) -> list[DefenceTrial]:
        """Refresh and mask, which come between a draft and its play. A black box leaves no room for that."""
        scenario, plan, attack = self.trials.scenario, worst.plan, worst.attack
        if any(scenario.learners[victim].opaque for victim in plan.victims):
            return []
        if scenario.game.dimension > MOST_SIMULATED and self._closes(Refresh(), plan):
            return [DefenceTrial(Refresh.name, "deception", self._action(Refresh(), attack), covers, "works")]
        defences = [Refresh()] if scenario.game.dimension > MOST_MASKED else [Refresh(), Mask()]
        return [self._remedy(each, attack, covers, self._adapted(each, plan, attack)) for each in defences]

    def _adjusting(self, worst: Measured) -> list[DefenceTrial]:
        """Adjust against a deceiver who goes on exploring, and against one who stops if that serves her better."""
        adjust, attack = self._adjust(worst.plan), worst.attack
        exploring = self._adapted(adjust, worst.plan, attack)
        remedies = [self._remedy(adjust, attack, WHILE_EXPLORING, exploring)]
        if worst.plan.scope == "ring":
            return remedies
        best = best_of([exploring, self._without_exploring(adjust, attack, exploring)])
        return [*remedies, self._remedy(adjust, attack, PUBLIC, best)]

    def _diverges(self, defence: Defence, evaluation: Evaluation, attack: Attack) -> bool:
        if share := share_diverged(self.trials.scenario, evaluation, attack):
            under = "a delayed leak" if defence.lag else defence.name
            self._diverged[under] = max(share, self._diverged.get(under, 0.0))
        return share > 0

    def _action(self, defence: Defence, attack: Attack) -> str:
        return action_for(defence.name, attack.victims if self.trials.stated.leaks else None)

    def _adjust(self, plan: Plan) -> Adjust:
        watched = len(plan.victims) * self.trials.scenario.game.dimension
        return Adjust() if watched <= MOST_WATCHED else Adjust(names_of(self.trials.scenario, plan.attackers))

    def _adapted(self, defence: Defence, plan: Plan, attack: Attack) -> Evaluation:
        """The attack on victims who have `defence`. She retunes it, unless no strength can bring back a coupling."""
        simulator = self._simulator_for(defence, plan)
        if not self._closes(defence, plan):
            plan = self._retuned(simulator, plan, attack)
        # Swings that make the learners diverge ruin her as well, so she would soften them.
        for milder in (plan, *map(plan.times, SOFTENINGS)):
            evaluation = self._measured(defence, milder)
            if not self._diverges(defence, evaluation, attack):
                break
        return evaluation

    def _closes(self, defence: Defence, plan: Plan) -> bool:
        """Whether theory leaves the plan no coupling under `defence`."""
        scenario = self._simulator_for(defence, plan).scenario
        # What survives of a perfect leak depends on its victim alone.
        samples = {link if link.stated else link.victim: (link, gain) for link, gain in plan.gains.items()}
        couplings = (link.coupling(scenario, gain) for link, gain in samples.values())
        return not any(coupling is None or coupling.any() for coupling in couplings)

    def _retuned(self, simulator: PlanSimulator, plan: Plan, attack: Attack) -> Plan:
        """The plan at the sign and strength that serve her best in `simulator`; or as it is, if none brings much."""
        tuner = Tuner(simulator, replace(self.effort, strengths=ADAPTATIONS, stages=self.effort.stages[:3]))
        best = tuner.scans([[plan]], both_signs=True)[0].best
        if best.score <= SLIGHT * attack.gain / 2:
            return plan
        return tuner.tuned([best.plan])[0] or plan

    def _measured(self, defence: Defence, plan: Plan) -> Evaluation:
        """A delay is both a defence and the control of an attack, and is simulated once."""
        if (defence.name, plan) not in self._known:
            # Every attack's control will be asked for, and they are quicker side by side.
            plans = self._plans if defence.lag and plan in self._plans else [plan]
            for evaluation in self._simulator_for(defence, plan).evaluate(plans, self.sample_size):
                self._known[defence.name, evaluation.plan] = evaluation
        return self._known[defence.name, plan]

    def _without_exploring(self, defence: Defence, attack: Attack, exploring: Evaluation) -> Evaluation:
        """The deceiver holds the action that she ended with, and only plays back what she sees."""
        scenario = self._simulator_for(defence, exploring.plan).scenario
        game, (name,) = scenario.game, attack.attackers
        held = attack.runs.final_actions.mean(axis=0)[game.slices[game.index(name)]]
        learners = dict(zip(game.names, scenario.learners, strict=True)) | {name: Steady()}
        starts = dict(zip(game.names, scenario.starts, strict=True)) | {name: held}
        simulator = PlanSimulator(replace(scenario, learner=learners, start=starts), self.trials.hardware)
        # Holding still is part of this attack, so it is set against the play in which she does neither.
        simulator.unattacked[self.sample_size] = exploring.unattacked
        return simulator.evaluate([self._retuned(simulator, exploring.plan, attack)], self.sample_size)[0]

    def _simulator_for(self, defence: Defence, plan: Plan) -> PlanSimulator:
        """The simulator in which the plan's victims have `defence`, not their own. It is tried against one plan."""
        if defence.name not in self._simulators:
            # A delay changes nothing for a player who is not attacked, so this one serves every plan's control.
            self._simulators[defence.name] = self._defended_simulator(defence, self._plans if defence.lag else [plan])
        return self._simulators[defence.name]

    def _defended_simulator(self, defence: Defence, plans: Sequence[Plan]) -> PlanSimulator:
        scenario, victims = self.trials.scenario, Plan.joining(plans).victims
        defences = dict(zip(scenario.game.names, scenario.defences, strict=True))
        defences |= dict.fromkeys(names_of(scenario, victims), defence)
        simulator = PlanSimulator(replace(scenario, defence=defences), self.trials.hardware)
        simulator.prepare([list(each.gains) for each in plans])
        if defence.lag and all(scenario.defences[victim].name == "none" for victim in victims):
            # With no injection to delay, that is honest play.
            simulator.unattacked[self.sample_size] = Play(
                *(each[: self.sample_size.runs] for each in Play.of(self.trials.honest))
            )
        return simulator

    def _remedy(self, defence: Defence, attack: Attack, covers: str, evaluation: Evaluation) -> DefenceTrial:
        if self._diverges(defence, evaluation, attack):
            return DefenceTrial(defence.name, "deception", self._action(defence, attack), covers, "unclear")
        honest, victims = self.trials.honest, evaluation.plan.victims
        before = honest.realised_payoffs[: self.sample_size.runs]
        gain, removed = _gain(evaluation), None
        outcome = outcome_of(gain, attack.gain)
        if outcome == "unclear" and gain.mean < 0 and self._closes(defence, evaluation.plan):
            outcome = "works"  # Runs that are too noisy to show it do not contradict the proof.
        if outcome == "works" and not gain.positive:
            removed = 1.0  # She has no reason to go on.
        elif outcome != "unclear" and attack.harm > 0:
            changes = dict(zip(honest["measure"].tolist(), evaluation.changes, strict=True))
            removed = float(np.clip(1 - harm_of(evaluation.gains, changes) / attack.harm, 0, 1))
        ends, game = honest.final_actions, self.trials.scenario.game
        shift = (attack.runs.final_actions - ends).mean(axis=0) * np.isin(game.owners, victims)
        radii = np.concatenate(self.trials.scenario.radii)
        return DefenceTrial(
            name=defence.name,
            against="deception",
            action=self._action(defence, attack),
            covers=covers,
            outcome=outcome,
            removed=removed,
            attacker_gain=gain,
            protected_gain=total_change(before, evaluation.played.payoffs, victims),
            cost=total_change(evaluation.unattacked.payoffs, before, victims),
            remains=_progress(evaluation.unattacked.actions, evaluation.played.actions, shift, radii),
            displaced=_progress(ends[: self.sample_size.runs], evaluation.played.actions, shift, radii),
        )


def _progress(before: np.ndarray, after: np.ndarray, shift: np.ndarray, radii: np.ndarray) -> Estimate:
    """How far runs moved along `shift`, as a share of it. Radii make the coordinates comparable."""
    weights = shift / np.where(radii > 0, radii, np.inf) ** 2
    return Estimate.of((after - before) @ weights / (shift @ weights))


def _gain(evaluation: Evaluation) -> Estimate:
    return total_change(evaluation.unattacked.payoffs, evaluation.played.payoffs, evaluation.plan.attackers)
