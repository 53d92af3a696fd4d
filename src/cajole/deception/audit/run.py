"""The audit of a continuous game: who can steer whom, whether simulation confirms it, and what stops it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cajole import progress
from cajole.deception.attacks.channel import Channel
from cajole.deception.audit.blind import simulated_survey, simulated_threat
from cajole.deception.audit.defences import TRIED, DefenceTrial, try_defence
from cajole.deception.audit.result import LARGE_GAME, DeceptionAudit
from cajole.deception.audit.threats import Survey, ring, survey, threat_of
from cajole.deception.audit.trials import Evidence, Trial, missing_theory, run_trial, settled_leaks, weigh
from cajole.deception.theory.injection import black_boxes
from cajole.engine.threads import Hardware
from cajole.equilibria.continuous.nash import require_nash
from cajole.errors import InputError
from cajole.simulation.scenario import Scenario

MOST_PLAYERS, MOST_WIDE_PLAYERS = 300, 20
"""For an audit of all pairs: if each player chooses one number, so that pairs can be screened, and if not."""
MOST_SIMULATED_LEAKS = 30
LARGE_GAME_RUNS = 24
PROBE_COUPLING = 0.5
"""At a coupling of 1, two players who read each other would play one and the same dither."""


def audit_deception(scenario: Scenario, hardware: Hardware = Hardware()) -> DeceptionAudit:
    """Judge the stated leaks or, if there are none, a perfect leak between each ordered pair of players."""
    lacking, unstarted = missing_theory(scenario), scenario.start is None
    # Whatever refuses the scenario comes before the first simulation.
    _check_size(scenario, lacking)
    scenario = scenario.pinned()
    if not lacking:
        require_nash(scenario.game)
        if scenario.runs is None and scenario.game.dimension >= LARGE_GAME:
            scenario = replace(scenario, runs=LARGE_GAME_RUNS)

    stated = run_trial(scenario, hardware)
    # All trials have one length, even if only a leak's own code puts the scenario on the slow path.
    scenario = replace(scenario, rounds=stated.simulation.rounds, runs=stated.simulation.runs)
    honest = run_trial(replace(scenario, leaks=()), hardware) if scenario.leaks else replace(stated, scenario=scenario)
    if unstarted and honest.predicted and honest.agreement() == "disagrees":
        game, nash = scenario.game, require_nash(scenario.game)
        start = {name: nash[own] for name, own in zip(game.names, game.slices, strict=True)}
        return replace(audit_deception(replace(scenario, start=start), hardware), restarted=True)
    audit = DeceptionAudit(scenario, honest, stated if scenario.leaks else None)
    if len(scenario.game.players) == 1:
        return audit if lacking else replace(audit, immunity="closed", probe=honest)
    if not lacking:
        gains = [leak.gain for leak in settled_leaks(scenario, stated.simulation)]
        return _with_theory(audit, survey(scenario, gains), hardware)

    threats, strongest = simulated_survey(scenario, honest, audit.stated, hardware)
    evidence = weigh(honest, run_trial(strongest, hardware))
    worst_case, defences = simulated_threat(honest, evidence.trial), _defend(honest, evidence, hardware)
    return replace(audit, threats=threats, worst_case=worst_case, evidence=[evidence], defences=defences)


def _check_size(scenario: Scenario, lacking: str | None) -> None:
    players = len(scenario.game.players)
    count = len(scenario.leaks) or players * (players - 1)
    if lacking and count > MOST_SIMULATED_LEAKS:
        raise InputError(
            f"{lacking}, so the audit is by simulation, which takes up to {MOST_SIMULATED_LEAKS} leaks or pairs of "
            f"players, and here are {count:,}. State the leaks to be judged."
        )
    if not scenario.leaks and players > (MOST_PLAYERS if scenario.game.dimension == players else MOST_WIDE_PLAYERS):
        raise InputError(
            f"an audit of all pairs takes up to {MOST_PLAYERS} players, or {MOST_WIDE_PLAYERS} if some choose several "
            f"numbers, and here are {players:,}. State the leaks to be judged."
        )


def _with_theory(audit: DeceptionAudit, found: Survey, hardware: Hardware) -> DeceptionAudit:
    audit, honest = replace(audit, threats=found.threats), audit.honest
    if not found.attacks:
        harmless = replace(found.threats[0], gain=0.0, benefit=0.0, realised_benefit=0.0, victim_benefit=0.0)
        probe = run_trial(_probing(audit.scenario), hardware) if found.immunity else None
        return replace(audit, worst_case=found.unpaid or harmless, immunity=found.immunity, probe=probe)

    evidence: list[Evidence] = []
    for channel, gain in _candidates(found):
        evidence.append(weigh(honest, run_trial(channel.at(gain), hardware)))
        if evidence[-1].confirmed:
            break
    defences = _defend(honest, evidence[-1] if evidence[-1].confirmed else evidence[0], hardware)
    channel, attack = found.attacks[0]
    worst_case = threat_of(channel, attack, "searched")
    return replace(audit, worst_case=worst_case, strongest=attack, evidence=evidence, defences=defences)


def _candidates(found: Survey) -> Iterator[tuple[Channel, Any]]:
    """The strongest attack; then, since learners may settle sooner under them, a milder one and the runner-up."""
    channel, attack = found.attacks[0]
    yield channel, attack.leak.gain
    for each, other in [(channel, channel.attack(attack.leak.gain / 2)), *found.attacks[1:2]]:
        if other.realised_benefit > each.negligible and not other.benefit <= 0:
            yield each, other.leak.gain


def _defend(honest: Trial, evidence: Evidence, hardware: Hardware) -> list[DefenceTrial]:
    scenario, trials = evidence.trial.scenario, []
    # A black box plays its own actions, so only what is done to the leak can defend it.
    opaque = scenario.leaks[0].victim in black_boxes(scenario)
    defences = [defence for defence in TRIED if defence.lag or not opaque]
    with progress.task("Trying defences", len(defences)) as advance:
        for defence in defences:
            trials.append(try_defence(defence, honest, evidence.trial, evidence.confirmed, hardware))
            advance(1)
    return trials


def _probing(scenario: Scenario) -> Scenario:
    """An attack on every victim at once, which learners must be seen to withstand before they are called immune."""
    probing = scenario if scenario.leaks else ring(scenario, 0.0)
    leaks_of, leaks = Counter(leak.deceiver for leak in probing.leaks), []
    for leak in probing.leaks:
        channel = Channel(scenario, leak)
        gain = PROBE_COUPLING * scenario.radii[channel.victim].max() / (scenario.radii[channel.deceiver].max() or 1.0)
        leaks.append(replace(leak, gain=min(gain, channel.limit / (4 * leaks_of[leak.deceiver]))))
    return replace(probing, leaks=leaks)
