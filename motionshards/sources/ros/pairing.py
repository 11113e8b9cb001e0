"""Works out which topics belong together: each camera's CameraInfo, depth and right eye."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import rigid
from motionshards.geometry.trajectories import inverted
from motionshards.media.frame_size import same_shape
from motionshards.schema.arrays import Array
from motionshards.sources.base import Reading
from motionshards.sources.depth import NoDepth
from motionshards.sources.depth_names import words
from motionshards.sources.frames.description import Calibration
from motionshards.sources.frames.pose_files import AXES
from motionshards.sources.ros import realsense
from motionshards.sources.ros.settings import NONE, topic_name
from motionshards.sources.ros.streams import Stream, without_transport
from motionshards.sources.ros.survey import Survey
from motionshards.sources.ros.views import View, view_of
from motionshards.sources.timeline import SAME_SHUTTER, partners

FARTHEST_SENSOR_M = 0.25
"""A depth sensor that is farther from a camera sees around things, so it is used only when a flag says so."""


@dataclasses.dataclass(frozen=True)
class Partner:
    """A stream that gives a camera its depth or its right eye."""

    stream: Stream
    frames: Array
    """(T,): for each of the camera's frames, the index of the one that was taken with it, or -1."""
    baseline_m: float | None = None
    view: View | None = None
    to_camera: Array | None = None
    """(T,4,4). It is set, with `view`, for depth that has to be registered."""


def _shared_parts(first: str, second: str) -> int:
    """How closely two topics are related: the number of leading parts that they share."""
    return sum(itertools.takewhile(bool, map(str.__eq__, first.split("/")[1:], second.split("/")[1:])))


def _closest(stream: Stream, others: Iterable[Stream]) -> list[Stream]:
    ranks = {other: _shared_parts(stream.base, other.base) for other in others}
    return [other for other, rank in ranks.items() if rank == max(ranks.values())]


def _one_copy_each(streams: Iterable[Stream]) -> list[Stream]:
    """Of a topic and its compressed copies, the raw one, unless the recorder dropped over a tenth of it."""
    copies = collections.defaultdict(list)
    for stream in sorted(streams, key=lambda stream: stream.topic):
        copies[stream.base].append(stream)
    return [
        next(each for each in same if len(each.stamped) >= 0.9 * max(len(other.stamped) for other in same))
        for same in copies.values()
    ]


class Pairing:
    def __init__(self, survey: Survey, where: str, reading: Reading) -> None:
        self._survey, self._where, self._reading = survey, where, reading
        self._colours, self._depths = (
            _one_copy_each(stream for stream in survey.images.streams.values() if stream.kind == kind)
            for kind in ("colour", "depth")
        )
        self.view = functools.cache(self._view)
        for flag, pairs in (
            ("--ros-depth", reading.settings.ros_depth),
            ("--ros-camera-info", reading.settings.ros_camera_info),
        ):
            for image in filter(None, dict(pairs or ())):
                self._named(image, flag)

    def _named(self, topic: str, flag: str) -> Stream:
        streams = self._survey.images.streams
        if found := streams.get(topic) or next((each for each in streams.values() if each.base == topic), None):
            return found
        for faulty, error in self._survey.images.faults.items():
            if topic in (faulty, without_transport(faulty)):
                raise error
        raise EpisodeError(f"{self._where} has no image topic {topic} ({flag}); it has {', '.join(sorted(streams))}")

    def _chosen_for(self, stream: Stream, pairs: Sequence[tuple[str, str]] | None) -> str | None:
        chosen = dict(pairs or ())
        return (
            chosen.get(stream.topic) or chosen.get(stream.base) or (chosen.get("") if stream.kind != "depth" else None)
        )

    def cameras(self) -> list[Stream]:
        """The topics that --cameras names, or else each colour topic that is not another's right eye."""
        if self._reading.cameras:
            names = sorted({topic_name(name) for name in self._reading.cameras})
            named = list(dict.fromkeys(self._named(name, "--cameras") for name in names))
            if depth := next((each for each in named if each.kind == "depth"), None):
                raise EpisodeError(f"{depth.where} holds depth, and --cameras takes colour topics")
            return named
        rights = [right.stream for left in self._colours if (right := self.right_eye(left))]
        return [stream for stream in self._colours if stream not in rights]

    def info_topic(self, stream: Stream) -> str | None:
        """The CameraInfo beside an image topic, as ROS places it, or else the nearest one that names its frame."""
        infos = self._survey.infos
        if chosen := self._chosen_for(stream, self._reading.settings.ros_camera_info):
            if chosen != NONE and chosen not in infos:
                raise EpisodeError(
                    f"{self._where} has no calibrated CameraInfo topic {chosen} (--ros-camera-info); "
                    f"it has {', '.join(sorted(infos)) or 'none'}"
                )
            return None if chosen == NONE else chosen
        frames = {each.frame for each in self._survey.images.streams.values()} - {stream.frame}
        for beside in (f"{stream.base}/camera_info", f"{stream.base.rpartition('/')[0]}/camera_info"):
            # `/camera/rgb` and `/camera/depth` lie beside one `/camera/camera_info`, whose frame says whose it is.
            if beside in infos and not (
                infos[beside].frame in frames and self._is_claimed(beside, infos[beside].frame)
            ):
                return beside
        size = stream.size
        same = [
            topic
            for topic, info in infos.items()
            if stream.frame and info.frame == stream.frame and (info.message.width, info.message.height) == size
            if realsense.stream_of(topic) or not self._is_claimed(topic, info.frame)
        ]
        if len(same) > 1:
            raise EpisodeError(f"{stream.where} could go with {' or '.join(same)}; choose with --ros-camera-info")
        return same[0] if same else None

    def _is_claimed(self, info_topic: str, frame: str) -> bool:
        """Whether an image topic of that frame lies beside the CameraInfo."""
        folder = info_topic.rpartition("/")[0]
        return any(
            each.frame == frame and each.base.rpartition("/")[0] == folder
            for each in self._survey.images.streams.values()
        )

    def stated(self, stream: Stream) -> Calibration:
        return self._reading.calibration.of(stream.topic)

    def _view(self, stream: Stream, like: Stream | None = None) -> View | None:
        """`like` is the camera to which a depth stream is aligned, whose entry in --calibration then holds for both."""
        stated = self.stated(like or stream) if like or stream.kind != "depth" else Calibration()
        if (topic := self.info_topic(stream)) is None:
            if stated.intrinsics is None or like:
                return None
            return View(stream.size, np.array(stated.intrinsics), None, np.eye(4), None)
        info, where = self._survey.infos[topic], f"{self._where}: {topic}"
        if info.changes:
            raise EpisodeError(
                f"{where} changes its intrinsics during the recording; build without them by --ros-camera-info none"
            )
        return view_of(info.message, stream.base, stream.size, where, stated)

    def mount(self, stream: Stream, axes: str | None = None) -> tuple[str, Array]:
        """A stream's frame in the transform tree, and the (4,4) from its picture's axes to that frame's `axes`."""
        frame, view = stream.frame if axes else self._survey.tree.optical_frame(stream.frame), self.view(stream)
        to_axes = rigid(AXES[axes or "opencv"], np.zeros(3))
        if view is None:
            return frame, to_axes
        # Both eyes of a stereo pair may name the left one's frame.
        is_shared = view.offset_m and any(
            other is not stream and other.frame == stream.frame and self._baseline_m(other, stream)
            for other in self._colours
        )
        shift_m = np.array([(view.offset_m or 0) if is_shared else 0, 0, 0])
        return frame, to_axes @ view.to_frame @ rigid(np.eye(3), shift_m)

    def other_in_frame(self, stream: Stream) -> Stream | None:
        """Another camera that names the same frame, as copies of a driver do when they keep its default."""
        folder = stream.base.rpartition("/")[0] + "/"
        for other in self._colours:
            other_folder = other.base.rpartition("/")[0] + "/"
            if other.frame != stream.frame or folder.startswith(other_folder) or other_folder.startswith(folder):
                continue
            is_calibrated_apart = self.info_topic(other) not in (None, self.info_topic(stream))
            is_twin = other.base.removeprefix(other_folder) == stream.base.removeprefix(folder)
            if (is_calibrated_apart or is_twin) and not (self._is_right(stream) or self._is_right(other)):
                return other
        return None

    def _baseline_m(self, left: Stream, right: Stream) -> float | None:
        """The distance between two rectified eyes of one pair, or None if they are not that."""
        if left.size != right.size or left.base.rpartition("/")[2] != right.base.rpartition("/")[2]:
            return None
        first, second = self.view(left), self.view(right)
        if not (first and second and first.offset_m == 0 and second.offset_m and second.offset_m > 0):
            return None
        return second.offset_m if first.shows_the_same(second) else None

    def right_eye(self, left: Stream) -> Partner | None:
        for right in _closest(left, (each for each in self._colours if each is not left and self._is_right(each))):
            baseline_m = self._baseline_m(left, right)
            if baseline_m and left in _closest(
                right, (each for each in self._colours if self._baseline_m(each, right))
            ):
                frames = partners(left.stamps_ns, right.stamps_ns, SAME_SHUTTER)
                if (frames >= 0).any():
                    return Partner(right, frames, baseline_m)
        return None

    def _is_right(self, stream: Stream) -> bool:
        """Decided from P alone, so that a fault in the calibration of a topic that is not used fails nothing."""
        topic = self.info_topic(stream)
        return topic is not None and self._survey.infos[topic].is_of_right_eye

    def _says_aligned(self, depth: Stream, colour: Stream) -> bool:
        if depth.frame and depth.frame == colour.frame:
            return True
        if depth.frame and any(depth.frame == other.frame for other in self._colours):
            return False
        if target := re.search(r"depth_to_([a-z]+\d*)", depth.topic.lower()):
            return target[1] in re.split(r"[/_]", colour.topic.lower())
        is_only_owner = _closest(depth, self._colours) == [colour]
        return is_only_owner and bool(words(depth.topic) & {"aligned", "registered"})

    def _placed(self, depth: Stream, colour: Stream, is_chosen: bool) -> Partner:
        """Raises NoDepth if `depth` cannot be brought to the camera's pixels."""
        frames = partners(colour.stamps_ns, depth.stamps_ns)
        if (frames < 0).all():
            raise NoDepth(f"no stamp of {depth.topic} is within half a frame of one of {colour.topic}")
        stated, tree = self.stated(colour), self._survey.tree
        if stated.depth_registered or stated.depth_intrinsics:
            return Partner(depth, frames)
        is_nameless = not depth.frame and not colour.frame
        is_aligned = self._says_aligned(depth, colour) or (is_nameless and is_chosen)
        own, target = self.view(depth, colour if is_aligned else None), self.view(colour)
        frame, mount = self.mount(depth, None if "optical" in depth.frame else stated.pose_axes)
        target_frame, target_mount = self.mount(colour, stated.pose_axes)
        if is_aligned or (is_nameless and own and target and target.shows_the_same(own)):
            is_displaced = np.abs(target_mount[:3, 3] - mount[:3, 3]).max() > 1e-4
            is_same = own is None or target is None or target.shows_the_same(own)
            if is_same and not is_displaced and same_shape(depth.size, colour.size):
                return Partner(depth, frames)
            poses = np.tile(np.eye(4), (len(frames), 1, 1)) if depth.frame or is_same else None
        elif stated.pose_axes is None and (frame.endswith("link") or target_frame.endswith("link")):
            raise NoDepth(
                f"{depth.topic} is not aligned to {colour.topic}, and their frames may not be optical ones; "
                'state "pose_axes" in a --calibration file'
            )
        else:
            poses = tree.poses(frame, target_frame, colour.stamps_ns) if tree.joins(frame, target_frame) else None
        if own is None or target is None:
            lacking = depth if own is None else colour
            raise NoDepth(f"{depth.topic} is not aligned to {colour.topic}, and {lacking.topic} has no CameraInfo")
        if own.doubt or np.isnan(mount + target_mount).any():
            raise NoDepth(f"{depth.topic} is not aligned to {colour.topic}, and a CameraInfo of theirs is in doubt")
        if poses is None or np.isnan(poses).all():
            raise NoDepth(
                f"{depth.topic} is not aligned to {colour.topic}, and no transform joins their frames, "
                f"{frame!r} and {target_frame!r}"
            )
        if not is_chosen and np.nanmedian(np.linalg.norm(poses[:, :3, 3], axis=1)) > FARTHEST_SENSOR_M:
            raise NoDepth(f"{depth.topic} is over {FARTHEST_SENSOR_M} m from {colour.topic}; --ros-depth can pair them")
        return Partner(depth, frames, view=own, to_camera=inverted(target_mount) @ poses @ mount)

    def depth(self, colour: Stream) -> Partner:
        """Raises NoDepth, or EpisodeError where only a flag can choose."""
        chosen = self._chosen_for(colour, self._reading.settings.ros_depth)
        if chosen == NONE:
            raise NoDepth("--ros-depth is none")
        if chosen:
            depth = self._named(chosen, "--ros-depth")
            try:
                if not depth.is_wide:
                    raise NoDepth(f"{depth.topic} is {depth.encoding}, and depth needs 16 bits or more")
                return self._placed(depth, colour, True)
            except NoDepth as why:
                raise EpisodeError(f"{self._where}: {why} (--ros-depth)") from None
        placed, reasons = [], []
        for depth in self._depths:
            if colour.base in (each.base for each in _closest(depth, {*self._colours, colour})):
                try:
                    placed.append(self._placed(depth, colour, False))
                except NoDepth as why:
                    reasons.append(why)
        if not placed:
            raise reasons[0] if reasons else NoDepth("the bag has neither depth nor a stereo pair for this camera")

        def rank(partner: Partner) -> tuple[bool, int, bool, bool]:
            """Drivers publish one sensor's depth several ways. This prefers the one that needs the least done to it."""
            depth = partner.stream
            is_as_rectified = ("rect" in words(depth.base)) == ("rect" in words(colour.base))
            return (
                partner.view is None,
                _shared_parts(depth.base, colour.base),
                depth.frame == colour.frame,
                is_as_rectified,
            )

        best = [each for each in placed if rank(each) == max(map(rank, placed))]
        # OpenNI's `depth/image` and `depth/image_raw` are one picture in two units. Any other tie is a real choice.
        if len({each.stream.base.removesuffix("_raw") for each in best}) > 1:
            topics = " or ".join(each.stream.topic for each in best)
            raise EpisodeError(f"{colour.where} could take its depth from {topics}; choose with --ros-depth")
        return best[0]
