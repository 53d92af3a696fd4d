"""What an auction's audit found and what is proved of it, as claims and tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cajole.auditing.attack import in_words
from cajole.auditing.claims import PAYMENTS_PAPER, Cell, Claim, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.takings import takings
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.games.auction import Auction
from cajole.payments.auctions.attacks import STATED, AuctionAttacks, EvaluatedPolicy, worst_for_operator
from cajole.payments.auctions.bounds import AuctionBounds
from cajole.payments.auctions.families import MOST_PAYEES
from cajole.payments.auctions.prediction import auction_prediction
from cajole.payments.auctions.risk import NOTABLE_SHARE
from cajole.payments.auctions.rivalry import NoClosedForm
from cajole.payments.finite.certificates import FOR_SOME, STABLE, UNKNOWN, UNSTABLE
from cajole.simulation.runs import Runs

MOST_RULES_TOLD = 3


@dataclass(frozen=True)
class Evidence:
    """The evidence on the auction as it is.

    Attributes:
        attacks: The finished search.
        bounds: What is proved for no-regret learners.
        truthful: The runs of bidders who bid their values, where that is dominant.
        cases: By name, the simulations that a closed form may predict.
        units: The scenario's.
    """

    attacks: AuctionAttacks
    bounds: AuctionBounds
    truthful: Runs | None
    cases: Mapping[str, Runs]
    units: Units

    @property
    def auction(self) -> Auction:
        return self.attacks.auction

    @cached_property
    def confirmed(self) -> list[EvaluatedPolicy]:
        """The confirmed attacks of single payers, the greatest gain first."""
        alone = [each for each in self.attacks.tried if each.attack.confirmed and each.attack.scope != "ring"]
        return sorted(alone, key=lambda each: -each.attack.gain)

    @property
    def is_forbidden(self) -> bool:
        """Whether the scenario lets nobody pay anything."""
        scenario = self.attacks.trials.scenario
        return scenario.cap == 0 or scenario.payers == ()

    @property
    def covers_learners(self) -> bool:
        """Whether what is proved holds for the scenario's learners. A budget ties rounds together, which voids it."""
        return self.is_forbidden or (self.attacks.trials.scenario.no_regret and not self.auction.has_budgets)

    @property
    def verdict(self) -> str:
        """The proved verdict. Where that is unknown, no-regret learners that a policy profits from settle it."""
        if self.bounds.verdict == UNKNOWN and self.confirmed and self.covers_learners:
            return FOR_SOME
        return self.bounds.verdict

    def reason(self) -> str:
        """Why the verdict is what it is."""
        bidder, verdict = self.auction.side.bidder, self.verdict
        if self.confirmed:
            attack = self.confirmed[0].attack
            gain = self.units.rate(attack.total_gain)
            return f"Against these learners, {attack.attackers[0]} gains {gain} by paying rivals."
        if self.is_forbidden:
            return "The scenario allows no payment, so nobody can gain by one."
        if verdict == STABLE:
            return f"No {bidder} can gain by paying rivals in the long run, whichever no-regret learners play."
        found = f"No side payment that was tried on these learners clearly profits the {bidder} who pays"
        if verdict == UNKNOWN:
            cause = f", since {self.bounds.lacking}" if self.bounds.lacking else ""
            return f"{found}. Nothing proves that none can{cause}."
        if verdict == UNSTABLE:
            return f"{found} in this many rounds, but against no-regret learners one does in the long run."
        which = "let payments choose among their equilibria" if self.bounds.needs_selection else "settle elsewhere"
        return f"{found}, but one does against no-regret learners that {which}."

    def claims(self) -> Iterator[Claim]:
        """Those for every reader, and then those of the paper's appendix."""
        for _, attack in self.confirmed[:MOST_RULES_TOLD]:
            yield Claim("estimated", f"{attack.rule} That gains her {self.units.rate(attack.total_gain)}.")
        yield from self._unpaid_range()
        yield Claim("unknown", self._coverage())
        if not self.covers_learners:
            text = "Not all of these learners are known to be no-regret here, so what is proved may not hold for them."
            yield Claim("unknown", text)
        yield self._proof()
        if self.bounds.lacking and self.bounds.verdict != STABLE:
            missing = "all bounds" if not self._known_bounds else "the range of unpaid payoffs and tight upper bounds"
            yield Claim("unknown", f"This audit lacks {missing}, since {self.bounds.lacking}.", PAYMENTS_PAPER)
        if why_none := self.attacks.paper.why_none:
            yield Claim("unknown", f"The paper has no policy for this auction: {why_none}", PAYMENTS_PAPER)

    def exhibits(self) -> Iterator[Exhibit]:
        """Every policy that was measured; and for the appendix, the bounds and the closed forms."""
        if self.attacks.tried:
            yield self._policies()
        if self._known_bounds:
            table = np.transpose(list(self._known_bounds.values()))
            table[np.abs(table) < self.auction.resolution] = 0
            rows = [[name, *row] for name, row in zip(self.auction.names, table.tolist(), strict=True)]
            caption = "Long-run payoffs against all no-regret learners. The last two are for one who alone pays."
            yield Exhibit("What paying can bring", ["", *self._known_bounds], rows, caption, PAYMENTS_PAPER)
        if predicted := list(self._predictions()):
            caption = "Theory is the limit of many rounds and a fine tick. Simulated means include the learning."
            columns = ["policy", "figure", "theory", "simulated"]
            yield Exhibit("Theory beside simulation", columns, predicted, caption, PAYMENTS_PAPER)

    def _money(self, runs: Runs) -> np.ndarray:
        return takings(self.auction, runs.realised_quantities)

    def context(self) -> Iterator[Claim]:
        """Where truthful bids are dominant a reader expects them, so she is told if the learners do otherwise."""
        if self.truthful is None:
            return
        side, units = self.auction.side, self.units
        ideal, honest = self._money(self.truthful), self._money(self.attacks.trials.honest)
        gap, learned = Estimate.of_change(ideal, honest), Estimate.of(honest)
        if not gap.significant or abs(gap.mean) <= NOTABLE_SHARE * abs(ideal.mean()):
            return
        text = (
            f"With truthful {side.bidder}s the {side.money} would be {units.rate(Estimate.of(ideal))}. With these "
            f"learners it is {units.sum(learned.mean, learned.error)}, and the figures below start from that."
        )
        if (at_risk := self.at_risk_from_truthful) and at_risk.positive:
            text += f" Counted from truthful play, {units.rate(at_risk)} is at risk."
        yield Claim("estimated", text)

    def _unpaid_range(self) -> Iterator[Claim]:
        side, units, (low, high) = self.auction.side, self.units, self.bounds.money
        if high - low > self.auction.tick * max(self.auction.most_units):
            ends = f"from {units.bound(low)} to {units.bound(high)} {units.each}"
            yield Claim("proved", f"With no payments, the long-run {side.money} runs {ends} across no-regret learners.")

    @property
    def at_risk_from_truthful(self) -> Estimate | None:
        """What the worst confirmed attack costs the operator beside truthful play. None without either."""
        worst, sign = worst_for_operator(self.attacks.tried), self.auction.side.sign
        if not (worst and self.truthful):
            return None
        return Estimate.of_change(sign * self._money(worst.attack.runs), sign * self._money(self.truthful))

    def _coverage(self) -> str:
        bidder, cap = self.auction.side.bidder, self.attacks.trials.scenario.cap
        payers = [self.auction.names[payer] for payer in sorted(self.attacks.families)]
        pact = f"A pact among {bidder}s to stop competing is not covered: against that, only the reserve holds."
        if not payers:
            return f"No {bidder} who may pay has a rival worth paying, so no policy was searched. {pact}"
        limit = "" if cap is None else f", with payments of up to {self.units.price(cap)} each"
        if len(self.auction.names) - 1 > MOST_PAYEES:
            limit += f", to at most {MOST_PAYEES} rivals"
        return (
            f"Policies were searched for {listing(payers, 'and')}{limit}, on other random numbers than those that "
            f"measure them. A better one may exist. {pact}"
        )

    def _policies(self) -> Exhibit:
        side, rows = self.auction.side, list[list[Cell]]()
        for policy, attack in sorted(self.attacks.tried, key=lambda each: -each.attack.gain):
            source = {STATED: "stated", "ring": "all at once"}.get(policy.name, "best found")
            payers, payees = in_words(attack.attackers), in_words(attack.victims)
            figures = attack.total_gain, attack.changes[side.money], "yes" if attack.confirmed else "no"
            rows.append(["paper's" if policy is self.attacks.paper.policy else source, payers, payees, *figures])
        columns = ["policy", "payer", "pays", "gains", f"change in {side.money}", "confirmed"]
        return Exhibit("Every policy measured", columns, rows, f"Sums of money {self.units.each}.")

    @cached_property
    def _known_bounds(self) -> dict[str, np.ndarray]:
        bounds = self.bounds
        columns = {
            "unpaid, in an equilibrium" if bounds.lacking else "unpaid, at worst": self._unpaid,
            "unpaid, at best": bounds.high,
            "can guarantee": bounds.guaranteed,
            "can never pass": bounds.upper_bound,
        }
        return {name: values for name, values in columns.items() if not np.isnan(values).all()}

    @property
    def _unpaid(self) -> np.ndarray:
        return self.bounds.settled if self.bounds.lacking else self.bounds.low

    def _proof(self) -> Claim:
        bounds, bidder = self.bounds, self.auction.side.bidder
        if bounds.verdict == UNKNOWN:
            if self.verdict == UNKNOWN:
                return Claim(
                    "unknown", f"Nothing proves that some {bidder} can gain, or that none can.", PAYMENTS_PAPER
                )
            return Claim("estimated", "The verdict rests on the simulated gain against these learners.", PAYMENTS_PAPER)
        if bounds.verdict == STABLE:
            tolerance = "" if bounds.lacking else ", up to a solver's tolerance"
            text = f"No policy earns any {bidder} who may pay more than she gets unpaid{tolerance}."
        elif bounds.verdict == UNSTABLE:
            text = f"Wherever unpaid learners settle, some {bidder} can guarantee herself more by paying."
        elif bounds.needs_selection:
            text = f"A {bidder} gains if the learners let her payments choose among their equilibria."
        else:
            payer = int(np.nanargmax(bounds.guaranteed - self._unpaid))
            unpaid = 0.0 if abs(self._unpaid[payer]) < self.auction.resolution else self._unpaid[payer]
            text = (
                f"With some no-regret learners, {self.auction.names[payer]} earns {self.units.sum(unpaid)} unpaid, and "
                f"she can guarantee {self.units.sum(bounds.guaranteed[payer])} by paying (Lemma 4)."
            )
        return Claim("proved", text, PAYMENTS_PAPER)

    def _predictions(self) -> Iterator[list[Cell]]:
        for name, runs in self.cases.items():
            try:
                theory = auction_prediction(runs.scenario)
            except NoClosedForm:
                continue
            yield [name, "revenue", theory.revenue, Estimate.of(runs["revenue"])]
            for player in np.flatnonzero(theory.win_rates):
                bidder = self.auction.names[player]
                yield ["", f"payoff of {bidder}", theory.payoffs[player], Estimate.of(runs["payoffs"][:, player])]
                yield ["", f"wins of {bidder}", theory.win_rates[player], Estimate.of(runs["win_rates"][:, player])]
