"""What a robot is: rigid links, the joints between them, their rough shapes, and the points that have names."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array

BASE = 0
"""The link that does not move. Its frame is the world."""


@dataclasses.dataclass(frozen=True)
class Joint:
    """A joint whose position the recording's `state` holds."""

    name: str
    keys: tuple[str, ...]
    """The names that its array may have in `state`."""
    column: int
    recorded: tuple[float, ...] = (0.0, 1.0)
    """Increasing values in the recording's unit, which stand for those of `actual`."""
    actual: tuple[float, ...] = (0.0, 1.0)
    """Radians, or metres for a joint that slides."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """In the unit of `actual`. Positions far outside them show that the recording has another unit."""


@dataclasses.dataclass(frozen=True, eq=False)
class Link:
    """A rigid part. Parts that are bolted together are one link."""

    name: str
    capsules: Array
    """(C,7) its shape, in its own frame: each capsule's start, end and radius in metres."""
    parent: int = BASE
    to_parent: Array = dataclasses.field(default_factory=lambda: np.eye(4))
    """(4,4) when its joint is at zero."""
    axis: tuple[float, float, float] = (0.0, 0.0, 1.0)
    slides: bool = False
    joint: int = 0
    gain: float = 1.0
    """The link turns or slides by `gain` times its joint's position, plus `bias`."""
    bias: float = 0.0

    def moved(self, position: Array) -> Array:
        """(T,4,4) to its parent, at (T,) positions of its joint."""
        amount = (self.gain * position + self.bias)[:, None, None]
        twist = np.zeros((4, 4))
        if self.slides:
            twist[:3, 3] = self.axis
            return self.to_parent + amount * (self.to_parent @ twist)
        x, y, z = self.axis
        twist[:3, :3] = [[0, -z, y], [z, 0, -x], [-y, x, 0]]
        once = self.to_parent @ twist
        return self.to_parent + np.sin(amount) * once + (1 - np.cos(amount)) * (once @ twist)


@dataclasses.dataclass(frozen=True, eq=False)
class Marker:
    """A named frame on a link."""

    name: str
    link: int
    to_link: Array


@dataclasses.dataclass(frozen=True, eq=False)
class Robot:
    name: str
    joints: tuple[Joint, ...]
    links: tuple[Link, ...]
    """The base is first, and each link comes after its parent."""
    keypoints: tuple[Marker, ...]
    hands: tuple[Marker, ...]
    """For each arm, the frame that carries its gripper, and its wrist camera if it has one."""

    def link_poses(self, positions: Array) -> Array:
        """(T,L,4,4) from each link to the world, at (T,J) joint positions."""
        poses = np.empty((len(positions), len(self.links), 4, 4))
        poses[:, BASE] = np.eye(4)
        for index, link in enumerate(self.links[1:], 1):
            poses[:, index] = poses[:, link.parent] @ link.moved(positions[:, link.joint])
        return poses

    @functools.cached_property
    def capsules(self) -> Array:
        """(C,7) those of all links, in the links' order."""
        return np.concatenate([link.capsules for link in self.links]).astype(float)

    @functools.cached_property
    def capsule_links(self) -> Array:
        """(C,) the link of each capsule."""
        return np.repeat(np.arange(len(self.links)), [len(link.capsules) for link in self.links])

    def placed_capsules(self, link_poses: Array) -> Array:
        """(T,C,7) the capsules in the frame that the (T,L,4,4) poses lead to."""
        poses = link_poses[:, self.capsule_links]
        ends = transform(poses, self.capsules[:, :6].reshape(-1, 2, 3))
        radii_m = np.broadcast_to(self.capsules[:, 6:], (*poses.shape[:2], 1))
        return np.concatenate([ends.reshape(*poses.shape[:2], 6), radii_m], axis=-1)

    def bones(self, link_poses: Array) -> Array:
        """(T,B,2,3) the ends of the lines from joint to joint and on to the keypoints, for (T,L,4,4) poses."""
        spans = [(link.parent, link.to_parent) for link in self.links[1:]]
        spans += [(marker.link, marker.to_link) for marker in self.keypoints]
        spans = [(link, end) for link, end in spans if end[:3, 3].any()]
        poses, ends = link_poses[:, [link for link, _ in spans]], np.array([end for _, end in spans])
        return np.stack([poses[..., :3, 3], (poses @ ends)[..., :3, 3]], axis=2)

    def by_joint(self, values: Array | float) -> dict[str, float]:
        """The values that are not zero, by their joints' names."""
        pairs = zip(self.joints, np.broadcast_to(values, len(self.joints)).tolist(), strict=True)
        return {joint.name: round(value, 5) for joint, value in pairs if value}

    def to_json(self) -> dict[str, Any]:
        """Rounded to a micrometre, so that it is the same whichever CPU fitted the shapes."""
        return json.loads(json.dumps(dataclasses.asdict(self), default=lambda array: (array.round(6) + 0.0).tolist()))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Robot":
        def markers(name: str) -> tuple[Marker, ...]:
            return tuple(Marker(each["name"], each["link"], np.array(each["to_link"])) for each in values[name])

        links = (
            Link(**each | {"capsules": np.reshape(each["capsules"], (-1, 7)), "to_parent": np.array(each["to_parent"])})
            for each in values["links"]
        )
        joints = tuple(Joint(**each) for each in values["joints"])
        return cls(values["name"], joints, tuple(links), markers("keypoints"), markers("hands"))

    def chain(self, link: int) -> list[int]:
        """The moving links from the base to this one, which is the last."""
        if link == BASE:
            return []
        return [*self.chain(self.links[link].parent), link]


def marker_poses(markers: tuple[Marker, ...], link_poses: Array) -> Array:
    """(T,K,4,4) from each marker to the world."""
    return np.stack([link_poses[:, marker.link] @ marker.to_link for marker in markers], axis=1)
