"""Results saved as netCDF."""

import importlib
import os

import numpy as np

from cajole.errors import InputError, at, choose
from cajole.results import FORMAT_VERSION, Recording, plain

_KINDS = {
    "deception_simulation": ("cajole.simulation.runs", "DeceptionSimulation"),
    "payment_simulation": ("cajole.payments.simulation", "PaymentSimulation"),
    "sweep": ("cajole.sweeps.result", "Sweep"),
}


def open_result(path: str | os.PathLike[str]) -> Recording:
    """A saved simulation or sweep, whole, as the result that it was."""
    import xarray

    with at(path):
        try:
            data = xarray.load_dataset(path, engine="h5netcdf")
        except FileNotFoundError:
            raise InputError("there is no such file.") from None
        except (OSError, ValueError, KeyError, RuntimeError):
            raise InputError("this is not a netCDF file, or it is damaged.") from None
        attributes = plain(data.attrs)
        if not {"kind", "format_version"} <= attributes.keys():
            raise InputError("this netCDF file was not written by cajole.")
        if attributes["format_version"] > FORMAT_VERSION:
            raise InputError(f"cajole {attributes['cajole_version']} wrote this in a newer format. Upgrade to open it.")
        module, name = choose("kind of result", attributes["kind"], _KINDS)
    variables = {str(key): (item.dims, _with_strings(item.values)) for key, item in data.variables.items()}
    return getattr(importlib.import_module(module), name)(variables, attributes)


def _with_strings(values: np.ndarray) -> np.ndarray:
    return values.astype(str) if values.dtype == object else values
