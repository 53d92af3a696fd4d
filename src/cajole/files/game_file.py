"""A finite game in a file, whichever its format."""

import os
from pathlib import Path

from cajole.errors import InputError
from cajole.files.tables import TABLE_SUFFIXES, is_table_file
from cajole.games.finite import FiniteGame

GAME_SUFFIXES = (".nfg", *TABLE_SUFFIXES)


def read_game_file(path: str | os.PathLike[str], kind: str | None = None) -> FiniteGame:
    """The game in a Gambit file or a payoff table, as its suffix says. `kind` is that of `read_payoff_table`."""
    if is_table_file(path):
        from cajole.files.payoff_table import read_payoff_table

        return read_payoff_table(path, kind=kind)
    if Path(path).suffix.lower() != ".nfg":
        raise InputError(
            f"{path}: unknown kind of game file. A game is a scenario (.toml), a file of payoffs "
            f"({', '.join(GAME_SUFFIXES)}), or one of those that `cajole examples` lists."
        )
    if kind is not None:
        raise InputError(f"{path}: this file gives every player's payoffs. Leave out the kind.")
    from cajole.files.nfg import read_nfg

    return read_nfg(path)
