"""A seat on a menu for a live agent, which knows no game to take its settings from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from cajole.checks import MOST_ROUNDS, as_array, as_count, as_dictionary, as_number, check_known
from cajole.errors import InputError
from cajole.leaks.catalogue import as_defence
from cajole.learners.catalogue import as_learner
from cajole.learners.learner import SCALES, Seat
from cajole.simulation.bots import MenuBot


class UntoldMoves(Sequence[int]):
    """Stands for the players' moves where `tell` was not given them, which is fine until a learner reads one."""

    def __getitem__(self, index: Any) -> NoReturn:
        raise InputError("this learner watches its rivals. Give tell() the index of each player's action, as moves.")

    def __len__(self) -> NoReturn:
        self.__getitem__(0)


def menu_bot(seat: Seat, learner: Any, defence: Any, scale: Mapping[str, Any], rounds: int | None) -> MenuBot:
    """The learner in `seat`, with the `scale` of her payoffs and her planned `rounds` as the user gave them."""
    learner, defence = as_learner(learner, seat.actions), as_defence(defence)
    if seat.shape[seat.player] != seat.size:
        raise InputError(f"shape gives her {seat.shape[seat.player]} actions, and her menu has {seat.size}.")
    if learner.plans_ahead and rounds is None:
        raise InputError(f"the step of {learner.name} is fixed by the number of rounds. Give rounds.")
    learner.check(seat)
    defence.check(learner, seat)
    figures = _with_defaults(scale, seat.size)
    for name in learner.scales:
        if name not in figures:
            raise InputError(
                f"{learner.name} takes its settings from the size of its payoffs. "
                'Give scale={"lowest": ..., "highest": ...}.'
            )
    planned = learner.horizon if rounds is None else as_count(rounds, "rounds", 1, MOST_ROUNDS)
    return MenuBot(learner, defence, [replace(seat, rounds=planned, scale={**figures, **learner.calibrate(None, 0)})])


def _with_defaults(scale: Mapping[str, Any], size: int) -> dict[str, Any]:
    check_known("scale", as_dictionary(scale, "scale"), SCALES)
    figures = {name: as_number(figure, name) for name, figure in scale.items() if name != "means"}
    if figures.keys() >= {"lowest", "highest"}:
        figures.setdefault("spread", figures["highest"] - figures["lowest"])
        scale = {"means": (figures["lowest"] + figures["highest"]) / 2, **scale}
    if figures.get("spread", 0) < 0:
        raise InputError("the spread is negative. Give payoffs, not costs, with lowest below highest.")
    return figures | ({"means": as_array(scale["means"], "means", (size,))} if "means" in scale else {})
