"""What the audit of deception among learners who pick from menus found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cajole.auditing.attack import Attack, Remedy
from cajole.auditing.threat import Finding
from cajole.deception.defences import defence_summary
from cajole.deception.menus.evidence import LesserLeak


@dataclass(frozen=True, eq=False)
class ReplyRisk:
    """What one deceiver can do to one victim. A benefit is a gain in a round over honest play, or None if not judged.

    Attributes:
        deceiver: Her name.
        victim: The same.
        benefit: Hers by theory, with the best reply table. It is exact only in a table of two players.
        realised_benefit: Hers as simulated, with the best table found.
        victim_benefit: The victim's in that simulation.
        basis: Whether the pair was "searched" by simulation, or only "screened" by theory.
        reply: The table that was simulated, as a leak states it.
    """

    deceiver: str
    victim: str
    benefit: float
    realised_benefit: float | None = None
    victim_benefit: float | None = None
    basis: Literal["searched", "screened"] = "screened"
    reply: Sequence[Any] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplyFinding(Finding):
    """Who can steer whom by answering her actions. Each attribute is also one of the audit.

    Attributes:
        threats: A row for each stated leak, or else for each ordered pair whose victim explores. Worst first.
        examined: The worst attack that the search found and confirmed. The rest are about it.
        threshold: The probability of interception below which its table fails in theory, or None.
        lesser_leaks: Its deceiver, if she intercepts fewer rounds.
        cases: The payoffs by run and player under honest play, that attack, its control and each defence.
    """

    threats: Sequence[ReplyRisk] = ()
    examined: Attack | None = None
    threshold: float | None = None
    lesser_leaks: Sequence[LesserLeak] = ()
    cases: Mapping[str, np.ndarray] = field(default_factory=dict)

    kind = "replies"

    @property
    def worst_case(self) -> ReplyRisk | None:
        """The pair whose deceiver gained most in simulation."""
        return next(iter(self.threats), None)

    @property
    def defences(self) -> list[Remedy]:
        """Each defence that was simulated, against the attacker who does best."""
        return [each for each in self.remedies if each.attacker_gain]

    @property
    def recommended(self) -> list[str]:
        """The defences that stop the attack, however its attacker adapts."""
        return list(dict.fromkeys(each.name for each in self.defences if each.outcome == "works"))

    def summary(self) -> dict[str, Any]:
        return {
            "threats": list(map(vars, self.threats)),
            "worst_case": self.worst_case and vars(self.worst_case),
            "threshold": self.threshold,
            "lesser_leaks": [each._asdict() | {"gain": vars(each.gain)} for each in self.lesser_leaks],
            "defences": list(map(defence_summary, self.defences)),
            "recommended": self.recommended,
        }
