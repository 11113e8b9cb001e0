"""A component's windows as the items of a stream. Finding them reads every manifest once."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from motionshards.dataset.keys import fraction
from motionshards.errors import DatasetError, UsageError
from motionshards.loaders.layouts.clips import Clips, EpisodeClips, Fetched, Sample
from motionshards.loaders.parts import Part, locate, starts_of
from motionshards.loaders.selection import Selection
from motionshards.loaders.windows.chaining import PAIR_FIELDS
from motionshards.loaders.windows.joining import Cut, cut_view
from motionshards.loaders.windows.one_world import FIELDS_IN_A_WORLD
from motionshards.loaders.windows.placing import Reel, leader_of, place_windows
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ATTACHMENTS
from motionshards.storage.threads import read_ahead


class _Clip(NamedTuple):
    first_row: int
    last_row: int
    shard: int
    number: int
    stride: int
    clock: int | None


class WindowPart(Part):
    clips: EpisodeClips

    def __init__(self, clips: Clips, selection: Selection) -> None:
        if not isinstance(clips, EpisodeClips):
            raise UsageError(f"{clips} does not say which episode a sample is from, so it has no windows")
        assert selection.window
        super().__init__(clips, selection)
        self._window = selection.window
        self._fields = selection.needed_for(self._wanted & {*clips.stored, ATTACHMENTS}, clips) | {"time"}
        # Tracks end with their clip, unless the build linked them.
        self._reach = None if "tracks" in self._fields and "tracks_id" not in clips.stored else 0
        self._refuse_what_cannot_be_cut()
        self._wanted |= {"action_mask"}
        self._episodes: list[tuple[str, list[Reel]]] = []
        counts, in_shard = [], np.zeros(len(clips.counts), np.int64)
        for episode, reels in self._reels():
            starts, able = place_windows(reels, self._window, self._reach)
            self._refuse_skips(episode, reels, starts, able)
            if count := len(starts):
                self._episodes.append((episode, reels))
                counts.append(count if self._window.by == "window" else 1)
                in_shard[min(reel.clips[0, 2] for reel in reels)] += counts[-1]
            else:
                self.left_out[f"episodes too short for a window of {self._window.span} stored frames"] += 1
        self._starts, self.blocks = starts_of(counts), starts_of(in_shard)

    def _refuse_what_cannot_be_cut(self) -> None:
        window, clips = self._window, self.clips
        if self._reach is None and clips.clip_frames and window.span > clips.clip_frames:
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
        if "scene_flow" in self._fields and "flow" not in self.clips.stored:
            return (
                "scene flow over several frames follows the flow, which is not stored; "
                "build with flow in --store, or pass fields without scene_flow"
            )
        for name in sorted(self._fields.difference(PAIR_FIELDS)):
            if self.clips.table[name].axis == "pair":
                return f"{name} holds only from one stored frame to the next; pass fields without {name}"
        return None

    def _refuse_skips(self, episode: str, reels: list[Reel], starts: Array, able: Array) -> None:
        """A camera that is matched by time can skip frames whatever the stride."""
        leader = leader_of(reels, self._window)
        if leader.timeline is None or not (problem := self._cannot_skip()):
            return
        rows = starts[:, None] + np.arange(self._window.frames) * self._window.stride
        for reel, can in zip(reels, able.T, strict=True):
            if (np.diff(reel.rows_at(leader, rows[can])) > 1).any():
                raise UsageError(
                    f"{self.clips}: in {episode}, {reel.camera} skips frames to keep time with {leader.camera}, and "
                    f"{problem}, or put the fastest camera first in the window's cameras"
                )

    def _reels(self) -> Iterator[tuple[str, list[Reel]]]:
        """Each episode that has the cameras, with a reel for each of those that the window names."""
        episodes: dict[str, dict[str, list[_Clip]]] = {}
        for shard, entries in self._every_shard():
            for number, entry in enumerate(entries):
                if self._keeps(entry):
                    row = entry["first_frame"] // entry["frame_stride"]
                    clip = _Clip(
                        row, row + entry["frames"] - 1, shard, number, entry["frame_stride"], self.clips.clock(entry)
                    )
                    episodes.setdefault(entry["episode"], {}).setdefault(entry["camera"], []).append(clip)
        named = [*self._window.cameras, *self._window.optional]
        known = {camera for cameras in episodes.values() for camera in cameras}
        for episode, cameras in episodes.items():
            chosen = {name: sorted(cameras[name]) for name in named or sorted(cameras) if name in cameras}
            if not chosen or not chosen.keys() >= set(self._window.cameras):
                self.left_out[f"episodes without the window's cameras (seen: {', '.join(sorted(known))})"] += 1
                continue
            reels = [Reel(name, np.array([clip[:4] for clip in clips])) for name, clips in chosen.items()]
            try:
                yield episode, reels if _in_step(chosen) else self._timed(reels)
            except DatasetError as error:
                self._leave_out(error, "episodes in damaged shards", 1)

    def _timed(self, reels: list[Reel]) -> list[Reel]:
        def timeline(clip: tuple[int, int, Mapping[str, object]]) -> Array:
            time_s = self.clips.read(clip[1], clip[2], ["time"])["time"]
            return np.stack([clip[0] + np.arange(len(time_s)), time_s])

        timed = []
        for reel in reels:
            clips = [(row, shard, self._entry(shard, number)) for row, _, shard, number in reel.clips.tolist()]
            joined: Array = np.hstack(list(read_ahead(timeline, clips)))
            timed.append(dataclasses.replace(reel, timeline=np.unique(joined, axis=1)))
        return timed

    def fetch(self, item: int, seed: object) -> Fetched:
        window = self._window
        number, place = locate(self._starts, item)
        episode, reels = self._episodes[number]
        starts, able = place_windows(reels, window, self._reach)
        if window.by == "episode":
            place = int((0.5 if seed is None else fraction(seed, "start")) * len(starts))
        rows = starts[place] + np.arange(window.frames) * window.stride
        chosen = [reel for reel, can in zip(reels, able[place], strict=True) if can]
        if window.pick is not None:
            required, optional = chosen[: len(window.cameras)], chosen[len(window.cameras) :]
            optional.sort(key=lambda reel: fraction(seed, episode, int(rows[0]), reel.camera))
            chosen = required + optional[: window.pick]
        leader = leader_of(reels, window)
        fetched = [self._view(reel, leader, rows) for reel in chosen]

        def decode() -> Sample:
            views = [each.decode() for each in fetched]
            zero_s, first = views[0]["time"][0], views[0]["meta"]
            for index, view in enumerate(views):
                view["time"], view["meta"] = view["time"] - zero_s, {**view["meta"], "view": index}
            meta = {name: first.get(name) for name in ("episode", "component", "split", "language")}
            meta |= {"key": f"{first['key']}-{rows[0]:06d}", "cameras": [reel.camera for reel in chosen]}
            finished = [self._finished(view, seed, index) for index, view in enumerate(views)]
            return {"meta": meta | {"start_time": float(zero_s)}, "views": finished}

        return Fetched(sum(each.size for each in fetched), decode)

    def _view(self, reel: Reel, leader: Reel, rows: Array) -> Fetched:
        cut, fields = Cut.of(reel, reel.rows_at(leader, rows)), set(self._fields)
        if not fields.isdisjoint(PAIR_FIELDS) and (np.diff(cut.rows) > 1).any():
            fields |= {"flow", "flow_valid", "cam_to_world"}
        if len(cut.clips) > 1:
            fields |= {"tracks_id"} if "tracks" in fields else set()
            fields |= set() if fields.isdisjoint(FIELDS_IN_A_WORLD) else {"cam_to_world"}
        if not (self._window.action_frames and "action" in fields):
            return self._fetched(cut, fields)
        view, (actions, mask) = self._fetched(cut, fields - {"action"}), self._actions(reel, leader, int(rows[0]))

        def decode() -> Sample:
            action = actions.decode().get("action")
            return view.decode() | ({} if action is None else {"action": action, "action_mask": mask})

        return Fetched(view.size + actions.size, decode)

    def _actions(self, reel: Reel, leader: Reel, first: int) -> tuple[Fetched, Array]:
        """A chunk of actions, and which of them are real. The last real one is repeated from there on."""
        window = self._window
        rows = first + np.arange(window.action_frames or 0) * (window.action_stride or window.stride)
        own = reel.rows_at(leader, rows)
        real = reel.holds(own[:1], own, 0)
        if leader.timeline is not None:
            real &= rows <= leader.timeline[0, -1]
        return self._fetched(Cut.of(reel, np.where(real, own, own[real][-1])), {"action"}), real

    def _fetched(self, cut: Cut, fields: set[str]) -> Fetched:
        clips = [
            self.clips.fetch_rows(shard, self._entry(shard, number), fields, cut.needed(clip))
            for clip, (_, _, shard, number) in enumerate(cut.clips.tolist())
        ]
        return Fetched(
            sum(clip.size for clip in clips), lambda: cut_view(cut, [self._thinned(clip.decode()) for clip in clips])
        )


def _in_step(cameras: Mapping[str, list[_Clip]]) -> bool:
    """Whether the manifests show that equal rows are the same instant, which saves reading the times."""
    if len({clip.stride for clips in cameras.values() for clip in clips}) > 1:
        return False
    timings = [{(clip.first_row, clip.clock) for clip in clips} for clips in cameras.values()]
    by_table = all(clock is None for timing in timings for _, clock in timing)
    return by_table or all(timing <= max(timings, key=len) for timing in timings)
