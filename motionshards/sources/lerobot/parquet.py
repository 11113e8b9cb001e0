"""Reads Parquet tables. Errors name the file and the cause."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.schema.errors import EpisodeError
from motionshards.storage.local_copies import local_path
from motionshards.storage.text import read_limited


@contextlib.contextmanager
def _reading(uri: str) -> Iterator[Any]:
    # Every build imports every source, and only this one needs pyarrow.
    import pyarrow.parquet

    try:
        yield pyarrow
    except (pyarrow.ArrowException, OSError) as error:
        raise EpisodeError(f"{uri} cannot be read as a Parquet table: {error}") from error


def read_records(uri: str, wanted: Callable[[str], bool] = bool) -> list[dict[str, Any]]:
    """Every row of a small table, with the wanted columns."""
    data = read_limited(uri, limits.MAX_TABLE_BYTES)
    with _reading(uri) as arrow:
        file = arrow.parquet.ParquetFile(arrow.BufferReader(data))
        return file.read(list(filter(wanted, file.schema_arrow.names)), use_threads=False).to_pylist()


def read_rows(uri: str, episode: int, wanted: Callable[[str], bool], needed: Sequence[str] = ()) -> Any:
    """One episode's rows in the order of their frames, as an Arrow table."""
    needed, path = ("episode_index", "frame_index", *needed), local_path(uri)
    with _reading(uri) as arrow, arrow.OSFile(path) as file:
        names = arrow.parquet.read_schema(file).names
        if missing := [name for name in needed if name not in names]:
            raise EpisodeError(f"{uri} has no column {', '.join(missing)}")
        columns = [name for name in names if name in needed or wanted(name)]
        own = [("episode_index", "=", episode)]
        return arrow.parquet.read_table(file, columns=columns, filters=own, use_threads=False).sort_by("frame_index")


def numeric_columns(table: Any, uri: str) -> dict[str, Array]:
    """The columns that hold numbers, each (T, ...) in its own type. An empty float is NaN."""
    arrays = {}
    with _reading(uri) as arrow:
        for name in table.column_names:
            values, shape, regular = table[name].combine_chunks(), [len(table)], True
            while hasattr(values, "value_lengths"):
                lengths = set(values.value_lengths().to_pylist())
                regular &= len(lengths) == 1 and None not in lengths
                values, shape = values.flatten(), [*shape, next(iter(lengths), 0)]
            is_float = arrow.types.is_floating(values.type)
            if not (is_float or arrow.types.is_integer(values.type) or arrow.types.is_boolean(values.type)):
                continue
            if not regular or (values.null_count and not is_float):
                raise EpisodeError(f"{uri}: column {name} has empty cells or rows of unequal length")
            arrays[name] = np.array(values.to_numpy(zero_copy_only=False)).reshape(shape)
    return arrays
