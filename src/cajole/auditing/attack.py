"""Attacks and remedies, each measured against honest play."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cajole.auditing.estimate import Estimate
from cajole.auditing.remedies import Outcome
from cajole.auditing.units import Units
from cajole.errors import listing
from cajole.games.game import OUTSIDERS
from cajole.simulation.runs import Runs

Means = Literal["deception", "payments"]
Scope = Literal["pair", "all-rivals", "ring"]

NEARLY_ALL = 0.9
"""An attack needs no leak if this share of its gain can be had without one."""
MOST_NAMED = 4
"""A sentence names so many attackers, and counts the rest."""


@dataclass(frozen=True, eq=False)
class Attack:
    """One way to steer the learners, simulated on the random numbers of honest play.

    Attributes:
        by: "deception" or "payments".
        scope: One attacker on one victim ("pair"), one on "all-rivals", or a "ring" whose members all attack.
        attackers: Their names.
        victims: The names of those whose learners are steered.
        confirmed: Whether it paid every attacker by more than noise explains, by moving its victims.
        gains: By player, how much better off she is in a round. A loss is negative.
        changes: By named quantity, how much it changes in a round.
        rule: What the attackers do, in a sentence.
        needs: What they must have, as a phrase: which leak, and how large a swing or a payment.
        payback: The round from which the attackers' gains so far stay positive. None if that never came.
        runs: The simulation, whose scenario holds the leaks or payments.
        total_gain: What the attackers gain together in a round.
        ceiling: The attackers' gain at the equilibrium, where attacking is free. None without theory.
        control: For deception, their gain from the same behaviour without the leak, seeing only the last round.
        foretold: Whether a victim's old tests foretell her new ones. If not, the control is owed to commitment.
        severity: What it costs the one party for whom the audit is written, such as an auction's operator, if any.
    """

    by: Means
    scope: Scope
    attackers: Sequence[str]
    victims: Sequence[str]
    confirmed: bool
    gains: Mapping[str, Estimate]
    changes: Mapping[str, Estimate]
    rule: str
    needs: str
    payback: int | None
    runs: Runs
    total_gain: Estimate
    ceiling: float | None = None
    control: Estimate | None = None
    foretold: bool = False
    severity: float | None = None

    @property
    def gain(self) -> float:
        """The mean of `total_gain`."""
        return self.total_gain.mean

    @property
    def harm(self) -> float:
        """What is lost in a round by the players, consumers and sellers who lose."""
        changes = {name: change.mean for name, change in self.changes.items()}
        return harm_of([gain.mean for gain in self.gains.values()], changes)

    @property
    def harm_error(self) -> float:
        """A bound on the standard error of `harm`. Losses go together, so their errors add."""
        losses = [gain for gain in self.gains.values() if gain.mean < 0]
        losses += [change for name, change in self.changes.items() if OUTSIDERS.get(name, 0) * change.mean < 0]
        return sum(loss.error for loss in losses)

    @property
    def rank(self) -> float:
        """How bad it is: its severity, or else the larger of what it takes from others and what it gains."""
        return max(self.harm, self.gain) if self.severity is None else self.severity

    @property
    def who(self) -> str:
        """Who attacks whom, in words."""
        attackers = in_words(self.attackers)
        if self.scope == "ring":
            return f"a ring of {attackers}"
        is_all = len(self.victims) > 1 and len(self.victims) == len(self.gains) - 1
        return f"{attackers} on {'all rivals' if is_all else in_words(self.victims)}"

    @property
    def control_share(self) -> float:
        """The share of the gain that is seen to remain without the leak."""
        return self.control.mean / self.gain if self.control and self.control.positive and self.gain > 0 else 0.0

    @property
    def needs_no_leak(self) -> bool:
        """Whether nearly as much is gained without the leak."""
        return self.control_share >= NEARLY_ALL

    @property
    def owed_to_commitment(self) -> bool:
        """Whether it needs no leak, and not because the victims' tests can be foreseen."""
        return self.needs_no_leak and not self.foretold

    def effects(self, players: Sequence[str], units: Units) -> str:
        """What it gains or costs the first few of `players`, as a clause."""
        effects = []
        for name in players[:MOST_NAMED]:
            gain = self.gains[name]
            if gain.significant:
                effects.append(f"{name} {'gains' if gain.positive else 'loses'} {units.rate(gain)}")
            else:
                effects.append(f"{name} is not seen to gain or lose")
        return listing(effects, "and")

    def summary(self) -> dict[str, Any]:
        """Its entry in the JSON key `attacks`."""
        estimates = {"gains": self.gains, "changes": self.changes}
        return {
            "by": self.by,
            "scope": self.scope,
            "attackers": self.attackers,
            "victims": self.victims,
            "confirmed": self.confirmed,
            **{key: {name: each.mean for name, each in named.items()} for key, named in estimates.items()},
            "standard_errors": {
                key: {name: each.error for name, each in named.items()} for key, named in estimates.items()
            },
            "harm": self.harm,
            "rule": self.rule,
            "needs": self.needs,
            "payback_round": self.payback,
            "ceiling": self.ceiling,
            "control": self.control and vars(self.control),
            **self.runs.scenario.attack_document(),
        }


def scope_of(attackers: Sized, victims: Sized) -> Scope:
    """The scope of an attack by these players on those."""
    if len(attackers) > 1:
        return "ring"
    return "pair" if len(victims) == 1 else "all-rivals"


def in_words(names: Sequence[str]) -> str:
    """Some players as a sentence names them."""
    return listing(names, "and", MOST_NAMED)


def bargain(gains: np.ndarray) -> float:
    """The score of some attackers' `gains`: their geometric mean (Nash's bargain) or, if one loses, the worst loss."""
    return float(np.exp(np.log(gains).mean()) if gains.min() > 0 else gains.min())


def harm_of(gains: Iterable[float], changes: Mapping[str, float]) -> float:
    """What is lost by those who lose, given the players' `gains` and the `changes` of the named quantities."""
    outside = [sign * changes[name] for name, sign in OUTSIDERS.items() if name in changes]
    return sum(max(-change, 0.0) for change in [*outside, *gains])


def worst_first(attacks: Sequence[Attack]) -> list[Attack]:
    """Confirmed attacks come first, by their rank. The others follow by their gain. Ties keep their order."""
    return sorted(attacks, key=lambda each: (each.confirmed, each.rank if each.confirmed else each.gain), reverse=True)


@dataclass(frozen=True, eq=False)
class Remedy:
    """Something that a victim or a designer can do, tried against an attacker who adapts to it.

    Attributes:
        name: Its name in a scenario, such as "refresh" or "reserve".
        against: "deception" or "payments".
        action: What to do, as an order to whoever can, with its size.
        covers: Which attack it was tried against, as a phrase, such as "a leak of the draft action".
        outcome: Whether it "works", "helps" in part, "fails", or left the runs "unclear".
        removed: The share of the harm that it removes, from 0 to 1. None if that was not measured.
        attacker_gain: What attacking still gains in a round.
        protected_gain: How the protected party then fares in a round, against honest play without the remedy.
        cost: What it costs that party in a round if nobody attacks. Negative if it pays even then.
        caveat: What must be true for it to be safe, as a sentence, or "".
    """

    name: str
    against: Means
    action: str
    covers: str
    outcome: Outcome
    removed: float | None = None
    attacker_gain: Estimate | None = None
    protected_gain: Estimate | None = None
    cost: Estimate | None = None
    caveat: str = ""

    def summary(self) -> dict[str, Any]:
        """Its entry in the JSON key `remedies`."""
        return {name: vars(value) if isinstance(value, Estimate) else value for name, value in vars(self).items()}
