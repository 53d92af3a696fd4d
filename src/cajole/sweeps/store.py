"""Finished shards, kept beside the output until it is whole."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cajole.errors import InputError
from cajole.results import Variables, writing

_DIMENSIONS = "dimensions"


@dataclass(frozen=True)
class ShardStore:
    """A folder with a file for each shard. A file's name holds the digest of its sweep, so sweeps are never mixed."""

    folder: Path
    digest: str

    def prepare(self) -> None:
        self.folder.mkdir(exist_ok=True)
        if any(not file.name.startswith((".", self._prefix)) for file in self.folder.iterdir()):
            raise InputError(
                f"{self.folder} holds part of a different sweep. Finish it, delete the folder, or write elsewhere."
            )

    def read(self, index: int) -> Variables | None:
        """The shard, or None if it is missing or damaged."""
        try:
            with np.load(self._path(index)) as stored:
                dimensions = json.loads(stored[_DIMENSIONS].item())
                return {name: (tuple(dims), stored[name]) for name, dims in dimensions.items()}
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def write(self, index: int, variables: Variables) -> None:
        arrays = {
            name: values.astype(str) if values.dtype == object else values for name, (_, values) in variables.items()
        }
        arrays[_DIMENSIONS] = np.array(json.dumps({name: dims for name, (dims, _) in variables.items()}))
        with writing(self._path(index), overwrite=True) as draft:
            np.savez(draft, allow_pickle=False, **arrays)

    def clear(self) -> None:
        """Remove this sweep's shards, any drafts that a crash left, and then the folder if it is empty."""
        for file in [*self.folder.glob(f"{self._prefix}*.npz"), *self.folder.glob(".*.draft.npz")]:
            file.unlink(missing_ok=True)
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    @property
    def _prefix(self) -> str:
        return self.digest[:24]

    def _path(self, index: int) -> Path:
        return self.folder / f"{self._prefix}-{index:07}.npz"
