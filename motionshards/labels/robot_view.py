"""One camera's view of a robot: what its recording offers the solver, and what it already claims."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import is_rigid, resize_intrinsics
from motionshards.labels.footage import Footage
from motionshards.robots.fitting import Evidence, Rig, Unknowns
from motionshards.robots.joints import JointPath, joint_path
from motionshards.robots.model import Marker, Robot
from motionshards.robots.search import difference
from motionshards.robots.watching import Effort, watch, working_size
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import pace_s

_SAME_M, _SAME_DEG = 0.005, 0.5
_POSES_COMPARED = 50


@dataclasses.dataclass(frozen=True)
class RobotView:
    """Rigs are for pictures of the working size."""

    footage: Footage
    robot: Robot

    @property
    def size(self) -> Size:
        return working_size(self.footage.camera.size)

    @functools.cached_property
    def time_s(self) -> Array:
        """The frames' times. If they are unknown, a usual rate serves to choose frames and to pair them with joints."""
        time_s = self.footage.camera.time_s
        return time_s if np.isfinite(time_s).all() else np.arange(len(time_s)) * pace_s(time_s)

    @functools.cached_property
    def path(self) -> JointPath:
        """Raises EpisodeError if the recording's state does not hold the robot's joints."""
        camera, time_s = self.footage.camera, self.time_s
        state = {name: rows[: len(time_s)] for name, rows in {**self.footage.episode.state, **camera.state}.items()}
        if camera.state_time_s is not None:
            # Only the jitter is taken from these times, so that a time offset means the same in every recording.
            time_s = camera.state_time_s - np.median(camera.state_time_s - time_s)
        return joint_path(self.robot, state, time_s)

    @property
    def unknowns(self) -> Unknowns:
        return Unknowns(focal=self.footage.camera.intrinsics is None, time_offset=True)

    def watch(self, effort: Effort) -> Evidence:
        frames = np.arange(len(self.time_s))[self.footage.episode.span]

        def read(rows: Array) -> Iterator[Array]:
            with contextlib.closing(self.footage.read(frames[rows], self.size)) as pictures:
                for picture in pictures:
                    yield picture.rgb

        return watch(self.robot, self.path, self.time_s[frames], read, effort)

    @functools.cached_property
    def stated(self) -> Rig:
        """What is known apart from the pose. An unknown focal length is the picture's width."""
        camera = self.footage.camera
        intrinsics, (width, height) = camera.intrinsics, camera.size
        if intrinsics is None:
            intrinsics = np.array(
                [[width, 0, (width - 1) / 2], [0, width * camera.pixel_aspect, (height - 1) / 2], [0, 0, 1]]
            )
        names, offsets = [joint.name for joint in self.robot.joints], camera.on_robot.get("joint_offsets", {})
        if unknown := sorted(offsets.keys() - set(names)):
            raise EpisodeError(f'"joint_offsets" names {unknown[0]}, but the robot has the joints {", ".join(names)}')
        return Rig(
            np.eye(4),
            resize_intrinsics(intrinsics, camera.size, self.size),
            time_offset_s=camera.on_robot.get("time_offset_s", 0.0),
            joint_offsets=np.array([offsets.get(name, 0.0) for name in names]),
        )

    def starts(self) -> list[Rig]:
        """A rig without a pose for each thing that may carry the camera."""
        carriers: list[Marker | None] = []
        if self.footage.camera.mount in (None, "fixed"):
            carriers.append(None)
        if self.footage.camera.mount in (None, "wrist"):
            carriers += self.robot.hands
        return [dataclasses.replace(self.stated, hand=hand) for hand in carriers]

    def recorded(self) -> Rig | None:
        """The camera's own pose; None if it has none, or if that neither stays fixed nor follows a hand."""
        camera = self.footage.camera
        if "cam_to_link" in camera.on_robot:
            hands = {hand.name: hand for hand in self.robot.hands}
            if camera.on_robot.get("link") not in hands:
                raise EpisodeError(f'the "link" of camera {camera.name} must be {" or ".join(hands)}')
            mount, hand = np.eye(4), hands[camera.on_robot["link"]]
            mount[: len(camera.on_robot["cam_to_link"])] = camera.on_robot["cam_to_link"]
            if not is_rigid(mount):
                raise EpisodeError(f'the "cam_to_link" of camera {camera.name} is not a rotation and a translation')
            return dataclasses.replace(self.stated, cam_to_carrier=mount, hand=hand)
        if camera.cam_to_world is None:
            return None
        poses = camera.cam_to_world[self.path.rows]
        known = np.flatnonzero(np.isfinite(poses).all(axis=(1, 2)) & np.isfinite(self.path.positions).all(axis=1))
        rows = known[:: len(known) // _POSES_COMPARED + 1]
        link_poses = self.robot.link_poses(self.path.positions[rows])
        for start in self.starts() if len(rows) else ():
            mounts = np.linalg.inv(start.carrier_to_world(link_poses)) @ poses[rows]
            mount = mounts[np.abs(mounts - np.median(mounts, axis=0)).sum(axis=(1, 2)).argmin()]
            distance_m, angle_deg = np.max([difference(mount, each) for each in mounts], axis=0)
            if distance_m < _SAME_M and angle_deg < _SAME_DEG:
                return dataclasses.replace(start, cam_to_carrier=mount)
        return None

    def positions(self, rig: Rig) -> Array:
        """(T,J) the joints' positions as each frame shows them; NaN where unknown."""
        positions = self.path.at(self.time_s + rig.time_offset_s) + rig.joint_offsets
        return np.where(self.path.is_known(self.time_s + rig.time_offset_s)[:, None], positions, np.nan)
