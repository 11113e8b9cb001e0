"""Where each corner was seen in each frame, held as one row for each sighting."""

import dataclasses
import functools

import numpy as np

from motionshards.schema.arrays import Array

MIN_POINTS = 10
"""No frame is posed from fewer corners."""


@dataclasses.dataclass(frozen=True)
class Sightings:
    """The rows are in the order of their frames. Memory grows with the frames, however short the tracks are."""

    frames: int
    tracks: int
    frame: Array
    track: Array
    xy: Array
    """(M,2) pixels."""
    depth_m: Array
    """(M,) as measured at the corner; NaN where unknown."""
    stereo: bool = False
    """Whether the depth is from a stereo pair, whose disparities may all be off by the same amount."""

    def where(self, kept: Array) -> "Sightings":
        """Some of the rows. Frames and tracks keep their numbers."""
        frame, track, xy, depth_m = (column[kept] for column in (self.frame, self.track, self.xy, self.depth_m))
        return dataclasses.replace(self, frame=frame, track=track, xy=xy, depth_m=depth_m)

    @property
    def has_depth(self) -> bool:
        """Whether a typical frame has enough corners of known depth to be posed from them."""
        counts = np.bincount(self.frame, np.isfinite(self.depth_m))[np.unique(self.frame)]
        return bool(len(counts) and np.median(counts) >= MIN_POINTS)

    @functools.cached_property
    def _starts(self) -> Array:
        return np.searchsorted(self.frame, np.arange(self.frames + 1))

    def rows(self, frame: int) -> Array:
        return np.arange(self._starts[frame], self._starts[frame + 1])

    def shared(self, first: int, second: int) -> tuple[Array, Array]:
        """The rows, in each of two frames, of the tracks that both show."""
        one, other = self.rows(first), self.rows(second)
        _, in_one, in_other = np.intersect1d(self.track[one], self.track[other], True, return_indices=True)
        return one[in_one], other[in_other]

    def per_track(self, values: Array | None = None) -> Array:
        """(N,) the sum of the rows' `values` for each track, or its number of rows."""
        return np.bincount(self.track, values, self.tracks)

    def _last_frames(self) -> Array:
        last = np.zeros(self.tracks, int)
        np.maximum.at(last, self.track, self.frame)
        return last

    def longest_run(self) -> "Sightings":
        """The longest stretch of frames that tracks link. Nothing relates the frames on either side of a cut."""
        reach = np.maximum.accumulate(self._last_frames()[self.track])
        run = np.concatenate([[0], np.cumsum(self.frame[1:] > reach[:-1])])
        first_of_frames = np.unique(self.frame, return_index=True)[1]
        return self.where(run == np.bincount(run[first_of_frames]).argmax())

    def distant_pairs(self, count: int) -> list[tuple[int, int]]:
        """Up to `count` pairs of frames, spread over the clip, each as far apart as half of its corners last."""
        last, frames = self._last_frames(), np.unique(self.frame)[:-1]
        firsts = frames[:: max(1, -(-len(frames) // count))].tolist()
        ends = (int(np.quantile(last[self.track[self.rows(t)]], 0.5, method="lower")) for t in firsts)
        return [
            pair
            for pair in zip(firsts, ends, strict=True)
            if pair[0] < pair[1] and len(self.shared(*pair)[0]) >= MIN_POINTS
        ]
