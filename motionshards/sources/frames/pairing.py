"""Which depth image, right eye or pose goes with which of a rig camera's frames."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.timing import RIG_CLOCK, Timing
from motionshards.sources.timeline import overlap, partners, usual_step


def _by_time(frames: Timing, other: Timing) -> Array | None:
    if frames.time_s is None or other.time_s is None:
        return None
    if frames.clock == other.clock and overlap(frames.time_s, other.time_s):
        return partners(frames.time_s, other.time_s)
    # Two clocks are set by their first frames, if they run alike. A video's may be just its nominal rate.
    own, theirs, step = frames.time_s - frames.time_s[0], other.time_s - other.time_s[0], usual_step(frames.time_s)
    run_alike = (frames.clock == RIG_CLOCK) == (other.clock == RIG_CLOCK) and abs(usual_step(theirs) - step) < step / 20
    if run_alike and (frames.count == other.count or abs(own[-1] - theirs[-1]) < step / 2):
        return partners(own, theirs)
    return None


def _by_number(own: Array, theirs: Array, where: str) -> Array | None:
    """Numbers say something only where they have gaps: two plain counters may each have skipped a frame unseen."""
    if not overlap(own, theirs):
        return None
    own_steps, their_steps = np.diff(own), np.diff(theirs)
    are_even = np.ptp(own_steps) == np.ptp(their_steps) == 0
    if np.array_equal(own_steps, their_steps) or (
        are_even and (len(own) == len(theirs) or own_steps[0] == their_steps[0] == 1)
    ):
        return None
    if usual_step(own) == usual_step(theirs) == 1 and own[0] != theirs[0] and own[-1] != theirs[-1]:
        raise EpisodeError(
            f"{where} is numbered from {theirs[0]:.0f} to {theirs[-1]:.0f} and the frames from {own[0]:.0f} to "
            f"{own[-1]:.0f}, with different gaps, so it is unclear which belong together"
        )
    return partners(own, theirs)


def pair(frames: Timing, other: Timing, camera: CameraDescription, key: str) -> Array:
    """For each frame, the index of its item in the stream `key`, or -1 if it has none."""
    paired = _by_time(frames, other)
    for own, theirs in zip(frames.numbers or frames.joined, other.numbers or other.joined, strict=False):
        paired = _by_number(own, theirs, f'{camera.where}: "{key}"') if paired is None else paired
    if paired is None and frames.count != other.count:
        raise EpisodeError(
            f'{camera.where} has {frames.count} frames but {other.count} in "{key}" ({getattr(camera, key)}), '
            "and no timestamps on one clock to pair them by"
        )
    if paired is not None and (paired >= 0).sum() * 2 < min(frames.count, other.count):
        raise EpisodeError(
            f'{camera.where}: only {(paired >= 0).sum()} of the {other.count} in "{key}" have timestamps or numbers '
            f"that match one of its {frames.count} frames"
        )
    return np.arange(frames.count) if paired is None else paired
