"""A finite game or an auction, the payments made in it, and who learns how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cajole.checks import as_number, settle, settle_simulation
from cajole.documents import as_toml
from cajole.errors import InputError, at
from cajole.games.auction import MOST_MONEY, Auction, RandomValue
from cajole.games.exact import spelled
from cajole.games.finite import FiniteGame
from cajole.games.payment import Game, Payment, Transfer, as_payments, net_table, transfers
from cajole.learners.no_regret.learner import BlackBox, Learner, as_learner

SIMULATION_KEYS = ("rounds", "runs", "seed", "record")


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
        settle_simulation(self)
        with at("learner"):
            learners = _one_each(self.learners, len(self.game.shape))
        parameters = {name: as_number(value, f"the parameter {name}") for name, value in self.parameters.items()}
        payments = as_payments(self.payments)
        settle(
            self,
            cap=None if self.cap is None else as_number(self.cap, "the cap", 0, MOST_MONEY),
            learners=learners,
            parameters=parameters,
            payments=payments,
            transfers=tuple(transfers(self.game, payments, parameters)),
        )

    @property
    def has_black_box(self) -> bool:
        return any(isinstance(learner, BlackBox) for learner in self.learners)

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
            "cap": self.cap,
            "parameters": dict(self.parameters) or None,
            "auction": _auction_entry(game) if isinstance(game, Auction) else None,
            "game": None if isinstance(game, Auction) else _game_entry(game),
            "payments": [_payment_entry(*pair) for pair in zip(self.payments, self.transfers, strict=True)] or None,
            "learning": {"learner": learners[0] if alike else learners},
            "simulation": {name: count for name in SIMULATION_KEYS if (count := getattr(self, name)) is not None},
        }
        return {key: value for key, value in entries.items() if value is not None}

    def toml(self, **settled: int) -> str:
        """The scenario as the text of a scenario file, with any `rounds` or `runs` that a job has settled."""
        document = self.document()
        simulation = {**document["simulation"], **settled}
        return as_toml({**document, "simulation": dict(sorted(simulation.items()))})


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
        **({"title": game.title} if game.title else {}),
        "players": list(game.players),
        "actions": [list(labels) for labels in game.actions],
        "payoffs": (game.payoffs if game.written is game.payoffs else spelled(game.written)).tolist(),
    }


def _payment_entry(payment: Payment, transfer: Transfer) -> dict[str, Any]:
    payer = payment.payer if isinstance(payment.payer, str) else transfer.payer + 1
    payee = payment.payee if isinstance(payment.payee, str) else transfer.payee + 1
    amount = transfer.amount.tolist() if isinstance(transfer.amount, np.ndarray) else payment.amount
    return {"payer": payer, "payee": payee, "amount": amount}
