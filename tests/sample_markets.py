"""The German power market of the model in r-forge/electricity, as its users type it."""

import csv
from pathlib import Path

import numpy as np

PLANTS = Path(__file__).parent / "games" / "data" / "german-plants.csv"
PRICE = "211.1123 - 0.00378051*({})"


def players(**payoffs):
    """The text of a scenario. Each keyword is a player, with her bounds by coordinate and her payoff."""
    tables = []
    for name, (bounds, payoff) in payoffs.items():
        actions = ", ".join(f"{coordinate} = {list(pair)}" for coordinate, pair in bounds.items())
        tables.append(f'[players.{name}]\nactions = {{ {actions} }}\npayoff = "{payoff}"\n')
    return "".join(tables)


def german_plants():
    """Four owners, each with an output for each of her seven plants."""
    owners = _by_owner()
    price = PRICE.format(" + ".join(f"{owner}_{name}" for owner, plants in owners.items() for name in plants))
    firms = {
        owner: (
            {f"{owner}_{name}": (0, capacity) for name, (_, capacity) in plants.items()},
            f"({' + '.join(f'{owner}_{name}' for name in plants)})*({price}) - "
            + " - ".join(f"{cost}*{owner}_{name}" for name, (cost, _) in plants.items()),
        )
        for owner, plants in owners.items()
    }
    return f'[quantities]\nprice = "{price}"\n' + players(**firms)


def german_firms():
    """The same owners with one output each, whose marginal cost rises in steps."""
    owners, firms = _by_owner(), {}
    total = " + ".join(f"q{owner}" for owner in owners)
    for owner, plants in owners.items():
        costs, capacities = np.transpose(list(plants.values()))
        steps = zip(np.diff(costs, prepend=0), capacities.cumsum() - capacities, strict=True)
        cost = " + ".join(f"{rise:.1f}*max(q{owner} - {start}, 0)" for rise, start in steps)
        firms[owner] = {f"q{owner}": (0, float(capacities.sum()))}, f"q{owner}*({PRICE.format(total)}) - ({cost})"
    surplus = f"0.00378051*({total} + 21925)**2/2"
    return f'[quantities]\nprice = "{PRICE.format(total)}"\nconsumer_surplus = "{surplus}"\n' + players(**firms)


def _by_owner():
    owners = {}
    with PLANTS.open() as file:
        for owner, name, cost, capacity in list(csv.reader(file))[1:]:
            owners.setdefault(owner, {})[name.replace(" ", "_")] = float(cost), float(capacity)
    return owners
