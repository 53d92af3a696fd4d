"""A scenario as the dictionary that its file holds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cajole.documents import written
from cajole.games.payment import Payment, Transfer

if TYPE_CHECKING:
    from cajole.simulation.scenario import Scenario

PLAYER_SETTINGS = ("learner", "radius", "defence", "noise", "start", "grid", "every")
"""What a file may state under `[learning]` for all, and under each player for her."""
SIMULATION_KEYS = ("rounds", "runs", "seed", "record")


def document(scenario: "Scenario", **changes: Any) -> dict[str, Any]:
    """Functions and users' own classes stay as they are, so that the scenario can be rebuilt from the result."""
    stated = {key: getattr(scenario, key) for key in ("title", *SIMULATION_KEYS)} | changes
    game = scenario.game.document()
    players = {name: dict(table) for name, table in game.get("players", {}).items()}
    shared = _place_settings(scenario, players)
    tables = {
        "title": stated["title"],
        "payers": scenario.payers and list(scenario.payers),
        "units": dict(scenario.units),
        "simulation": {key: stated[key] for key in SIMULATION_KEYS if stated[key] is not None},
        "learning": shared,
        **game,
        "parameters": {**game.get("parameters", {}), **scenario.parameters},
        "players": players,
        **attack_document(scenario),
    }
    kept = {key: table for key, table in tables.items() if table}
    return kept if scenario.cap is None else {"cap": scenario.cap, **kept}


def attack_document(scenario: "Scenario") -> dict[str, Any]:
    payments = map(_payment, scenario.payments, scenario.transfers)
    return {"leaks": list(map(written, scenario.leaks)), "payments": list(payments)}


def _place_settings(scenario: "Scenario", players: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Put each player's own settings in her table, and return those that all share."""
    names, shared = scenario.game.names, dict[str, Any]()
    for key in PLAYER_SETTINGS:
        setting = _learner(scenario) if key == "learner" else getattr(scenario, key)
        if isinstance(setting, Mapping):
            for name, value in setting.items():
                if name not in names:
                    shared.setdefault(key, {})[name] = value
                elif value is not None:
                    players.setdefault(name, {})[key] = written(value)
        elif setting is not None:
            shared[key] = written(setting)
    return shared


def _learner(scenario: "Scenario") -> Any:
    """The one learner of all, or each one's. A game of menus states them even if they are the default, as a list."""
    learners, given = scenario.learners, scenario.learner
    if scenario.game.finite:
        alike = all(written(learner) == written(learners[0]) for learner in learners)
        return learners[0] if alike else list(learners)
    if isinstance(given, list | tuple):
        return list(learners)
    if isinstance(given, Mapping) and given.keys() <= set(scenario.game.names):
        return {name: learners[scenario.game.index(name)] for name in given if given[name] is not None}
    return None if given is None else learners[0]


def _payment(payment: Payment, transfer: Transfer) -> dict[str, Any]:
    payer = payment.payer if isinstance(payment.payer, str) else transfer.payer + 1
    payee = payment.payee if isinstance(payment.payee, str) else transfer.payee + 1
    amount = payment.amount if isinstance(payment.amount, str) else transfer.amount
    return {"payer": payer, "payee": payee, "amount": written(amount)}
