"""Opens a bag as an episode, and says what was paired with what."""

import dataclasses

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.base import Reading
from motionshards.sources.cameras import calibrated, with_meta, with_warnings
from motionshards.sources.depth import Depth, NoDepth, Sensor
from motionshards.sources.frames.pose_files import Convention, WrittenPoses
from motionshards.sources.ros import realsense
from motionshards.sources.ros.bag import Bag
from motionshards.sources.ros.clocks import LONGEST_DELAY_S, Arrivals
from motionshards.sources.ros.numbers import Numbers
from motionshards.sources.ros.pairing import Pairing, Partner
from motionshards.sources.ros.poses import NoPoses, find_poses
from motionshards.sources.ros.reading import Reader
from motionshards.sources.ros.settings import NONE
from motionshards.sources.ros.streams import Stream, without_transport
from motionshards.sources.ros.survey import Survey
from motionshards.sources.ros.transforms import POSES, names_a_world

_OTHER_CLOCK_S = 86_400
_MOST_TOPICS_LISTED = 200


class _Opening:
    """What the cameras of one bag share."""

    def __init__(self, ref: EpisodeRef, reading: Reading) -> None:
        self.bag, self.reading, self.settings = Bag(ref), reading, reading.settings
        self.survey = Survey(self.bag, reading.settings, reading.cameras)
        self.pairing = Pairing(self.survey, ref.location, reading)
        self.notes: list[str] = []
        self.absent = {
            f"topic {topic}": f"its images cannot be read as frames ({encoding})"
            for topic, encoding in self.survey.images.unreadable.items()
        }
        self.used = self.survey.tree.topics

    def _note(self, stream: Stream, text: str) -> None:
        self.notes.append(f"camera {stream.topic}: {text}")

    def _check_clock(self, stream: Stream, other: Arrivals, name: str) -> None:
        ahead_s = stream.arrivals.ahead_of(other)
        if ahead_s and self.settings.ros_clock == "header":
            raise EpisodeError(
                f"{stream.where} and {name} are stamped by clocks that differ by {abs(ahead_s):.2f} s; --ros-clock "
                "recorded uses the times of recording, and --ros-clock unchecked keeps the stamps"
            )

    def _with_poses(self, camera: Camera, stream: Stream) -> Camera:
        if camera.cam_to_world is not None:
            return camera
        try:
            poses = find_poses(camera, stream, self.pairing, self.survey, self.settings.ros_world_frame)
        except NoPoses as why:
            self._note(stream, f"no poses: {why}")
            has_any = self.survey.tree.frames or set(POSES) & set(self.survey.types.values())
            if has_any and self.settings.ros_world_frame != NONE:
                self.absent[f"poses of {stream.topic}"] = str(why)
            return camera
        for child, link in poses.links.items():
            if link.changes and not names_a_world(child):  # A localiser dates its corrections ahead on purpose.
                self._check_clock(stream, link.arrivals, f"the transform of {child}")
        self._note(stream, f"poses of {poses.frame} in {poses.world}")
        # The axes have been allowed for, and the calibration file may also state the poses' unit or direction.
        convention = dataclasses.replace(Convention.stated_in(self.pairing.stated(stream)), axes="opencv")
        camera = dataclasses.replace(camera, cam_to_world=WrittenPoses(poses.cam_to_world, convention).cam_to_world())
        return with_meta(camera, world_frame=poses.world, frame_axes=poses.axes)

    def _values(self, stream: Stream, topic: str, numbers: Numbers) -> Array | None:
        """A topic's numbers at the camera's frames, or None if they are not known."""
        self.used.add(topic)
        frames_ns = stream.stamps_ns
        if not numbers.is_stamped and not 0 <= np.median(stream.recorded_ns - frames_ns) / 1e9 < LONGEST_DELAY_S:
            frames_ns = stream.recorded_ns  # The camera's clock is not the recorder's.
        is_command = topic in self.survey.commands
        if numbers.names and numbers.has_two_publishers:
            self.absent[f"topic {topic}"] = "two nodes publish it, with different values for the same joints"
            return None
        at = numbers.held_at if is_command else numbers.measured_at
        values = at(frames_ns) if numbers.names else np.empty(0)
        if np.isnan(values).all():
            self.absent[f"topic {topic}"] = "it has no values that are stamped within the frames' time"
            return None
        if numbers.is_stamped:
            self._check_clock(stream, numbers.arrivals, topic)
        self._note(stream, f"{'action' if is_command else 'state'} {topic[1:]} from {topic}, {values.shape[1]} values")
        return values

    def _with_numbers(self, camera: Camera, stream: Stream) -> Camera:
        state, action, names = {}, {}, {}
        for topic, numbers in sorted((self.survey.state | self.survey.commands).items()):
            values = self._values(stream, topic, numbers)
            if values is None:
                continue
            names[topic[1:]] = numbers.names
            if topic in self.survey.commands:
                action[topic[1:]] = values
            else:
                state[topic[1:]] = values
        return with_meta(dataclasses.replace(camera, state=state, action=action), joint_names=names)

    def _partners(self, stream: Stream) -> tuple[Partner | None, Partner | None, str]:
        """A camera's depth and right eye, and the reason in case it has neither."""
        depth, right, why_not = None, self.pairing.right_eye(stream), ""
        try:
            if not self.reading.with_depth:
                raise NoDepth("no stored field needs it")
            depth = self.pairing.depth(stream)
            how = "aligned" if depth.to_camera is None else f"registered from the frame {depth.stream.frame}"
            self._note(stream, f"depth from {depth.stream.topic} ({depth.stream.encoding}), {how}")
        except NoDepth as why:
            why_not = str(why)
            if not right:
                self._note(stream, f"no depth: {why}")
        if right:
            self._note(stream, f"right eye {right.stream.topic}, baseline {right.baseline_m:.4g} m")
        for partner in filter(None, (depth, right)):
            self._check_clock(stream, partner.stream.arrivals, partner.stream.topic)
            self.used |= {partner.stream.topic, self.pairing.info_topic(partner.stream) or ""}
        return depth, right, why_not

    def _recorded_depth(self, depth: Partner) -> Depth:
        stream = depth.stream
        units_m = (unit for sensor, unit in self.survey.depth_units_m.items() if stream.topic.startswith(f"{sensor}/"))
        return Depth(
            stream.topic,
            stream.where,
            depth.frames,
            None,
            "--ros-depth-scale",
            unit_m=self.settings.ros_depth_scale or next(units_m, None),
            whole_unit_m=0.001,  # REP 118.
            sensor=Sensor(depth.view.rays(), depth.to_camera) if depth.view and depth.to_camera is not None else None,
            samples=[(raw, stream.where) for raw in stream.samples],
        )

    def camera(self, stream: Stream, start_ns: int) -> Camera:
        view, stated, info = self.pairing.view(stream), self.pairing.stated(stream), self.pairing.info_topic(stream)
        self.used |= {stream.topic, info or ""}
        why_no_intrinsics = "the bag has no calibrated CameraInfo for this camera"
        if view and view.doubt:
            if view.may_be_rectified or stated.intrinsics:
                raise EpisodeError(f"{stream.where}: {view.doubt}")
            self.absent[f"intrinsics of {stream.topic}"] = why_no_intrinsics = view.doubt
            view = None
        lens = view.lens if view else None
        calibration = f"intrinsics from {info or '--calibration'}" if view else "no intrinsics"
        calibration += f", undistorted from {lens.model}" if lens else ""
        self._note(stream, f"{stream.size[0]}x{stream.size[1]} {stream.encoding}, {calibration}")
        if len(stream.stamps_ns) < len(stream.stamped):
            self.absent[f"frames of {stream.topic}"] = "their header stamps repeat another frame's, or are zero"
        if stream.topic in self.survey.images.broken:
            self.absent[f"frames of {stream.topic}"] = "they build on packets that the recording may lack"
        depth, right, why_no_depth = self._partners(stream)
        camera = Camera(
            stream.topic,
            stream.size,
            (stream.stamps_ns - start_ns) / 1e9,
            Reader(self.bag, self.settings, stream, depth, right).read,
            intrinsics=view.intrinsics if view else None,
            baseline_m=right.baseline_m if right else None,
            why_no_depth=why_no_depth,
            why_no_intrinsics=why_no_intrinsics,
            seekable=not any(each.codec for each in (stream, right and right.stream) if each),
            meta={
                "frame_id": stream.frame,
                "world_frame": None,
                "depth_topic": depth.stream.topic if depth else None,
                "right_topic": right.stream.topic if right else None,
            },
        )
        used = depth or right
        if used and (used.frames < 0).mean() > 0.1:
            lost = (
                f"over a tenth of the frames of {stream.topic} have no partner in {used.stream.topic}, and so no depth"
            )
            camera = with_warnings(camera, lost)
            self.notes.append(lost)
        camera = calibrated(camera, stated, lens, self._recorded_depth(depth) if depth else None)
        return self._with_numbers(self._with_poses(camera, stream), stream)

    def check_topics(self, cameras: list[Stream]) -> None:
        """Raises EpisodeError if a topic that is needed is missing or faulty."""
        survey, where, images = self.survey, self.bag.where, self.survey.images
        sound = {stream.base for stream in images.streams.values()}
        for topic, error in images.faults.items():
            if not self.reading.cameras and without_transport(topic) not in sound:
                raise error
            self.absent[f"topic {topic}"] = "its images are faulty"
        if not cameras:
            found = survey.types | {topic: stream.encoding for topic, stream in images.streams.items()}
            listed = ", ".join(f"{topic} ({kind})" for topic, kind in sorted((found | images.unreadable).items()))
            raise EpisodeError(f"{where} has no colour image topic that can be read; it has {listed or 'no topics'}")
        for flag, asked, there in (
            ("--ros-joints", self.settings.ros_joints, {*survey.state, *survey.commands}),
            ("--ros-action", self.settings.ros_action, set(survey.commands)),
            ("--ros-poses", dict(self.settings.ros_poses or ()), survey.tree.topics),
        ):
            for topic in sorted(set(asked or ()) - there - {NONE}):
                if topic in survey.types:
                    raise EpisodeError(f"{where}: {topic} is a {survey.types[topic]}, which {flag} cannot use")
                raise EpisodeError(f"{where} has no topic {topic} ({flag})")

    def list_unread(self) -> None:
        for stream in self.survey.images.streams.values():
            if stream.kind == "other" and stream.topic not in self.used:
                self.absent[f"topic {stream.topic}"] = "it is neither colour nor metric depth; --cameras can name it"
        unread = {topic for topic in self.survey.types.keys() - self.used if f"topic {topic}" not in self.absent}
        names = sorted({"the RealSense's settings" if realsense.is_setting(each) else each for each in unread})
        if len(names) > _MOST_TOPICS_LISTED:
            names[_MOST_TOPICS_LISTED:] = [f"and {len(names) - _MOST_TOPICS_LISTED} more"]
        if names:
            self.absent["some data"] = f"these topics are not read: {', '.join(names)}"


def open_episode(ref: EpisodeRef, reading: Reading) -> Episode:
    opening = _Opening(ref, reading)
    streams = opening.pairing.cameras()
    opening.check_topics(streams)
    ahead_ns = dict.fromkeys(streams, 0)
    if reading.settings.ros_clock == "header":
        ahead_ns = {stream: round(stream.arrivals.ahead_of(streams[0].arrivals) * 1e9) for stream in streams}
    starts_ns = [int(stream.stamps_ns[0]) - ahead_ns[stream] for stream in streams]
    start_ns = min(starts_ns)
    if max(starts_ns) - start_ns > _OTHER_CLOCK_S * 10**9:
        raise EpisodeError(
            f"{ref.location}: the stamps of {' and '.join(stream.topic for stream in streams)} are from different "
            "clocks; build them apart with --cameras, or use --ros-clock recorded"
        )
    cameras = []
    for stream in streams:
        camera = opening.camera(stream, start_ns + ahead_ns[stream])
        if ahead_ns[stream]:
            moved = f"{stream.topic} has a clock of its own, which was set by the times of recording"
            camera = with_warnings(with_meta(camera, clock_offset_s=ahead_ns[stream] / 1e9), moved)
        cameras.append(camera)
    opening.list_unread()
    return Episode(tuple(cameras), meta={"start_stamp_ns": start_ns}, absent=opening.absent, notes=tuple(opening.notes))
