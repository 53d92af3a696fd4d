"""What stops side payments in a table or a market, and how such a remedy is judged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cajole.auditing.attack import Attack, Remedy, worst_first
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import HELPFUL_SHARE, WHOLE_SHARE, outcome_of
from cajole.auditing.units import Units

LEAST_CAP = 1e-3
"""A cap below this share of the attack's largest payment is a ban in all but name."""
CAP_DIGITS = 2
COVERS = "side payments"
FORBID = "Forbid payments between the players."
NO_CHANGE = Estimate(0.0, 0.0, 0.0)
"""The cost of these remedies if nobody attacks: honest play has no payments for them to change."""


def judged(name: str, action: str, before: Attack, remaining: Sequence[Attack]) -> Remedy:
    """A remedy, given the best attacks that are left under it."""
    remedy = Remedy(name, "payments", action, COVERS, "works", removed=1.0, cost=NO_CHANGE)
    if not remaining:
        return remedy
    after = worst_first(remaining)[0]
    remedy = replace(remedy, attacker_gain=after.total_gain)
    if after.confirmed:
        removed = max(0.0, 1 - max(after.harm, after.gain) / max(before.harm, before.gain))
        if removed >= WHOLE_SHARE:
            return replace(remedy, removed=removed)
        return replace(remedy, outcome="helps" if removed >= HELPFUL_SHARE else "fails", removed=removed)
    match outcome_of(after.total_gain, before.gain):
        case "works":
            return remedy
        case "helps":
            return replace(remedy, outcome="helps", removed=1 - after.gain / before.gain)
    return replace(remedy, outcome="unclear", removed=None)


def capped(cap: float, units: Units, before: Attack, remaining: Sequence[Attack]) -> Remedy:
    """A `cap` as a remedy, given the best attacks that are left under it."""
    action = f"Cap what one player may pay another at {units.price(cap)} {units.each}."
    return judged("cap", action, before, remaining)


def refund(attack: Attack) -> Iterator[Remedy]:
    """Theorem 5: the other of two players can undo any policy alone. She needs to only if it hurts her."""
    victim = attack.victims[0]
    if len(attack.gains) == 2 and len(attack.attackers) == 1 and attack.gains[victim].negative:
        yield Remedy(
            name="refund",
            against="payments",
            action=f"Have {victim} refuse every payment, or hand it back, before her learner sees it.",
            covers=f"payments to {victim}",
            outcome="works",
            removed=1.0,
            attacker_gain=NO_CHANGE,
            protected_gain=NO_CHANGE,
            cost=NO_CHANGE,
        )


def rounded_down(cap: float) -> float:
    """A positive `cap`, cut to the digits in which a rule would state it."""
    places = CAP_DIGITS - 1 - math.floor(math.log10(cap))
    return float(f"{math.floor(cap * 10.0**places)}e{-places}")
