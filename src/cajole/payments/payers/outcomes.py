"""Where a profile of policies leads: in simulation, or in every coarse correlated equilibrium."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cajole import progress
from cajole.auditing.estimate import ROUNDING, margin_of_error
from cajole.engine.threads import Hardware
from cajole.equilibria.finite.correlated import MOST_PROFILES, CoarseCorrelated
from cajole.equilibria.finite.deviations import by_action
from cajole.errors import InputError, TooLargeError, choose
from cajole.games.finite import FiniteGame
from cajole.payments.families import Policy, PolicyFamily, list_of
from cajole.payments.finite.buying import is_resolved, tolerance
from cajole.payments.profiles import payments_of
from cajole.simulation.scenario import Scenario
from cajole.simulation.simulate import simulate_scenario

Measure = Literal["simulation", "cce"]
Menu = Sequence[Policy | PolicyFamily]
Menus = Sequence[Menu] | Mapping[str, Menu]

AS_GIVEN = "All this is about the payoffs as given. Another table within their error may differ."


@dataclass(frozen=True, eq=False)
class Outcome:
    """Where one profile of policies leads. Each range is a low and a high end.

    Attributes:
        payoffs: Each player's range, in shape (players, 2).
        welfare: The range of their sum.
        commonest: The position of each player's commonest action in one way of getting there. Empty in a market.
    """

    payoffs: np.ndarray
    welfare: np.ndarray
    commonest: Sequence[int]


class Outcomes:
    """The outcomes of profiles in one scenario. Profiles with equal net payments share one."""

    def __init__(self, scenario: Scenario, by: Measure, hardware: Hardware) -> None:
        self.scenario, self.hardware = scenario, hardware
        self._measure = choose("measure", by, {"simulation": self._simulated, "cce": self._over_equilibria})
        self._known: dict[Hashable, Outcome] = {}
        if self.table and not all(is_resolved(self.table, player) for player in range(len(self.table.shape))):
            raise TooLargeError(
                "a few payoffs are so large that their rounding hides the others. Make them milder: a thousand times "
                "the others' spread is ample for a forbidden profile."
            )

    def __call__(self, profile: Sequence[Policy]) -> Outcome:
        for name, policy in zip(self.scenario.game.names, profile, strict=False):
            if policy.payments and not self.scenario.may_pay(name):
                raise InputError(f"{policy.name!r} is a policy of {name}, who is not among the scenario's payers.")
        net = Policy("net", payments_of(self.scenario, profile))
        if net.key not in self._known:
            with progress.listening(None):
                self._known[net.key] = self._measure(replace(self.scenario, payments=net.payments))
        return self._known[net.key]

    @cached_property
    def table(self) -> FiniteGame | None:
        """The unpaid table, if the game has one that the solvers can take."""
        game = self.scenario.played
        has_table = game.finite and game.deterministic and math.prod(game.shape) <= MOST_PROFILES
        return self.scenario.table(paid=False) if has_table else None

    @property
    def resolutions(self) -> np.ndarray:
        """By player, how close two payoffs may be and count as equal, by the table or else by the outcomes so far."""
        if self.table:
            return np.array([tolerance(self.table, player) for player in range(len(self.table.shape))])
        return ROUNDING * np.abs([outcome.payoffs for outcome in self._known.values()]).max(axis=(0, 2))

    @property
    def is_estimated(self) -> bool:
        """Whether the table has an error, which the outcomes do not allow for."""
        return self.table is not None and self.table.error is not None

    def _simulated(self, scenario: Scenario) -> Outcome:
        if scenario.runs == 1:
            raise InputError("one run says nothing of its own error. Compare policies on 2 or more runs.")
        runs = simulate_scenario(scenario, self.hardware)
        samples = np.column_stack([runs.realised_payoffs, runs.realised_payoffs.sum(axis=1)])
        means, margins = samples.mean(axis=0), margin_of_error(samples)
        ranges = np.column_stack([means - margins, means + margins])
        commonest = runs["marginals"].mean(axis=0).argmax(axis=1).tolist() if "marginals" in runs.variables else []
        return Outcome(ranges[:-1], ranges[-1], commonest)

    @staticmethod
    def _over_equilibria(scenario: Scenario) -> Outcome:
        table = scenario.table()
        equilibria = CoarseCorrelated(table)
        play = equilibria.maximize(table.welfare).distribution
        commonest = [int(by_action(play, player).sum(axis=1).argmax()) for player in range(len(table.shape))]
        return Outcome(equilibria.payoff_ranges(), np.array(equilibria.welfare_range()), commonest)


def by_player(scenario: Scenario, given: Any, default: Any, what: str) -> list[Any]:
    """One entry for each player, from a list in their order or from a dictionary by name that may leave some out."""
    names = scenario.game.names
    if isinstance(given, Mapping):
        by_position = {scenario.game.index(name): entry for name, entry in given.items()}
        return [by_position.get(player, default) for player in range(len(names))]
    if not isinstance(given, list | tuple) or len(given) != len(names):
        raise InputError(f"give {what} for each of the {len(names)} players, or a dictionary by name.")
    return list(given)


def policies_in(scenario: Scenario, menus: Menus) -> list[list[Policy]]:
    """Each player's policies, with each family replaced by its `menu()`."""
    policies = []
    for menu in by_player(scenario, menus, [], "a menu, even an empty one,"):
        own: list[Policy] = []
        for item in list_of(Policy | PolicyFamily, menu, "a Policy(name, payments) or a PolicyFamily"):
            own += item.menu() if isinstance(item, PolicyFamily) else [item]
        policies.append(own)
    return policies
