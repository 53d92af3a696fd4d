"""When a remedy is said to work or to help, whichever threat it answers."""

from typing import Literal

from cajole.auditing.estimate import Estimate

Outcome = Literal["works", "helps", "fails", "unclear"]

SLIGHT = 0.1
"""A remedy works if the attacker keeps less than this share of her gain."""
WHOLE_SHARE = 0.95
"""A remedy that removes this share of the harm is said to remove it. An attacker can always hurry learners a little."""
HELPFUL_SHARE = 0.5
"""A remedy helps if it removes this share."""


def outcome_of(gain: Estimate, before: float) -> Outcome:
    """The verdict on a remedy, from what attacking `gain`s under it and gained `before`.

    A gain that cannot be told from noise is not taken for none: it must also seem slight.
    """
    most = gain.mean + gain.margin
    if most < SLIGHT * before:
        return "works"
    if most < (1 - HELPFUL_SHARE) * before:
        seems_gone = gain.mean < SLIGHT * before and not gain.positive
        return "works" if seems_gone else "helps"
    return "fails" if gain.positive else "unclear"
