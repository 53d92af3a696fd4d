"""Which page a result has. Each is imported when it is needed, since a command lays out only one."""

from typing import Any

from cajole.report.page import Page


def page_of(result: Any) -> Page:
    """Lay out `result`, with what rests on a paper in an appendix."""
    return _page(result).arranged()


def _page(result: Any) -> Page:
    match result.kind:
        case "audit":
            from cajole.report.pages import audit

            return audit.page(result)
        case "runs":
            from cajole.report.pages import simulation

            return simulation.page(result)
        case "deception_solution":
            from cajole.report.pages import market_solution

            return market_solution.page(result)
        case "constrained_solution":
            from cajole.report.pages import constrained_solution

            return constrained_solution.page(result)
        case "finite_solution":
            from cajole.report.pages import finite_solution

            return finite_solution.page(result)
        case "sweep":
            from cajole.report.pages import sweep

            return sweep.page(result)
        case "detection":
            from cajole.report.pages import detection

            return detection.page(result)
        case "verification":
            from cajole.report.pages import verification

            return verification.page(result)
        case "policy_trial":
            from cajole.report.pages import policy_trial

            return policy_trial.page(result)
        case "payers_game":
            from cajole.report.pages import payers

            return payers.game_page(result)
        case "payers_deviations":
            from cajole.report.pages import payers

            return payers.deviations_page(result)
        case "reproduction":
            from cajole.report.pages import reproduction

            return reproduction.page(result)
    raise TypeError(f"no page lays out a result of the kind {result.kind!r}")
