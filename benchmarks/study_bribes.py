"""Audits random auctions with skewed values beside brute force: `python benchmarks/study_bribes.py [AUCTIONS [FIRST]]`.

In each, the audit's best policy is to earn its payer no less, within error, than her best flat bribe on a fine grid.
"""

import sys
from pathlib import Path

import cajole

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sample_auctions import best_flat_bribe, shortfall, skewed_auction

STANDARD_ERRORS = 3


def main(count: int = 30, first: int = 0) -> None:
    behind = 0
    print("| seed | format | bidders | audit's gain | flat bribe's gain |\n|---|---|---|---|---|")
    for seed in range(first, first + count):
        auction = skewed_auction(seed)
        audit = cajole.audit_auction(auction, reserves=[])
        found, flat = audit.best.estimate, best_flat_bribe(audit.scenario, auction.index(audit.best.payer))
        trails = shortfall(found, flat) > STANDARD_ERRORS
        behind += trails
        gains = " | ".join(f"{each.mean:.4g} ± {each.error:.2g}" for each in (found, flat))
        print(
            f"| {seed} | {auction.format} | {len(auction.names)} | {gains}{' (ahead)' if trails else ''} |", flush=True
        )
    print(f"The audit trails the flat bribe in {behind} of {count} auctions.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
