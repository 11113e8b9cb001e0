"""Where an episode lies in a video, and which frame belongs to each of its rows."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.sources.timeline import SAME_SHUTTER, partners
from motionshards.storage import Entry


@dataclasses.dataclass(frozen=True, slots=True)
class Segment:
    """An episode's part of a video, as the metadata states it. The defaults wait for `placed`."""

    file: Entry
    episode: int
    length: int
    from_s: float
    to_s: float
    first_frame: int = 0
    """The sum of the lengths of the episodes before it in the file."""
    file_frames: int = 0
    """The sum of the lengths of all episodes in the file, or 0 if their order is in doubt."""
    file_end_s: float = 0
    """Where the last episode in the file ends."""
    overlaps: int | None = None
    """An episode that claims some of the same frames."""
    file_has_overlap: bool = False


def _placed_in_file(segments: list[Segment], fps: float) -> Iterable[Segment]:
    ordered = sorted(segments, key=lambda each: (each.from_s, each.episode))
    overlaps: dict[int, int] = {}
    furthest, end_s = ordered[0], -np.inf
    for each in ordered:
        if each.from_s < end_s - 0.5 / fps:
            overlaps |= {each.episode: furthest.episode, furthest.episode: each.episode}
        if (own_end_s := min(each.to_s, each.from_s + each.length / fps)) > end_s:
            furthest, end_s = each, own_end_s
    end_s = max([end_s, *(each.to_s for each in ordered if each.to_s < np.inf)])
    starts = [0, *itertools.accumulate(each.length for each in ordered)]
    in_order = all(first.episode < second.episode for first, second in itertools.pairwise(ordered))
    for each, start in zip(ordered, starts, strict=False):
        yield dataclasses.replace(
            each,
            first_frame=start,
            file_frames=starts[-1] if in_order else 0,
            file_end_s=end_s,
            overlaps=overlaps.get(each.episode),
            file_has_overlap=bool(overlaps),
        )


def placed(segments: Iterable[Segment], fps: float) -> dict[tuple[str, int], Segment]:
    """Each segment, by its file and episode, with what the others in its file say about it."""
    by_file = collections.defaultdict(list)
    for each in segments:
        by_file[each.file.uri].append(each)
    return {(uri, each.episode): each for uri, own in by_file.items() for each in _placed_in_file(own, fps)}


def _by_time(video: Video, segment: Segment, timestamp_s: Array, fps: float) -> Array:
    tolerance_s = SAME_SHUTTER / fps
    if segment.overlaps is not None:
        raise EpisodeError(
            f"{video.uri}: the from_timestamp and to_timestamp of episodes {segment.episode} and {segment.overlaps} "
            "overlap, or a file_index is stale, and the lengths of the file's episodes do not tell where each starts"
        )
    # Times count from the first frame, so losing that one would shift every episode in the file.
    if video.time_s[-1] < segment.file_end_s - 1.5 / fps and video.start_s > tolerance_s:
        raise EpisodeError(f"{video.uri} lacks its first frames: it is too short, and starts at {video.start_s:.3f} s")
    wanted_s = segment.from_s + timestamp_s
    frames = partners(wanted_s, video.time_s, SAME_SHUTTER, step=1 / fps)
    found = (frames >= 0) & (wanted_s < segment.to_s - tolerance_s)
    if not found.all():
        raise EpisodeError(
            f"{video.uri} lacks frames of episode {segment.episode}: found {found.sum()} frames, expected "
            f"{len(found)}; going by the rows' timestamp and the episode's from_timestamp and to_timestamp, the "
            f"first that is missing is at {wanted_s[~found][0]:.3f} s"
        )
    return frames


def frames_of_rows(video: Video, segment: Segment, timestamp_s: Array, fps: float) -> Array:
    """The frame at each row's time. If the times are at fault but the video has one frame for each row, that frame."""
    rows, steps_s = len(timestamp_s), np.diff(video.time_s)
    is_whole_file = segment.from_s == 0 and segment.to_s == np.inf and segment.file_frames == segment.length
    if rows != segment.length:
        stated = len(video) if is_whole_file else (segment.to_s - segment.from_s) * fps
        if abs(stated - rows) > 0.5:
            raise EpisodeError(
                f"episode {segment.episode} has {rows} rows, but its length is given as {segment.length}"
            )
        segment = dataclasses.replace(segment, file_frames=rows if is_whole_file else 0)
    has_no_gap = not len(steps_s) or steps_s.max() < 1.6 * np.median(steps_s)
    if not (len(video) == segment.file_frames and has_no_gap):
        return _by_time(video, segment, timestamp_s, fps)
    counted = segment.first_frame + np.arange(rows)
    if segment.file_has_overlap or abs(video.time_s[-1] + 1 / fps - segment.file_end_s) > 0.5 / fps:
        return counted
    first_s, last_s = video.time_s[counted[[0, -1]]]
    if abs(first_s - segment.from_s) < 0.5 / fps < segment.to_s - last_s:
        return counted
    return _by_time(video, segment, timestamp_s, fps)


def rates_differ(video_s: Array, timestamp_s: Array) -> bool:
    """Whether the video and the rows state two different rates. Uneven timestamps were measured, so they hold."""
    steps_s = np.diff(timestamp_s)
    if not len(steps_s) or np.ptp(steps_s) > 0.02 * steps_s.mean():
        return False
    return bool(abs(np.ptp(video_s) - np.ptp(timestamp_s)) > max(0.02 * np.ptp(timestamp_s), steps_s.mean() / 2))


def doubts_about(video: Video, segment: Segment, timestamp_s: Array, frames: Array, fps: float) -> list[str]:
    """Warnings for metadata that the counts have overruled, and for frames that no row accounts for."""
    if abs(video.time_s[frames[0]] - segment.from_s) > 0.5 / fps and len(video) == segment.file_frames:
        return ["from_timestamp does not fit the video, which has one frame for each row; the frames go by that count"]
    if len(video) in (segment.file_frames, len(timestamp_s)):
        return []
    end_s, half_step_s = segment.from_s + timestamp_s[-1] + 1 / fps, video.time_s[-1] / len(video) / 2
    is_span_long = end_s + 0.5 / fps < segment.to_s < np.inf
    if not (is_span_long or video.time_s[-1] + half_step_s > max(end_s, segment.file_end_s)):
        return []
    longer = "the span from from_timestamp to to_timestamp is" if is_span_long else "a video is"
    return [
        f"{longer} longer than its rows; each row has the frame at its timestamp, which is right only if the spare "
        "frames come last"
    ]
