"""The one reader of whole episodes. Finding them reads only the manifests."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera, StoredClip
from motionshards.dataset.clips import Clips, Loss, built_clips
from motionshards.dataset.filters import SampleFilter
from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.manifest import SampleEntry, read_manifest
from motionshards.dataset.members import fields_stored
from motionshards.dataset.reader import choose_shards
from motionshards.storage import uris


@dataclasses.dataclass(eq=False)
class Episode:
    component: str
    id: str
    split: str
    cameras: dict[str, Camera] = dataclasses.field(default_factory=dict)
    """Those that have a clip that the filter keeps."""
    left_out: list[str] = dataclasses.field(default_factory=list)
    """The reason for each sample that the filter does not keep."""

    @property
    def key(self) -> tuple[str, str]:
        return self.component, self.id

    @property
    def listing(self) -> dict[str, Any]:
        """How an export's list of files names the episode."""
        return {"episode": self.id, "component": self.component, "split": self.split}

    @property
    def clips(self) -> list[StoredClip]:
        return [clip for camera in self.cameras.values() for clip in camera.clips]


def in_step(cameras: Sequence[Camera]) -> bool:
    """Whether equal frame numbers are one instant. The times are read only if the manifests do not show it."""
    clocks = [{(clip.frame_index.start, clip.clock) for clip in camera.clips} for camera in cameras]
    if len({camera.stride for camera in cameras}) == 1:
        by_number = all(clock is None for own in clocks for _, clock in own)
        if by_number or all(own <= max(clocks, key=len) for own in clocks):
            return True
    return any(np.isnan(camera.time).any() for camera in cameras)  # Without a rate there is nothing else to go by.


def _stored_clip(clips: Clips, shard: int, number: int, entry: SampleEntry) -> StoredClip:
    first, stride = entry["first_frame"], entry["frame_stride"]
    fields, clock = frozenset(clips.stored), None
    if "members" in entry:
        fields = fields_stored(entry)
        # nuScenes pairs its cameras' frames. So does a table of actions or states, which all cameras index alike.
        # A bag has no such table: each camera has the joints at its own times.
        has_table = clips.source != "ros" and not fields.isdisjoint(("action", "state"))
        if clips.source != "nuscenes" and not has_table:
            clock = entry["members"]["time.npy"][2]
    frame_index = range(first, first + entry["frames"] * stride, stride)
    metric, estimated = entry.get("metric_scale", True), entry.get("pose_source") == "estimated"
    return StoredClip(clips, shard, number, frame_index, fields, metric, estimated, clock)


def group_episodes(clips: Any, chosen: SampleFilter, on_damage: Callable[[Loss], None] | None = None) -> list[Episode]:
    """A component's episodes in stored order, even those of which no sample is chosen."""
    episodes: dict[str, Episode] = {}
    for shard, entries in enumerate(clips.every_shard(on_damage)):
        for number, entry in enumerate(entries):
            name = entry["episode"]
            if name not in episodes:
                episodes[name] = Episode(clips.component, name, entry.get("split") or clips.shards[shard].split)
            episode = episodes[name]
            if reason := chosen.why_not(entry):
                episode.left_out.append(reason)
            else:
                camera = episode.cameras.setdefault(entry["camera"], Camera(entry["camera"], []))
                camera.clips.append(_stored_clip(clips, shard, number, entry))
    for episode in episodes.values():
        for camera in episode.cameras.values():
            camera.clips.sort(key=lambda clip: clip.frame_index.start)
    return list(episodes.values())


def find_episodes(dataset: str, index: Index, shards: Sequence[Shard], chosen: SampleFilter) -> list[Episode]:
    """The episodes in these shards, by component and then in the natural order of their ids."""
    episodes = []
    for component in sorted({shard.component for shard in shards}):
        clips = built_clips(dataset, index, component, shards)
        episodes += sorted(group_episodes(clips, chosen), key=lambda episode: uris.natural_order(episode.id))
    return episodes


def open_episodes(
    uri: str | os.PathLike[str], split: str | None = None, components: Iterable[str] | None = None, **filters: Any
) -> list[Episode]:
    """Opens a dataset as a list of episodes. Each has `cameras`, whose `read` gives the whole episode as one sample.

    Args:
        uri: The dataset's folder, local or remote.
        split: The one split to read, such as "train"; by default all of them.
        components: The names of the components to read; by default all of them.
        filters: Choose samples as in the loaders: `keep`, `exclude`, `quality`, `poses`, `metric`, `found` and so on.
    """
    uri, chosen = uris.absolute(uri), SampleFilter.of(**filters)
    index = read_index(uri)
    episodes = find_episodes(uri, index, choose_shards(index, split, components), chosen)
    chosen.names.warn()
    return [episode for episode in episodes if episode.cameras]


def episode_around(dataset: str, index: Index, shard: Shard, episode_id: str) -> Episode:
    """`shard` holds a sample of the episode. Packing keeps the others beside it, so they are in its neighbours."""
    shards = [each for each in index.shards if (each.component, each.split) == (shard.component, shard.split)]
    first = last = shards.index(shard)
    while first > 0 and read_manifest(dataset, shards[first])[0]["episode"] == episode_id:
        first -= 1
    while last + 1 < len(shards) and read_manifest(dataset, shards[last])[-1]["episode"] == episode_id:
        last += 1
    found = find_episodes(dataset, index, shards[first : last + 1], SampleFilter())
    return next(episode for episode in found if episode.id == episode_id)
