"""What an audit of payments in a market can say, and on what basis: its verdict, its claims and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cajole.auditing.attack import Attack, in_words
from cajole.auditing.claims import PAYMENTS_PAPER, Cell, Claim, Exhibit
from cajole.auditing.units import Units
from cajole.payments.finite.certificates import STABLE, UNKNOWN, UNSTABLE
from cajole.payments.markets.attacks import OfferSearch, OfferTrial
from cajole.payments.markets.grid import GridProof
from cajole.payments.markets.market import Market
from cajole.payments.markets.payer import Payer
from cajole.payments.markets.screen import MOST_OWN_COORDINATES
from cajole.payments.stated import stated_exhibit

MOST_FORMULA_SHOWN = 600
"""The most characters of an offer that a page prints. JSON has all."""
CLOSE, WORTH_TELLING, FAR_BELOW = 0.05, 0.1, 0.5
"""The shares at which a page tells two sums apart by more digits, names a part of a gain, and explains a shortfall."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that the audit found, to be put in words.

    Attributes:
        search: The search for offers.
        market: The game.
        allowed: The positions of those who may pay.
        payers: Those of them whose targets were worked out.
        tried: Those whose offers were simulated.
        trials: The best offer of each, where one was seen to gain.
        stated: The scenario's own payments as an attack, if it has any.
        proof: What is proved on the grid, if anything.
    """

    search: OfferSearch
    market: Market
    allowed: Sequence[int]
    payers: Sequence[Payer]
    tried: Sequence[Payer]
    trials: Sequence[OfferTrial]
    stated: Attack | None
    proof: GridProof | None

    @cached_property
    def best(self) -> Attack | None:
        """The confirmed attack that gains most."""
        attacks = [trial.attack for trial in self.trials] + ([self.stated] if self.stated else [])
        return max((attack for attack in attacks if attack.confirmed), key=lambda attack: attack.gain, default=None)

    @property
    def _best_trial(self) -> OfferTrial | None:
        return next((trial for trial in self.trials if trial.attack is self.best), None)

    @property
    def verdict(self) -> str:
        """For the scenario's own learners. A search that finds nothing proves nothing."""
        if self.best:
            return UNSTABLE
        if not self.allowed:
            return STABLE
        return self.proof.theory.verdict if self.proof and self.proof.covers_learners else UNKNOWN

    def reason(self) -> str:
        sentences = [self._on_own_learners.text]
        if self.proof and self.proof.covers_learners and not self.best:
            sentences.insert(0, self.proof.claim(self._units).text)
        return " ".join(filter(None, sentences))

    def claims(self) -> Iterator[Claim]:
        if self._on_own_learners.text:
            yield self._on_own_learners
        if self.stated:
            yield self._on_stated(self.stated)
        if self.proof:
            yield self.proof.claim(self._units)
        if self.payers:
            yield from self._on_ceilings()
            if trial := self._best_trial:
                yield from self._on_commitment(trial.payer, trial.attack)
            yield from self._on_what_was_left_out()

    def exhibits(self) -> Iterator[Exhibit]:
        if self.payers and self.market.is_stationary:
            yield self._payers_exhibit()
        if self.stated:
            yield stated_exhibit(self.search.trials, self.stated.runs)
        if self.proof:
            yield self.proof.exhibit()
        if self.trials:
            yield from self._offer_exhibits(self.trials[0])

    @property
    def _units(self) -> Units:
        return self.search.trials.units

    def _names(self, payers: Sequence[Payer]) -> str:
        return in_words([self.market.game.names[payer.position] for payer in payers])

    @cached_property
    def _on_own_learners(self) -> Claim:
        units, cap = self._units, self.market.scenario.cap
        if self.best:
            who = in_words(self.best.attackers)
            verb = "gains" if len(self.best.attackers) == 1 else "together gain"
            return Claim("estimated", f"With your learners, {who} {verb} {units.rate(self.best.total_gain)} by paying.")
        if not self.allowed:
            return Claim("proved", "The scenario allows no payment that could change play, so nobody gains by paying.")
        if self.verdict == STABLE:
            return Claim("proved", "Your learners are no-regret, so that holds for them in the long run.")
        if not self.payers:
            text = (
                f"No policy was searched, since a payer and her payee may each have {MOST_OWN_COORDINATES} coordinates."
            )
            return Claim("unknown", f"{text} State the payments to be judged.")
        if not self.tried:
            within = "" if cap is None else f" within the cap of {units.price(cap)}"
            text = (
                f"No gain from paying was found: at every outcome that was examined{within}, making up for what rivals "
                "give up costs a payer about all that she gains over honest play. That is no proof, and no payment "
                "was simulated."
            )
            if self.market.model.discontinuous and self.market.follows_slopes.any():
                text += " Where payoffs jump, learners who test only small steps may be held for less."
            return Claim("unknown", f"{text} To have a policy judged, state it under [[payments]].")
        horizon = units.span(self.market.honest.rounds)
        text = f"No payment that was tried on your learners gave its payer a clear gain in {horizon}, but others might."
        payer = max(self.tried, key=lambda each: each.possible_gain(cap))
        if self.market.is_stationary:
            possible = f"{units.sum(payer.possible_gain(cap))} {units.each}"
            text += (
                f" In theory {self._names([payer])} could gain {possible}, from learners who find their best replies."
            )
        if noisy := [trial.attack for trial in self.trials if trial.attack.gain > 0]:
            gain = max(noisy, key=lambda attack: attack.gain).total_gain
            text += f" The best gained {units.rate(gain)}, which noise could explain. Try more --runs."
        return Claim("unknown", text)

    def _on_stated(self, stated: Attack) -> Claim:
        effects = stated.effects(stated.attackers, self._units)
        return Claim("estimated", f"By the payments that the scenario states, {effects}.")

    @cached_property
    def _main_payer(self) -> Payer | None:
        """The payer behind the best attack, or else the one with the highest ceiling. None if no ceiling is known."""
        gains = {payer: payer.ceiling_gain for payer in self.payers if payer.ceiling_gain is not None}
        if self._best_trial and self._best_trial.payer in gains:
            return self._best_trial.payer
        return max(gains, key=gains.__getitem__, default=None)

    def _ceiling_in_words(self, payer: Payer) -> str:
        assert payer.ceiling
        units, honest = self._units, self.market.honest_payoffs[payer.position]
        # Rounded alike, two sums that are close would seem to be equal.
        gap = abs(payer.ceiling.payoff - honest)
        written = units.sum if gap > CLOSE * abs(honest) else units.bound
        return (
            f"By paying her rivals what they give up at one fixed outcome, {self._names([payer])} can keep at most "
            f"{written(payer.ceiling.payoff)} {units.each}, against {written(honest)} in honest play."
        )

    def _on_ceilings(self) -> Iterator[Claim]:
        if not self.market.is_stationary:
            changing = "The prices of the shared limits change" if self.market.game.constraints else "This game changes"
            text = f"{changing} from round to round, so no ceiling on what a payer can gain is known."
            yield Claim("unknown", f"{text} Her policies were searched by simulation.")
            return
        if not (payer := self._main_payer):
            return
        text = f"{self._ceiling_in_words(payer)} That allows for no cap and no cost of learning."
        if payer.is_enumerated:
            yield Claim("proved", f"{text} Every outcome on the grid was compared.")
        else:
            yield Claim("estimated", f"{text} It comes from a search.")
        if (trial := self._best_trial) and trial.payer is payer:
            yield from self._beside_ceiling(payer, trial.attack)

    def _beside_ceiling(self, payer: Payer, attack: Attack) -> Iterator[Claim]:
        """Why her gain is above her ceiling or far below it."""
        name, ceiling = self._names([payer]), attack.ceiling or 0.0
        reachable = max((float(payer.gains(path.kept).max()) for path in payer.paths), default=0.0)
        if attack.gain - attack.total_gain.margin > ceiling:
            text = f"{name} does better than her ceiling, since these learners can be held for less than they give up."
            yield Claim("estimated", text)
        elif max(reachable, attack.gain) < FAR_BELOW * ceiling:
            yield Claim(
                "estimated",
                f"Most of {name}'s ceiling is out of reach, since learners keep room for their tests and must be paid "
                "through them.",
            )

    def _on_commitment(self, payer: Payer, attack: Attack) -> Iterator[Claim]:
        """What she could gain as a leader in Stackelberg's sense, which no remedy here removes."""
        if not self.market.is_stationary or any(self.market.game.shape):
            return
        if payer.leading_gain > WORTH_TELLING * attack.gain:
            gain = f"{self._units.sum(payer.leading_gain)} {self._units.each}"
            yield Claim(
                "estimated",
                f"With no payment at all, {self._names([payer])} could in theory gain {gain} by fixing her own action "
                "and letting her rivals adapt. No rule on payments stops that.",
            )

    def _on_what_was_left_out(self) -> Iterator[Claim]:
        sentences = []
        if len(self.payers) < len(self.allowed):
            sentences.append(
                f"Of {len(self.allowed):,} who may pay, only those whom rivals affect most were examined: "
                f"{self._names(self.payers)}."
            )
        if partial := [payer for payer in self.payers if not payer.pays_all]:
            count = max(len(payer.payees) for payer in partial)
            sentences.append(f"Each pays at most {count} of her rivals, and might gain more by paying all.")
        if self.tried and not self.search.races:
            sentences.append("Simulation is slow here, so policies were not tuned to the learners.")
            if self.best and self.search.policies <= 1:
                sentences.append("Nor was a cap tried. State a `cap` to have it judged.")
        if self.tried:
            sentences.append("Policies in which several players pay at once were not searched.")
        if sentences:
            yield Claim("unknown", " ".join(sentences))

    def _payers_exhibit(self) -> Exhibit:
        market, gains = self.market, {trial.payer: trial.attack.total_gain for trial in self.trials}
        rows: list[list[Cell]] = []
        for payer in self.payers:
            honest = market.honest_payoffs[payer.position]
            most = payer.ceiling.payoff if payer.ceiling else None
            simulated = gains.get(payer, "no offer found" if payer in self.tried else "not simulated")
            gain = None if most is None else most - honest
            rows.append([market.game.names[payer.position], honest, most, gain, simulated])
        columns = ["payer", "honest payoff", "payoff in theory", "gain in theory", "gain on your learners"]
        return Exhibit("What each player could gain by paying, while nobody else pays", columns, rows)

    def _offer_exhibits(self, trial: OfferTrial) -> Iterator[Exhibit]:
        market, payer, name = self.market, trial.payer, trial.attack.attackers[0]
        before, after = (runs.final_actions.mean(axis=0) for runs in (market.honest, trial.attack.runs))
        rows: list[list[Cell]] = [
            [market.game.coordinates[column], before[column], trial.offer.profile[column], after[column]]
            for column in market.columns([payer.position, *payer.payees])
        ]
        yield Exhibit(f"What {name} buys", ["action", "honest play", "her target", "reached"], rows, "", PAYMENTS_PAPER)
        payments = trial.offer.payments()
        if sum(len(payment.amount) for payment in payments) <= MOST_FORMULA_SHOWN:
            formulas: list[list[Cell]] = [[str(payment.payee), payment.amount] for payment in payments]
            caption = "Each can stand as an `amount` under [[payments]]."
            yield Exhibit(f"What {name} pays in a round", ["payee", "amount"], formulas, caption, PAYMENTS_PAPER)
