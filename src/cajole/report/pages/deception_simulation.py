"""The page of a simulation of bandit learners."""

import numpy as np

from cajole.auditing.honest import colludes, collusion_in_words
from cajole.auditing.units import Units, number
from cajole.report.page import Claim, Page, Section, Table
from cajole.report.pages.convergence import convergence_blocks
from cajole.report.wording import mean
from cajole.simulation.runs import Runs


def page(result: Runs) -> Page:
    late = f"rounds {result.burn_in + 1:,} to {result.rounds:,}"
    kinds = np.where(result["sign"] > 0, "cost", "payoff")
    objectives = zip(result["player"], kinds, _estimates(result.realised_objectives), strict=True)
    outcome: list[str | Table] = [Table(["player", "objective", "realised"], list(objectives), f"Means over {late}.")]
    if len(result["measure"]):
        quantities = zip(result["measure"], _estimates(result.realised_quantities), strict=True)
        outcome.append(Table(["quantity", "realised"], list(quantities)))
    if collusion := result.collusion:
        words = collusion_in_words(collusion, Units.of(result.known_scenario.units if result.known_scenario else {}))
        outcome.insert(0, f"The learners collude. {words}" if colludes(collusion) else words)
    spreads = map(number, result.final_actions.std(axis=0), [2] * len(result["coordinate"]))
    actions = zip(result["owner"], result["coordinate"], _estimates(result.final_actions), spreads, strict=True)
    dithers = bool(result["radius"].any())
    heading = "last iterate" if dithers else "mean action at the end"
    settled = [Table(["player", "coordinate", heading, "spread of runs"], list(actions)), *convergence_blocks(result)]
    if len(result["leak"]):
        settled.append(
            Table(["leak", "last gain"], list(zip(result["leak"], _estimates(result["gain"][:, -1]), strict=True)))
        )
    columns = {name: result[name].tolist() for name in ("player", "learner", "defence")}
    if dithers:
        columns["radius"] = list(map(radius_text, result.radii.values()))
    method: list[Claim | Table] = [
        Claim(
            "estimated",
            f"Figures are means ± standard errors over {result.runs:,} run(s) of {result.rounds:,} rounds, "
            f"seed {result.attributes['seed']}. They describe these rounds, which may end short of the rest point.",
        ),
        Table(list(columns), list(zip(*columns.values(), strict=True))),
    ]
    if result.slow_path:
        method.append(Claim("estimated", f"This took the slow path, round by round, because {result.slow_path}."))
    sections = [
        Section("outcome", "What the players get", outcome),
        Section("evidence", "Where the learners ended", settled),
        Section("assumptions", "How it was simulated", method),
    ]
    return Page(
        f"Simulation: {result.attributes['title'] or 'a continuous game'}",
        sections,
        scenario=result.attributes["scenario"],
    )


def radius_text(radius: float | dict[str, float]) -> str:
    """A player's one radius, or that of each of her coordinates."""
    if isinstance(radius, dict):
        return ", ".join(f"{coordinate} {number(value, 4)}" for coordinate, value in radius.items())
    return number(radius, 4)


def _estimates(samples: np.ndarray) -> list[str]:
    return list(map(mean, samples.T))
