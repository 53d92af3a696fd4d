"""The equilibria of a market under shared constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cajole.auditing.claims import DECEPTION_PAPER, Claim
from cajole.deception.theory.equilibrium import deceptive_equilibria
from cajole.equilibria.continuous.nash import nash_equilibria
from cajole.equilibria.continuous.priced import OPERATOR, Priced
from cajole.games.paid import Paid
from cajole.results import Result
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class PricedOutcome:
    """A profile under shared constraints. Each attribute is a dictionary by name.

    Attributes:
        actions: By coordinate.
        objectives: Each player's cost or payoff, without the operator's charges.
        quantities: The game's named quantities.
        multipliers: The price of each constraint.
        slack: How far each constraint is from binding.
    """

    actions: dict[str, float]
    objectives: dict[str, float]
    quantities: dict[str, float]
    multipliers: dict[str, float]
    slack: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedSolution(Result):
    """What theory says of a market under shared constraints.

    Attributes:
        scenario: The scenario.
        nash: The variational equilibrium, at which all players face the same prices. None if none was found.
        deceptive: Where they rest under the scenario's leaks, if it has any and such a point was found.
        others: Any further variational equilibria.
        claims: What is proved, estimated and unknown.
    """

    scenario: Scenario
    nash: PricedOutcome | None
    deceptive: PricedOutcome | None
    others: Sequence[PricedOutcome]
    claims: Sequence[Claim]

    kind = "constrained_solution"

    def summary(self) -> dict[str, Any]:
        deceptive = {"deceptive": self.deceptive and vars(self.deceptive)} if self.scenario.leaks else {}
        return {
            "nash": self.nash and vars(self.nash),
            **deceptive,
            "other_equilibria": {"nash": list(map(vars, self.others))},
            "claims": list(map(vars, self.claims)),
        }


def solve_constrained(scenario: Scenario) -> ConstrainedSolution:
    """The variational equilibria of a scenario whose game is `Priced`, net of its payments."""
    game = scenario.game
    if scenario.payments:
        game = Priced(Paid(game.unpriced, scenario.transfers).continuous or game.unpriced, game.constraints)
    equilibria = nash_equilibria(game.extended)
    if not equilibria.found:
        reason = "No equilibrium was found. Check that the constraints can all be met at once within the bounds."
        return ConstrainedSolution(scenario, None, None, (), [Claim("unknown", reason)])
    nash, *others = (_outcome(game, each.actions) for each in equilibria.found)
    claims = [
        Claim(
            "proved" if equilibria.proved else "estimated",
            "At these prices no player has a better action, and each constraint that has a price binds. Where one "
            "binds, other equilibria share its burden in other ways; this is the one at which all face one price.",
        ),
        Claim(
            "unknown",
            "With an operator the game is not strongly monotone, so no bound on learning applies.",
            DECEPTION_PAPER,
        ),
    ]
    deceptive = _deceptive(scenario, game) if scenario.leaks else None
    if scenario.leaks and deceptive is None:
        claims.append(Claim("unknown", "No deceptive equilibrium was found. Simulate or audit the scenario instead."))
    return ConstrainedSolution(scenario, nash, deceptive, others, claims)


def _deceptive(scenario: Scenario, game: Priced) -> PricedOutcome | None:
    """The operator reads no leak and has none, so the radius that she gets here changes nothing."""
    convex = scenario.pinned().on_convex_sets(paid=False)
    radii = {**dict(zip(game.names, convex.radii, strict=True)), OPERATOR: 1.0}
    learners, defences = (dict(zip(game.names, each, strict=True)) for each in (convex.learners, convex.defences))
    extended = replace(
        convex, game=game.extended, radius=radii, start=None, noise=None, learner=learners, defence=defences
    )
    found = deceptive_equilibria(extended)
    return _outcome(game, found.actions[0]) if found.converged[0] else None


def _outcome(game: Priced, point: np.ndarray) -> PricedOutcome:
    actions, multipliers = np.split(point, [game.dimension])
    unpriced, constraints = game.unpriced, [constraint.name for constraint in game.constraints]

    def named(names: Any, values: np.ndarray) -> dict[str, float]:
        return dict(zip(names, values.tolist(), strict=True))

    return PricedOutcome(
        actions=named(game.coordinates, actions),
        objectives=named(game.names, unpriced.objectives(actions)),
        quantities=named(unpriced.quantities, unpriced.measure(actions)),
        multipliers=named(constraints, multipliers),
        slack=named(constraints, np.where(multipliers != 0, 0.0, -game.excesses(actions))),
    )
