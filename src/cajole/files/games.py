"""The tables of a scenario file that describe its game."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cajole.checks import check_known
from cajole.documents import build
from cajole.errors import InputError, at
from cajole.files.auction import AuctionTable, auction_of
from cajole.files.schema import Number, Section, validate
from cajole.games.continuous import ContinuousGame
from cajole.games.finite import FiniteGame
from cajole.games.formula import is_name
from cajole.games.game import Game
from cajole.games.player import Player
from cajole.games.sets import ActionSet, Ball
from cajole.games.totals import Budget, Simplex


class PlayerTable(Section):
    """What a player's table says of the game."""

    actions: Any = None
    ball: dict[str, Any] | None = None
    budget: Number = None
    total: Number = None
    caps: Any = None
    set: ActionSet | None = None
    cost: Any = None
    payoff: Any = None


class _Table(Section):
    file: str | None = None
    kind: str | None = None
    payoffs: list[Any] | None = None
    players: list[str] | None = None
    actions: list[list[Any]] | None = None
    title: str = ""
    quantities: dict[str, Any] | None = None
    error: Any = None


class GameTables(Section):
    """What the top of a file says of the game. `game` holds a table of payoffs or, from Python, any `Game`."""

    market: dict[str, Any] | None = None
    auction: AuctionTable | None = None
    game: Any = None
    parameters: dict[str, Any] | None = None
    quantities: dict[str, Any] | None = None
    costs: Any = None
    payoffs: Any = None
    constraints: list[Any] | None = None

    @property
    def whole(self) -> list[str]:
        """The tables that each define a whole game. Without one, the players' tables do."""
        return [key for key in ("market", "auction", "game") if getattr(self, key) is not None]


def game_of(file: GameTables, players: Mapping[str, PlayerTable], folder: Path) -> Game:
    """The one game that a file describes. Files that it names are looked for in `folder`."""
    game = _unconstrained_game(file, players, folder)
    if not file.constraints:
        return game
    from cajole.equilibria.continuous.priced import Constraint, Priced

    constraints = []
    for number, table in enumerate(file.constraints):
        with at(f"constraints.{number}"):
            constraints.append(build(Constraint, table))
    return Priced(game, constraints, file.parameters or {})


def _unconstrained_game(file: GameTables, players: Mapping[str, PlayerTable], folder: Path) -> Game:
    whole = file.whole
    if not whole:
        return _typed_game(file, players)
    extra = [*whole[1:], *(key for key in ("quantities", "costs", "payoffs") if getattr(file, key))]
    for name, table in players.items():
        extra += [f"players.{name}.{key}" for key in table.model_fields_set & PlayerTable.model_fields.keys()]
    if extra:
        raise InputError(f"{extra[0]}: [{whole[0]}] defines the game already. Remove one of the two.")
    if file.market is not None:
        from cajole.files.market import market_game

        return market_game(file.market, folder)
    with at(whole[0]):
        if file.auction is not None:
            return auction_of(file.auction, folder)
        return file.game if isinstance(file.game, Game) else _table(validate(_Table, file.game), folder)


def _typed_game(file: GameTables, players: Mapping[str, PlayerTable]) -> ContinuousGame:
    if not players:
        raise InputError(
            "the scenario has no [players], [market], [auction] or [game]: add one. "
            "`cajole examples NAME` prints a scenario to start from."
        )
    built = []
    for name, player in players.items():
        with at(f"players.{name}"):
            built.append(_player(name, player))
    return ContinuousGame(built, file.parameters or {}, file.quantities or {}, file.costs, file.payoffs)


def _player(name: str, table: PlayerTable) -> Player:
    shapes = [key for key in ("ball", "budget", "total", "set") if getattr(table, key) is not None]
    listed = isinstance(table.actions, list) and all(isinstance(item, str) for item in table.actions)
    is_box = isinstance(table.actions, Mapping) and not shapes
    if not (is_box or (listed and len(shapes) == 1)):
        raise InputError(
            'write actions = { name = [lower, upper] }, or actions = ["a", "b"] with a ball, a budget or a total.'
        )
    if table.caps is not None and table.budget is None and table.total is None:
        raise InputError("caps limit the parts of a budget or a total. Add one of those, or remove the caps.")
    for coordinate in table.actions:
        if isinstance(table.cost or table.payoff, str) and not is_name(coordinate):
            raise InputError(f"a formula cannot refer to {coordinate!r}. Use letters, digits and _, a letter first.")
    if not listed:
        return Player(name, table.actions, table.cost, table.payoff)
    return Player(name, _action_set(table), table.cost, table.payoff, table.actions)


def _action_set(table: PlayerTable) -> ActionSet:
    if table.set:
        return table.set
    if table.ball is not None:
        return build(Ball, table.ball)
    size, caps = len(table.actions), table.caps
    if isinstance(caps, Mapping):
        with at("caps"):
            check_known("action", caps, table.actions)
        caps = [caps.get(name, table.budget if table.total is None else table.total) for name in table.actions]
    return Budget(size, table.budget, caps) if table.total is None else Simplex(size, table.total, caps)


def _table(section: _Table, folder: Path) -> FiniteGame:
    if section.file is None and section.kind is None and section.payoffs is not None:
        return FiniteGame(
            section.payoffs,
            section.players,
            section.actions,
            section.title,
            quantities=section.quantities,
            error=section.error,
        )
    if section.file is None or section.model_fields_set - {"file", "kind", "error", "quantities"}:
        raise InputError("give a file with optional kind, error and quantities, or payoffs with players and actions.")
    from cajole.files.game_file import read_game_file

    game = read_game_file(folder / section.file, section.kind)
    if section.error is None and section.quantities is None:
        return game
    error = game.error if section.error is None else section.error
    return replace(game, error=error, quantities={**game.quantities, **(section.quantities or {})})
