"""Long simulations that survive a crash."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cajole import progress
from cajole.errors import InputError, at
from cajole.files.saved import open_result
from cajole.simulation.runs import Runs

CHECKPOINT_SECONDS = 20.0
"""The most work that a crash should lose."""

QUICKEST_SAVED = 1.0
"""A stretch that took fewer seconds is quicker to play again than to save."""
FIRST_ROUNDS = 1_000
GROWTH = 30
"""The first stretch is short, to measure the pace. Each later one is at most this many times the last."""


def checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def simulate_with_checkpoints(
    simulate: Callable[..., Runs], rounds: int, out: Path, resume: Any, *, overwrite: bool
) -> Runs:
    """Call `simulate(until=, resume=)` in stretches, saving each beside `out` and starting from what is saved there.

    A checkpoint that is damaged, or is of another simulation, is an error unless it may be overwritten.
    """
    checkpoint = checkpoint_of(out)
    if checkpoint.exists():
        try:
            with at(f"cannot go on from {checkpoint} (delete it, or use --overwrite, to start afresh)"):
                saved: Any = open_result(checkpoint)
                resume = simulate(until=min(saved.rounds, rounds), resume=saved)
        except InputError:
            if not overwrite:
                raise
            checkpoint.unlink()
    stretch, done = FIRST_ROUNDS, resume.rounds if resume else 0
    with progress.task("Simulating", rounds) as advance:
        advance(done)
        while True:
            started, until = time.perf_counter(), min(done + stretch, rounds)
            with progress.part_of(advance, until - done):
                resume = simulate(until=until, resume=resume)
            if until == rounds:
                return resume
            if not resume.resumable:
                # Its state cannot be saved, so it starts again and runs in one stretch.
                resume, done, stretch = None, 0, rounds
                continue
            seconds, done = time.perf_counter() - started, until
            if seconds >= QUICKEST_SAVED:
                resume.save(checkpoint, overwrite=True)
            # The floor keeps a slow start, such as compiling a large game, from shrinking the stretches to nothing.
            stretch = max(FIRST_ROUNDS, int(stretch * min(GROWTH, CHECKPOINT_SECONDS / seconds)))
