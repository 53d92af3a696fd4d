"""What learners did in a scenario."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cajole.documents import storable, written
from cajole.errors import InputError
from cajole.games.game import OUTSIDERS
from cajole.results import Recording, standard_error
from cajole.simulation.collusion import Collusion, JointPayoffs
from cajole.simulation.names import STATE, TOTAL
from cajole.simulation.radii import radii_by_player
from cajole.simulation.recording import first_scored, scored_mean
from cajole.simulation.scenario import Scenario

if TYPE_CHECKING:
    from cajole.predictions import Predictions

BY_RUN = ("payoffs", *OUTSIDERS, "shortfall", "win_rates", "allocation", "spending", "welfare", "transfers", "cce_gap")


@dataclass(frozen=True, repr=False, eq=False)
class Runs(Recording):
    """Independent runs of one scenario. `runs[name]` is an array, and `runs.data` an xarray dataset of them all.

    By run and recorded round, `objective` and `quantity` are as realised, averaged since the previous record. In a
    market, `action` is the iterate or, on a grid, the mean action since that record; `gain` is that of each leak that
    adapts its own. A table or an auction has `payoffs`, `marginals`, `regret` and more, which the manual lists.

    Attributes:
        read_scenario: Gives the scenario when `scenario` is first asked for.
    """

    read_scenario: Callable[[], Scenario | None] = lambda: None

    kind = "runs"

    @cached_property
    def known_scenario(self) -> Scenario | None:
        """The scenario that was played. None for a result from a file, if Python code was part of it."""
        return self.read_scenario()

    @property
    def scenario(self) -> Scenario:
        """The scenario that was played."""
        if self.known_scenario is None:
            raise InputError("Python code was part of this scenario, and a file holds only its name.")
        return self.known_scenario

    @cached_property
    def theory(self) -> "Predictions":
        """The equilibria and closed forms that its page and figures show. Each is solved when first asked for."""
        from cajole.predictions import Predictions

        return Predictions(self)

    @property
    def rounds(self) -> int:
        """How many rounds have been played."""
        return int(self["round"][-1])

    @property
    def runs(self) -> int:
        """How many runs there are."""
        return len(self["run"])

    @property
    def resumable(self) -> bool:
        """False if an agent kept its state to itself."""
        return any(name.startswith(STATE) and values.size for name, (_, values) in self.variables.items())

    @property
    def slow_path(self) -> str | None:
        """Why Python code ran in every round, or None if the round was compiled whole."""
        return self.attributes.get("slow_path")

    @property
    def radii(self) -> dict[str, float | dict[str, float]]:
        """By player: one number if her coordinates share a radius, and otherwise a dictionary by coordinate."""
        return radii_by_player(self["owner"].tolist(), self["coordinate"].tolist(), self["coordinate_radius"])

    @property
    def burn_in(self) -> int:
        """How many rounds the realised figures leave out: about half in a market, and none in a table or an auction."""
        return first_scored(self["round"], self.attributes["burn_in"])

    @property
    def final_actions(self) -> np.ndarray:
        """By run and coordinate: the last iterate or, on a menu, the mean action."""
        return self["mean_action"] if "mean_action" in self.variables else self["action"][:, -1]

    @property
    def realised_objectives(self) -> np.ndarray:
        """By run and player, the mean after the burn-in, net of payments and with the sign that it was written in."""
        return scored_mean(self[TOTAL + "objective"], self["round"], self.attributes["burn_in"])

    @property
    def realised_payoffs(self) -> np.ndarray:
        """By run and player, the `realised_objectives` with costs negated, so that more is better for everyone."""
        return -self["sign"] * self.realised_objectives

    @property
    def realised_quantities(self) -> np.ndarray:
        """By run and named quantity, the mean after the burn-in."""
        return scored_mean(self[TOTAL + "quantity"], self["round"], self.attributes["burn_in"])

    def total_payoffs(self, players: Sequence[str]) -> np.ndarray:
        """By run, the sum of the `realised_payoffs` of the players with these names."""
        return self.realised_payoffs[:, np.isin(self["player"], players)].sum(axis=1)

    @property
    def accounts(self) -> dict[str, np.ndarray]:
        """By run, the money of those outside the game, such as `revenue`, and then each player's payoff."""
        quantities = zip(self["measure"].tolist(), self.realised_quantities.T, strict=True)
        outside = {name.replace("_", " "): runs for name, runs in quantities if name in OUTSIDERS}
        return outside | dict(zip(self["player"].tolist(), self.realised_payoffs.T, strict=True))

    @property
    def running_payoffs(self) -> np.ndarray:
        """By run, recorded round and player: the mean payoff from the first round on."""
        return -self["sign"] * self[TOTAL + "objective"] / self["round"][:, None]

    @property
    def convergence(self) -> dict[str, Any] | None:
        """For Q-learners, the `share` of runs that converged and their mean `round` of doing so. None for others.

        If their strategies alone decide play, `cycle` tells of the limit cycles that these lead to at the end: the
        share of runs with each of the `lengths`, and the mean `actions` and `objectives` along them.
        """
        if "converged_at" not in self.variables:
            return None
        rounds = self["converged_at"][np.isfinite(self["converged_at"])]
        cycle = None
        if "cycle" in self.variables:
            lengths, counts = np.unique(self["cycle_length"], return_counts=True)
            cycle = {"lengths": dict(zip(lengths.tolist(), (counts / self.runs).tolist(), strict=True))}
            for name, labels in {"action": "coordinate", "objective": "player"}.items():
                if f"cycle_{name}" in self.variables:
                    means = self[f"cycle_{name}"].mean(axis=0)
                    cycle[f"{name}s"] = dict(zip(self[labels].tolist(), means.tolist(), strict=True))
        return {
            "share": len(rounds) / self.runs,
            "round": float(rounds.mean()) if len(rounds) else None,
            "cycle": cycle,
        }

    @property
    def collusion(self) -> Collusion | None:
        """For pricing bots in a market that is quickly solved, how far they get towards a cartel. Otherwise None."""
        # A result from a file has None for a figure that is not known.
        figures = [self.attributes.get(f"{name}_payoff") for name in JointPayoffs._fields]
        return self.collusion_against(JointPayoffs(*(np.nan if figure is None else figure for figure in figures)))

    def collusion_against(self, references: JointPayoffs) -> Collusion | None:
        """How far the learners get towards a cartel, given the market's joint payoffs. None if those are not known."""
        if np.isnan(references.nash):
            return None
        in_cycle = self["cycle_objective"] @ -self["sign"] if "cycle_objective" in self.variables else None
        return Collusion(references, self.realised_payoffs.sum(axis=1), in_cycle)

    def by_run(self) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        """The further figures that each run has, such as `payoffs` and `revenue`, with their dimensions."""
        figures = {name: self.variables[name] for name in BY_RUN if name in self.variables}
        if "regret" in self.variables:
            figures["regret"] = ("run", "player"), self["regret"][:, -1]
        return figures

    def summary(self) -> dict[str, Any]:
        named = {
            "actions": ("coordinate", self.final_actions),
            "objectives": ("player", self.realised_objectives),
            "quantities": ("measure", self.realised_quantities),
        }
        if "gain" in self.variables:
            named["gains"] = "leak", self["gain"][:, -1]

        def figures(statistic: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
            labelled = {
                key: dict(zip(self[labels], statistic(runs), strict=True)) for key, (labels, runs) in named.items()
            }
            return labelled | {name: statistic(runs) for name, (_, runs) in self.by_run().items()}

        return {
            "players": self["player"],
            **figures(lambda runs: runs.mean(axis=0)),
            "standard_errors": figures(standard_error),
            "convergence": self.convergence,
            "collusion": self.collusion and self.collusion.summary(),
            "learners": self._learners(),
            "radii": self.radii,
            "rounds": self.rounds,
            "runs": self.runs,
            "seed": self.attributes["seed"],
            "slow_path": self.slow_path,
        }

    def _learners(self) -> list[dict[str, Any]]:
        if self.known_scenario is None:
            return [{"name": name} for name in self["learner"]]
        described = []
        for learner in self.scenario.learners:
            stated = written(learner)
            settings = storable(stated) if isinstance(stated, dict) else {"name": learner.name}
            described.append({**settings, "no_regret": learner.no_regret, "mean_based": learner.mean_based})
        return described
