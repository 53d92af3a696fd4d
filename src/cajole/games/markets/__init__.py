"""The catalogue: markets of any size, each built by a function whose arguments are the keys of a `[market]` table."""

from collections.abc import Callable

from cajole.games.continuous import ContinuousGame
from cajole.games.markets.allocation import kelly, quadratic, resource_allocation
from cajole.games.markets.prices import bertrand, logit, nested_logit
from cajole.games.markets.quantities import cournot, cournot_isoelastic

MARKETS: dict[str, Callable[..., ContinuousGame]] = {
    "cournot": cournot,
    "cournot-isoelastic": cournot_isoelastic,
    "bertrand": bertrand,
    "logit": logit,
    "nested-logit": nested_logit,
    "kelly": kelly,
    "resource-allocation": resource_allocation,
    "quadratic": quadratic,
}
