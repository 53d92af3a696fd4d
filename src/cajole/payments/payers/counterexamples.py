"""Games in which the profiles of Kolumbus, Halpern and Tardos invite a counter, or that their case analysis misses."""

from cajole.games.auction import Auction
from cajole.payments.auctions.policies import second_price_policy
from cajole.payments.payers.dilemma import PrisonersDilemma
from cajole.simulation.scenario import Scenario

HIGH_REWARD = PrisonersDilemma(temptation=(3.0, 3.0), reward=(2.4, 2.4))
"""Appendix A: after a refund the payer no longer prefers to defect, so the other player can counter her."""

LOW_TEMPTATION = PrisonersDilemma(temptation=(2.0, 2.0), reward=(1.8, 1.8))
"""Appendix A: defection is not worth buying, but mutual cooperation is."""

_TWO_BIDDERS = Auction([1.0, 0.5], "second-price", tick=0.05, overbidding=True)
COUNTERED_AUCTION = Scenario(_TWO_BIDDERS, second_price_policy(_TWO_BIDDERS, 0.01, 5.0).payments, cap=5.0)
"""Theorem 1 with two bidders and a reward of 0.01: the second refunds some fines, and matches the first's bid."""
