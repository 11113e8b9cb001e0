"""A dataset's samples, grouped by episode and camera."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_members
from motionshards.dataset.members import decode_image, decode_members, field_of
from motionshards.dataset.reader import Dataset
from motionshards.schema.arrays import Array
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True, slots=True)
class Sample:
    """Only a sample's place: the manifests of a large dataset do not fit in memory together."""

    dataset: Dataset
    position: int
    shard: Shard
    frame_index: range
    fields: frozenset[str]
    metric: bool
    """Whether its lengths are metres."""
    has_own_world: bool
    """Whether its poses were estimated from this clip alone."""

    def _members(self, wanted: Callable[[str], bool]) -> list[tuple[str, bytes]]:
        shard, entry = self.dataset.entry(self.position)
        return read_members(self.dataset.uri, shard, entry, filter(wanted, entry["members"]))

    def read(self, *fields: str) -> dict[str, Any]:
        """`meta`, and those of `fields` that were stored."""
        return decode_members(self._members(lambda name: field_of(name) in ("meta", *fields)))

    def images(self) -> list[tuple[str, bytes]]:
        """Each frame's extension and bytes as stored, so that it is not compressed twice."""
        members = self._members(lambda name: field_of(name) == "rgb")
        return [("png" if name.endswith(".png") else "jpg", data) for name, data in members]

    def image(self, t: int) -> Array:
        """One frame, (H,W,3) RGB."""
        return decode_image(self._members(lambda name: name.startswith(f"rgb.{t:04d}."))[0][1])


@dataclasses.dataclass(frozen=True)
class Episode:
    component: str
    id: str
    split: str
    cameras: dict[str, list[Sample]]
    """Each camera's chosen samples, in order; a camera that has none left is still named."""

    @property
    def key(self) -> tuple[str, str]:
        return self.component, self.id

    @property
    def listing(self) -> dict[str, Any]:
        """How an export's list of files names the episode."""
        return {"episode": self.id, "component": self.component, "split": self.split}

    @property
    def samples(self) -> list[Sample]:
        return [sample for samples in self.cameras.values() for sample in samples]


def group_episodes(
    dataset: Dataset, why_not: Callable[[Shard, SampleEntry], str | None]
) -> Iterable[tuple[Episode, Mapping[int, str]]]:
    """Every episode, by id, with the samples that `why_not` passes; and its reason for each other one."""
    found: dict[tuple[str, str], tuple[Episode, dict[int, str]]] = {}
    field_sets: dict[frozenset[str], frozenset[str]] = {}
    for position in range(len(dataset)):
        shard, entry = dataset.entry(position)
        key = shard.component, entry["episode"]
        episode, reasons = found.setdefault(key, (Episode(*key, shard.split, {}), {}))
        samples = episode.cameras.setdefault(entry["camera"], [])
        if reason := why_not(shard, entry):
            reasons[position] = reason
            continue
        first, stride = entry["first_frame"], entry["frame_stride"]
        fields = frozenset(map(field_of, entry["members"]))
        frame_index = range(first, first + entry["frames"] * stride, stride)
        fields = field_sets.setdefault(fields, fields)
        metric, estimated = entry.get("metric_scale", True), entry.get("pose_source") == "estimated"
        samples.append(Sample(dataset, position, shard, frame_index, fields, metric, estimated))
    for key in sorted(found, key=lambda key: (key[0], uris.natural_order(key[1]))):
        for samples in found[key][0].cameras.values():
            samples.sort(key=lambda sample: sample.frame_index.start)
        yield found[key]
