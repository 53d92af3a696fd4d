"""What the no-regret learners of release 0.1.0 had learned, read from the memory that it saved.

A learner was a header and then rows over her actions, padded to a width. A run was its totals and then its learners,
one for each value of each player. Every entry took 8 bytes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cajole.engine.tables import Table
from cajole.games.game import State
from cajole.learners.no_regret import LEAST_WEIGHT, FiniteLearner
from cajole.simulation.agent_state import Progress

_INTEGERS = "width actions key rounds action horizon expiry patience points_left spares_left live"
_FLOATS = "lazy_rounds first_step spread highest earned wins spent leader ceiling total"
_HEADER = np.dtype([(name, "<i8") for name in _INTEGERS.split()] + [(name, "<f8") for name in _FLOATS.split()])
_HEADER_ENTRIES = 144
_PADDED_TO = 8
# Hedge had the rows up to `_OWN`, the other rules that one too, and swap-regret all, with a row of regrets an action.
_SCORES, _FIXED, _SLOPE, _FINE, _COARSE, _PLAYED, _, _WEIGHTS, _OWN = range(9)
_CHANCES, _OUTFLOWS, _NET_INFLOWS, _REGRETS = range(9, 13)


class Learned(NamedTuple):
    """One learner in one run.

    Attributes:
        rounds: How many rounds she had played.
        state: Her state under today's rule.
        regrets: For each action, what it would have earned beyond her own play.
        played: How often she had played each action.
        wins: Her wins in an auction.
        spent: The prices that she had paid for those.
    """

    rounds: int
    state: State
    regrets: np.ndarray
    played: np.ndarray
    wins: float
    spent: float


def released_learners(memory: np.ndarray, totals: int, learners: Sequence[tuple[str, int, float]]) -> list[Learned]:
    """The learners in the `memory` of one run, which begins with so many `totals`.

    `learners` has the rule's name, the number of actions and the value for each. Raises ValueError if they do not fit.
    """
    found, start = [], _width(totals)
    for name, actions, value in learners:
        rows = {"hedge": _OWN, "swap-regret": _REGRETS + actions}.get(name, _OWN + 1)
        stop = start + _HEADER_ENTRIES + rows * _width(actions)
        found.append(_learned(memory[start:stop], name, actions, value))
        start = stop
    if start != len(memory):
        raise ValueError("the memory has another size")
    return found


class ReleasedAgent(NamedTuple):
    """A `FiniteAgent`: the `arguments` that make it, what it had `learned`, and its latest `action`."""

    arguments: dict[str, Any]
    learned: Learned
    asked: bool
    action: int

    def progress(self, blank: Progress) -> Progress:
        """Its progress in today's terms, given that of an agent which has not played."""
        seat = {**blank.memory["seat"], "learner": self.learned.state}
        memory = {**blank.memory, "seat": seat, "dither": self.action, "direction": self.action}
        return Progress(self.learned.rounds, self.asked, memory, blank.stream)


def released_agent(state: Mapping[str, Any]) -> ReleasedAgent:
    """The agent that wrote `state`. Raises LookupError, TypeError or ValueError if that is damaged."""
    memory, learner = np.frombuffer(bytes.fromhex(state["memory"]), "<f8"), FiniteLearner(**state["learner"])
    learned, header = _learned(memory, learner.name, state["actions"], 0.0), _header(memory)
    if state["format_version"] != 1 or not 0 <= header["action"] < state["actions"]:
        raise ValueError("the format or the action is unknown")
    arguments = {
        "actions": state["actions"],
        "learner": learner.settings(),
        "spread": float(header["spread"]),
        "highest": float(header["highest"]),
        "rounds": int(header["horizon"]) or None,
        "seed": int(header["key"]) % 2**63 if state["seeded"] else None,
    }
    return ReleasedAgent(arguments, learned, bool(state["asked"]), int(header["action"]))


def _width(entries: int) -> int:
    return _PADDED_TO * (entries // _PADDED_TO + 1)


def _header(memory: np.ndarray) -> Any:
    return np.frombuffer(memory[: _HEADER.itemsize // 8].tobytes(), _HEADER)[0]


def _learned(memory: np.ndarray, name: str, actions: int, value: float) -> Learned:
    header = _header(memory)
    if (header["width"], header["actions"]) != (_width(actions), actions) or header["rounds"] < 0:
        raise ValueError("the learner has another size")
    padded = memory[_HEADER_ENTRIES:].reshape(-1, _width(actions))
    rows = padded[:, :actions]
    # In a simulation, Hedge kept the sale and the payoffs that her rivals could not move apart from her scores.
    wins_by_action = rows[_FINE] + padded[_COARSE].repeat(_PADDED_TO)[:actions]
    scores = rows[_SCORES] + header["lazy_rounds"] * rows[_FIXED] + rows[_SLOPE] * wins_by_action
    earned = header["earned"]
    if header["lazy_rounds"]:
        earned += header["wins"] * value - header["spent"] + rows[_PLAYED] @ rows[_FIXED]
    if not (np.isfinite(rows).all() and math.isfinite(earned)):
        raise ValueError("a number is undefined")
    state = _state(name, header, rows, scores, earned)
    return Learned(int(header["rounds"]), state, scores - earned, rows[_PLAYED], header["wins"], header["spent"])


def _state(name: str, header: Any, rows: np.ndarray, scores: np.ndarray, earned: float) -> State:
    match name:
        case "expected-hedge":
            return {"scores": rows[_OWN]}
        case "optimistic-hedge":
            return {"scores": scores, "forecast": rows[_OWN]}
        case "linear-weights":
            return {"weights": np.maximum(np.exp(rows[_OWN] - rows[_OWN].max()), LEAST_WEIGHT)}
        case "exp3":
            # The weights were kept as running sums. The chance matters only if an action is waiting for its payoff.
            weight = np.diff(rows[_WEIGHTS], prepend=0.0)[header["action"]]
            chance = weight / header["total"] if 0 < weight <= header["total"] else 1.0
            return {"scores": rows[_OWN], "highest": header["highest"], "chance": chance}
        case "regret-matching":
            return {"regrets": scores - earned}
        case "regret-matching-plus":
            return {"regrets": rows[_OWN]}
        case "swap-regret":
            chances = rows[_CHANCES] if rows[_CHANCES].any() else np.full(len(scores), 1 / len(scores))
            flows = {"inflows": rows[_NET_INFLOWS] + chances * rows[_OUTFLOWS], "outflow_rates": rows[_OUTFLOWS]}
            return {"regrets": Table(rows[_REGRETS:]), "chances": chances, **flows}
    return {"scores": scores}
