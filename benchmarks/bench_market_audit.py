"""The default audit of markets, with both threats, as whole processes with warm caches; and what payers gain."""

from collections.abc import Iterator

from harness import Row, audit

import cajole

MARGIN = 12


def payers_payoff(scenario: cajole.Scenario | str) -> float:
    """What the payer behind the worst attack earns in a round, net of her payments."""
    attack = cajole.audit(scenario, threat="payments").worst_attack()
    return float(attack.runs.total_payoffs(attack.attackers).mean())


def rows() -> Iterator[Row]:
    for name in ("bandit-pricing", "logit-pricing", "river-basin"):
        yield Row(f"audit {name}, both threats", audit(name)[0], "s")
    duopoly = cajole.Scenario(cajole.cournot(intercept=MARGIN, cost=[0, 0], capacity=MARGIN), radius=0.05)
    yield Row(f"a payer in a Cournot duopoly whose ceiling is {MARGIN**2 / 5:g}", payers_payoff(duopoly), "a round")
    yield Row("a payer among Thompson bots, who unpaid earns 0.229", payers_payoff("bandit-pricing"), "a round")
