"""What all results share: a JSON summary, a rendering, and for simulations labelled arrays that can be saved."""

import hashlib
import json
import math
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cajole.errors import InputError, WriteError
from cajole.progress import drafts
from cajole.version import __version__

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 2
MOST_RECORDED_BYTES = 4 << 30
RECORDS_PER_DECADE = 10

Variables = Mapping[str, tuple[tuple[str, ...], np.ndarray]]


class Result(ABC):
    """An answer. It prints as a page, and shows in a notebook with its figures. `kind` says which page."""

    kind: ClassVar[str]

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The main figures by name. They may be NumPy arrays; `to_json` makes them plain."""

    def to_json(self) -> dict[str, Any]:
        """The summary as `--json` prints it: plain Python values, with None for a number that is not finite."""
        return plain(self.summary())

    # Rendering sits above results, so these two import it only when a person asks to see one.
    def text(self, *, details: bool = False) -> str:
        """The page that the command prints.

        Args:
            details: Whether to add the appendix of theorems, constants and conditions.
        """
        from cajole.report.terminal import as_text

        return as_text(self, details=details)

    def _repr_html_(self) -> str:
        from cajole.report.html import as_fragment

        return as_fragment(self)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        verdict = getattr(self, "verdict", None)
        title = f"{type(self).__name__}: {verdict}" if verdict else type(self).__name__
        return f"<{title}. Print it, or call summary().>"


class LazyAttributes(Mapping[str, Any]):
    """Attributes of which some are functions, each called when first read. Writing out a large table takes longer than
    simulating it."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries = dict(entries)

    def __getitem__(self, key: str) -> Any:
        if callable(self._entries[key]):
            self._entries[key] = self._entries[key]()
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


@dataclass(frozen=True, repr=False, eq=False)
class Recording(Result):
    """A result made of labelled arrays, from which everything else about it is derived.

    Attributes:
        variables: By name, the dimensions and the values. One that is named after its only dimension labels it.
        attributes: Strings and numbers, among them the `scenario` as TOML text and the `seed`.
    """

    variables: Variables
    attributes: Mapping[str, Any]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.variables[name][1]

    @cached_property
    def data(self) -> "xarray.Dataset":
        """The arrays as an xarray dataset."""
        import xarray

        stamp = {"kind": self.kind, "format_version": FORMAT_VERSION, "cajole_version": __version__}
        return xarray.Dataset(dict(self.variables), attrs={**stamp, **self.attributes})

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a netCDF file that `cajole.open_result` and `xarray.open_dataset` read."""
        import xarray

        variables = {name: (dims, _without_nul(values)) for name, (dims, values) in self.variables.items()}
        attributes = {name: _without_nul(np.array(value)).item() for name, value in self.data.attrs.items()}
        data = xarray.Dataset(variables, attrs={**attributes, "checksum": checksum(variables, attributes)})
        with writing(path, overwrite=overwrite) as draft:
            # HDF5 copes badly with a full disk, so it only ever writes to memory.
            draft.write_bytes(data.to_netcdf(engine="h5netcdf"))


def checksum(variables: Variables, attributes: Mapping[str, Any]) -> str:
    """A digest of a recording's contents, by which damage to its file is noticed."""
    digest = hashlib.sha256(json.dumps(plain(attributes), sort_keys=True).encode())
    for name, (dims, values) in sorted(variables.items()):
        digest.update(repr((name, tuple(dims), values.shape)).encode())
        if values.dtype.kind in "UO":
            digest.update(repr(values.tolist()).encode())
        elif values.size:
            digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return digest.hexdigest()


def _without_nul(values: np.ndarray) -> np.ndarray:
    """Text in HDF5 ends at a NUL, so a space stands for each."""
    if values.dtype.kind not in "UO":
        return values
    return np.array([text.replace("\0", " ") for text in values.ravel().tolist()], str).reshape(values.shape)


def recorded_rounds(rounds: int, record: int | None = None) -> np.ndarray:
    """The rounds after which a run is recorded: each `record`-th one or, by default, log-spaced ones; and the last.

    A longer run records the same rounds and more, so that extending a run changes nothing in its past.
    """
    if record:
        check_recorded_bytes(8 * (rounds // record))
        marks = np.arange(record, rounds, record)
    else:
        exponents = np.arange(math.ceil(RECORDS_PER_DECADE * math.log10(rounds))) / RECORDS_PER_DECADE
        marks = np.rint(10**exponents).astype(np.int64)
    return np.union1d(marks[marks < rounds], [rounds])


def check_recorded_bytes(size: float) -> None:
    """Refuse a recording that would exhaust memory."""
    if size > MOST_RECORDED_BYTES:
        raise InputError(
            f"this would record {size / 2**30:,.1f} GiB, and the limit is {MOST_RECORDED_BYTES >> 30} GiB. "
            "Use fewer runs, or record fewer rounds."
        )


def check_writable(path: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that a result cannot or should not be written to."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or ask to overwrite it (--overwrite).")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only.")


@contextmanager
def writing(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """A draft to fill, which becomes `path` in one step: a crash leaves the old file or the new, never half of one."""
    check_writable(path, overwrite=overwrite)
    path = Path(path)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft{path.suffix}")
    drafts.add(draft)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        cause = error.strerror or str(error)
        raise WriteError(f"cannot write {path}: {cause}. Make room, close the file, or choose another place.") from None
    finally:
        draft.unlink(missing_ok=True)
        drafts.discard(draft)


def plain(value: Any) -> Any:
    """`value` built from what JSON holds. None stands for each NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        whole = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if whole else plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def standard_error(samples: np.ndarray, axis: int = 0) -> np.ndarray:
    """The standard error of the mean over runs; NaN for a single run, which says nothing of its own spread."""
    count = samples.shape[axis]
    if count < 2:
        return np.full_like(samples.mean(axis), np.nan)
    return samples.std(axis, ddof=1) / math.sqrt(count)
