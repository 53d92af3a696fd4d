"""A threat is one way of steering learners in one setting. It examines a scenario, and gives a finding."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cajole.auditing.attack import Attack, Means, Remedy
from cajole.auditing.claims import Claim, Exhibit
from cajole.auditing.trials import Trials
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """All that one threat found. A subclass adds what its own theory says.

    Attributes:
        by: "deception" or "payments".
        verdict: For deception "exploitable", "immune" or "inconclusive". For payments "unstable",
            "unstable-for-some-learners", "stable" or "unknown".
        reason: Why, in a sentence or two. A safe verdict names what it covers, and an open one its real cause.
        attacks: The best found of each scope.
        remedies: Those that were tried, the one to recommend first.
        claims: What is proved, estimated and unknown.
        exhibits: Further tables of evidence.
        context: Claims about honest play, which a reader needs before any about attackers.
    """

    kind: ClassVar[str] = ""
    """Names the figures that suit it."""

    by: Means
    verdict: str
    reason: str
    attacks: Sequence[Attack] = ()
    remedies: Sequence[Remedy] = ()
    claims: Sequence[Claim] = ()
    exhibits: Sequence[Exhibit] = ()
    context: Sequence[Claim] = ()

    @property
    def headline(self) -> str:
        """The words that a page shows for the verdict. They must say so if it is not about the user's own learners."""
        return self.verdict

    @property
    def safe(self) -> bool:
        """Whether the threat is ruled out for the scenario's own learners."""
        return self.headline in ("immune", "stable")

    def best_remedy(self, covers: str | None = None) -> Remedy | None:
        """The best remedy that works or helps, or None if none does.

        Args:
            covers: The form of attack that it must have been tried against.
        """
        useful = [each for each in self.remedies if each.outcome in ("works", "helps")]
        return next((each for each in useful if covers in (None, each.covers)), None)

    def summary(self) -> dict[str, Any]:
        """The JSON keys that this threat adds to those of every audit."""
        return {}


class Threat(ABC):
    """What can be proved of one way of steering, which attacks to try, and which remedies."""

    by: ClassVar[Means]

    def sized(self, scenario: Scenario) -> Scenario:
        """The scenario with any rounds and runs that it leaves open set to what this threat needs.

        Raises:
            InputError: If the scenario is past a limit. This comes before any simulation.
        """
        return scenario

    @abstractmethod
    def examine(self, trials: Trials) -> Finding:
        """Search for attacks, measure the best in `trials`, and judge them."""
