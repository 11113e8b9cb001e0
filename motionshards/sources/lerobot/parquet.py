"""Reads Parquet tables. Errors name the file and the cause."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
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
        file = arrow.parquet.ParquetFile(arrow.BufferReader(data), page_checksum_verification=True)
        return file.read(list(filter(wanted, file.schema_arrow.names)), use_threads=False).to_pylist()


def read_rows(uri: str, episode: int, wanted: Callable[[str], bool], owns_file: bool) -> Any:
    """One episode's rows as an Arrow table, in the order of their frame_index or index, or else of the file."""
    path = local_path(uri)
    with _reading(uri) as arrow, arrow.OSFile(path) as file:
        names = arrow.parquet.read_schema(file).names
        if "episode_index" not in names and not owns_file:
            raise EpisodeError(f"{uri} holds several episodes, but has no column episode_index")
        order = [name for name in ("frame_index", "index") if name in names][:1]
        columns = [name for name in names if name in order or wanted(name)]
        own = [("episode_index", "=", episode)] if "episode_index" in names else None
        table = arrow.parquet.read_table(
            file, columns=columns, filters=own, use_threads=False, page_checksum_verification=True
        )
        return table.sort_by(*order) if order else table


def _flattened(values: Any) -> tuple[Any, list[int] | None]:
    """What an array of lists of lists holds, and its shape, or None if some lists are missing or differ in length."""
    shape, is_regular = [len(values)], True
    while hasattr(values, "value_lengths"):
        lengths = values.value_lengths().unique().to_pylist()
        is_regular &= len(lengths) == 1 and None not in lengths
        values, shape = values.flatten(), shape + lengths
    return values, shape if is_regular else None


def cell_array(cell: Any, where: str) -> Array:
    """A cell that holds lists of lists of numbers, in its own type."""
    with _reading(where):
        lists = getattr(getattr(cell, "value", cell), "values", None)  # The first step unwraps an extension type.
        if lists is not None:
            values, shape = _flattened(lists)
            array = values.to_numpy(zero_copy_only=False)
            if shape and array.dtype.kind in "iuf":
                return array.reshape(shape)
    raise EpisodeError(f"{where} is not an array of numbers")


def numeric_columns(table: Any, uri: str) -> dict[str, Array]:
    """The columns that hold numbers, each (T, ...) in its own type. An empty float is NaN."""
    arrays = {}
    with _reading(uri) as arrow:
        for name in table.column_names:
            values, shape = _flattened(table[name].combine_chunks())
            is_float = arrow.types.is_floating(values.type)
            if not (is_float or arrow.types.is_integer(values.type) or arrow.types.is_boolean(values.type)):
                continue
            if shape is None or (values.null_count and not is_float):
                raise EpisodeError(f"{uri}: column {name} has empty cells or rows of unequal length")
            arrays[name] = np.array(values.to_numpy(zero_copy_only=False)).reshape(shape)
    return arrays
