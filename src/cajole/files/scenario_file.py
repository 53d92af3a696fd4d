"""From the contents of a scenario file to the scenario. Its keys are the fields of the classes that it builds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import StrictStr, create_model

from cajole.documents import build, build_named
from cajole.errors import at
from cajole.files.games import GameTables, PlayerTable, game_of
from cajole.files.schema import Number, Section, validate
from cajole.games.game import Game
from cajole.games.payment import Payment
from cajole.leaks.catalogue import as_defence
from cajole.leaks.gains import GAIN_RULES
from cajole.leaks.leak import Leak
from cajole.learners.catalogue import default_learner
from cajole.simulation.document import PLAYER_SETTINGS, SIMULATION_KEYS
from cajole.simulation.scenario import Scenario


def _section(name: str, keys: tuple[str, ...], base: type[Section] = Section) -> Any:
    """A table that may have each of `keys`. The scenario checks their values."""
    fields: dict[str, Any] = dict.fromkeys(keys, (Any, None))
    return create_model(name, __base__=base, **fields)


_Learning: Any = _section("Learning", PLAYER_SETTINGS)
_Player: Any = _section("Player", PLAYER_SETTINGS, PlayerTable)
_Simulation: Any = _section("Simulation", SIMULATION_KEYS)


class _File(GameTables):
    title: StrictStr = ""
    cap: Number = None
    payers: list[StrictStr] | None = None
    units: dict[str, StrictStr] | None = None
    simulation: _Simulation | None = None
    learning: _Learning | None = None
    players: dict[str, _Player] | None = None
    leaks: list[Any] | None = None
    payments: list[Any] | None = None


def from_document(document: Mapping[str, Any], folder: Path) -> Scenario:
    """The scenario that a file's contents describe. Files that it names are looked for in `folder`."""
    file = validate(_File, document)
    game = game_of(file, file.players or {}, folder)
    leaks, payments = [], []
    for number, table in enumerate(file.leaks or ()):
        with at(f"leaks.{number}"):
            leaks.append(table if isinstance(table, Leak) else _leak(table))
    for number, table in enumerate(file.payments or ()):
        with at(f"payments.{number}"):
            payments.append(build(Payment, table))
    return Scenario(
        game,
        leaks,
        **_settings(file, game),
        **_stated(file.simulation),
        title=file.title,
        payments=payments,
        parameters=(file.parameters or {}) if file.whole else {},
        cap=file.cap,
        payers=file.payers,
        units=file.units or {},
    )


def _stated(section: Section | None) -> dict[str, Any]:
    return {key: value for key, value in dict(section or {}).items() if value is not None}


def _settings(file: _File, game: Game) -> dict[str, Any]:
    """Each player setting as one value for all or, if any player has her own, by name."""
    with at("learning"):
        shared = _resolved(_stated(file.learning), game)
    own = {}
    for name, table in (file.players or {}).items():
        with at(f"players.{name}"):
            game.index(name)
            own[name] = _resolved(_stated(table), game, shared)
    settings = {}
    for key in PLAYER_SETTINGS:
        common, particular = shared.get(key), {name: table[key] for name, table in own.items() if key in table}
        if not particular:
            settings[key] = common
        elif key == "radius" and isinstance(common, Mapping):
            settings[key] = {**common, **particular}
        elif key == "learner" and isinstance(common, list):
            settings[key] = [particular.get(name, given) for name, given in zip(game.names, common, strict=False)]
        else:
            settings[key] = dict.fromkeys(game.names, common) | particular
    return settings


def _resolved(table: dict[str, Any], game: Game, shared: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The settings with no table that could be taken for one by player."""
    if isinstance(table.get("defence"), Mapping):
        table["defence"] = as_defence(table["defence"])
    if isinstance(table.get("learner"), Mapping):
        on_menu = game.finite or "grid" in {**(shared or {}), **table}
        table["learner"] = {"name": default_learner(finite=on_menu), **table["learner"]}
    return table


def _leak(table: Any) -> Leak:
    if isinstance(table, Mapping) and isinstance(table.get("gain"), Mapping):
        table = {**table, "gain": build_named("gain", table["gain"], GAIN_RULES, "regulator")}
    return build(Leak, table)
