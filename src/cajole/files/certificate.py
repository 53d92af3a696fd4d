"""Certificates as JSON. Every number is text, so that no reader rounds it."""

import hashlib
import json
import os
from typing import Any, Literal

import numpy as np

from cajole.errors import InputError, at
from cajole.files.schema import Section, validate
from cajole.files.tables import opened
from cajole.games.exact import fraction, spell, spelled
from cajole.games.finite import FiniteGame
from cajole.payments.finite.certificates import Bound, Certificate, Gain, PlayerClaims, Shortfall
from cajole.results import writing
from cajole.version import __version__

FORMAT = "cajole-certificate"
FORMAT_VERSION = 1


class _Game(Section):
    title: str
    players: list[str]
    actions: list[list[str]]
    payoffs: list[Any]


class _Bound(Section):
    value: str
    weights: list[Any]
    by_cap: bool = False


class _Player(Section):
    payments: list[Any]
    guaranteed: _Bound
    upper_bound: _Bound
    lowest_unpaid: _Bound


class _Shortfall(Section):
    shares: list[Any]
    weights: list[Any]


class _Gain(Section):
    player: int
    unpaid: list[Any]
    payments: list[Any] | None = None
    selected: list[Any] | None = None


class _File(Section):
    format: str
    format_version: int
    cajole_version: str = ""
    verdict: Literal["unstable", "unstable-for-some-learners", "stable", "unknown"]
    needs_selection: bool
    exact: bool
    cap: str | None
    game: _Game
    players: list[_Player]
    shortfall: _Shortfall | None = None
    gain: _Gain | None = None
    checksum: str | None = None


def write_certificate(certificate: Certificate, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a certificate, with a line for each top-level key."""
    game, witness = certificate.game, certificate.witness
    document: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "cajole_version": __version__,
        "verdict": certificate.verdict,
        "needs_selection": certificate.needs_selection,
        "exact": certificate.exact,
        "cap": None if certificate.cap is None else spell(certificate.cap),
        "game": {"title": game.title, "players": game.players, "actions": game.actions, "payoffs": _text(game.written)},
        "players": [
            {
                "payments": _text(player.payments),
                "guaranteed": _bound_entry(player.guaranteed),
                "upper_bound": _bound_entry(player.upper),
                "lowest_unpaid": _bound_entry(player.lowest),
            }
            for player in certificate.players
        ],
    }
    if witness:
        document[type(witness).__name__.lower()] = {name: _text(part) for name, part in vars(witness).items()}
    document["checksum"] = _checksum(document)
    lines = ",\n".join(f'"{name}": {json.dumps(entry)}' for name, entry in document.items())
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def read_certificate(path: str | os.PathLike[str]) -> Certificate:
    """The certificate in a file, not yet verified."""
    with opened(path) as file:
        text = file.read()
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not JSON: {error}.") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("this is not a certificate. Write one with `cajole audit GAME --certificate FILE`.")
        if document.get("format_version") != FORMAT_VERSION:
            raise InputError(f"this cajole reads certificates of format {FORMAT_VERSION} only. Upgrade it.")
        entries = validate(_File, document)
        return _certificate(entries, intact=entries.checksum in (None, _checksum(document)))


def _certificate(entries: _File, *, intact: bool) -> Certificate:
    with at("game"):
        named = entries.game
        game = FiniteGame(_array(named.payoffs), named.players, named.actions, named.title)
        _ = game.whole
    if len(entries.players) != len(game.shape):
        raise InputError(f"players: expected {len(game.shape)} entries, got {len(entries.players)}.")
    weights, policy = (sum(game.shape),), game.payoffs.shape
    players = []
    for number, player in enumerate(entries.players):
        with at(f"players.{number}"):
            bounds = player.guaranteed, player.upper_bound, player.lowest_unpaid
            claims = [Bound(fraction(bound.value), _array(bound.weights, weights), bound.by_cap) for bound in bounds]
            players.append(PlayerClaims(_array(player.payments, policy), *claims))
    witness: Shortfall | Gain | None = None
    if shortfall := entries.shortfall:
        with at("shortfall"):
            witness = Shortfall(_array(shortfall.shares, (len(players),)), _array(shortfall.weights, weights))
    elif gain := entries.gain:
        with at("gain"):
            payments = None if gain.payments is None else _array(gain.payments, policy)
            selected = None if gain.selected is None else _array(gain.selected, game.shape)
            witness = Gain(game.index(gain.player), _array(gain.unpaid, game.shape), payments, selected)
    with at("cap"):
        cap = None if entries.cap is None else fraction(entries.cap)
    return Certificate(game, cap, entries.verdict, entries.needs_selection, entries.exact, players, witness, intact)


def _array(entries: list[Any], shape: tuple[int, ...] | None = None) -> np.ndarray:
    array = np.array(entries, dtype=object)
    if not set(map(type, array.ravel())) <= {str, int, float} or (shape and array.shape != shape):
        raise InputError(f"expected a full table of numbers{f', of shape {shape}' if shape else ''}.")
    for entry in set(array.ravel()) if shape else ():
        fraction(entry)
    return array


def _bound_entry(bound: Bound) -> dict[str, Any]:
    return {"value": spell(bound.value), "weights": _text(bound.weights)} | ({"by_cap": True} if bound.by_cap else {})


def _text(part: Any) -> Any:
    return spelled(part).tolist() if isinstance(part, np.ndarray) else part


def _checksum(document: dict[str, Any]) -> str:
    content = {name: entry for name, entry in document.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
