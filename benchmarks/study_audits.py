"""Audits ordinary games and checks them by brute force: `python benchmarks/study_audits.py [GAMES [EVERY [FIRST]]]`.

Every `EVERY`-th game is also audited with a coordinate rescaled, and with a slack bound widened 1,000-fold.
If an attack then goes past the old bound, that bound did bind, and the game is counted apart.
"""

import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import cajole

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from ordinary_audits import equilibrium_faults, faults_of, figures_of, furthest_play, largest_change, variants_of
from ordinary_games import ordinary_game

TOLERANCE = 0.05


def study(seed: int, *, varied: bool) -> list[str]:
    """The verdict on one game, and then all that is of note."""
    ordinary = ordinary_game(seed)
    audit = cajole.audit(ordinary.scenario(), threat="deception", threads=1)
    str(audit), audit.to_json()
    notes = [audit.verdict, *equilibrium_faults(ordinary), *faults_of(ordinary, audit)]
    if notes != ["exploitable"]:
        print(seed, ordinary.kind, ordinary.owners, ordinary.features, notes, audit.reason, flush=True)
    for name, variant in variants_of(ordinary, audit, seed).items() if varied else ():
        other = cajole.audit(variant.scenario(), threat="deception", threads=1)
        if (furthest_play(variant, other) > ordinary.upper * (1 + TOLERANCE)).any():
            notes.append(f"{name}, and an attack used the room")
            continue
        notes.append(name)
        if largest_change(audit, other) > TOLERANCE:
            moved = "the headline" if largest_change(audit, other, headline=True) > TOLERANCE else "a lesser figure"
            notes.append(f"{name}, and {moved if audit.verdict == other.verdict else 'the verdict'} moved")
            print(seed, ordinary.kind, ordinary.features, notes[-1], figures_of(audit), figures_of(other), flush=True)
    return notes


def main(games: int = 500, every: int = 1, first: int = 0) -> None:
    counts = Counter[str]()
    for seed in range(first, first + games):
        try:
            counts.update(study(seed, varied=seed % every == 0))
        except Exception:
            counts["traceback"] += 1
            print(seed, traceback.format_exc(), flush=True)
        if (seed + 1) % 20 == 0 or seed + 1 == first + games:
            print(f"after {seed + 1 - first} games:", dict(counts), f"{time.process_time():.0f} CPU-s", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
