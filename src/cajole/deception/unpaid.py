"""What an audit of deception must say of a scenario that also has payments."""

from dataclasses import replace
from typing import TypeVar

from cajole.auditing.claims import Claim
from cajole.auditing.threat import Finding
from cajole.simulation.scenario import Scenario

F = TypeVar("F", bound=Finding)

UNPAID = (
    "Deception was judged in the game without the scenario's payments, which may open or close a way to steer. "
    "Simulate the scenario to see its leaks and payments together."
)


def noting_payments(finding: F, stated: Scenario) -> F:
    """`finding`, with the caveat that its attacks leave out the payments of `stated`. Immunity holds under any."""
    if not stated.payments or finding.verdict == "immune":
        return finding
    return replace(finding, claims=[*finding.claims, Claim("unknown", UNPAID)])
