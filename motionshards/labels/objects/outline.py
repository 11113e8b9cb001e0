"""What the segmenter knows of a camera before any pixel is read."""

import dataclasses
from collections.abc import Mapping, Sequence

from motionshards.labels.keypoints import project_keypoints
from motionshards.labels.objects.agent import agent_prompts
from motionshards.labels.objects.following import key_frames
from motionshards.media.frame_size import scaled_size
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera
from motionshards.schema.objects import Prompt

_FRAME_SIDE = "720"
"""The segmenter sees frames whose shorter side is at most this, whatever the stored size is."""


@dataclasses.dataclass(frozen=True)
class Outline:
    size: Size
    """That of the prompts' pixels."""
    frame_size: Size
    key_frames: Array
    names: tuple[str, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    """The user's own."""
    agent: Mapping[str, Prompt] = dataclasses.field(default_factory=dict)


def outline_of(camera: Camera, clips: Sequence[Array], every: int) -> Outline:
    frames, agent = key_frames(clips, every), {}
    if camera.keypoints and camera.cam_to_world is not None and camera.intrinsics is not None:
        poses, trusted = camera.keypoints.poses[frames], camera.keypoints.trusted[frames]
        xy, visible = project_keypoints(poses, trusted, camera.cam_to_world[frames], camera.intrinsics, camera.size)
        agent = agent_prompts(camera.keypoints.names, frames, xy, visible, camera.size)
    frame_size, objects = scaled_size(camera.size, _FRAME_SIDE), camera.objects
    return Outline(camera.size, frame_size, frames, objects.names, objects.prompts, agent)
