"""A component's windows as the items of a stream. Finding them reads every manifest once."""

from collections.abc import Iterator

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.clips import Clips, Fetched, Loss
from motionshards.dataset.episodes import group_episodes, in_step
from motionshards.errors import DatasetError, UsageError
from motionshards.hashing import fraction
from motionshards.loaders.order import locate, starts_of
from motionshards.loaders.parts import Part
from motionshards.loaders.selection import Selection
from motionshards.loaders.windows.placing import Rig, holds
from motionshards.samples.frames import adds_up
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ATTACHMENTS, FLOW, LINKS, TRACKS


class WindowPart(Part):
    def __init__(self, clips: Clips, selection: Selection) -> None:
        if not clips.stored:
            raise UsageError(f"{clips} does not say which episode a sample is from, so it has no windows")
        assert selection.window
        super().__init__(clips, selection)
        self._window = selection.window
        self._fields = selection.needed_for(self._wanted & {*clips.stored, ATTACHMENTS}, clips) | {"time"}
        # Tracks end with their clip, unless the build linked them.
        self._across_clips = TRACKS not in self._fields or LINKS in clips.stored
        self._refuse_what_cannot_be_cut()
        self._rigs: list[Rig] = []
        counts, in_shard = [], np.zeros(len(clips.counts), np.int64)
        for rig in self._find_rigs():
            starts, able = rig.place_windows(self._window, self._across_clips)
            self._refuse_skips(rig, starts, able)
            if len(starts):
                self._rigs.append(rig)
                counts.append(len(starts) if self._window.by == "window" else 1)
                in_shard[min(camera.clips[0].shard for camera in rig.cameras)] += counts[-1]
            else:
                self.left_out[f"episodes too short for a window of {self._window.span} stored frames"] += 1
        self._starts, self.blocks = starts_of(counts), starts_of(in_shard)

    def _refuse_what_cannot_be_cut(self) -> None:
        window, clips = self._window, self.clips
        if not self._across_clips and clips.clip_frames and window.span > clips.clip_frames:
            raise UsageError(
                f"{clips}: tracks belong to one clip, and the window spans {window.span} frames where a clip has "
                f"{clips.clip_frames}; build with --clip-frames {window.span} or with --link-points, "
                "or pass fields without tracks"
            )
        if window.stride > 1 and window.frames > 1 and (problem := self._cannot_skip()):
            raise UsageError(
                f"{clips}: the window has a stride of {window.stride}, and {problem}, "
                f"or build with --frame-stride {window.stride}"
            )

    def _cannot_skip(self) -> str | None:
        """Why the fields cannot be given between frames that are not neighbours, and what to do about it."""
        for name in sorted(name for name in self._fields if self.clips.table[name].axis == "pair"):
            if not adds_up(name, self.clips.table[name]):
                return f"{name} holds only from one stored frame to the next; pass fields without {name}"
            if FLOW not in self.clips.stored:
                return (
                    f"{name} over several frames follows the flow, which is not stored; "
                    f"build with flow in --store, or pass fields without {name}"
                )
        return None

    def _refuse_skips(self, rig: Rig, starts: Array, able: Array) -> None:
        """A camera that is paired by time can skip frames whatever the stride."""
        if rig.in_step or not (problem := self._cannot_skip()):
            return
        leader = rig.leader(self._window)
        frames = starts[:, None] + np.arange(self._window.frames) * self._window.stride * leader.stride
        for camera, can in zip(rig.cameras, able.T, strict=True):
            if (np.diff(rig.frames_at(camera, leader, frames[can])) > camera.stride).any():
                raise UsageError(
                    f"{self.clips}: in {rig.episode}, {camera.name} skips frames to keep time with {leader.name}, and "
                    f"{problem}, or put the fastest camera first in the window's cameras"
                )

    def _find_rigs(self) -> Iterator[Rig]:
        """One for each episode that has the window's cameras."""
        episodes = group_episodes(self.clips, self.selection.samples, self._leave_out)
        self.left_out.update(reason for episode in episodes for reason in episode.left_out)
        named = [*self._window.cameras, *self._window.optional]
        known = ", ".join(sorted({name for episode in episodes for name in episode.cameras}))
        for episode in (episode for episode in episodes if episode.cameras):
            cameras = [episode.cameras[name] for name in named or sorted(episode.cameras) if name in episode.cameras]
            if not cameras or not episode.cameras.keys() >= set(self._window.cameras):
                self.left_out[f"episodes without the window's cameras (seen: {known})"] += 1
                continue
            try:
                yield Rig(episode.id, cameras, in_step(cameras))
            except DatasetError as error:
                self._leave_out(Loss(error, "episodes in damaged shards", 1))

    def fetch(self, item: int, seed: object) -> Fetched:
        window = self._window
        number, place = locate(self._starts, item)
        rig = self._rigs[number]
        leader, (starts, able) = rig.leader(window), rig.place_windows(window, self._across_clips)
        if window.by == "episode":
            place = int((0.5 if seed is None else fraction(seed, "start")) * len(starts))
        start = int(starts[place])
        chosen = [camera for camera, can in zip(rig.cameras, able[place], strict=True) if can]
        if window.pick is not None:
            required, optional = chosen[: len(window.cameras)], chosen[len(window.cameras) :]
            optional.sort(key=lambda camera: fraction(seed, rig.episode, start // leader.stride, camera.name))
            chosen = required + optional[: window.pick]
        fetched = [self._view(rig, camera, leader, start) for camera in chosen]

        def decode() -> Sample:
            views = [each.decode() for each in fetched]
            zero_s, first = views[0]["time"][0], views[0]["meta"]
            for index, view in enumerate(views):
                view["time"], view["meta"] = view["time"] - zero_s, {**view["meta"], "view": index}
            meta = {name: first.get(name) for name in ("episode", "component", "split", "language")}
            meta |= {"key": f"{first['key']}-{start // leader.stride:06d}", "cameras": [each.name for each in chosen]}
            finished = [self._finished(view, seed, index) for index, view in enumerate(views)]
            return {"meta": meta | {"start_time": float(zero_s)}, "views": finished}

        return Fetched(sum(each.size for each in fetched), decode)

    def _view(self, rig: Rig, camera: Camera, leader: Camera, start: int) -> Fetched:
        window, min_variance = self._window, self.selection.min_track_variance
        frames = rig.frames_at(camera, leader, start + np.arange(window.frames) * window.stride * leader.stride)
        if not (window.action_frames and "action" in self._fields):
            return camera.fetch(self._fields, frames, min_track_variance=min_variance)
        view = camera.fetch(self._fields - {"action"}, frames, min_track_variance=min_variance)
        wanted = start + np.arange(window.action_frames) * (window.action_stride or window.stride) * leader.stride
        own = rig.frames_at(camera, leader, wanted)
        real = np.logical_and.accumulate(holds(camera, own[:1], own, across_clips=True))
        if not rig.in_step:
            real &= wanted <= leader.spans[-1, 1]
        actions = camera.fetch({"action"}, np.where(real, own, own[real][-1]))  # The last real one is repeated.

        def decode() -> Sample:
            action = actions.decode().get("action")
            return view.decode() | ({} if action is None else {"action": action, "action_mask": real})

        return Fetched(view.size + actions.size, decode)
