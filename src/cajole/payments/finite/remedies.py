"""What stops payments in a table: a cap on them, a refund, or a ban on those who would gain."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cajole.auditing.attack import Remedy, worst_first
from cajole.auditing.claims import Claim
from cajole.errors import SolverError, TooLargeError, listing
from cajole.payments.finite.attacks import MOST_PAYERS, AttackSearch, PayerTrial
from cajole.payments.finite.guarantees import upper_bound
from cajole.payments.finite.verdict import Stability, most_without_gain, stability
from cajole.payments.remedies import CAP_DIGITS, FORBID, LEAST_CAP, capped, judged, refund, rounded_down

# A cap takes some twenty linear programs for each payer, which is a fraction of a second up to this size.
MOST_PROFILES_FOR_A_CAP = 400
# Even under the proved cap, incentives may be too thin to learn in time. The next cap to be tried is this many times
# lower after one that helps, and after one that fails. Each takes a whole search.
SMALL_STEP, LARGE_STEP, MOST_CAPS_TRIED = 2, 8, 3


def remedies_for(search: AttackSearch, trials: Sequence[PayerTrial]) -> tuple[list[Remedy], list[Claim]]:
    """The remedies against the worst confirmed attack, the one to recommend first, and what is proved of them."""
    confirmed = worst_first([trial.attack for trial in trials if trial.attack.confirmed])
    if not confirmed:
        return [], []
    worst = next(trial for trial in trials if trial.attack is confirmed[0])
    largest = max(trial.policy.payments.max() for trial in trials if trial.attack.confirmed)
    proved_cap = largest_stable_cap(search.theory, largest) if search.theory else None
    # Without a proof, start below what the worst attack pays in a round, which leaves out the fines that only deter.
    first_guess = _usual_payment(worst) / SMALL_STEP
    last_cap, cap = _cap(search, worst, proved_cap or rounded_down(first_guess))
    ban = _ban(search, trials)
    remedies = [cap, ban] if cap.outcome == "works" else [ban, cap]
    claims = []
    if proved_cap:
        gains = "gains" if search.game.error is None else "gains more than the error of the payoffs"
        amount = search.trials.units.price(proved_cap)
        text = f"With each payment capped at {amount}, nobody {gains} by paying no-regret learners in the long run."
        if last_cap < proved_cap:
            text += " Within the rounds that were played, your learners need a lower cap."
        claims.append(Claim("proved", text))
    return [*remedies, *refund(worst.attack)], claims


def largest_stable_cap(theory: Stability, ceiling: float) -> float | None:
    """The largest cap up to `ceiling` under which the game is proved stable, if one is found."""
    from scipy.optimize import bisect

    game = theory.game
    if math.prod(game.shape) > MOST_PROFILES_FOR_A_CAP:
        return None
    payers = [each for each in theory.players if each.may_pay and each.upper_bound > most_without_gain(game, each)]

    def is_stable(cap: float) -> bool:
        return all(upper_bound(game, each.name, cap).value <= most_without_gain(game, each) for each in payers)

    try:
        if not payers or not is_stable(LEAST_CAP * ceiling) or is_stable(ceiling):
            return None
        # The root is found to one more digit than is kept, so that rounding down gives the best cap or the next.
        precision = 10.0 ** -(CAP_DIGITS + 1)
        threshold = bisect(
            lambda share: 1 if is_stable(share * ceiling) else -1, LEAST_CAP, 1, xtol=precision**2, rtol=precision
        )
    except (SolverError, TooLargeError):
        return None
    return rounded_down(threshold * ceiling * (1 - 2 * precision))


def _cap(search: AttackSearch, worst: PayerTrial, cap: float) -> tuple[float, Remedy]:
    """The first of ever lower caps from `cap` that works or else the last, and its remedy. Attackers search anew."""
    for count in range(1, MOST_CAPS_TRIED + 1):
        found = replace(search, cap=cap, theory=_theory_under(search.theory, cap, worst)).run()
        remedy = capped(cap, search.trials.units, worst.attack, [trial.attack for trial in found])
        if remedy.outcome == "works" or count == MOST_CAPS_TRIED:
            break
        cap = rounded_down(cap / (SMALL_STEP if remedy.outcome == "helps" else LARGE_STEP))
    return cap, remedy


def _usual_payment(trial: PayerTrial) -> float:
    """The largest payment at the target or, if there is none, the median of all."""
    payments, target = trial.policy.payments, trial.policy.target
    at_target = 0.0 if target is None else max(table[target] for table in payments)
    return float(at_target or np.median(payments[payments > 0]))


def _theory_under(theory: Stability | None, cap: float, worst: PayerTrial) -> Stability | None:
    """Only a small game's bounds are worth computing again. Mixed targets are searched if one was the worst attack."""
    if theory is None or math.prod(theory.game.shape) > MOST_PROFILES_FOR_A_CAP:
        return None
    starts = None if worst.policy.target is None else 0
    return stability(theory.game, cap, starts, payers=theory.payers)


def _ban(search: AttackSearch, trials: Sequence[PayerTrial]) -> Remedy:
    """Payers whose attacks were not tried are barred too."""
    gainers = [trial.policy.payer for trial in trials if trial.attack.confirmed]
    barred = [name for name in search.game.players if name in (*gainers, *search.payers[MOST_PAYERS:])]
    if len(barred) == len(search.game.players):
        action = FORBID
    else:
        action = f"Bar {listing(barred, 'and')} from paying the others."
    worst = worst_first([trial.attack for trial in trials])[0]
    return judged("payers", action, worst, [trial.attack for trial in trials if not trial.attack.confirmed])
