"""A scenario as the dictionary that its file holds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cajole.documents import settings
from cajole.games.continuous import ContinuousGame, Player
from cajole.games.sets import Ball, Box, Budget
from cajole.leaks.defences import DEFENCES
from cajole.leaks.gains import GAIN_RULES
from cajole.leaks.guard import Guard
from cajole.leaks.leak import Leak
from cajole.learners.gradient import LEARNERS
from cajole.learners.schedules import Schedule

if TYPE_CHECKING:
    from cajole.simulation.scenario import DeceptionScenario

PLAYER_SETTINGS = ("learner", "radius", "defence", "noise", "start")

_NAMED = {*LEARNERS.values(), *DEFENCES.values(), Guard, *GAIN_RULES.values()}


def document(scenario: "DeceptionScenario") -> dict[str, Any]:
    """Functions and users' own classes stay as they are, so that the scenario can be rebuilt from the result."""
    game = _game(scenario.game)
    shared: dict[str, Any] = {}
    players = set(scenario.game.names)
    for key in PLAYER_SETTINGS:
        setting = getattr(scenario, key)
        if isinstance(setting, Mapping):
            for name, value in setting.items():
                if name in players:
                    game["players"].setdefault(name, {})[key] = _written(value)
                else:
                    shared.setdefault(key, {})[name] = value
        elif setting is not None:
            shared[key] = _written(setting)
    simulation = {key: getattr(scenario, key) for key in ("rounds", "runs", "seed", "record")}
    tables = {"title": scenario.title, "simulation": simulation, "learning": shared, **game}
    return {key: table for key, table in (tables | {"leaks": list(map(_written, scenario.leaks))}).items() if table}


def _game(game: ContinuousGame) -> dict[str, Any]:
    if game.market:
        return {"market": dict(game.market), "players": {}}
    return {
        "parameters": dict(game.parameters),
        "quantities": dict(game.quantities),
        "costs": game.costs,
        "payoffs": game.payoffs,
        "players": {player.name: _player(player) for player in game.players},
    }


def _player(player: Player) -> dict[str, Any]:
    actions, names = player.actions, list(player.coordinates)
    table: dict[str, Any]
    if type(actions) is Box:
        table = {"actions": {name: [actions.lower[index], actions.upper[index]] for index, name in enumerate(names)}}
    elif type(actions) is Ball:
        table = {"actions": names, "ball": settings(actions)}
    elif type(actions) is Budget:
        table = {"actions": names, "budget": actions.total}
    else:
        table = {"actions": names, "set": actions}
    return table | ({"cost": player.cost} if player.payoff is None else {"payoff": player.payoff})


def _written(value: Any) -> Any:
    if type(value) not in (*_NAMED, Leak, Schedule):
        return value
    options = {key: _written(option) for key, option in settings(value).items()}
    if type(value) not in _NAMED:
        return options
    return {"name": value.name, **options} if options else value.name
