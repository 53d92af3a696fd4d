"""What a sweep found."""

import itertools
import os
from collections import Counter
from typing import Any

import numpy as np

from cajole.files.tables import write_csv
from cajole.results import Recording


class Sweep(Recording):
    """Arrays with a dimension for each varied path.

    A simulated figure is a mean over runs, with its standard error under its name plus `_error`. Theory stands beside
    it: `nash_*` and `deceptive_*` for continuous games, `predicted_*` and `cce_*` for finite games and auctions.
    A sweep of audits has `verdict`, `harm`, `attacker_gain` and `remedy` by threat, and each `objective` and `quantity`
    also as `attacked_*`. `status` is `ok`, `infeasible` or `failed`, and `reason` says why.
    """

    kind = "sweep"

    @property
    def paths(self) -> tuple[str, ...]:
        """The keys of the scenario that were varied, in the order of the dimensions."""
        return self.variables["status"][0]

    @property
    def audited(self) -> bool:
        """Whether each point is an audit."""
        return "verdict" in self.variables

    def columns(self) -> dict[str, np.ndarray]:
        """The result as a table with a row for each point, and a column for each path and each entry of a figure."""
        grids = np.meshgrid(*(self[path] for path in self.paths), indexing="ij")
        columns = {path: grid.ravel() for path, grid in zip(self.paths, grids, strict=True)}
        for name in sorted(self.variables, key=lambda name: (name != "status", name != "reason")):
            dims, values = self.variables[name]
            if dims[: len(self.paths)] == self.paths and name not in self.paths:
                entries = itertools.product(*(self[dim].tolist() for dim in dims[len(self.paths) :]))
                flat = values.reshape(self["status"].size, values.size // self["status"].size)
                columns |= {".".join([name, *entry]): flat[:, index] for index, entry in enumerate(entries)}
        return columns

    def save_csv(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `columns` for a spreadsheet."""
        columns = self.columns()
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        write_csv(path, list(columns), rows, overwrite=overwrite)

    def summary(self) -> dict[str, Any]:
        return {
            "axes": {path: self[path] for path in self.paths},
            "statuses": Counter(self["status"].ravel().tolist()),
            "seed": self.attributes["seed"],
            "columns": self.columns(),
        }
