"""What a simulation's page says of learners that converge to strategies, as Q-learners do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cajole.auditing.units import number
from cajole.report.page import Table
from cajole.report.wording import mean

if TYPE_CHECKING:
    from cajole.simulation.runs import Runs

MOST_CYCLES_LISTED, MOST_STEPS_LISTED = 5, 4


def convergence_blocks(result: Runs) -> Iterator[str | Table]:
    """How many runs converged, and their limit cycles. Learners that cannot tell give nothing."""
    if not (convergence := result.convergence):
        return
    if convergence["round"] is None:
        yield f"No run converged: strategies were still changing after {result.rounds:,} rounds. Play more rounds."
    else:
        rounds = result["converged_at"][np.isfinite(result["converged_at"])]
        yield f"{len(rounds):,} of {result.runs:,} runs converged, on average in round {rounds.mean():,.0f}."
    if "cycle" not in result.variables:
        return
    counts = Counter(map(_cycle_in_words, result["cycle"], result["cycle_length"]))
    rows = [[cycle, f"{count / result.runs:.0%}"] for cycle, count in counts.most_common(MOST_CYCLES_LISTED)]
    caption = f"The final strategies end in one profile in {np.mean(result['cycle_length'] == 1):.0%} of runs"
    caption += ", and in a longer cycle in the rest." if (result["cycle_length"] > 1).any() else "."
    if "cycle_objective" in result.variables:
        pairs = zip(result["player"], result["cycle_objective"].T, strict=True)
        caption += f" There {', '.join(f'{name} gets {mean(objectives)}' for name, objectives in pairs)}."
    yield Table([f"commonest limit cycles ({', '.join(result['coordinate'])})", "runs"], rows, caption)


def _cycle_in_words(profiles: np.ndarray, length: int) -> str:
    """A cycle starts at its lowest profile, so that runs which entered it at different steps count as one."""
    steps = profiles[:length].tolist()
    first = steps.index(min(steps))
    listed = [f"({', '.join(number(value, 4) for value in step)})" for step in steps[first:] + steps[:first]]
    return " → ".join(listed if length <= MOST_STEPS_LISTED else [*listed[:MOST_STEPS_LISTED], f"... ({length} steps)"])
