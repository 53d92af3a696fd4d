"""Finite games: correlated equilibria, Nash enumeration, verdicts, certificates and files."""

import re
import tempfile
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from harness import Row, seconds

import cajole

timed = partial(seconds, clock=time.process_time)


def random_game(*shape):
    return cajole.FiniteGame(np.random.default_rng(shape).random((len(shape), *shape)))


def rows():
    yield from best_welfare()
    yield from other_equilibria()
    yield from audits()
    with tempfile.TemporaryDirectory() as folder:
        yield from verdicts(Path(folder))
        yield from files(Path(folder))


def open_spiel_best_welfare(game):
    """OpenSpiel's program for the best-welfare equilibrium, with HiGHS in place of its slower default solver."""
    jpsro = import_module("open_spiel.python.algorithms.jpsro")
    gains, _ = jpsro._cce_constraints(game.payoffs, [0.0] * len(game.shape))
    welfare = game.welfare.ravel()
    play, _ = jpsro._linear(
        game.payoffs, gains, np.zeros(gains.shape[0]), solver_kwargs={"solver": "HIGHS"}, cost=welfare
    )
    return play.ravel() @ welfare


def best_welfare():
    for size, target in ((100, 20), (300, None)):
        game = random_game(size, size)

        def ours(game=game):
            return cajole.CoarseCorrelated(game).maximize(game.welfare).value

        peer = None
        if target and find_spec("open_spiel") and find_spec("cvxpy"):
            assert abs(open_spiel_best_welfare(game) - ours()) < 1e-6
            peer = timed(partial(open_spiel_best_welfare, game), 1)
        yield Row(
            f"best-welfare CCE, {size}x{size}", timed(ours), "s", "OpenSpiel + HiGHS" if peer else "", peer, target
        )


def other_equilibria():
    def worst(kind, game):
        return timed(lambda: kind(game).minimize(game.welfare), 1)

    # The worst equilibria mix far more profiles than the best, which makes them the hard case.
    for size in (100, 300):
        yield Row(f"worst-welfare CCE, {size}x{size}", worst(cajole.CoarseCorrelated, random_game(size, size)), "s")
    yield Row("worst-welfare CE, 20x20", worst(cajole.Correlated, random_game(20, 20)), "s")
    for size in (8, 12):
        yield Row(
            f"all Nash equilibria, {size}x{size}", timed(partial(cajole.extreme_nash, random_game(size, size)), 1), "s"
        )


def audits():
    """Each has a confirmed attack, so the time includes the search for remedies."""
    for name, game in {"prisoners-dilemma": "prisoners-dilemma", "40x40": random_game(40, 40)}.items():
        audit = partial(cajole.audit, game, threat="payments", threads=1)
        yield Row(f"audit for payments, {name}", timed(audit, 2), "s")


def verdicts(folder):
    path = folder / "certificate.json"
    for shape in ((3, 3), (100, 100), (20,) * 3, (8,) * 4, (5,) * 5, (4,) * 6):
        name, game = "x".join(map(str, shape)), random_game(*shape)
        found = cajole.stability(game)
        yield Row(f"verdict, {name}", timed(partial(cajole.stability, game), 1), "s")
        write = partial(cajole.write_certificate, path=path, overwrite=True)
        yield Row(
            f"certificate, {name}: made and written", timed(lambda w=write, f=found: w(cajole.certify(f)), 1), "s"
        )
        yield Row(
            f"certificate, {name}: read and verified",
            timed(lambda: cajole.verify(cajole.read_certificate(path)), 1),
            "s",
        )


def files(folder):
    generator = np.random.default_rng(0)
    tables = {
        "integers": generator.integers(-100, 100, (2, 200, 200)),
        "4 decimals": generator.random((2, 200, 200)).round(4),
        "17 digits": generator.random((2, 200, 200)),
    }
    for kind, payoffs in tables.items():
        path = folder / f"{kind}.nfg"
        cajole.write_nfg(cajole.FiniteGame(payoffs), path)
        name, peer, target = nfg_reader()
        ours = timed(partial(cajole.read_nfg, path), 5)
        yield Row(f"read a 200x200 .nfg, {kind}", ours, "s", name, timed(partial(peer, str(path)), 5), target)
    lines = (f"r{row},c{column},{a},{b}" for (row, column), a, b in _cells(tables["4 decimals"]))
    (folder / "table.csv").write_text("\n".join(["row,column,payoff_row,payoff_column", *lines]))
    yield Row("read a 200x200 payoff table", timed(partial(cajole.read_payoff_table, folder / "table.csv")), "s")


def _cells(payoffs):
    return zip(np.ndindex(payoffs.shape[1:]), payoffs[0].flat, payoffs[1].flat, strict=True)


def nfg_reader():
    """QuantEcon's reader if the installed release has one (0.11 has not), and else a bare one of our own."""
    theory = find_spec("quantecon") and import_module("quantecon.game_theory")
    if hasattr(theory, "from_nfg"):
        return "QuantEcon", theory.from_nfg, 5
    return "unchecked split", read_unchecked, None


def read_unchecked(path):
    """Split the file with one regular expression and convert each payoff. It checks nothing."""
    tokens = re.findall(r'"[^"]*"|[{}]|[^\s{}",]+', Path(path).read_text())
    return np.array([float(token) if "." in token else int(token) for token in tokens[tokens.index('""', 4) + 1 :]])
