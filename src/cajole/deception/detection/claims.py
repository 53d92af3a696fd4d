"""What can be said of a detection, and on what basis."""

from typing import TYPE_CHECKING

from cajole.auditing.claims import Claim
from cajole.deception.detection.lags import MOST_LAG

if TYPE_CHECKING:
    from cajole.deception.detection.result import Detection


def claims_of(found: "Detection") -> list[Claim]:
    """What the chance of a false alarm rests on, and what the test cannot see."""
    probe = found.probe
    unverified = Claim(
        "unknown",
        f"No log can show that you randomised the {probe} yourself. Observed prices cannot stand in for it, even less "
        "their mean or trend: a cost or a demand that the firms share then rings the alarm for honest rivals.",
    )
    if found.flaws:
        void = [Claim("unknown", f"The guarantee is void ({flaw.kind}): {flaw.detail}.") for flaw in found.flaws]
        return [*void, unverified]
    shared = f", for all {len(found.findings):,} suspects together" if len(found.findings) > 1 else ""
    bound = (
        f"If you randomised each {probe} yourself, afresh for each {found.round_word} and uniformly on the sphere, "
        f"rivals who ignore it ever ring the alarm with a chance of at most {100 * found.alpha:.6g}%{shared}, however "
        "often it is checked."
    )
    checks = f"No sign was found that the {probe} is periodic, dependent, off centre, uneven or foreseen."
    if found.method == "decoys":
        unseen = "Decoys see only a coupling that changes the victim's cost, and only a leak before the refresh."
    else:
        unseen = (
            f"A suspect who answers over {MOST_LAG} {found.round_word}s late, or whose echo averages zero, is not seen."
        )
    if found.lag_rounds < (found.blocks or found.rounds):
        unseen += f" Following at a lag was looked for in the first {found.lag_rounds:,} {found.round_word}s."
    return [Claim("proved", bound), unverified, Claim("estimated", checks), Claim("unknown", unseen)]
