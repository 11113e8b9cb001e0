"""The stored samples of one component, shard by shard. Opening a dataset reads dataset.json alone."""

import abc
import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.layout import INDEX
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import META, decode_members, field_of, members_of
from motionshards.errors import DatasetError
from motionshards.samples.controls import ColumnNames, column_names, in_column_order
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, Field, fields_of
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead

Rows = Mapping[str, Array]
"""Increasing numbers along the axes `frame` and `pair`."""
_HELD_MANIFESTS = 32
"""Twice as many as training shuffles together, since an episode can run on into the next shard."""


class Fetched(NamedTuple):
    """A sample whose bytes have arrived. Fetching waits on a store and may run in any thread; decoding takes CPU."""

    size: int
    """The bytes that it holds until it is decoded."""
    decode: Callable[[], Sample]

    @classmethod
    def of(cls, sample: Sample) -> "Fetched":
        return cls(sum(getattr(value, "nbytes", 0) for value in sample.values()), lambda: sample)


class Loss(NamedTuple):
    """Damage that was found at opening, and what skipping it leaves out."""

    error: DatasetError
    reason: str
    amount: int


@functools.cache
def _manifest_locks(process: int) -> list[threading.Lock]:
    """Threads that want one manifest wait for the first. A fork gets new locks, as its parent's may be held."""
    return [threading.Lock() for _ in range(2 * _HELD_MANIFESTS)]


@dataclasses.dataclass(eq=False)
class Clips(abc.ABC):
    """A built dataset has one subclass, and so has each layout of export that the loaders read."""

    dataset: str
    component: str
    counts: Sequence[int]
    """The samples in each shard."""
    _: dataclasses.KW_ONLY
    stored: Collection[str] = ()
    """The fields that some sample has. Empty for a layout that has neither episodes nor our fields."""
    source: str | None = None
    clip_frames: int | None = None
    """The most frames in a clip, or None if there is no limit."""
    losses: Sequence[Loss] = ()
    """The shards that they concern are not in `counts`."""
    table: Mapping[str, Field] = dataclasses.field(default_factory=lambda: FIELDS)
    """The table of fields, with those that the user's own labellers added to this component."""
    _held: dict[int, Sequence[SampleEntry]] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.dataset} ({self.component})"

    @abc.abstractmethod
    def entries(self, shard: int) -> Sequence[SampleEntry]:
        """A record of each sample, with its `frames` and `quality`, and whatever `fetch` needs."""

    @abc.abstractmethod
    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Rows | None = None) -> Fetched:
        """`meta`, and those of `fields` that the sample has. With `rows`, a dense field may hold only those."""

    def entry(self, shard: int, number: int) -> SampleEntry:
        """One of `entries`. The latest few manifests are held, since those of a large dataset do not fit in memory."""
        locks = _manifest_locks(os.getpid())
        with locks[shard % len(locks)]:
            entries = self._held[shard] = self._held.pop(shard, ()) or self.entries(shard)
        for stale in list(self._held)[:-_HELD_MANIFESTS]:
            self._held.pop(stale, ())
        return entries[number]

    def every_shard(self, on_damage: Callable[[Loss], None] | None = None) -> Iterator[Sequence[SampleEntry]]:
        """Each shard's entries. With `on_damage`, a damaged manifest is reported to that, and gives none."""

        def entries_or_error(shard: int) -> Sequence[SampleEntry] | DatasetError:
            try:
                return self.entries(shard)
            except DatasetError as error:
                return error

        for count, found in zip(self.counts, read_ahead(entries_or_error, range(len(self.counts))), strict=True):
            if isinstance(found, DatasetError):
                if on_damage is None:
                    raise found
                on_damage(Loss(found, "samples in damaged shards", count))
                found = []
            yield found


@dataclasses.dataclass(eq=False)
class BuiltClips(Clips):
    shards: Sequence[Shard]
    every_split: Sequence[Shard] = ()
    """All of the component's shards, since all its splits must agree on the order of columns."""

    @functools.cached_property
    def _column_order(self) -> ColumnNames:
        """That of the first sample that can be read."""
        for shard in self.every_split:
            with contextlib.suppress(DatasetError):
                members = read_members(self.dataset, shard, read_manifest(self.dataset, shard)[0], [META])
                return column_names(decode_members(members)["meta"])
        return {}

    def entries(self, shard: int) -> Sequence[SampleEntry]:
        return read_manifest(self.dataset, self.shards[shard])

    def members(
        self, shard: int, entry: SampleEntry, fields: Collection[str], images: Collection[int] | None = None
    ) -> list[tuple[str, bytes]]:
        """The names and bytes of `meta` and of these fields. `images` chooses among the frames of `rgb`."""
        names = members_of(entry, fields)
        if images is not None:
            names = [name for name in names if field_of(name) != "rgb" or int(name.split(".")[1]) in images]
        return read_members(self.dataset, self.shards[shard], entry, names)

    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Rows | None = None) -> Fetched:
        members = self.members(shard, entry, fields, None if rows is None else set(rows["frame"].tolist()))
        # A clip between two frames of a window shows none itself, but must not seem to lack pictures.
        no_images = {"rgb": np.empty(0)} if rows and "rgb" in fields and not len(rows["frame"]) else {}

        def decode() -> Sample:
            sample: Sample = no_images | decode_members(members, rows)
            return in_column_order(sample, self._column_order) if column_names(sample["meta"]) else sample

        return Fetched(sum(len(data) for _, data in members), decode)


def built_clips(dataset: str, index: Index, component: str, shards: Iterable[Shard]) -> BuiltClips:
    """A component's samples in those of these shards that are its own."""
    record, shards = index.components[component], [shard for shard in shards if shard.component == component]
    try:
        clip_frames, source, table = record["settings"]["clip_frames"], record["source"], fields_of(record)
        if unknown := {*record["fields"]} - table.keys():  # A window would silently lack the field that was meant.
            raise KeyError(min(unknown))
    except (KeyError, TypeError) as error:
        raise DatasetError(f"{uris.join(dataset, INDEX)} is damaged, or is of a later release: {error!r}") from error
    return BuiltClips(
        dataset,
        component,
        [shard.samples for shard in shards],
        shards,
        index.shards_of(component),
        stored=record["fields"],
        source=source,
        clip_frames=clip_frames if isinstance(clip_frames, int) else None,
        table=table,
    )


def open_built(dataset: str, split: str | None) -> Iterator[BuiltClips]:
    index = read_index(dataset)
    for component in index.components:
        yield built_clips(dataset, index, component, (shard for shard in index.shards if split in (None, shard.split)))
