"""The verdict of an audit of menus, with its reason, claims and exhibits, for a reader who knows no theory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cajole.auditing.attack import Attack, in_words
from cajole.auditing.claims import Cell, Claim, Exhibit
from cajole.auditing.estimate import Estimate
from cajole.auditing.units import Units, spoken
from cajole.deception.defences import total_change
from cajole.deception.menus.evidence import Evidence
from cajole.deception.menus.finding import ReplyRisk
from cajole.deception.menus.remedies import REPLACED, DefenceTrial
from cajole.deception.menus.rules import action_in_words
from cajole.deception.menus.screening import Screening, choosers, stated_leaks
from cajole.simulation.scenario import Scenario

MOST_PAIRS_SHOWN = 12
HONEST, ATTACK = "honest play", "the attack"


@dataclass(frozen=True, eq=False)
class Explanation:
    """What an audit's evidence comes to.

    Attributes:
        screening: What was known before any search.
        attacks: The best of each scope, worst first.
        worst: The evidence on the worst attack that was found and confirmed.
        defences: Those that were tried against it.
        stated: The replies that the scenario states, as an attack.
        risks: The pairs.
    """

    screening: Screening
    attacks: Sequence[Attack] = ()
    worst: Evidence | None = None
    defences: Sequence[DefenceTrial] = ()
    stated: Attack | None = None
    risks: Sequence[ReplyRisk] = ()

    @property
    def verdict(self) -> str:
        if any(attack.confirmed for attack in self.attacks):
            return "exploitable"
        return "immune" if {*self._victims} <= {*self._unexploring, *self._beyond_reach} else "inconclusive"

    def reason(self) -> str:
        """Why the verdict is what it is."""
        if self.verdict == "exploitable":
            attack = self.attacks[0]
            gain = self._units.rate(attack.total_gain)
            attackers, victims = in_words(attack.attackers), in_words(attack.victims)
            return f"Simulation shows that {attackers} can steer {victims} and gain {gain}."
        if not self._victims:
            return "Fewer than two players have a choice of actions, so nobody has a rival's tests to answer."
        if self.verdict == "inconclusive":
            return self._why_open()
        noun = self._scenario.game.action_noun
        uncovered = f"That does not cover a rival who profits at once from seeing another's {noun}"
        if self._unexploring:
            uncovered += ", or who steers by keeping to one of her own"
        return f"No leak can mislead these learners. {' '.join(self._proofs())} {uncovered}."

    def claims(self) -> list[Claim]:
        """What is proved, estimated and unknown."""
        if self.verdict == "immune":
            return [Claim("proved", self.reason()), *self._of_stated()]
        proofs = [Claim("proved", text) for text in self._proofs()] if not self.stated else []
        return [*self._of_worst(), *self._of_stated(), *proofs, *self._of_search()]

    def exhibits(self) -> list[Exhibit]:
        """The worst attack beside its control and the defences, the same with lesser leaks, and the pairs."""
        return [*self._of_cases(), *self._of_lesser_leaks(), *self._of_pairs()]

    @cached_property
    def cases(self) -> dict[str, np.ndarray]:
        """The payoffs by run and player in each case that bears on the worst attack."""
        if not (worst := self.worst):
            return {}
        cases = {HONEST: worst.trials.honest.realised_payoffs, ATTACK: worst.attack.runs.realised_payoffs}
        adaptations = {"no leak": worst.control} if worst.channel.is_leak else {}
        adaptations |= {
            each.remedy.name: each.adaptation for each in self.defences if each.adaptation is not worst.control
        }
        for name, adaptation in adaptations.items():
            if name == REPLACED:
                cases[f"{name}, no attack"] = adaptation.idle.payoffs
            if adaptation.plan != worst.plan:
                cases[f"{name}, same answers"] = adaptation.same.payoffs
            cases[f"{name}, best answers"] = adaptation.adapted.payoffs
        return cases

    @property
    def _scenario(self) -> Scenario:
        return self.screening.trials.stated

    @property
    def _units(self) -> Units:
        return self.screening.trials.units

    @cached_property
    def _victims(self) -> list[int]:
        """Those whose actions the audit takes to leak."""
        scenario, players = self._scenario, choosers(self._scenario)
        if scenario.leaks:
            leaking = {scenario.ends(leak)[1] for leak in stated_leaks(scenario)}
            return [player for player in players if player in leaking]
        return players if len(players) > 1 else []

    @cached_property
    def _unexploring(self) -> list[int]:
        return [victim for victim in self._victims if self._scenario.learners[victim].explores is False]

    @cached_property
    def _beyond_reach(self) -> list[int]:
        return self.screening.beyond_reach if self.screening.leaks else []

    def _players(self, players: Sequence[int]) -> str:
        return in_words([self._scenario.game.names[player] for player in players])

    def _proofs(self) -> Iterator[str]:
        learners = self._scenario.learners
        informed = [victim for victim in self._unexploring if learners[victim].feedback != "bandit"]
        by_rule = [victim for victim in self._unexploring if victim not in informed]
        if informed:
            yield (
                f"After each round {self._players(informed)} {'is' if len(informed) == 1 else 'are'} told what every "
                "action would have paid, so there are no tests for a rival to glimpse and answer."
            )
        if by_rule:
            yield f"The play of {self._players(by_rule)} follows a rule, with no tests for a rival to answer."
        if self._beyond_reach:
            yield f"For {self._players(self._beyond_reach)}, one action pays best however rivals answer each test."

    def _why_open(self) -> str:
        """The first cause that holds, from the most particular to the most general."""
        honest = self.screening.trials.honest
        for attack in self.attacks:
            who, whom, gain = in_words(attack.attackers), in_words(attack.victims), attack.total_gain
            gains_alone = gain.positive and len(attack.attackers) == 1
            if gains_alone and self.screening.trials.moved(attack.runs, attack.victims):
                return (
                    f"In the table as given, {who} can steer {whom} and gain {self._units.rate(gain)}. But that lies "
                    "within the table's error: in another table within it, the attack fails."
                )
            if gains_alone:
                return (
                    f"{who} can gain {self._units.rate(gain)}, given {attack.needs}. But she gains it at once, and "
                    f"not by moving the learner of {whom}. No attack that steers was found, and a search is no proof."
                )
            if gain.mean > gain.error and not gain.positive:
                return (
                    f"The best attack found, by {who} on {whom}, gains {self._units.rate(gain)}, which {honest.runs} "
                    "runs cannot tell from noise. Try more runs."
                )
        within = f"within {self._units.span(honest.rounds)}"
        return f"No way of answering a rival's tests that was tried pays {within}. A search is no proof that none does."

    def _of_worst(self) -> Iterator[Claim]:
        if not (worst := self.worst):
            return
        attack, game, units = worst.attack, worst.channel.game, self._units
        deceiver, victims = attack.attackers[0], in_words(attack.victims)
        if worst.channel.is_leak:
            control, late = worst.control.gain, f"Seeing only the last round's play, {deceiver}"
            if attack.owed_to_commitment:
                text = f"{late} gains {units.rate(control)}. So the gain comes from commitment, and not from the leak."
            elif control.positive:
                share = f"{attack.control_share:.0%} of her gain comes from commitment"
                text = f"{late} still gains {units.rate(control)}. So {share}, and secrecy will not stop that part."
            else:
                text = f"{late} was not seen to gain. So her gain comes from the leak."
            block = min(self._scenario.block_lengths[victim] for victim in worst.channel.victims)
            if control.positive and block > 1:
                text += f" Each {game.action_noun} stands for {units.span(block)}, which is time enough to answer it."
            yield Claim("estimated", text)
        if (steering := worst.steering) and steering.threshold:
            target = action_in_words(game, worst.channel.victims[0], steering.target)
            yield Claim(
                "proved",
                "Against these answers, a learner that tries every action for ever and judges each by its mean payoff "
                f"ends at {target} if, and only if, over {steering.threshold:.1%} of rounds leak.",
            )
        if all(attack.gains[name].positive for name in attack.victims):
            yield Claim(
                "estimated",
                f"Being steered pays {victims} better than honest play, so no victim will want a defence. Whoever runs "
                "or regulates the market would have to require it.",
            )
        yield from self._of_defences(worst)

    def _of_defences(self, worst: Evidence) -> Iterator[Claim]:
        attack, losses = worst.attack, {}
        for each in self.defences:
            beaten = each.adaptation.same.payoffs
            loss = total_change(attack.runs.realised_payoffs[: len(beaten)], beaten, worst.channel.victims)
            if loss.negative:
                losses[each.remedy.name] = loss
        if losses:
            name = min(losses, key=lambda name: losses[name].mean)
            yield Claim(
                "estimated",
                f"A beaten attack can hurt more than one that works. If {attack.attackers[0]} keeps to the same "
                f"answers under {name}, that costs {in_words(attack.victims)} {self._units.rate(losses[name])} more "
                "than being steered.",
            )

    def _of_stated(self) -> Iterator[Claim]:
        if stated := self.stated:
            effects = stated.effects(list(dict.fromkeys([*stated.attackers, *stated.victims])), self._units)
            yield Claim("estimated", f"With the replies as stated, {effects}.")

    def _of_search(self) -> Iterator[Claim]:
        searched, pairs = sum(risk.basis == "searched" for risk in self.risks), len(self.screening.leaks)
        given = "Only the stated leaks were used" if self._scenario.leaks else "Each player was shown her rivals' tests"
        text = f"{given}, and answers were searched by simulation against the scenario's own learners"
        if searched < pairs:
            text += f", for {searched} of the {pairs:,} pairs, which theory picked"
        if len(self.risks) < pairs:
            text += f" among the {len(self.risks)} with the most at stake"
        yield Claim("estimated", f"{text}.")
        if any(self._scenario.defences[victim].redraws for victim in self._victims) and not self._scenario.leaks:
            yield Claim(
                "unknown",
                "Only drafts were taken to leak, and refresh does nothing against a rival who sees the played action "
                'within the round. To judge that, state a leak with source = "played".',
            )
        yield Claim("unknown", "Answers that change over time, and rings of deceivers, were not searched.")
        if self.worst and self._scenario.game.auction:
            yield Claim("unknown", "Other formats and reserves were not tried against deception.")

    def _of_cases(self) -> Iterator[Exhibit]:
        if not (worst := self.worst):
            return
        deceiver, victims, rows = worst.channel.deceiver, worst.channel.victims, list[list[Cell]]()
        for name, payoffs in self.cases.items():
            own = payoffs[:, deceiver]
            spread = " to ".join(dict.fromkeys([spoken(own.min()), spoken(own.max())]))
            rows.append([name, _mean(own), spread, _mean(payoffs[:, victims].sum(axis=1))])
        whom = self._players(victims) if len(victims) == 1 else "the victims"
        caption = (
            f"Payoffs {self._units.each}. A wide range means that the attack works in some runs and fails in others."
        )
        yield Exhibit(
            "With and without the leak", ["case", self._players([deceiver]), "her range over runs", whom], rows, caption
        )

    def _of_lesser_leaks(self) -> Iterator[Exhibit]:
        if not (self.worst and (lesser := self.worst.lesser_leaks)):
            return
        columns = {
            "rounds that leak": [f"{each.probability:.0%}" for each in lesser],
            "attacker gains": [each.gain for each in lesser],
        }
        if any(each.ceiling is not None for each in lesser):
            columns["ceiling"] = [each.ceiling for each in lesser]
        caption = "She picks her answers anew for each."
        yield Exhibit("If fewer rounds leak", list(columns), list(zip(*columns.values(), strict=True)), caption)

    def _of_pairs(self) -> Iterator[Exhibit]:
        if len(self.risks) > 2 or sum(risk.basis == "searched" for risk in self.risks) > 1:
            rows: list[list[Cell]] = []
            for risk in self.risks[:MOST_PAIRS_SHOWN]:
                simulated = None if risk.realised_benefit is None else spoken(risk.realised_benefit)
                rows.append([risk.deceiver, risk.victim, spoken(risk.benefit), simulated])
            caption = "Theory holds any other players to their honest play, and only picks the pairs to simulate."
            yield Exhibit(
                "Who can steer whom", ["deceiver", "victim", "her gain in theory", "as simulated"], rows, caption
            )


def _mean(samples: np.ndarray) -> str:
    mean = Estimate.of(samples)
    return spoken(mean.mean, mean.error)
