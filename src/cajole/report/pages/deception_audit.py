"""The page of a continuous game's audit: the verdict, the money, and who can steer whom."""

from collections import Counter
from typing import Any

import numpy as np

from cajole.deception.audit.result import DeceptionAudit
from cajole.deception.audit.threats import Threat
from cajole.deception.theory.injection import black_boxes
from cajole.equilibria.continuous.nash import model_of
from cajole.leaks.guard import Guard
from cajole.report.page import Claim, Page, Section, Table, Verdict, number
from cajole.report.pages.deception_audit_evidence import assumptions, defences, evidence, gain_text, listed

COLUMNS = {"nash": "honest", "stated": "as stated", "worst_case": "worst case", "joint_optimum": "cartel"}
MOST_ACTIONS_SHOWN = 12
CLOSED = (
    "Every leak is closed: the victim's objective does not depend on the deceiver, or nothing that reaches the "
    "deceiver is correlated with the test that the victim plays."
)
GUARDED = (
    "Every leak is closed in the long run. A guard closes one when its alarm rings, which any steering causes in the "
    "end. Until then the victim can be steered, and the slighter the gain, the longer that lasts."
)
STUCK = (
    "Nash stays an equilibrium under every feasible gain, scalar or matrix: there the victim is indifferent to what "
    "the leak can add, or held at a bound more firmly than any gain can pull."
)


def page(audit: DeceptionAudit) -> Page:
    market = audit.scenario.game.market
    untitled = f"a {market['name']} market" if market else "a continuous game"
    sections = [_outcome(audit), _steering(audit), evidence(audit), defences(audit), assumptions(audit)]
    return Page(
        f"Deception audit: {audit.scenario.title or untitled}",
        [section for section in sections if section.blocks],
        _verdict(audit),
        audit.scenario.toml(),
    )


def _verdict(audit: DeceptionAudit) -> Verdict:
    worst, more = audit.worst_case, "More rounds, or a less noisy learner, may settle it."
    scope = "through the stated leaks" if audit.scenario.leaks else "even with a perfect leak"
    if not audit.threats:
        return Verdict(
            audit.verdict,
            "There is one player, and so nobody to deceive her.",
            "safe" if audit.verdict == "immune" else "caution",
        )
    if audit.verdict == "immune":
        local = "" if audit.immunity == "closed" else " That rests on a search."
        sentence = f"No feasible gain moves the equilibrium {scope}, and the learners withstood an attack.{local}"
        return Verdict("immune", sentence, "safe")
    cure = f"{_cure(audit.recommended)} stops it." if audit.recommended else "No defence was seen to stop it."
    if worst and audit.verdict == "exploitable":
        local = " The guarantee is local." * any(not found.holds for found in audit.monotonicity.values())
        confirmed = "it" if audit.evidence[0].confirmed else "only a milder attack"
        return Verdict(
            "exploitable", f"{_attack(audit, worst)} Simulation confirms {confirmed}. {cure}{local}", "danger"
        )
    if audit.immunity:
        sentence = f"In theory no gain moves the equilibrium, but the simulation does not confirm it. {more}"
    elif worst and audit.off_equilibrium:
        sentence = (
            f"No gain was found that helps a deceiver at the equilibrium. But one so large that it crowds "
            f"{worst.deceiver} off her own best action lets her steer {worst.victim}, and gain "
            f"{number(worst.realised_benefit, 3)} a round as played. "
        ) + (f"Simulation shows it. {cure}" if audit.evidence[0].confirmed else "The simulation does not confirm it.")
    elif worst and audit.strongest:
        sentence = f"In theory {_attack(audit, worst)} The simulation does not confirm it. {more}"
    elif audit.missing_theory:
        sentence = "Simulation alone confirmed no gain that helps a deceiver, and it cannot show that there is none."
    elif worst and worst.benefit > 0:
        sentence = (
            f"In theory {worst.deceiver} can steer {worst.victim} and gain {number(worst.benefit, 3)} a round, but "
            "with tests as large as these, injecting costs her more than that. With smaller ones it pays: if real "
            "learners test more finely, state their `radius`."
        )
    else:
        sentence = "No gain was found that helps a deceiver, but a large one may move the equilibrium."
    return Verdict("inconclusive", f"{sentence} This does not mean that the game is safe.", "caution")


def _cure(defences: list[str]) -> str:
    return f"Any of the defences {listed(defences)}" if len(defences) > 1 else f"The defence {defences[0]}"


def _attack(audit: DeceptionAudit, worst: Threat) -> str:
    steering = f"{worst.deceiver} can steer {worst.victim} and gain"
    if not worst.benefit > 0:
        return f"{steering} {number(worst.realised_benefit, 3)} a round as played."
    change = f"{'loses' if worst.victim_benefit < 0 else 'also gains'} {number(abs(worst.victim_benefit), 3)}"
    sentence = f"{steering} {number(worst.benefit, 3)} a round, while {worst.victim} "
    sentence += change if worst.victim_benefit else "is no worse off"
    names = list(audit.scenario.game.quantities)
    if "consumer_surplus" in names:
        change = audit.outcomes["worst_case"].quantities - audit.outcomes["nash"].quantities
        change = change[names.index("consumer_surplus")]
        sentence += f" and consumers {'lose' if change < 0 else 'gain'} {number(abs(change), 3)}"
    return f"{sentence}."


def _outcome(audit: DeceptionAudit) -> Section:
    game, outcomes = audit.scenario.game, dict(audit.outcomes)
    after = next((name for name in ("worst_case", "stated") if name in outcomes), None)
    if audit.joint_optimum and after:
        outcomes["joint_optimum"] = audit.joint_optimum

    def table(heading: str, labels: Any, part: str, scale: Any = None, caption: str = "") -> Table:
        values = {name: getattr(outcome, part) for name, outcome in outcomes.items()}
        change = values[after or "nash"] - values["nash"]
        long = scale is not None and len(labels) > MOST_ACTIONS_SHOWN
        # Single precision lets changes that differ only by rounding keep the game's order.
        order = np.argsort(-np.abs(change / scale).astype("f4"), kind="stable") if long else np.arange(len(labels))
        columns = {COLUMNS[name]: list(map(number, column)) for name, column in values.items()}
        if after:
            size = 10 * model_of(game).tolerance * np.abs(values["nash"])
            columns["change"] = [number(each, 4, signed=True) for each in np.where(abs(change) <= size, 0, change)]
        rows = [[labels[row], *(column[row] for column in columns.values())] for row in order]
        if long and part == "actions":
            rows, caption = rows[:MOST_ACTIONS_SHOWN], "The actions that move most; all are in --json."
        return Table([heading, *columns], rows, caption)

    kinds = {1.0: "cost", -1.0: "payoff"}
    mixed = len(set(game.signs)) > 1
    players = [f"{name} ({kinds[sign]})" if mixed else name for name, sign in zip(game.names, game.signs, strict=True)]
    caption = "At the mean last iterates of the simulation." if audit.missing_theory else "At equilibrium."
    caption += (
        f" The change is from honest play to {'the worst case' if after == 'worst_case' else 'the stated leaks'}."
        * bool(after)
    )
    blocks: list[Table | Claim] = [
        table("player" if mixed else f"{kinds[game.signs[0]]} of", players, "objectives", 1.0, caption)
    ]
    if game.quantities:
        blocks.append(table("quantity", [name.replace("_", " ") for name in game.quantities], "quantities"))
    ranges = np.concatenate([actions.span for actions in game.sets])
    blocks.append(table("action", game.coordinates, "actions", ranges))
    if any(np.isnan(outcome.actions).any() for outcome in outcomes.values()):
        blocks.append(Claim("unknown", "A dash marks an equilibrium that the solver did not find."))
    return Section("outcome", "Before and after", blocks)


def _steering(audit: DeceptionAudit) -> Section:
    rows = [
        [threat.deceiver, threat.victim, gain_text(threat.gain)]
        + [number(value, 4, signed=True) for value in (threat.benefit, threat.realised_benefit, threat.victim_benefit)]
        + [threat.basis]
        for threat in audit.threats
    ]
    if not rows:
        return Section("steering", "Who can steer whom", [])
    caption = (
        "Each stated leak alone, at its stated gain."
        if audit.scenario.leaks
        else "No leak is stated, so each pair gets a perfect one, at the gain that serves its deceiver best."
    )
    caption += " The benefit is at equilibrium; the realised one counts what injecting costs her."
    blocks: list[str | Table | Claim] = [
        "A learner tests small random changes to her action. A deceiver who glimpses them adds them to her own action, "
        "times a gain, so that the victim misjudges what pays.",
        Table(["deceiver", "victim", "gain", "benefit", "realised", "to victim", "basis"], rows, caption),
    ]
    counts = Counter(threat.basis for threat in audit.threats)
    if counts["screened"]:
        blocks.append(
            Claim(
                "estimated",
                f"{counts['screened']:,} pairs were screened: read off one path of equilibria for each victim, with "
                f"the price of injecting to second order. The {counts['searched']} worst were searched in full.",
            )
        )
    return Section("steering", "Who can steer whom", [*blocks, *_strongest(audit)])


def _strongest(audit: DeceptionAudit) -> list[Claim]:
    worst = audit.worst_case
    victims = {threat.victim for threat in audit.threats}
    defended = zip(audit.scenario.game.names, audit.scenario.defences, strict=True)
    if audit.immunity == "closed" and any(isinstance(each, Guard) for name, each in defended if name in victims):
        return [Claim("estimated", GUARDED)]
    if audit.immunity == "closed":
        return [Claim("proved", CLOSED)]
    if audit.immunity == "stuck":
        return [
            Claim("proved", STUCK),
            Claim(
                "estimated", "A search over gains and starting points found it stable, and found no other equilibrium."
            ),
        ]
    if not (worst and audit.evidence):
        text = "The search found no gain that pays a deceiver for injecting it. One may still move the equilibrium."
        return [Claim("unknown", text)]
    gain = np.array2string(np.asarray(worst.gain), precision=3, separator=", ", threshold=16, suppress_small=True)
    gain = f"the matrix gain {' '.join(gain.split())}" if np.ndim(worst.gain) else f"the gain {gain_text(worst.gain)}"
    wide = audit.scenario.game.dimension > len(audit.scenario.game.players)
    if audit.missing_theory:
        how = "A few scalar gains were simulated, so a stronger deceiver may exist."
        if black_boxes(audit.scenario):
            how += (
                " In that search, and in threats with no stated gain, the default learner stood in for the black box."
            )
    elif wide:
        how = "Matrix gains were searched locally for the worst leaks, so a stronger one may exist."
    else:
        how = "The whole feasible range of gains was searched for the best realised outcome."
    text = f"The strongest deceiver found is {worst.deceiver} on {worst.victim}, with {gain}. "
    if 0.99 * worst.benefit > worst.realised_benefit:
        text += f"Of her benefit of {number(worst.benefit, 3)}, {number(worst.realised_benefit, 3)} is left once "
        text += "injecting is paid for. "
    return [Claim("estimated", text + how)]
