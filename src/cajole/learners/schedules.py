"""Step sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cajole.checks import as_array, as_number, as_positive, require, settle
from cajole.engine.symbolic import reciprocal


@dataclass(frozen=True, eq=False)
class Schedule:
    """The step `scale / (round + offset) ** power`, with rounds counted from 1. The paper's is `Schedule(3)`.

    Attributes:
        scale: A number, or one for each coordinate. That suits a box only: on other sets it moves the rest point.
        offset: Rounds added to the count, which shortens the first steps.
        power: How fast the steps shrink. At 0 they are constant.
    """

    scale: Any
    offset: Any = 0.0
    power: Any = 1.0

    def __post_init__(self) -> None:
        scale = as_array(self.scale, "the step's scale")[()]
        require(scale > 0, lambda: f"the step's scale must be above 0, got {scale}.")
        offset, power = as_number(self.offset, "the step's offset", 0), as_number(self.power, "the step's power", 0, 1)
        settle(self, scale=scale, offset=offset, power=power)

    @classmethod
    def unchecked(cls, scale: Any, offset: Any) -> "Schedule":
        """A default schedule. Checking one for each player of a large game takes a quarter of the time of a trace."""
        schedule = object.__new__(cls)
        settle(schedule, scale=scale, offset=offset, power=1.0)
        return schedule

    def __call__(self, round: Any) -> Any:
        # Written as a product, so that players with one offset share one division.
        return self.scale * reciprocal((round + self.offset) ** self.power)


def as_schedule(step_size: Any) -> Callable[[Any], Any]:
    """A function of the round stays as it is; a number becomes a constant step."""
    return step_size if callable(step_size) else Schedule(as_positive(step_size, "step_size"), power=0)
