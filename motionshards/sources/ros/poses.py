"""A camera's poses, if the bag says in which world they are and which way the camera's axes point."""

import dataclasses

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.sources.depth_names import words
from motionshards.sources.frames.pose_check import best_fitting, view_moves
from motionshards.sources.ros.pairing import Pairing
from motionshards.sources.ros.settings import NONE
from motionshards.sources.ros.streams import Stream
from motionshards.sources.ros.survey import Survey
from motionshards.sources.ros.transforms import ODOMETRY, POSES, Link, names_a_world

_VEHICLE_WORDS = {"wheel", "caster", "steer", "steering", "footprint", "rotor", "propeller", "hip", "knee", "thigh"}


class NoPoses(Exception):
    """Says why a camera has no poses. The summary counts the reasons, so they name no bag."""


@dataclasses.dataclass(frozen=True)
class Poses:
    cam_to_world: Array
    frame: str
    world: str
    axes: str
    links: dict[str, Link]


def _is_a_vehicle(survey: Survey, root: str) -> bool:
    names = [frame for frame in survey.tree.frames if root in survey.tree.all_above(frame)]
    names += [name for numbers in survey.state.values() for name in numbers.names]
    drives = any(type == ODOMETRY or topic.endswith("/cmd_vel") for topic, type in survey.types.items())
    return drives or any(words(name) & _VEHICLE_WORDS for name in names)


def _world(survey: Survey, frame: str, chosen: str | None, where: str) -> str:
    """A root can serve as the world if it is named as one, or if it is the base of an arm.

    The driver of a hand-held camera or of a vehicle publishes a tree too, and poses in that would never move.
    """
    tree = survey.tree
    if chosen == NONE:
        raise NoPoses("--ros-world-frame is none")
    if chosen:
        if chosen not in tree.frames:
            found = ", ".join(tree.frames) or "none"
            raise EpisodeError(f"{where} has no frame {chosen} (--ros-world-frame); it has {found}")
        if not tree.joins(frame, chosen):
            raise NoPoses(f"no transform joins {frame!r} to {chosen}")
        return chosen
    root = tree.ancestors(frame)[-1]
    is_measured = any(survey.types[topic] in POSES for topic in tree.topics_from(root))
    if root != frame and (names_a_world(root) or is_measured):
        return root
    if root != frame and tree.moves_below(root) and not _is_a_vehicle(survey, root):
        return root
    why = f"its transforms end at {root}; if that stood still, pass --ros-world-frame {root}"
    if root == frame:
        why = f"no transform places its frame {frame!r}"
    for topic in sorted(topic for topic, type in survey.types.items() if type in POSES)[:3]:
        why += f"; if {topic} is the pose of that frame, pass --ros-poses {topic}={root}"
    raise NoPoses(why)


def _is_upright(cam_to_world: Array) -> bool:
    """Whether the picture's rows are level and the camera does not look at the ceiling. A ROS world's z is up."""
    right_up, _, forward_up = np.nanmedian(cam_to_world[:, 2, :3], axis=0)
    return bool(abs(right_up) < 0.3 and forward_up < 0.7)


def find_poses(camera: Camera, stream: Stream, pairing: Pairing, survey: Survey, chosen_world: str | None) -> Poses:
    """Raises NoPoses."""
    axes = pairing.stated(stream).pose_axes
    frame, mount = pairing.mount(stream, axes)
    world = _world(survey, frame, chosen_world, stream.where)
    links = survey.tree.links_between(frame, world)
    if doubled := [child for child, link in links.items() if link.has_two_publishers]:
        raise NoPoses(f"two nodes publish the transform of {doubled[0]}, with different values")
    if other := pairing.other_in_frame(stream):
        raise NoPoses(f"{other.topic} names the same frame, {frame}, so it is not known whose pose that is")
    if np.isnan(mount).any():
        raise NoPoses("the R of its CameraInfo is not a rotation")
    frame_to_world = survey.tree.poses(frame, world, stream.stamps_ns)
    if np.isnan(frame_to_world).all():
        raise NoPoses(f"the transforms from {frame} to {world} are not valid or not known at the time of any frame")
    found = Poses(frame_to_world @ mount, frame, world, axes or "opencv", links)
    is_still = not any(link.changes for link in links.values())
    if is_still and not chosen_world and not names_a_world(world) and view_moves(camera):
        raise NoPoses(f"it is fixed to {world}, but its view moves; if it stood still, pass --ros-world-frame {world}")
    if axes or "optical" in frame:
        return found
    # ROS asks for an optical frame in an image's header, but simulators and some drivers name the camera's body.
    as_body = frame_to_world @ pairing.mount(stream, "ros")[1]
    fitting = best_fitting(camera, [found.cam_to_world, as_body])
    if fitting == 1:
        return dataclasses.replace(found, cam_to_world=as_body, axes="ros")
    if fitting == 0 or (_is_upright(found.cam_to_world) and not frame.endswith("link")):
        return found
    raise NoPoses(
        f'its frame {frame} may not be an optical one; state "pose_axes" as "opencv" or "ros" in --calibration'
    )
