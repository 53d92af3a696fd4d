"""Certificates as JSON. Every number is text, so that no reader rounds it."""

import hashlib
import json
import os
from typing import Any, Literal

import numpy as np

from cajole.checks import as_count
from cajole.errors import InputError, at
from cajole.files.schema import Section, validate
from cajole.files.text import opened
from cajole.games.exact import fraction, fractions, spell, spelled
from cajole.games.finite import FiniteGame
from cajole.payments.finite.certificates import (
    AllLearnersWitness,
    Bound,
    Certificate,
    PlayerClaims,
    SomeLearnersWitness,
    Witness,
    checked_payers,
)
from cajole.results import writing
from cajole.version import __version__

FORMAT = "cajole-certificate"
FORMAT_VERSION = 2
"""Format 2 adds `payers` and the game's `error`. A certificate without them is written in format 1, for any reader."""


class _Game(Section):
    title: str
    players: list[str]
    actions: list[list[str]]
    payoffs: list[Any]
    error: list[Any] | None = None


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
    payers: list[str] | None = None
    game: _Game
    players: list[_Player]
    shortfall: _Shortfall | None = None
    gain: _Gain | None = None
    checksum: str | None = None


def write_certificate(certificate: Certificate, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Save a certificate as JSON, with a line for each top-level key.

    Args:
        certificate: From `certify` or an audit.
        path: The file to write.
        overwrite: Replace a file that is already there.

    Raises:
        InputError: If the file exists, or cannot be written.
    """
    if not isinstance(certificate, Certificate):
        raise InputError(f"expected a certificate, got {type(certificate).__name__}. cajole.certify() makes one.")
    document = _document(certificate)
    document["checksum"] = _checksum(document)
    lines = ",\n".join(f'"{name}": {json.dumps(entry)}' for name, entry in document.items())
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def read_certificate(path: str | os.PathLike[str]) -> Certificate:
    """Read a certificate that `write_certificate` or `audit --certificate` saved.

    Args:
        path: The JSON file.

    Returns:
        The certificate, which `verify` has yet to check.

    Raises:
        InputError: If the file is missing, or is not a well-formed certificate.
    """
    with opened(path) as file:
        text = file.read()
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not JSON: {error}.") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("this is not a certificate. Write one with `cajole audit GAME --certificate FILE`.")
        if document.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise InputError(f"this cajole reads certificates up to format {FORMAT_VERSION}. Upgrade it.")
        entries = validate(_File, document)
        return _certificate(entries, intact=entries.checksum in (None, _checksum(document)))


def _document(certificate: Certificate) -> dict[str, Any]:
    game, witness = certificate.game, certificate.witness
    document: dict[str, Any] = {
        "format": FORMAT,
        "format_version": 1,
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
    if certificate.payers != game.players:
        document.update(format_version=FORMAT_VERSION, payers=certificate.payers)
    if game.error is not None:
        document["format_version"] = FORMAT_VERSION
        document["game"]["error"] = _text(game.error)
    if isinstance(witness, AllLearnersWitness):
        document["shortfall"] = {"shares": _text(witness.shares), "weights": _text(witness.weights)}
    elif isinstance(witness, SomeLearnersWitness):
        document["gain"] = {
            "player": game.index(witness.player),
            "unpaid": _text(witness.unpaid),
            "payments": _text(witness.payments),
            "selected": _text(witness.selected),
        }
    return document


def _certificate(entries: _File, *, intact: bool) -> Certificate:
    with at("game"):
        game = _game(entries.game)
    if len(entries.players) != len(game.shape):
        raise InputError(f"players: expected {len(game.shape)} entries, got {len(entries.players)}.")
    players = []
    for number, player in enumerate(entries.players):
        with at(f"players.{number}"):
            bounds = [_bound(game, bound) for bound in (player.guaranteed, player.upper_bound, player.lowest_unpaid)]
            players.append(PlayerClaims(_numbers(player.payments, game.payoffs.shape), *bounds))
    with at("cap"):
        cap = None if entries.cap is None else fraction(entries.cap)
    with at("payers"):
        payers = checked_payers(game, entries.payers)
    witness = _witness(game, entries)
    return Certificate(
        game, cap, payers, entries.verdict, entries.needs_selection, entries.exact, players, witness, intact
    )


def _game(entries: _Game) -> FiniteGame:
    payoffs = _table(entries.payoffs)
    error = None if entries.error is None else fractions(_numbers(entries.error, payoffs.shape))
    game = FiniteGame(payoffs, entries.players, entries.actions, entries.title, error=error)
    # Reading the payoffs exactly now puts the name of the file before any fault in them.
    _ = game.integer_payoffs
    return game


def _bound(game: FiniteGame, entries: _Bound) -> Bound:
    return Bound(fraction(entries.value), _numbers(entries.weights, (sum(game.shape),)), entries.by_cap)


def _witness(game: FiniteGame, entries: _File) -> Witness | None:
    if shortfall := entries.shortfall:
        with at("shortfall"):
            shares = _numbers(shortfall.shares, (len(game.players),))
            return AllLearnersWitness(shares, _numbers(shortfall.weights, (sum(game.shape),)))
    if gain := entries.gain:
        with at("gain"):
            player = game.players[as_count(gain.player, "player", 0, len(game.players) - 1)]
            payments = None if gain.payments is None else _numbers(gain.payments, game.payoffs.shape)
            selected = None if gain.selected is None else _numbers(gain.selected, game.shape)
            return SomeLearnersWitness(player, _numbers(gain.unpaid, game.shape), payments, selected)
    return None


def _table(entries: list[Any]) -> np.ndarray:
    """Nested lists of text or numbers, as an array."""
    array = np.array(entries, dtype=object)
    if not set(map(type, array.ravel())) <= {str, int, float}:
        raise InputError("expected a full table of numbers.")
    return array


def _numbers(entries: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    """A table of this shape, each of whose entries reads as a number."""
    array = _table(entries)
    if array.shape != shape:
        raise InputError(f"expected a full table of numbers, of shape {shape}.")
    for entry in set(array.ravel()):
        fraction(entry)
    return array


def _bound_entry(bound: Bound) -> dict[str, Any]:
    entry: dict[str, Any] = {"value": spell(bound.value), "weights": _text(bound.weights)}
    if bound.by_cap:
        entry["by_cap"] = True
    return entry


def _text(numbers: np.ndarray | None) -> Any:
    return None if numbers is None else spelled(numbers).tolist()


def _checksum(document: dict[str, Any]) -> str:
    content = {name: entry for name, entry in document.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
