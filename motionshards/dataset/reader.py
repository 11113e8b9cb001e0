"""Random access to a finished dataset."""

import bisect
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

from motionshards.arguments import checked_names
from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import decode_members, members_of
from motionshards.errors import UsageError
from motionshards.schema.fields import ATTACHMENTS, fields_of
from motionshards.storage import uris

# A shard's checksum is part of the cache's key, so a rebuilt dataset is never read through an old manifest.
_manifest = functools.lru_cache(maxsize=32)(read_manifest)


class Dataset(Sequence[dict[str, Any]]):
    """Samples as dictionaries of NumPy arrays. Only the fields asked for are read and decoded."""

    def __init__(self, uri: str, shards: Sequence[Shard], fields: set[str]) -> None:
        self.uri, self.shards, self.fields = uri, shards, fields
        self._starts = [0, *itertools.accumulate(shard.samples for shard in shards)]

    def __len__(self) -> int:
        return self._starts[-1]

    def entry(self, position: int) -> tuple[Shard, SampleEntry]:
        """A sample's shard and what the manifest says of it, without reading the shard."""
        position = range(len(self))[position]
        number = bisect.bisect_right(self._starts, position) - 1
        return self.shards[number], _manifest(self.uri, self.shards[number])[position - self._starts[number]]

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        shard, sample = self.entry(position)
        return decode_members(read_members(self.uri, shard, sample, members_of(sample, self.fields)))


def checked_fields(fields: Iterable[str] | None, known: Iterable[str]) -> set[str]:
    """`meta` and the fields that a user names, which by default are all but `attachments`."""
    if fields is None:
        return set(known) - {ATTACHMENTS} | {"meta"}
    return checked_names("field", fields, known) | {"meta"}


def choose_shards(index: Index, split: str | None, components: Iterable[str] | None) -> list[Shard]:
    chosen = checked_names("component", components, index.components)
    splits = checked_names("split", split, {shard.split for shard in index.shards if shard.component in chosen})
    return [shard for shard in index.shards if shard.component in chosen and shard.split in splits]


def training_split(index: Index, split: str | None, components: Iterable[str] | None) -> tuple[str | None, str]:
    """For what a model will be trained on: the split to read, or None for `all`, and what to tell of the others."""
    if split is not None:
        return (None if split == "all" else split), ""
    splits = {shard.split for shard in choose_shards(index, None, components)}
    if len(splits) < 2:
        return None, ""
    others = ", ".join(sorted(splits - {"train"}))
    if "train" not in splits:
        raise UsageError(f"there is no split called train; give --split with one of {others}, or all")
    return "train", f"only the split train is taken, not {others}; --split names another, or all"


def open_dataset(
    uri: str | os.PathLike[str],
    split: str | None = None,
    components: Iterable[str] | None = None,
    fields: Iterable[str] | None = None,
) -> Dataset:
    """Opens a dataset as a sequence of samples. Every sample has `meta`; fields that were not stored are absent.

    Args:
        uri: The dataset's folder, local or remote.
        split: The one split to read, such as "train"; by default all of them.
        components: The names of the components to read; by default all of them.
        fields: The fields to read; by default all but `attachments`.
    """
    uri = uris.absolute(uri)
    index = read_index(uri)
    shards = choose_shards(index, split, components)
    known = {name for record in ({}, *index.components.values()) for name in fields_of(record)}
    return Dataset(uri, shards, checked_fields(fields, known))
