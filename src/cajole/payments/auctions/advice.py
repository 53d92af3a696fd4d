"""The rule to adopt, told to the operator: as a remedy, as claims, and as a table of the rules that were compared."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from cajole.auditing.attack import Remedy
from cajole.auditing.claims import Cell, Claim, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import WHOLE_SHARE
from cajole.auditing.units import Units
from cajole.games.auction import Auction
from cajole.payments.auctions.attacks import worst_for_operator
from cajole.payments.auctions.design import WORTH_A_FORMAT, Rule, RuleSearch
from cajole.payments.auctions.reserves import is_a_value, just_short_of, next_bid
from cajole.payments.auctions.risk import NOTABLE_SHARE, Risk, unattacked_risk

MOST_ROWS = 10


@dataclass(frozen=True)
class Advice:
    """What a finished search for the rule to adopt has to say.

    Attributes:
        rules: The search.
        floor: The proved floor under the rule to adopt, if there is one.
        units: The scenario's.
    """

    rules: RuleSearch
    floor: float | None
    units: Units

    @property
    def auction(self) -> Auction:
        return self.rules.auction

    def remedies(self) -> list[Remedy]:
        """The best other rule that was found, if an attack hurts the operator now."""
        rules, sign = self.rules, self.auction.side.sign
        winner, present = rules.winner, rules.present
        loss_now, loss_then = (sign * (rules.unattacked(rule) - rules.kept(rule)).mean() for rule in (present, winner))
        if winner == present or loss_now <= 0:
            return []
        removed = max(1 - loss_then / loss_now, 0.0)
        worst = worst_for_operator(rules.under(winner).tried)
        honest = sign * rules.unattacked(present)
        remedy = Remedy(
            name=self._name(winner),
            against="payments",
            action=self.action(winner),
            covers=f"payments between {self.auction.side.bidder}s",
            outcome=("works" if removed >= WHOLE_SHARE else "helps") if rules.design.changed else "unclear",
            # A rule that sells nothing has no risk either, so only one that is seen to do better removes any.
            removed=removed if rules.design.changed else None,
            attacker_gain=worst.attack.total_gain if worst else None,
            protected_gain=Estimate.of_change(honest, sign * rules.kept(winner)),
            cost=Estimate.of_change(sign * rules.unattacked(winner), honest),
            caveat=self._caveat(winner),
        )
        return [remedy]

    def action(self, rule: Rule) -> str:
        """The order to adopt `rule`."""
        reserve = self.units.price(rule.reserve)
        limit = f"set a reserve of {reserve}" if self.auction.side.sign > 0 else f"accept no offer above {reserve}"
        if rule.format == self.auction.format:
            return f"{limit[0].upper()}{limit[1:]}."
        switch = f"Switch to {self._title(self.rules.under(rule).auction)}"
        return f"{switch}." if rule.reserve == self.auction.limit else f"{switch}, and {limit}."

    def suggestion(self) -> str:
        """The rule to adopt, for an operator who faces no attack."""
        amount = self.units.rate(self.rules.improvement)
        effect = f"earn {amount} more" if self.auction.side.sign > 0 else f"save {amount}"
        return (
            f"Another rule would {effect}. {self.action(self.rules.winner)} {self._caveat(self.rules.winner)}".strip()
        )

    def _caveat(self, rule: Rule) -> str:
        """Against values that never change, the best reserve leaves no room for error."""
        auction, side = self.auction, self.auction.side
        if side.sign * (rule.reserve - auction.limit) <= 0 or auction.has_random_values:
            return ""
        wrong = "overstated, sales are lost" if side.sign > 0 else "understated, demand goes unmet"
        return f"It takes the stated {side.value}s as exact: if they are {wrong}."

    def claims(self) -> Iterator[Claim]:
        """What the rule keeps, what is proved of it, and the traps near it."""
        yield Claim("estimated", self._choice())
        if self.floor:
            yield Claim("proved", self._floor(self.floor))
        yield from self._indifference()

    def exhibit(self) -> Exhibit:
        """The present rule, and the others that keep most."""
        side, present = self.auction.side, (self.auction.format_name, self.auction.limit)
        risks = sorted(self.rules.risks, key=lambda risk: -side.sign * risk.kept(side.sign))
        asked = self.rules.reserves is not None
        shown = [each for rank, each in enumerate(risks) if asked or rank < MOST_ROWS or each.search == "full"]
        rows = [self._row(risk, is_present=(risk.format, risk.reserve) == present) for risk in shown]
        caption = (
            f"The {side.money} {self.units.each}, unattacked and under the worst profitable payments found. A dash "
            "means that none were found or sought. A rule is searched only if, unattacked, it beats what the best "
            f"keeps under attack; a new format must do so by {WORTH_A_FORMAT:.0%}. The present rule and the best other "
            "were measured afresh, and the rest in short runs."
        )
        if side.sign < 0:
            caption += " A unit that is not bought counts at the ceiling."
        columns = ["format", "reserve", "unattacked", "under attack", "search"]
        title = f"The best {len(shown)} of {len(risks)} rules" if len(shown) < len(risks) else "The rules compared"
        return Exhibit(title, columns, rows, caption)

    def _row(self, risk: Risk, *, is_present: bool) -> list[Cell]:
        figures = [
            None if math.isnan(mean) else Estimate(mean, error, math.nan) for mean, error in (risk.unpaid, risk.paid)
        ]
        return [f"{risk.format} (now)" if is_present else risk.format, f"{risk.reserve:,.12g}", *figures, risk.search]

    @staticmethod
    def _title(auction: Auction) -> str:
        return auction.title.removesuffix(" among sellers")

    def _name(self, rule: Rule) -> str:
        changed = {"format": rule.format != self.auction.format, "reserve": rule.reserve != self.auction.limit}
        return " and ".join(key for key in changed if changed[key])

    def _choice(self) -> str:
        rules, design, units, side = self.rules, self.rules.design, self.units, self.auction.side
        if len(rules.risks) == 1:
            return "No other rule was tried."
        if not design.changed:
            return (
                f"None of the {len(rules.risks) - 1} other formats and reserves that were tried is seen to do better."
            )
        now = Estimate.of(rules.kept(rules.present))
        return (
            f"Of {len(rules.risks)} rules, the best is {self._title(design.auction)} with a reserve of "
            f"{units.price(design.reserve)}. At worst its {side.money} was {units.rate(design.kept)}, against "
            f"{units.sum(now.mean, now.error)} now. That rests on the {side.value}s being as stated."
        )

    def _floor(self, floor: float) -> str:
        side = self.auction.side
        which = "that rule" if self.rules.design.changed else "the present rule"
        bound = "revenue is at least" if side.sign > 0 else "bill is at most"
        return (
            f"Under {which} the long-run {bound} {self.units.bound(floor)} {self.units.each} against all no-regret "
            f"learners, whatever one {side.bidder} pays, so long as she ends no worse off than in her worst "
            "equilibrium without payments."
        )

    def _indifference(self) -> Iterator[Claim]:
        """For the present reserve, the user's, and the round number next to the one to adopt, if a value lies there."""
        rules, auction, side = self.rules, self.auction, self.auction.side
        chosen = rules.design.auction
        suspects = [rules.present, *(Rule(auction.format, each) for each in rules.reserves or ())]
        if rules.design.changed:
            suspects.append(Rule(chosen.format, next_bid(auction, chosen.limit)))
        for rule in dict.fromkeys(suspects):
            if not (auction.takes_reserve and is_a_value(auction, rule.reserve)):
                continue
            short = Rule(rule.format, just_short_of(auction, rule.reserve))
            if rules.design.changed and rule == suspects[-1]:
                short = rules.winner
            (on, _), (off, _) = (unattacked_risk(rules.under(each)).unpaid for each in (rule, short))
            if side.sign * (off - on) > NOTABLE_SHARE * abs(off):
                yield Claim("estimated", self._indifference_text(rule.reserve, on, short.reserve, off))

    def _indifference_text(self, reserve: float, on: float, short: float, off: float) -> str:
        side, units = self.auction.side, self.units
        harm = "loses sales" if side.sign > 0 else "leaves demand unmet"
        return (
            f"A reserve of exactly {units.price(reserve)} {harm}. A {side.bidder} with that {side.value} is "
            f"indifferent there: she gains nothing by winning, so her learner has no reason to {side.bid} it. The "
            f"{side.money} is then about {units.sum(on)} {units.each}, against {units.sum(off)} at "
            f"{units.price(short)}."
        )
