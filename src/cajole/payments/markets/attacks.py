"""Each payer's best offer to the scenario's own learners: chosen on some random numbers, and measured on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cajole import progress
from cajole.auditing.attack import Attack, harm_of, in_words
from cajole.auditing.trials import Trials
from cajole.errors import InputError
from cajole.games.payment import Payment
from cajole.payments.families import Policy
from cajole.payments.markets.families import Offers, first_guesses
from cajole.payments.markets.offers import Offer
from cajole.payments.markets.payer import Payer
from cajole.payments.markets.rules import needs_in_words, rule_in_words
from cajole.payments.race import MEDIUM
from cajole.payments.search import PolicySearch

WORK = 8e7
"""What one race may spend, in rounds times coordinates times policies. That is about a second."""
MOST_POLICIES, FEWEST_POLICIES = 48, 12
"""With fewer than the fewest, all would be finalists of the race. Then only the first guesses are compared."""
POLICIES_ON_A_GRID = 18
"""There an offer has fewer terms to tune. Where theory does not know the game, the race must find the target too, and
has twice as many."""
RUNS_PER_EVALUATION, CAUTION = 8, 3.0
"""An offer with a thin margin loses the learners in a few runs. It takes so many runs to show that, and so many
standard errors off its gain to prefer a steady one. Runs that are dear, or cannot be shortened, are half as many."""
SHARE_OF_HORIZON, FEWEST_ROUNDS = 0.25, 20_000
"""Steps down a gradient shrink as one over the round, so a run a quarter as long ends nearly where the whole does."""
WORK_ON_A_MENU, WORK_IN_PYTHON = 6, 3000
"""About how many times longer a coordinate's round takes for a learner on a menu, and if Python code runs in it."""
MOST_PAYERS, MOST_PAYERS_WITHOUT_GAIN = 2, 3
"""How many payers are simulated, and how many while none has gained."""
ALIKE_SHARE = 0.02
"""Payers whose possible gains differ by less than this share count as alike, and only one of them is simulated."""


@dataclass(frozen=True, eq=False)
class OfferTrial:
    """One payer's best offer, and how it did against honest play."""

    payer: Payer
    offer: Offer
    attack: Attack


@dataclass(frozen=True, eq=False)
class OfferSearch:
    """The searches of one audit, which share their kernels.

    Attributes:
        trials: The scenario, its honest runs and the hardware.
    """

    trials: Trials

    @cached_property
    def policies(self) -> int:
        """How many policies a payer can try in the time allowed. It may be none."""
        game, honest = self.trials.scenario.played, self.trials.honest
        work = sum(actions.dimension * (WORK_ON_A_MENU if actions.finite else 1) for actions in game.sets)
        work = max(work, WORK_IN_PYTHON if honest.slow_path else 0) * honest.rounds
        most = POLICIES_ON_A_GRID if game.finite else MOST_POLICIES
        return int(min(WORK / work, most if game.deterministic else 2 * most))

    @property
    def races(self) -> bool:
        """Whether policies are tuned to the learners. If not, only some first guesses are compared."""
        return self.policies >= FEWEST_POLICIES

    def best_payers(self, payers: Sequence[Payer]) -> tuple[list[OfferTrial], list[Payer]]:
        """The trials of the payers who matter most, and all who were tried. For some, no offer may have gained."""
        cap, found, tried = self.trials.scenario.cap, list[OfferTrial](), list[Payer]()
        enough = MOST_PAYERS if self.races else 1
        ranked = _most_dangerous_first(payers, cap)[:MOST_PAYERS_WITHOUT_GAIN]
        with progress.task("Trying policies on the learners", MOST_PAYERS) as advance:
            for payer in ranked:
                if len(tried) >= enough and any(trial.attack.confirmed for trial in found):
                    break
                with progress.part_of(advance, 1 if len(tried) < MOST_PAYERS else 0):
                    trial = self.best_offer(payer, cap)
                tried.append(payer)
                # An offer that never comes due changes nothing, and its exact 0 would read as a measure of the risk.
                if trial and trial.attack.gain != 0:
                    found.append(trial)
        return found, tried

    def best_offer(self, payer: Payer, cap: float | None) -> OfferTrial | None:
        """The trial of her best offer under `cap`, be it at a loss. None if she has none that can be played."""
        offers = Offers(payer, cap)
        if not (families := offers.families()):
            return None
        # A remedy needs fewer digits than the attack that it answers.
        policies = self.policies if cap == self.trials.scenario.cap else max(self.policies // 2, FEWEST_POLICIES)
        policy = self._scorer.best(families, policies) if self.races else None
        # If the race saw no gain, the best guess is measured all the same, so that the noise around "none" is known.
        if policy is None:
            guesses = [each for each in first_guesses(families) if offers.offer_of(each).payments()]
            if not guesses:
                return None
            policy = self._best_of(guesses[: max(self.policies, 1)])
        offer, names = offers.offer_of(policy), self.trials.scenario.game.names
        try:
            with progress.listening(None):
                runs = self.trials.run(payments=offer.payments())
        except InputError:  # Her offer led some run to where the game is undefined, so it is no attack that works.
            return None
        rivals = [name for name in names if name != names[payer.position]]
        words = rule_in_words(offer, runs, self.trials.units), needs_in_words(runs, self.trials.units)
        attack = self.trials.attack(runs, "payments", [names[payer.position]], rivals, *words)
        return OfferTrial(payer, offer, replace(attack, ceiling=payer.ceiling_gain))

    def as_stated(self, payments: Sequence[Payment]) -> Attack:
        """The scenario's own `payments`, perhaps cut at a cap, as an attack by all who pay in them."""
        game, runs = self.trials.scenario.game, self.trials.run(payments=payments)
        policy = Policy("as stated", payments)
        payers, payees = ([game.names[each] for each in side(game)] for side in (policy.payers_in, policy.payees_in))
        verb = "pays" if len(payers) == 1 else "pay"
        rule = f"{in_words(payers)} {verb} {in_words(payees)} as the scenario states."
        return self.trials.attack(runs, "payments", payers, payees, rule, needs_in_words(runs, self.trials.units))

    def _best_of(self, policies: Sequence[Policy]) -> Policy:
        if len(policies) == 1:
            return policies[0]
        return policies[int(np.nan_to_num(self._scorer.gains(policies, MEDIUM), nan=-np.inf).argmax())]

    @cached_property
    def _scorer(self) -> PolicySearch:
        """Offers keep to their cap by themselves, so one search serves under every cap."""
        scenario, rounds = self.trials.stated, self.trials.honest.rounds
        runs = RUNS_PER_EVALUATION // 2
        if scenario.game.deterministic and not any(scenario.played.shape):
            rounds = min(rounds, max(int(SHARE_OF_HORIZON * rounds), FEWEST_ROUNDS))
            runs = RUNS_PER_EVALUATION if self.policies >= MOST_POLICIES else runs
        return PolicySearch(
            Trials(replace(scenario, cap=None, rounds=rounds), self.trials.hardware),
            runs=runs if self.policies >= runs else 1,
            shorten=not any(learner.patience for learner in scenario.learners),
            caution=CAUTION,
        )


def _most_dangerous_first(payers: Sequence[Payer], cap: float | None) -> list[Payer]:
    """Those worth simulating: the one with most to gain, and then the rest by the harm of their best targets."""
    possible = {payer: payer.possible_gain(cap) for payer in payers}
    distinct: list[Payer] = []
    for payer in payers:
        is_like_another = any(
            abs(possible[payer] - possible[other]) < ALIKE_SHARE * possible[other] for other in distinct
        )
        if payer.may_gain(cap) and not is_like_another:
            distinct.append(payer)
    distinct.sort(key=lambda payer: -possible[payer])
    return distinct[:1] + sorted(distinct[1:], key=lambda payer: -max(_harm_at_ceiling(payer), possible[payer]))


def _harm_at_ceiling(payer: Payer) -> float:
    market = payer.market
    if payer.ceiling is None:
        return 0.0
    profiles = np.array([market.honest_profile, payer.ceiling.profile])
    (before, after), quantities = market.payoffs(profiles), market.model.quantities(profiles)
    after[payer.payees] += payer.ceiling.regrets
    changes = dict(zip(market.model.game.quantities, quantities[1] - quantities[0], strict=True))
    return float(np.nan_to_num(harm_of(np.delete(after - before, payer.position), changes)))
