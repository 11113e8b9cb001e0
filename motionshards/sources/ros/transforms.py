"""The tree of frames that /tf and /tf_static describe."""

import collections
import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.trajectories import from_quaternions, interpolate_poses, inverted
from motionshards.schema.arrays import Array
from motionshards.sources.depth_names import words
from motionshards.sources.ros.clocks import Arrivals
from motionshards.sources.ros.series import Series, between, has_two_publishers, in_order

ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
_WORLD_WORDS = {"world", "map", "odom", "earth"}
_SAME_POSE = 0.02
"""In metres, and in the entries of a rotation. A driver's calibration differs from a robot's model by less."""


def names_a_world(frame: str) -> bool:
    return bool(words(frame) & _WORLD_WORDS)


def frame_name(text: str) -> str:
    """ROS 1 allows a leading slash, which means nothing."""
    return text.strip().lstrip("/")


def row_of(transform: Any) -> tuple[float, ...]:
    """A Transform message as its translation, and then its quaternion's x, y, z and w."""
    moved, turned = transform.translation, transform.rotation
    return moved.x, moved.y, moved.z, turned.x, turned.y, turned.z, turned.w


def pose_row(message: Any) -> tuple[float, ...]:
    """The same for one of POSES."""
    pose = getattr(message.pose, "pose", message.pose)
    moved, turned = pose.position, pose.orientation
    return moved.x, moved.y, moved.z, turned.x, turned.y, turned.z, turned.w


def _matrices(rows: Array) -> Array:
    return from_quaternions(rows[:, :3], rows[:, 3:])


def _differ(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return one != other and bool(np.ptp(_matrices(np.array([one, other])), axis=0).max() > _SAME_POSE)


def inverted_row(row: tuple[float, ...]) -> tuple[float, ...]:
    return *inverted(_matrices(np.array([row])))[0, :3, 3], -row[3], -row[4], -row[5], row[6]


class Link:
    """One frame's pose in its parent."""

    def __init__(self) -> None:
        self.series = Series(7)
        self.last: tuple[float, ...] = ()
        self.count, self.changes, self.is_timeless = 0, False, False
        self.arrivals = Arrivals()
        self._is_contradicted = False

    def add(self, row: tuple[float, ...], stamp_ns: int | None = None, recorded_ns: int = 0) -> None:
        """A transform without a stamp holds at all times."""
        if stamp_ns is None:
            self.is_timeless = True
            self._is_contradicted |= self.count > 0 and _differ(row, self.last)
        else:
            self.series.add(stamp_ns, row)
            self.arrivals.add(stamp_ns, recorded_ns)
            self.changes |= self.count > 0 and row != self.last
        self.last, self.count = row, self.count + 1

    @functools.cached_property
    def has_two_publishers(self) -> bool:
        if not self.changes:
            return self._is_contradicted
        stamps_ns, rows = self.series.load()
        # A quaternion and its negative are one rotation.
        return has_two_publishers(stamps_ns, np.hstack([rows[:, :3], np.abs(rows[:, 3:])]), _SAME_POSE)

    @property
    def is_fixed(self) -> bool:
        """Older drivers repeat a fixed transform on /tf, dated ahead of the clock."""
        return not self.changes and (self.is_timeless or self.count > 1)

    def at(self, times_ns: Array) -> Array:
        if self.is_fixed:
            return np.repeat(_matrices(np.array([self.last])), len(times_ns), axis=0)
        stamps_ns, rows = self.series.load()
        order = in_order(stamps_ns)
        before, after, share = between(stamps_ns[order], times_ns)
        used = order[np.union1d(before, after)]  # A link may have millions of messages, and a camera needs few.
        poses = _matrices(rows[used])
        if len(used) > 1:
            poses = interpolate_poses(
                (stamps_ns[used] - times_ns[0]) / 1e9, poses, (times_ns - times_ns[0]) / 1e9, np.inf
            )
        return np.where(np.isnan(share)[:, None, None], np.nan, poses)


class TransformTree:
    def __init__(self, where: str) -> None:
        self._where = where
        self._links: dict[str, dict[tuple[str, str], Link]] = collections.defaultdict(dict)
        """By the child's name, and then by the parent's and the topic's."""
        self._offered: dict[str, dict[tuple[str, str], Link]] = collections.defaultdict(dict)

    def link(self, topic: str, parent: str, child: str, *, offered: bool = False) -> Link:
        """An offered link is used only if nothing else places its child."""
        links, key = (self._offered if offered else self._links)[frame_name(child)], (frame_name(parent), topic)
        if key not in links:
            links[key] = Link()
        return links[key]

    def take_offers(self, chosen: Collection[str]) -> None:
        """Call it after the last message. A link from one of the `chosen` topics replaces all others."""
        for child, links in self._offered.items():
            if preferred := {key: link for key, link in links.items() if key[1] in chosen}:
                self._links[child] = preferred
            elif len(links) == 1 and not self._links.get(child) and child not in self.all_above(min(links)[0]):
                self._links[child] = links

    @property
    def topics(self) -> set[str]:
        return {topic for links in self._links.values() for _, topic in links}

    def topics_from(self, parent: str) -> set[str]:
        """The topics that place frames in this one."""
        return {topic for links in self._links.values() for own, topic in links if own == parent}

    def _up(self, child: str) -> tuple[str, Link] | None:
        if not (links := self._links.get(child)):
            return None
        moving = [key for key, link in links.items() if link.changes]
        first, *others = links.values()
        fixed_differ = not moving and any(_differ(first.last, other.last) for other in others)
        if len({parent for parent, _ in links}) > 1 or len(moving) > 1 or fixed_differ:
            sources = " and ".join(f"{parent} on {topic}" for parent, topic in sorted(links))
            raise EpisodeError(
                f"{self._where}: the frame {child} is placed twice, in {sources}, so its pose is not known; "
                f"build with --ros-world-frame {child}, or with --ros-world-frame none"
            )
        key = moving[0] if moving else max(links, key=lambda key: links[key].is_fixed)
        return key[0], links[key]

    def ancestors(self, frame: str, until: str | None = None) -> list[str]:
        """The frame, its parent, and so on up to the root or to `until`."""
        chain = [frame]
        while chain[-1] != until and (up := self._up(chain[-1])):
            if up[0] in chain:
                raise EpisodeError(f"{self._where}: its transforms form a loop through the frame {up[0]}")
            chain.append(up[0])
        return chain

    def all_above(self, frame: str) -> set[str]:
        """The frame and its ancestors, by any of their parents."""
        found, pending = set(), [frame]
        while pending:
            found.add(pending[-1])
            pending += [parent for parent, _ in self._links.get(pending.pop(), ()) if parent not in found]
        return found

    def _links_up(self, frame: str, until: str) -> dict[str, Link]:
        return {child: up[1] for child in self.ancestors(frame, until)[:-1] if (up := self._up(child))}

    def _meeting(self, first: str, second: str) -> str | None:
        """The lowest frame that both hang from. What is wrong above it does not matter."""
        shared = self.all_above(first) & self.all_above(second)
        return max(sorted(shared), key=lambda frame: len(self.all_above(frame)), default=None)

    def joins(self, first: str, second: str) -> bool:
        return self._meeting(first, second) is not None

    def links_between(self, first: str, second: str) -> dict[str, Link]:
        """By their children's names."""
        meeting = self._meeting(first, second) or ""
        return self._links_up(first, meeting) | self._links_up(second, meeting)

    def poses(self, frame: str, reference: str, times_ns: Array) -> Array:
        """(T,4,4) from `frame` to `reference`, which the tree joins; NaN at times for which a link is not known."""
        meeting, ends = self._meeting(frame, reference) or "", []
        for end in (frame, reference):
            ends.append(np.tile(np.eye(4), (len(times_ns), 1, 1)))
            for link in self._links_up(end, meeting).values():
                ends[-1] = link.at(times_ns) @ ends[-1]
        poses = inverted(ends[1]) @ ends[0]
        return np.where(np.isfinite(poses).all(axis=(1, 2), keepdims=True), poses, np.nan)

    def optical_frame(self, frame: str) -> str:
        """Some drivers name the camera's body, whose x looks ahead, in place of the optical frame below it."""
        children = [child for child, links in self._links.items() if any(parent == frame for parent, _ in links)]
        optical = [child for child in children if "optical" in child]
        return optical[0] if len(optical) == 1 and frame.endswith("link") and "optical" not in frame else frame

    def moves_below(self, root: str) -> bool:
        moving = (child for child, links in self._links.items() if any(link.changes for link in links.values()))
        return any(root in self.all_above(child) for child in moving)

    @property
    def frames(self) -> list[str]:
        return sorted({*self._links, *(parent for links in self._links.values() for parent, _ in links)})
