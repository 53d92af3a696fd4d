"""Results saved as netCDF."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from cajole.documents import PYTHON_MARK
from cajole.errors import InputError, at, unknown
from cajole.files.scenario import from_text
from cajole.files.sweep import Sweep
from cajole.results import FORMAT_VERSION, Recording, Variables, checksum, plain
from cajole.simulation.migration import upgraded
from cajole.simulation.runs import Runs
from cajole.simulation.scenario import Scenario

RELEASED_RUNS = ("deception_simulation", "payment_simulation")
WHAT_TO_DO = "Restore it from a copy, or delete it and simulate again."


def open_result(path: str | os.PathLike[str]) -> Recording:
    """Open a file that `save`, or the `--out` of a command, wrote.

    Args:
        path: A netCDF file of this release or an earlier one.

    Returns:
        The `Runs` or the `Sweep`, whole.

    Raises:
        InputError: If the file is missing, damaged, or from a later release.
    """
    import xarray

    with at(path):
        try:
            data = xarray.load_dataset(path, engine="h5netcdf")
        except FileNotFoundError:
            raise InputError("there is no such file.") from None
        except (OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError):
            raise InputError(f"this is not a netCDF file, or it is damaged. {WHAT_TO_DO}") from None
        attributes = plain(data.attrs)
        if not {"kind", "format_version"} <= attributes.keys():
            raise InputError("this netCDF file was not written by cajole.")
        if attributes["format_version"] > FORMAT_VERSION:
            raise InputError(f"cajole {attributes['cajole_version']} wrote this in a newer format. Upgrade to open it.")
        variables: Variables = {
            str(key): (tuple(map(str, item.dims)), _with_strings(item.values)) for key, item in data.variables.items()
        }
        if "checksum" in attributes and attributes.pop("checksum") != checksum(variables, attributes):
            raise InputError(f"this file is damaged, or was edited: it does not match its checksum. {WHAT_TO_DO}")
        if attributes["kind"] == Sweep.kind:
            return Sweep(variables, attributes)
        if attributes["kind"] in RELEASED_RUNS:
            variables, attributes = upgraded(variables, attributes)
        if attributes["kind"] != Runs.kind:
            raise unknown("kind of result", attributes["kind"], [Runs.kind, Sweep.kind])
    return Runs(variables, attributes, partial(_scenario, attributes["scenario"]))


def _scenario(text: str) -> Scenario | None:
    """Python code is stored only by name, as release 0.1.0 also stored a black box."""
    return None if PYTHON_MARK in text or '"black-box"' in text else from_text(text, Path())


def _with_strings(values: np.ndarray) -> np.ndarray:
    return values.astype(str) if values.dtype == object else values
