"""Reads HDF5 files so that every fault names the file and the dataset."""

import contextlib
from collections.abc import Iterator

import h5py
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.storage.local_copies import local_path


class Hdf5:
    def __init__(self, uri: str, file: h5py.File) -> None:
        self.uri, self.file = uri, file

    def __contains__(self, name: str) -> bool:
        return name in self.file

    def array(self, name: str, shape: tuple[int | None, ...] | None = None) -> Array:
        """A numeric dataset, whole. None in `shape` stands for any length."""
        dataset = self.file.get(name)
        if not isinstance(dataset, h5py.Dataset) or dataset.dtype.kind not in "biuf":
            raise EpisodeError(f"{self.uri} has no numeric dataset {name}")
        if shape is not None and not (
            dataset.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, dataset.shape, strict=True))
        ):
            wanted = ", ".join("N" if n is None else str(n) for n in shape)
            raise EpisodeError(f"{self.uri}: {name} has shape {dataset.shape}, expected ({wanted})")
        if dataset.nbytes > limits.MAX_TABLE_BYTES:
            raise EpisodeError(f"{self.uri}: {name} is past the limit of {limits.MAX_TABLE_BYTES >> 20} MiB")
        return np.asarray(dataset[()])

    def text(self, attribute: str) -> str | None:
        """A root attribute as text, however it was stored."""
        values = np.ravel(self.file.attrs.get(attribute, []))
        if not values.size:
            return None
        return values[0].decode(errors="replace") if isinstance(values[0], bytes) else str(values[0])


@contextlib.contextmanager
def open_hdf5(uri: str) -> Iterator[Hdf5]:
    path = local_path(uri)
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield Hdf5(uri, file)
    except OSError as error:
        raise EpisodeError(f"{uri} cannot be read as HDF5; it is empty, cut short or damaged: {error}") from error
