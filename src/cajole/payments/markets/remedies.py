"""What stops payments in a market: a ban, a cap, or a refund."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cajole.auditing.attack import Attack, Remedy, worst_first
from cajole.payments.families import Policy
from cajole.payments.markets.attacks import OfferSearch, OfferTrial
from cajole.payments.markets.payer import Payer
from cajole.payments.profiles import within_cap
from cajole.payments.remedies import FORBID, LEAST_CAP, capped, judged, refund, rounded_down

SHARE_LEFT = 0.1
"""Where actions are continuous, a regret is of second order and a gain of first, so every cap leaves some gain. The
one that is tried leaves this share in theory."""
UNAVOIDABLE = "payments that cannot be banned"


def remedies_for(search: OfferSearch, trials: Sequence[OfferTrial], stated: Attack | None) -> list[Remedy]:
    """The remedies against the worst confirmed attack, the one to recommend first."""
    attacks = [trial.attack for trial in trials] + ([stated] if stated else [])
    if not (confirmed := worst_first([attack for attack in attacks if attack.confirmed])):
        return []
    worst = confirmed[0]
    remedies = [judged("payers", FORBID, worst, [])]
    if search.policies > 1:
        payers = [trial.payer for trial in trials if trial.attack.confirmed]
        cap = _cap(search, payers, worst, stated is not None and stated.confirmed)
        remedies = [cap, *remedies] if cap.outcome == "works" else [*remedies, replace(cap, covers=UNAVOIDABLE)]
    return [*remedies, *refund(worst)]


def _cap(search: OfferSearch, payers: Sequence[Payer], worst: Attack, with_stated: bool) -> Remedy:
    """Each payer searches anew under a cap, for new targets as well as for new terms."""
    cap = _cap_to_try(payers, worst)
    trials = [search.best_offer(payer, cap) for payer in payers]
    remaining = [trial.attack for trial in trials if trial]
    if with_stated:
        stated = search.trials.stated
        remaining.append(search.as_stated(within_cap(replace(stated, cap=cap), Policy("as stated", stated.payments))))
    remedy = capped(cap, search.trials.units, worst, remaining)
    return remedy if all(trials) else replace(remedy, outcome="unclear", removed=None)


def _cap_to_try(payers: Sequence[Payer], worst: Attack) -> float:
    """A cap just below the payments of the least target that keeps any payer more than `SHARE_LEFT` of the gain."""
    largest, sizes = float(worst.runs["transfers"].mean(axis=0).max()) or worst.gain, []
    for payer in payers:
        if not payer.market.is_stationary:
            continue
        for path in payer.paths:
            sizes += path.sizes[payer.gains(path.kept) > SHARE_LEFT * worst.gain].tolist()
    cap = np.nextafter(min(sizes), 0) if sizes else SHARE_LEFT**2 * largest
    return rounded_down(float(np.clip(cap, LEAST_CAP * largest, (worst.runs.scenario.cap or np.inf) / 2)))
