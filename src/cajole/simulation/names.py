"""The names that a result gives its own arrays and their dimensions."""

from cajole.errors import InputError

STATE, TOTAL = "state_", "total_"
"""The prefixes of the variables from which a simulation goes on: the runs' state, and the sums at each record."""
STRAY_MOVES = "stray_moves"

ENTRIES = {
    "action": "coordinate",
    "played": "coordinate",
    "quantity": "measure",
    "gain": "leak",
    "transfer": "payment",
    "chosen": "menu_coordinate",
    "direction": "move_entry",
    "move": "move_entry",
    "dither": "move_entry",
}
"""The last dimension of each record. For any other it is the player."""

RESERVED = {
    *ENTRIES,
    *ENTRIES.values(),
    *("run", "round", "player", "payer", "payee", "owner", "sign", "radius", "coordinate_radius", "learner", "defence"),
    *("objective", "refreshed", "observed", "regret", "transfers", STRAY_MOVES),
    *("payoffs", "payoffs_so_far", "marginals", "mean_action", "spread", "welfare", "cce_gap", "joint", "bid"),
    *("converged_at", "cycle", "cycle_step", "cycle_length", "cycle_action", "cycle_objective"),
}


def check_quantity_name(name: str) -> None:
    """A quantity with a number for each player becomes an array of the result, and must not replace another."""
    if name in RESERVED or name.startswith((STATE, TOTAL)):
        raise InputError(f"results use the name {name!r} themselves. Call the quantity otherwise, as in 'own_{name}'.")
