"""Scenario files of continuous games."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import StrictBool, StrictStr

from cajole.errors import InputError, at, choose, unknown
from cajole.files.schema import Number, Section, SimulationSection, validate
from cajole.games.continuous import ContinuousGame, Player
from cajole.games.formula import is_name
from cajole.games.sets import ActionSet, Ball, Budget
from cajole.leaks.gains import GAIN_RULES
from cajole.leaks.leak import Leak
from cajole.learners.gradient import LEARNERS
from cajole.learners.schedules import Schedule
from cajole.simulation.document import PLAYER_SETTINGS
from cajole.simulation.scenario import NAMED_DEFENCES, DeceptionScenario


class _Learning(Section):
    learner: Any = None
    radius: Any = None
    defence: Any = None
    noise: Number = None
    start: Any = None


class _Player(_Learning):
    actions: Any = None
    ball: dict[str, Any] | None = None
    budget: Number = None
    set: ActionSet | None = None
    cost: Any = None
    payoff: Any = None


class _Leak(Section):
    deceiver: StrictStr
    victim: StrictStr
    gain: Any
    probability: Number = 1.0
    matrix: Any = None
    distortion: Number = 0.0
    noise: Number = 0.0
    bias: Any = 0.0
    echo: Number = 0.0
    source: StrictStr = "dither"
    shared: StrictBool = False


class _File(Section):
    title: StrictStr = ""
    simulation: SimulationSection | None = None
    learning: _Learning | None = None
    market: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None
    quantities: dict[str, Any] | None = None
    players: dict[str, _Player] | None = None
    leaks: list[Any] | None = None
    costs: Any = None
    payoffs: Any = None


def deception_scenario(document: Mapping[str, Any], folder: Path) -> DeceptionScenario:
    """The scenario that `document` describes. Files that it names are looked for in `folder`."""
    file = validate(_File, document)
    game = _game(file, folder)
    with at("learning"):
        shared = _settings(file.learning or _Learning())
    own: dict[str, dict[str, Any]] = {}
    for name, player in (file.players or {}).items():
        with at(f"players.{name}"):
            game.index(name)
            own[name] = _settings(player)
    settings: dict[str, Any] = {
        key: {name: own.get(name, {}).get(key, shared.get(key)) for name in game.names}
        if any(key in table for table in own.values())
        else shared.get(key)
        for key in PLAYER_SETTINGS
    }
    if isinstance(shared.get("radius"), Mapping):
        settings["radius"] = shared["radius"] | {name: own[name]["radius"] for name in own if "radius" in own[name]}
    leaks = []
    for number, table in enumerate(file.leaks or ()):
        with at(f"leaks.{number}"):
            leaks.append(table if isinstance(table, Leak) else _leak(validate(_Leak, table)))
    return DeceptionScenario(game, leaks, **settings, **dict(file.simulation or {}), title=file.title)


def _game(file: _File, folder: Path) -> ContinuousGame:
    players = file.players or {}
    if file.market is None:
        built = []
        for name, player in players.items():
            with at(f"players.{name}"):
                built.append(_player(name, player))
        return ContinuousGame(built, file.parameters or {}, file.quantities or {}, file.costs, file.payoffs)
    extra = [key for key in ("parameters", "quantities", "costs", "payoffs") if getattr(file, key)]
    extra += [
        f"players.{name}.{key}" for name in players for key in players[name].model_fields_set - {*PLAYER_SETTINGS}
    ]
    if extra:
        raise InputError(f"{extra[0]}: [market] defines the game already. Remove one of the two.")
    from cajole.files.market import market_game

    return market_game(file.market, folder)


def _player(name: str, table: _Player) -> Player:
    shapes = [key for key in ("ball", "budget", "set") if getattr(table, key) is not None]
    listed = isinstance(table.actions, list) and all(isinstance(item, str) for item in table.actions)
    if len(shapes) != listed or not (listed or isinstance(table.actions, Mapping)):
        raise InputError('write actions = { name = [lower, upper] }, or actions = ["a", "b"] with a ball or a budget.')
    for coordinate in table.actions:
        if isinstance(table.cost or table.payoff, str) and not is_name(coordinate):
            raise InputError(f"a formula cannot refer to {coordinate!r}. Use letters, digits and _, a letter first.")
    if not listed:
        return Player(name, table.actions, table.cost, table.payoff)
    actions = table.set or (
        Budget(len(table.actions), table.budget) if table.ball is None else _build(Ball, table.ball)
    )
    return Player(name, actions, table.cost, table.payoff, table.actions)


def _settings(table: _Learning) -> dict[str, Any]:
    settings = {key: value for key in PLAYER_SETTINGS if (value := getattr(table, key)) is not None}
    kinds: dict[str, Mapping[str, Any]] = {"learner": LEARNERS, "defence": NAMED_DEFENCES}
    return settings | {key: _named(key, settings[key], kinds[key]) for key in kinds if key in settings}


def _leak(table: _Leak) -> Leak:
    gain = _named("gain", table.gain, GAIN_RULES) if isinstance(table.gain, Mapping) else table.gain
    return Leak(**dict(table) | {"gain": gain})


def _named(what: str, given: Any, kinds: Mapping[str, Any]) -> Any:
    """A table such as `{ name = "mask", flip = 0.25 }` as its object. The first kind is the default."""
    if not isinstance(given, Mapping):
        return given
    with at(what):
        options = dict(given)
        kind = choose(what, str(options.pop("name", next(iter(kinds)))), kinds)
        if isinstance(options.get("step_size"), Mapping):
            with at("step_size"):
                options["step_size"] = _build(Schedule, options["step_size"])
        return _build(kind, options)


def _build(kind: Any, options: Mapping[str, Any]) -> Any:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for key in options:
        if key not in fields:
            raise unknown("key", key, fields)
    for key, field in fields.items():
        if key not in options and field.default is dataclasses.MISSING:
            raise InputError(f"the key {key!r} is missing. Add it.")
    return kind(**options)
