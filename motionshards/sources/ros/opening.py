"""Opens a bag as an episode, and says what was paired with what."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.base import Reading
from motionshards.sources.cameras import calibrated, with_warnings
from motionshards.sources.depth import Depth, NoDepth, Sensor
from motionshards.sources.ros.bag import Bag
from motionshards.sources.ros.pairing import Pairing, Partner
from motionshards.sources.ros.reading import Reader
from motionshards.sources.ros.settings import NONE
from motionshards.sources.ros.survey import Stream, Survey

_OTHER_CLOCK_S = 86_400


class _Opening:
    """What the cameras of one bag share."""

    def __init__(self, ref: EpisodeRef, reading: Reading) -> None:
        self.bag, self.reading = Bag(ref), reading
        self.survey = Survey(self.bag, reading.settings)
        self.pairing = Pairing(self.survey, ref.location, reading)
        self.notes: list[str] = []
        self.absent = {
            f"topic {topic}": f"its images cannot be read as frames ({encoding})"
            for topic, encoding in self.survey.unreadable.items()
        }

    def _world(self, frame: str) -> tuple[str | None, str]:
        """The frame in which a camera's poses are given, or None and the reason why it has no poses."""
        tree, chosen = self.survey.tree, self.reading.settings.ros_world_frame
        if chosen == NONE:
            return None, "--ros-world-frame is none"
        if chosen:
            if chosen not in tree.frames:
                raise EpisodeError(
                    f"{self.bag.where} has no frame {chosen} (--ros-world-frame); "
                    f"it has {', '.join(tree.frames) or 'none'}"
                )
            return (chosen, "") if tree.joins(frame, chosen) else (None, f"no transform joins {frame!r} to {chosen}")
        if (root := tree.ancestors(frame)[-1]) == frame:
            return None, f"no transform places its frame {frame!r}"
        if not tree.stands_still(root):
            return None, f"its transforms end at {root}; if that stood still, pass --ros-world-frame {root}"
        return root, ""

    def _poses(self, stream: Stream) -> tuple[str | None, Array | None]:
        frame, mount = self.pairing.mount(stream)
        world, why_not = self._world(frame)
        if world is not None:
            poses = self.survey.tree.poses(frame, world, stream.stamps_ns) @ mount
            if not np.isnan(poses).all():
                self._note(stream, f"poses of {frame} in {world}")
                return world, poses
            why_not = f"the transforms from {frame} to {world} are not known at the time of any frame"
        self._note(stream, f"no poses: {why_not}")
        if self.survey.tree.frames and self.reading.settings.ros_world_frame != NONE:
            self.absent[f"poses of {stream.topic}"] = why_not
        return None, None

    def _state(self, stream: Stream) -> tuple[dict[str, Array], dict[str, list[str]]]:
        """The positions of each JointState topic at the camera's frames, and the names of their columns."""
        state, names = {}, {}
        for topic, joints in sorted(self.survey.joints.items()):
            if joints.names and not np.isnan(positions := joints.at(stream.stamps_ns)).all():
                state[topic[1:]], names[topic[1:]] = positions, joints.names
                self._note(stream, f"state {topic[1:]} from {topic}, {len(joints.names)} joints")
            else:
                self.absent[f"topic {topic}"] = "it has no positions that are stamped within the frames' time"
        return state, names

    def _note(self, stream: Stream, text: str) -> None:
        self.notes.append(f"camera {stream.topic}: {text}")

    def _depth(self, stream: Stream) -> tuple[Partner | None, Partner | None, str]:
        """A camera's depth and right eye, and the reason in case it has neither."""
        depth, right, why_not = None, self.pairing.right_eye(stream), ""
        try:
            depth = self.pairing.depth(stream)
            how = "aligned" if depth.to_camera is None else f"registered from the frame {depth.stream.frame}"
            self._note(stream, f"depth from {depth.stream.topic} ({depth.stream.encoding}), {how}")
        except NoDepth as why:
            why_not = str(why)
            if not right:
                self._note(stream, f"no depth: {why}")
        if right:
            self._note(stream, f"right eye {right.stream.topic}, baseline {right.baseline_m:.4g} m")
        return depth, right, why_not

    def _recorded_depth(self, depth: Partner) -> Depth:
        stream = depth.stream
        units_m = (unit for sensor, unit in self.survey.depth_units_m.items() if stream.topic.startswith(f"{sensor}/"))
        unit_m = self.reading.settings.ros_depth_scale or next(units_m, None)
        sensor = Sensor(depth.view.rays(), depth.to_camera) if depth.view and depth.to_camera is not None else None
        samples = [(raw, stream.where) for raw in stream.samples]
        return Depth(stream.topic, stream.where, depth.frames, None, "--ros-depth-scale", unit_m, sensor, samples)

    def camera(self, stream: Stream, start_ns: int) -> Camera:
        view = self.pairing.view(stream)
        lens = view.lens if view else None
        calibration = f"intrinsics from {self.pairing.info_topic(stream)}" if view else "no CameraInfo"
        calibration += f", undistorted from {lens.model}" if lens else ""
        self._note(stream, f"{stream.size[0]}x{stream.size[1]} {stream.encoding}, {calibration}")
        if len(stream.stamps_ns) < len(stream.stamped):
            self.absent[f"frames of {stream.topic}"] = "their header stamps repeat another frame's, or are zero"
        depth, right, why_no_depth = self._depth(stream)
        (world, poses), (state, joint_names) = self._poses(stream), self._state(stream)
        camera = Camera(
            stream.topic,
            stream.size,
            (stream.stamps_ns - start_ns) / 1e9,
            Reader(self.bag, self.reading.settings, stream, depth, right).read,
            intrinsics=view.intrinsics if view else None,
            cam_to_world=poses,
            baseline_m=right.baseline_m if right else None,
            why_no_depth=why_no_depth,
            why_no_intrinsics="the bag has no calibrated CameraInfo for this camera",
            state=state,
            seekable=True,
            meta={
                "frame_id": stream.frame,
                "world_frame": world,
                "depth_topic": depth.stream.topic if depth else None,
                "right_topic": right.stream.topic if right else None,
                "joint_names": joint_names,
            },
        )
        used = depth or right
        if used and (used.frames < 0).mean() > 0.1:
            lost = (
                f"over a tenth of the frames of {stream.topic} have no partner in {used.stream.topic}, and so no depth"
            )
            camera = with_warnings(camera, lost)
            self.notes.append(lost)
        recorded = self._recorded_depth(depth) if depth and self.reading.with_depth else None
        return calibrated(camera, self.reading.calibration.of(stream.topic), lens, recorded)


def open_episode(ref: EpisodeRef, reading: Reading) -> Episode:
    opening = _Opening(ref, reading)
    survey, streams = opening.survey, opening.pairing.cameras()
    if not streams:
        found = {**{topic: stream.encoding for topic, stream in survey.streams.items()}, **survey.unreadable}
        listed = ", ".join(f"{topic} ({encoding})" for topic, encoding in sorted(found.items()))
        raise EpisodeError(f"{ref.location} has no colour image topic that can be read; it has {listed or 'no images'}")
    if lost := sorted(set(reading.settings.ros_joints or ()) - {NONE} - survey.joints.keys()):
        raise EpisodeError(f"{ref.location} has no JointState topic {lost[0]} (--ros-joints)")
    earliest, *_, latest = sorted([*streams, streams[0]], key=lambda stream: stream.stamps_ns[0])
    start_ns = int(earliest.stamps_ns[0])
    if latest.stamps_ns[0] - start_ns > _OTHER_CLOCK_S * 10**9:
        raise EpisodeError(
            f"{ref.location}: the stamps of {earliest.topic} and {latest.topic} are from different clocks; "
            "build them apart with --cameras, or use --ros-clock recorded"
        )
    for stream in survey.streams.values():
        if stream.kind == "other" and not reading.cameras:
            opening.absent[f"topic {stream.topic}"] = "it is neither colour nor metric depth; --cameras can name it"
    cameras = tuple(opening.camera(stream, start_ns) for stream in streams)
    return Episode(cameras, meta={"start_stamp_ns": start_ns}, absent=opening.absent, notes=tuple(opening.notes))
