"""The layout that `motionshards build` writes. Opening it reads dataset.json alone."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence

from motionshards.dataset.index import Shard, read_index
from motionshards.dataset.layout import INDEX
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import IN_PARTS, META, decode_members, field_of
from motionshards.errors import DatasetError
from motionshards.loaders.layouts.clips import EpisodeClips, Fetched, Sample, SomeRows
from motionshards.schema.arrays import Array
from motionshards.schema.fields import fields_of
from motionshards.storage import uris


# Nearly all samples have the same members, and sorting out sixty names is a tenth of reading their tracks.
@functools.lru_cache(maxsize=256)
def _members_of(members: tuple[str, ...], fields: frozenset[str]) -> Sequence[str]:
    return [name for name in members if name == META or field_of(name) in fields]


@dataclasses.dataclass
class BuiltClips(EpisodeClips):
    shards: Sequence[Shard]
    rows_matched: bool
    """Whether the source has already paired its cameras' frames, though they fire at different times."""

    def entries(self, shard: int) -> Sequence[SampleEntry]:
        return read_manifest(self.dataset, self.shards[shard])

    def read(
        self, shard: int, entry: SampleEntry, fields: Collection[str], images: Collection[int] | None = None
    ) -> Sample:
        return decode_members(self._members(shard, entry, fields, images))

    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str]) -> Fetched:
        members = self._members(shard, entry, fields, None)
        return Fetched(sum(len(data) for _, data in members), lambda: decode_members(members))

    def fetch_rows(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Mapping[str, Array]) -> Fetched:
        members = self._members(shard, entry, fields, rows["frame"].tolist())

        def decode() -> Sample:
            sample = decode_members(members, rows)
            return sample | {
                name: SomeRows(rows[axis], sample[name]) for name, axis in IN_PARTS.items() if name in sample
            }

        return Fetched(sum(len(data) for _, data in members), decode)

    def _members(
        self, shard: int, entry: SampleEntry, fields: Collection[str], images: Collection[int] | None
    ) -> list[tuple[str, bytes]]:
        names = _members_of(tuple(entry["members"]), frozenset(fields))
        if images is not None:
            names = [name for name in names if field_of(name) != "rgb" or int(name.split(".")[1]) in images]
        return read_members(self.dataset, self.shards[shard], entry, names)

    def clock(self, entry: SampleEntry) -> int | None:
        members = entry["members"]
        # Actions and states are one table for the episode, which every camera indexes by its frame number.
        by_table = "action.npz" in members or "state.npz" in members
        return None if self.rows_matched or by_table else members["time.npy"][2]


def open_built(dataset: str, split: str | None) -> Iterator[BuiltClips]:
    index = read_index(dataset)
    for component, record in index.components.items():
        shards = [shard for shard in index.shards_of(component) if split in (None, shard.split)]
        try:
            clip_frames, source, table = record["settings"]["clip_frames"], record["source"], fields_of(record)
            if unknown := {*record["fields"]} - table.keys():  # A window would silently lack the field that was meant.
                raise KeyError(min(unknown))
        except (KeyError, TypeError) as error:
            raise DatasetError(
                f"{uris.join(dataset, INDEX)} is damaged, or is of a later release: {error!r}"
            ) from error
        yield BuiltClips(
            dataset,
            component,
            [shard.samples for shard in shards],
            record["fields"],
            clip_frames if isinstance(clip_frames, int) else None,
            shards,
            rows_matched=source == "nuscenes",
            table=table,
        )
