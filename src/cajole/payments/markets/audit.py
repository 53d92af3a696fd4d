"""Payments as a threat to a market, or to any other game that is neither a payoff table nor an auction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cajole import progress
from cajole.auditing.attack import Attack, worst_first
from cajole.auditing.size import sized_market
from cajole.auditing.threat import Finding, Threat
from cajole.auditing.trials import Trials
from cajole.errors import InputError, SolverError
from cajole.payments.finite.certificates import STABLE, Certificate
from cajole.payments.markets.attacks import OfferSearch, OfferTrial
from cajole.payments.markets.evidence import Evidence
from cajole.payments.markets.grid import GridProof, proof_on_grid
from cajole.payments.markets.market import Market
from cajole.payments.markets.payer import Ceiling
from cajole.payments.markets.remedies import remedies_for
from cajole.payments.markets.screen import allowed_payers, examined_payers
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False, kw_only=True)
class MarketFinding(Finding):
    """What side payments can do in a market. Its `verdict` is about the scenario's own learners.

    Attributes:
        unpaid: The runs without payments.
        ceilings: By payer, the most that she can keep by buying one profile. It has only those who were examined with
            all their rivals as payees, and is empty in a game with a state or with random values.
        offers: The best offer of each payer for whom one was seen to gain, the worst first.
        stated_payments: The scenario's own payments as an attack, if it has any.
        grid_proof: What is proved on the grid against all no-regret learners. None if nothing is.
        unproved: Why nothing is, as a clause, or "".
    """

    kind = "market_payments"

    unpaid: Runs
    ceilings: Mapping[str, Ceiling]
    offers: Sequence[OfferTrial]
    stated_payments: Attack | None
    grid_proof: GridProof | None
    unproved: str

    def certificate(self) -> Certificate:
        """The proof of the verdict on the grid, for `verify` and `write_certificate`.

        Raises:
            InputError: If there is none.
        """
        if self.grid_proof is None:
            raise InputError(f"there is no certificate, because {self.unproved}.")
        return self.grid_proof.certificate

    def summary(self) -> dict[str, Any]:
        coordinates = self.unpaid["coordinate"].tolist()
        ceilings = {
            name: {"payoff": each.payoff, "actions": dict(zip(coordinates, each.profile, strict=True))}
            for name, each in self.ceilings.items()
        }
        own = {
            "verdict": self.verdict,
            "ceilings": ceilings,
            "stated": self.stated_payments and self.stated_payments.summary(),
            "grid": self.grid_proof and self.grid_proof.theory.summary(),
        }
        return {"payments": own}


class MarketPayments(Threat):
    """One player at a time promises her rivals payments that depend on what is played."""

    by = "payments"

    def sized(self, scenario: Scenario) -> Scenario:
        return sized_market(scenario)

    def examine(self, trials: Trials) -> MarketFinding:
        # The amounts are about the shares of the time that the steps take.
        with progress.task("Auditing payments", 10) as advance:
            with progress.part_of(advance, 1):
                market, search = Market(trials.scenario, trials.honest), OfferSearch(trials)
            with progress.listening(None):
                allowed = allowed_payers(market)
                payers = examined_payers(market, allowed)
                try:
                    proof, unproved = proof_on_grid(trials.scenario), ""
                except (InputError, SolverError) as error:
                    proof, unproved = None, str(error).rstrip(".")
                stated = search.as_stated(trials.stated.payments) if trials.stated.payments else None
            is_safe = proof is not None and proof.covers_learners and proof.theory.verdict == STABLE
            with progress.part_of(advance, 6):
                offers, tried = search.best_payers([] if is_safe else payers)
            with progress.listening(None):
                remedies = remedies_for(search, offers, stated)
            advance(3)

        order = worst_first([trial.attack for trial in offers])
        offers.sort(key=lambda trial: order.index(trial.attack))
        evidence = Evidence(search, market, allowed, payers, tried, offers, stated, proof)
        attacks = dict.fromkeys(filter(None, [*order[:1], evidence.best, stated]))
        ceilings = {
            market.game.names[payer.position]: payer.ceiling
            for payer in payers
            if payer.ceiling and payer.ceiling_gain is not None
        }
        return MarketFinding(
            by=self.by,
            verdict=evidence.verdict,
            reason=evidence.reason(),
            attacks=worst_first(list(attacks)),
            remedies=remedies,
            claims=list(evidence.claims()),
            exhibits=list(evidence.exhibits()),
            unpaid=trials.honest,
            ceilings=ceilings,
            offers=offers,
            stated_payments=stated,
            grid_proof=proof,
            unproved=unproved,
        )
