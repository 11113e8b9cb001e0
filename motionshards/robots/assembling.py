"""Puts a robot together from its description and its arms' URDFs."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.errors import UsageError
from motionshards.geometry.camera import rigid, transform
from motionshards.robots.description import ArmEntry, read_description
from motionshards.robots.model import BASE, Joint, Link, Marker, Robot
from motionshards.robots.shapes import capsules_around
from motionshards.robots.urdf import pose_of, read_urdf, surface_points
from motionshards.schema.arrays import Array
from motionshards.storage import uris

_UNITS = {"rad": 1.0, "deg": math.pi / 180, "m": 1.0, "mm": 0.001}
_MOVING = ("revolute", "continuous", "prismatic")
_THICKNESS = 0.045
"""The radius of a link without a shape, as a share of its arm's length."""
_LARGEST_M = 5.0
_NO_CAPSULES = np.empty((0, 7))


class _Arm:
    """Adds one arm to the lists of a robot's joints and links."""

    def __init__(self, entry: ArmEntry, uri: str, joints: list[Joint], links: list[Link]) -> None:
        self._entry, self._where, self._links = entry, f"--robot {uri}", links
        path = entry.urdf.replace("\\", "/")
        is_absolute = uris.is_remote(path) or path.startswith(("/", "~"))
        self._uri = uris.absolute(path if is_absolute else uris.join(uris.parent(uri), path))
        self._urdf = read_urdf(self._uri)
        self._prefix = f"{entry.name}_" if entry.name else ""
        self._joint_index = {name: len(joints) + index for index, name in enumerate(entry.joints)}
        joints += [self._joint(name) for name in entry.joints]
        self._frames: dict[str, tuple[int, Array]] = {}
        """For each link of the URDF whose place is known: the robot's link that it is part of, and its pose in that."""
        self._follow_tree()
        self.hand = self._marker(entry.hand, entry.hand, [0.0, 0.0, 0.0])
        if self.hand.link == BASE:
            raise UsageError(f"{self._where}: no joint moves the hand, {entry.hand}")
        self.fingertips = [self._marker(name, tip.link, tip.xyz_m) for name, tip in entry.fingertips.items()]
        self._add_shapes()

    def _joint(self, name: str) -> Joint:
        entry = self._entry.joints[name]
        moving = {joint.name: joint for joint in self._urdf.joints if joint.type in _MOVING}
        if name not in moving:
            raise UsageError(f"{self._where}: {self._uri} has no moving joint {name}; it has {', '.join(moving)}")
        joint, units = moving[name], ("m", "mm") if moving[name].type == "prismatic" else ("rad", "deg")
        unit = entry.unit or self._entry.unit
        if entry.recorded and entry.actual:
            recorded, actual = tuple(entry.recorded), tuple(entry.actual)
        elif unit in units:
            recorded, actual = (0.0, 1.0), (0.0, _UNITS[unit])
        else:
            raise UsageError(f"{self._where}: the unit of {name} must be {' or '.join(units)}")
        limits = (-np.inf, np.inf)
        if joint.type != "continuous" and joint.limit and (joint.limit.lower or 0) < (joint.limit.upper or 0):
            limits = (joint.limit.lower or 0.0, joint.limit.upper or 0.0)
        return Joint(self._prefix + name, (entry.state or self._entry.state,), entry.column, recorded, actual, limits)

    def _moving_link(self, joint: Any, parent: int, to_parent: Array) -> Link | None:
        """None if the recording does not say where the joint is."""
        link = Link(self._prefix + joint.child, _NO_CAPSULES, parent, to_parent, slides=joint.type == "prismatic")
        if joint.name in self._joint_index:
            link = dataclasses.replace(link, joint=self._joint_index[joint.name])
        elif joint.type in _MOVING and joint.mimic and joint.mimic.joint in self._joint_index:
            gain = 1.0 if joint.mimic.multiplier is None else joint.mimic.multiplier
            index = self._joint_index[joint.mimic.joint]
            link = dataclasses.replace(link, joint=index, gain=gain, bias=joint.mimic.offset or 0.0)
        else:
            return None
        if joint.axis.shape != (3,) or not np.linalg.norm(joint.axis) > 0:
            raise UsageError(f"{self._uri}: the axis of {joint.name} must be three numbers, not all of them zero")
        return dataclasses.replace(link, axis=tuple(joint.axis / np.linalg.norm(joint.axis)))

    def _follow_tree(self) -> None:
        children = [joint.child for joint in self._urdf.joints]
        roots = [link.name for link in self._urdf.links if link.name not in children]
        if len(roots) != 1 or len(set(children)) < len(children):
            raise UsageError(f"{self._uri}: its links must form one tree, with one root and no loop")
        turn = Rotation.from_euler("xyz", self._entry.base_rpy_deg, degrees=True).as_matrix()
        self._frames[roots[0]] = BASE, rigid(turn, np.array(self._entry.base_xyz_m or (0, 0, 0)))
        waiting = collections.deque(roots)
        while waiting:
            name = waiting.popleft()
            parent, pose = self._frames[name]
            for joint in (each for each in self._urdf.joints if each.parent == name):
                if joint.type == "fixed":
                    self._frames[joint.child] = parent, pose @ pose_of(joint)
                elif link := self._moving_link(joint, parent, pose @ pose_of(joint)):
                    self._frames[joint.child] = len(self._links), np.eye(4)
                    self._links.append(link)
                else:
                    continue
                waiting.append(joint.child)

    def _marker(self, name: str, link: str, xyz_m: list[float]) -> Marker:
        if link in self._frames:
            index, pose = self._frames[link]
            return Marker(self._prefix + name, index, pose @ rigid(np.eye(3), np.array(xyz_m)))
        names = [each.name for each in self._urdf.links]
        if link not in names:
            raise UsageError(f"{self._where}: {self._uri} has no link {link}; it has {', '.join(names)}")
        raise UsageError(f"{self._where}: [arms.joints] must list every moving joint between the base and {link}")

    def _bones(self, name: str, radius_m: float) -> list[list[float]]:
        """Capsules from a URDF link's origin to the joints and fingertips that it carries."""
        pose = self._frames[name][1]
        ends = [pose_of(joint)[:3, 3] for joint in self._urdf.joints if joint.parent == name]
        bones = [[*pose[:3, 3], *end, radius_m] for end in transform(pose, np.reshape(ends, (-1, 3)))]
        tips = [tip.xyz_m for tip in self._entry.fingertips.values() if tip.link == name]
        return bones + [[*pose[:3, 3], *tip, radius_m / 3] for tip in transform(pose, np.reshape(tips, (-1, 3)))]

    def _add_shapes(self) -> None:
        length_m, link = 0.0, self.hand.link
        while self._links[link].parent != BASE:
            length_m += float(np.linalg.norm(self._links[link].to_parent[:3, 3]))
            link = self._links[link].parent
        radius_m = self._entry.radius_m or max(0.01, _THICKNESS * length_m)
        points: dict[int, list[Array]] = collections.defaultdict(list)
        bones: dict[int, list[list[float]]] = collections.defaultdict(list)
        for part in self._urdf.links:
            if part.name not in self._frames:
                continue
            index, pose = self._frames[part.name]
            surface = surface_points(part, self._uri)
            if surface is None:
                bones[index] += self._bones(part.name, radius_m)
            elif np.ptp(surface, axis=0).max() > _LARGEST_M:
                raise UsageError(f"{self._uri}: {part.name} is over {_LARGEST_M:g} m long; its mesh may lack a scale")
            else:
                points[index].append(transform(pose, surface))
        for index in {index for index, _ in self._frames.values()}:
            shape = np.reshape(bones[index], (-1, 7))
            if points[index]:
                shape = capsules_around(np.concatenate(points[index]))
            link_so_far = self._links[index]
            self._links[index] = dataclasses.replace(link_so_far, capsules=np.vstack([link_so_far.capsules, shape]))


def assemble(uri: str) -> Robot:
    """The robot that a TOML file describes. Raises UsageError, which names the file at fault."""
    joints: list[Joint] = []
    links = [Link("base", _NO_CAPSULES)]
    arms = [_Arm(entry, uri, joints, links) for entry in read_description(uri).arms]
    keypoints = tuple(marker for arm in arms for marker in (arm.hand, *arm.fingertips))
    return Robot("the robot", tuple(joints), tuple(links), keypoints, tuple(arm.hand for arm in arms))
