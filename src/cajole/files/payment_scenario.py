"""The scenario file of an auction or a finite game."""

from pathlib import Path
from typing import Any

from pydantic import Field, StrictBool

from cajole.errors import InputError, at
from cajole.files.schema import Number, Section, SimulationSection, validate
from cajole.games.auction import Auction, RandomValue
from cajole.games.finite import FiniteGame
from cajole.games.payment import Payment
from cajole.payments.scenario import PaymentScenario


class _RandomValue(Section):
    values: list[Number]
    probabilities: tuple[Number, ...] = ()


class _Auction(Section):
    format: str = "first-price"
    values: list[Any]
    tick: Number = 0.01
    reserve: Number = 0.0
    ties: str = "first"
    overbidding: StrictBool = False


class _Game(Section):
    file: str | None = None
    kind: str | None = None
    payoffs: list[Any] | None = None
    players: list[str] | None = None
    actions: list[list[Any]] | None = None
    title: str = ""


class _Payment(Section):
    payer: Any
    payee: Any
    amount: Any


class _Learning(Section):
    learner: Any = "hedge"


class _File(Section):
    title: str = ""
    cap: Number = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    auction: _Auction | None = None
    game: _Game | None = None
    payments: list[_Payment] = Field(default_factory=list)
    learning: _Learning = _Learning()
    simulation: SimulationSection = SimulationSection()


def payment_scenario(document: dict[str, Any], folder: Path) -> PaymentScenario:
    """The scenario in a file's contents. The `file` of a game is looked for in `folder`."""
    read = validate(_File, document)
    game: Auction | FiniteGame
    if read.auction and not read.game:
        with at("auction"):
            game = _auction(read.auction)
    elif read.game and not read.auction:
        with at("game"):
            game = _game(read.game, folder)
    else:
        raise InputError("a scenario needs either an [auction] or a [game] table, and not both.")
    payments = [Payment(**dict(payment)) for payment in read.payments]
    return PaymentScenario(
        game, payments, read.learning.learner, read.parameters, cap=read.cap, title=read.title, **dict(read.simulation)
    )


def _auction(section: _Auction) -> Auction:
    values = []
    for bidder, value in enumerate(section.values, 1):
        with at(f"bidder {bidder}"):
            values.append(RandomValue(**dict(validate(_RandomValue, value))) if isinstance(value, dict) else value)
    return Auction(**{**dict(section), "values": values})


def _game(section: _Game, folder: Path) -> FiniteGame:
    if section.file is None and section.kind is None and section.payoffs is not None:
        return FiniteGame(section.payoffs, section.players, section.actions, section.title)
    if section.file is None or section.model_fields_set - {"file", "kind"}:
        raise InputError("give a file and nothing else but its kind, or payoffs with optional players and actions.")
    from cajole.files.game_file import read_game_file

    return read_game_file(folder / section.file, section.kind)
