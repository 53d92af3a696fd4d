"""What learners did in a finite game or an auction."""

import importlib
import tomllib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cajole.results import Recording, Variables, standard_error

if TYPE_CHECKING:
    from cajole.payments.scenario import PaymentScenario

OUTCOMES = ("payoffs", "revenue", "win_rates", "welfare", "transfers", "cce_gap")


class Attributes(Mapping[str, Any]):
    """The scenario's text is written only when it is read: for a large table that takes longer than the simulation."""

    def __init__(self, scenario: "PaymentScenario", **figures: int) -> None:
        self.scenario, self.figures = scenario, figures

    @cached_property
    def text(self) -> str:
        return self.scenario.toml(rounds=self.figures["planned_rounds"], runs=self.figures["runs"])

    def __getitem__(self, key: str) -> Any:
        return self.text if key == "scenario" else self.figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(["scenario", *self.figures])

    def __len__(self) -> int:
        return 1 + len(self.figures)


class PaymentSimulation(Recording):
    """Every figure is a mean per round, for each run. `payoffs` are net of payments, and `regret` is external."""

    kind = "payment_simulation"

    @cached_property
    def scenario(self) -> "PaymentScenario":
        """The scenario that was played."""
        if isinstance(self.attributes, Attributes):
            return self.attributes.scenario
        # A saved result holds its scenario only as text, and files sit above results.
        reader = importlib.import_module("cajole.files.payment_scenario")
        return reader.payment_scenario(tomllib.loads(self.attributes["scenario"]), Path())

    @property
    def rounds(self) -> int:
        """How many rounds have been played."""
        return int(self.attributes["rounds"])

    @property
    def resumable(self) -> bool:
        """A result does not hold the state of a user's own agent."""
        return not self.scenario.has_black_box

    def outcomes(self) -> Variables:
        """The headline figures of each run."""
        figures = {name: self.variables[name] for name in OUTCOMES if name in self.variables}
        return {**figures, "regret": (("run", "player"), self["regret"][:, -1])}

    def summary(self) -> dict[str, Any]:
        outcomes, learners = self.outcomes(), self.scenario.learners
        return {
            "players": self["player"],
            **{name: values.mean(0) for name, (_, values) in outcomes.items()},
            "standard_errors": {name: standard_error(values) for name, (_, values) in outcomes.items()},
            "learners": [
                {**one.settings(), "no_regret": one.no_regret, "mean_based": one.mean_based} for one in learners
            ],
            "slow_path": self.scenario.has_black_box,
            **{name: self.attributes[name] for name in ("rounds", "runs", "seed")},
        }
