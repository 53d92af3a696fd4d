"""Gambit's .nfg files, in both the payoff and the outcome form. No digit is lost in reading or writing."""

import contextlib
import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import NoReturn

import numpy as np

from cajole.errors import InputError, at
from cajole.files.text import opened
from cajole.games.exact import SAFE_DIGITS, fraction, spelled
from cajole.games.finite import MOST_PLAYERS, FiniteGame, HasTable, as_table, check_shape, distinct_names
from cajole.results import writing

PAYOFFS_AT_ONCE = 100_000
FULL_LABELS = "Labels in full: "
"""Opens a comment that keeps the labels which Gambit could take only in ASCII."""

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_WORD = r'[^\s{}",]++'
_TOKEN = re.compile(rf"[\s,]*+({_STRING}|{_WORD}|.|$)", re.DOTALL)
_DECIMALS = re.compile(rb"\s*+(?:[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?+\d++)?+(?:\s++|$))*+")
_LONG_EXPONENT = re.compile(rb"e[-+]?[0-9]{3}")
_PLAIN = bytes.maketrans(b",\t\r\nE", b"    e")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def read_nfg(path: str | os.PathLike[str]) -> FiniteGame:
    """The game in a Gambit .nfg file, with exact payoffs.

    Args:
        path: The file.

    Returns:
        The game, with the file's title, players and actions.

    Raises:
        InputError: With the line, and what was expected there.
    """
    with opened(path) as file:
        return parse_nfg(file.read())


def parse_nfg(text: str) -> FiniteGame:
    """The game in the text of a .nfg file."""
    scanner = _Scanner(text)
    scanner.expect("NFG", what="'NFG 1 R', which opens a strategic-form file")
    scanner.expect("1", what="the version, 1")
    scanner.expect("R", "D", what="R or D")
    title = scanner.string("the title")
    players = scanner.strings("a player's name")
    shape, actions = _strategies(scanner, len(players))
    if scanner.token.startswith('"'):
        comment = scanner.string("a comment")
        if actions and comment.startswith(FULL_LABELS):
            players, *actions = _restored([players, *actions], comment.removeprefix(FULL_LABELS))
    if scanner.token == "{":
        outcomes = _outcomes(scanner, len(players))
        payoffs = outcomes[_outcome_numbers(scanner, math.prod(shape), len(outcomes) - 1)]
    else:
        payoffs = _payoffs(scanner, len(players) * math.prod(shape))
    return FiniteGame(payoffs.reshape(*shape[::-1], len(players)).T, players, actions, title)


def write_nfg(game: HasTable, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a game as a .nfg file.

    Gambit takes labels only in ASCII and with single spaces inside, so others are changed, and kept distinct. The
    file's comment holds their other letters, which `read_nfg` puts back.

    Args:
        game: A finite game, or another game or a scenario that has a payoff table. No digit of its payoffs is lost.
        path: The file.
        overwrite: Whether to replace a file that exists.
    """
    text = format_nfg(as_table(game))
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8")


def format_nfg(game: FiniteGame) -> str:
    """The text of the .nfg file of `game`, with a line for each profile."""
    full = [_tidied(labels) for labels in (game.players, *game.actions)]
    plain = list(map(_in_ascii, full))
    comment = "" if plain == full else FULL_LABELS + json.dumps(full)
    players, actions = _braced(plain[0]), "\n".join(map(_braced, plain[1:]))
    profiles = game.written.T.reshape(-1, len(game.players))
    parts = np.array_split(profiles, 1 + profiles.size // PAYOFFS_AT_ONCE)
    payoffs = "\n".join(" ".join(line) for part in parts for line in spelled(part).tolist()).replace("+", "")
    return f"NFG 1 R {_quoted(game.title)} {players}\n\n{{ {actions}\n}}\n{_quoted(comment)}\n\n{payoffs}\n"


class _Scanner:
    """Reads a text token by token. `token` is the next one, which begins at `start`; it is empty at the end."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.move_to(0)

    def move_to(self, position: int) -> None:
        match = _TOKEN.match(self.text, position)
        assert match is not None
        self.token, self.start = match[1], match.start(1)

    def take(self) -> str:
        token = self.token
        self.move_to(self.start + len(token))
        return token

    @property
    def place(self) -> str:
        line = self.text.count("\n", 0, self.start if self.token else len(self.text.rstrip())) + 1
        return f"line {line}"

    def fail(self, what: str) -> NoReturn:
        found = {"": "the end of the file", '"': "a quote that is never closed"}.get(self.token, repr(self.token[:30]))
        raise InputError(f"{self.place}: expected {what}, found {found}.")

    def expect(self, *tokens: str, what: str) -> None:
        if self.token.upper() not in tokens:
            self.fail(what)
        self.take()

    def string(self, what: str) -> str:
        if len(self.token) < 2 or self.token[0] != '"':
            self.fail(f"{what} in quotes")
        text = self.take()[1:-1]
        return re.sub(r'\\(["\\])', r"\1", text) if "\\" in text else text

    def strings(self, what: str) -> list[str]:
        self.expect("{", what=f"'{{' and then {what}")
        strings = [self.string(what)]
        while self.token != "}":
            strings.append(self.string(f"'}}' or {what}"))
        self.take()
        return strings

    def count(self, what: str, least: int, most: float) -> int:
        if not (re.fullmatch(r"\+?[0-9]{1,30}", self.token) and least <= int(self.token) <= most):
            self.fail(what)
        return int(self.take())

    def number(self, what: str) -> str:
        if self.token[:1] in '{}"':
            self.fail(what)
        try:
            fraction(self.token)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None
        return self.take()


def _strategies(scanner: _Scanner, players: int) -> tuple[list[int], list[list[str]] | None]:
    if players > MOST_PLAYERS:
        raise InputError(f"{scanner.place}: {players:,} players are past the limit of {MOST_PLAYERS}.")
    scanner.expect("{", what="'{' and then the players' actions")
    actions = None
    if scanner.token == "{":
        actions = [scanner.strings(f"an action of player {player + 1}") for player in range(players)]
        shape = list(map(len, actions))
    else:
        shape = [scanner.count(f"how many actions player {player + 1} has", 1, math.inf) for player in range(players)]
    with at(scanner.place):
        check_shape(shape)
    scanner.expect("}", what=f"'}}' after the actions of the {players} players")
    return shape, actions


# Each part of the body is read at once. Where that fails it is read token by token, which finds the line at fault.


def _payoffs(scanner: _Scanner, count: int) -> np.ndarray:
    payoffs = _numbers(scanner.text[scanner.start :], count)
    if payoffs is None:
        payoffs = np.array([scanner.number(f"payoff {k + 1:,} of {count:,}") for k in range(count)], dtype=object)
        scanner.expect("", what=f"the end of the file after {count:,} payoffs")
    return payoffs


def _outcomes(scanner: _Scanner, players: int) -> np.ndarray:
    """A row of payoffs for each outcome, after one of zeros for outcome 0."""
    scanner.take()
    end = scanner.text.rfind("}")
    outcome = re.compile(rf"[\s,]*+(?:\{{\s*+{_STRING}((?:[\s,]*+{_WORD}){{{players}}})[\s,]*+\}}|.+)", re.DOTALL)
    found = outcome.findall(scanner.text[scanner.start : end].rstrip()) if end >= scanner.start else [""]
    payoffs = _numbers(" ".join(["0 " * players, *found]), players * (len(found) + 1))
    if payoffs is None:
        payoffs = np.array(["0"] * players + list(_each_outcome(scanner, players)), dtype=object)
    else:
        scanner.move_to(end)
    scanner.expect("}", what="'{' to open an outcome or '}' to close the outcomes")
    return payoffs.reshape(-1, players)


def _each_outcome(scanner: _Scanner, players: int) -> Iterator[str]:
    while scanner.token == "{":
        scanner.take()
        scanner.string("an outcome's name")
        for player in range(players):
            yield scanner.number(f"the payoff of player {player + 1}")
        scanner.expect("}", what=f"'}}' after an outcome's {players} payoffs")


def _outcome_numbers(scanner: _Scanner, count: int, outcomes: int) -> np.ndarray:
    rest = scanner.text[scanner.start :]
    numbers = None if re.search(r"[^0-9\s]", rest) else _numbers(rest, count)
    if numbers is None or numbers.dtype == object or numbers.max() > outcomes:
        what = f"an outcome number from 0 to {outcomes:,} for each of {count:,} profiles"
        numbers = np.array([scanner.count(what, 0, outcomes) for _ in range(count)])
        scanner.expect("", what=f"the end of the file after {count:,} outcome numbers")
    return numbers.astype(int)


def _numbers(text: str, count: int) -> np.ndarray | None:
    """`count` integers and decimals, as floats if those lose nothing and else as text. None for anything else."""
    data = text.encode(errors="replace").translate(_PLAIN)
    # Scans of bytes are far quicker than a pattern. `marks` is all that is no part of an integer. In `digits` every
    # digit is a 0 and points are gone, so a run of zeros shows how many digits a number has.
    marks, digits = data.translate(None, b"0123456789+- "), data.translate(_ZEROS, b".")
    if marks.strip(b".e") or b"0" not in digits or (b"e" in marks and _LONG_EXPONENT.search(data)):
        return None
    try:
        if b"0" * (SAFE_DIGITS + 1) not in digits:
            numbers = np.loadtxt([data], dtype=float if marks else np.int64, comments=None, ndmin=1)
        elif b"0" * 100 not in digits and _DECIMALS.fullmatch(data):
            numbers = np.array(data.decode().split(), dtype=object)
        else:
            return None
    except ValueError:
        return None
    return numbers if len(numbers) == count else None


def _tidied(labels: Iterable[str]) -> list[str]:
    """With single spaces in place of all that does not print, and with none at the ends."""
    printed = ("".join(letter if letter.isprintable() else " " for letter in label) for label in labels)
    return list(distinct_names((" ".join(label.split()) for label in printed), ""))


def _in_ascii(labels: Iterable[str]) -> list[str]:
    """Without accents, and with the numbers of letters that ASCII lacks altogether."""
    bare = ("".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", label))) for label in labels)
    return _tidied(label.encode("ascii", "xmlcharrefreplace").decode() for label in bare)


def _restored(labels: list[list[str]], comment: str) -> list[list[str]]:
    """The labels that a comment keeps, unless the file has been edited since."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        full = json.loads(comment)
        if list(map(_in_ascii, full)) == labels:
            return full
    return labels


def _quoted(text: str) -> str:
    return '"' + re.sub(r'"|\\(?=["\\]|\Z)', r"\\\g<0>", text) + '"'


def _braced(strings: Iterable[str]) -> str:
    return f"{{ {' '.join(map(_quoted, strings))} }}"
