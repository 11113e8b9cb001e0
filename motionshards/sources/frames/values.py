"""A rig's actions and state: arrays with a row for each frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.arrays import open_npy
from motionshards.media.tables import read_table
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.sources.frames.files import files_named
from motionshards.storage import uris


def one_file(folder: str, pattern: str, where: str) -> str:
    files = files_named(folder, pattern, where)
    if len(files) > 1:
        raise EpisodeError(f"{where} must name one file, but {pattern} matches {len(files)}")
    return files[0].uri


def _array(folder: str, given: Any, where: str) -> Array:
    if isinstance(given, str):
        uri = one_file(folder, given, where)
        if uris.suffix(uri) == ".npy":
            return open_npy(uri).whole()
        table = read_table(uri).numbers()
        return table[:, 0] if table.shape[1] == 1 else table
    try:
        values = np.array(given)
    except ValueError as error:
        raise EpisodeError(f"{where} has rows of unequal length") from error
    if values.dtype.kind not in "biuf":
        raise EpisodeError(f"{where} must hold only numbers")
    return values


def read_values(uri: str, kind: str, given: Mapping[str, Any], cameras: Sequence[Camera]) -> dict[str, Array]:
    """What the episode.json at `uri` gives as `kind`, which is "action" or "state"."""
    arrays = {}
    for name, each in given.items():
        where = f'{uri}: {kind} "{name}"'
        values = arrays[name] = np.atleast_1d(_array(uris.parent(uri), each, where))
        for camera in cameras:
            if len(values) != len(camera.time_s):
                raise EpisodeError(
                    f'{where} has {len(values)} rows, but camera "{camera.name}" has {len(camera.time_s)} frames; '
                    "it needs a row for each frame"
                )
    return arrays
