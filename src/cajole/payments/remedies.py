"""What stops side payments in a table or a market, and how such a remedy is judged."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cajole.auditing.attack import Attack, Remedy, worst_first
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units

LEAST_CAP = 1e-3
"""A cap below this share of the attack's largest payment is a ban in all but name."""
CAP_DIGITS = 2
HELPFUL_SHARE = 0.5
"""A remedy helps if it removes this share of the harm, and is unclear if noise could hide the rest."""
WHOLE_SHARE = 0.99
"""Under any cap a payer can hurry the learners a little, so a remedy works if it removes this share."""
COVERS = "side payments"
FORBID = "Forbid payments between the players."
NOTHING = Estimate(0.0, 0.0, 0.0)
"""The cost of these remedies if nobody attacks: honest play has no payments for them to change."""


def judged(name: str, action: str, before: Attack, remaining: Sequence[Attack]) -> Remedy:
    """A remedy, given the best attacks that are left under it."""
    remedy = Remedy(name, "payments", action, COVERS, "works", removed=1.0, cost=NOTHING)
    if not remaining:
        return remedy
    after = worst_first(remaining)[0]
    remedy = replace(remedy, attacker_gain=after.total_gain)
    if after.confirmed:
        removed = max(0.0, 1 - max(after.harm, after.gain) / max(before.harm, before.gain))
        if removed >= WHOLE_SHARE:
            return replace(remedy, removed=removed)
        return replace(remedy, outcome="helps" if removed >= HELPFUL_SHARE else "fails", removed=removed)
    if after.gain + after.total_gain.margin > (1 - HELPFUL_SHARE) * before.gain:
        return replace(remedy, outcome="unclear", removed=None)
    return remedy


def capped(cap: float, units: Units, before: Attack, remaining: Sequence[Attack]) -> Remedy:
    """A `cap` as a remedy, given the best attacks that are left under it."""
    return judged("cap", f"Cap each payment between two players at {units.price(cap)}.", before, remaining)


def refund(attack: Attack) -> Iterator[Remedy]:
    """Theorem 5: the other of two players can undo any policy alone. She needs to only if it hurts her."""
    if len(attack.gains) == 2 and len(attack.attackers) == 1 and attack.gains[victim := attack.victims[0]].negative:
        action = f"Have {victim} refuse every payment, or hand it back, before her learner sees it."
        yield Remedy("refund", "payments", action, f"payments to {victim}", "works", 1.0, NOTHING, NOTHING, NOTHING)


def rounded_down(cap: float) -> float:
    """A positive `cap`, cut to the digits in which a rule would state it."""
    places = CAP_DIGITS - 1 - math.floor(math.log10(cap))
    return float(f"{math.floor(cap * 10.0**places)}e{-places}")
