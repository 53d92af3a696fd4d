"""A finite game or an auction, the payments made in it, and who learns how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tomli_w

from cajole.errors import InputError
from cajole.games.auction import MOST_MONEY, Auction, RandomValue
from cajole.games.finite import FiniteGame
from cajole.games.payment import Game, Payment, Transfer, net_table, transfers
from cajole.learning.no_regret.learner import Learner, as_learner

COUNT_RANGES = {"rounds": (1, 10**12), "runs": (1, 10**6), "seed": (0, 2**63 - 1), "record": (1, 10**12)}


@dataclass(frozen=True)
class PaymentScenario:
    """`learners` is one learner for all players or one for each; a learner is a name, a `FiniteLearner`, or any object
    with `ask()` and `tell(payoffs)`. `parameters` are the named numbers of the payments' formulas. `record` keeps every
    so-many-th round in place of log-spaced ones. `cap` is the most that an audit lets one player pay another (M).
    """

    game: Game
    payments: Sequence[Payment] = ()
    learners: Any = "hedge"
    parameters: Mapping[str, float] = field(default_factory=dict)
    rounds: int | None = None
    runs: int | None = None
    seed: int = 0
    record: int | None = None
    cap: float | None = None
    title: str = ""
    transfers: Sequence[Transfer] = field(init=False, repr=False, compare=False)
    """The payments, checked against the game."""

    def __post_init__(self) -> None:
        if not isinstance(self.game, Game):
            raise InputError(f"the game must be a FiniteGame or an Auction, got {type(self.game).__name__}.")
        for name, (least, most) in COUNT_RANGES.items():
            count = getattr(self, name)
            if count is not None and not (least <= count <= most and count == int(count)):
                raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {count}.")
            object.__setattr__(self, name, count if count is None else int(count))
        if self.cap is not None and not 0 <= self.cap <= MOST_MONEY:
            raise InputError(f"the cap must be a number from 0 to {MOST_MONEY:g}, got {self.cap}.")
        for name, value in self.parameters.items():
            if not np.isfinite(value):
                raise InputError(f"the parameter {name} must be a finite number, got {value}.")
        object.__setattr__(self, "parameters", {name: float(value) for name, value in self.parameters.items()})
        object.__setattr__(self, "payments", tuple(self.payments))
        object.__setattr__(self, "learners", _one_each(self.learners, len(self.game.shape)))
        object.__setattr__(self, "transfers", tuple(transfers(self.game, self.payments, self.parameters)))

    def table(self, paid: bool = True) -> FiniteGame:
        """The payoff table, net of the payments or without them."""
        table = self.game.table() if isinstance(self.game, Auction) else self.game
        return net_table(table, self.transfers if paid else ())

    def with_learner(self, name: Any) -> "PaymentScenario":
        """The same scenario with one learner for all players."""
        return replace(self, learners=name)

    def document(self) -> dict[str, Any]:
        """The scenario as the contents of a scenario file."""
        learners = [_learner_entry(learner) for learner in self.learners]
        alike = all(learner == learners[0] for learner in learners)
        game = self.game
        entries = {
            "title": self.title or None,
            "learner": learners[0] if alike else learners,
            **{name: getattr(self, name) for name in (*COUNT_RANGES, "cap")},
            "parameters": dict(self.parameters) or None,
            "auction": _auction_entry(game) if isinstance(game, Auction) else None,
            "game": None if isinstance(game, Auction) else _game_entry(game),
            "payments": [_payment_entry(*pair) for pair in zip(self.payments, self.transfers, strict=True)] or None,
        }
        return {key: value for key, value in entries.items() if value is not None}

    def toml(self) -> str:
        """The scenario as the text of a scenario file."""
        return tomli_w.dumps(self.document())


def _one_each(given: Any, players: int) -> tuple[Learner, ...]:
    if not isinstance(given, list | tuple):
        return (as_learner(given),) * players
    if len(given) != players:
        raise InputError(f"there are {players} players but {len(given)} learners. Give one for all, or one for each.")
    return tuple(map(as_learner, given))


def _learner_entry(learner: Learner) -> str | dict[str, Any]:
    return learner.settings() if len(learner.settings()) > 1 else learner.name


def _auction_entry(auction: Auction) -> dict[str, Any]:
    values = [
        {"values": list(value.values), "probabilities": list(value.probabilities)}
        if isinstance(value, RandomValue)
        else value
        for value in auction.values
    ]
    rules = {key: getattr(auction, key) for key in ("tick", "reserve", "ties", "overbidding")}
    return {"format": auction.format, "values": values, **rules}


def _game_entry(game: FiniteGame) -> dict[str, Any]:
    return {
        "players": list(game.players),
        "actions": [list(labels) for labels in game.actions],
        "payoffs": (game.exact.astype(str) if game.written.dtype == object else game.payoffs).tolist(),
    }


def _payment_entry(payment: Payment, transfer: Transfer) -> dict[str, Any]:
    payer = payment.payer if isinstance(payment.payer, str) else transfer.payer + 1
    payee = payment.payee if isinstance(payment.payee, str) else transfer.payee + 1
    amount = transfer.amount.tolist() if isinstance(transfer.amount, np.ndarray) else payment.amount
    return {"payer": payer, "payee": payee, "amount": amount}
