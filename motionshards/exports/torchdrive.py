"""torchdrive's exported dataset: the fields of a one-frame `Batch` for each moment, and its images."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode
from motionshards.dataset.members import decode_image, encode_image
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task
from motionshards.exports.names import distinct_names, distinct_paths
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.geometry.camera import resize_intrinsics
from motionshards.schema.arrays import Array

FRONT = "CAM_FRONT"


def _reference(episode: Episode) -> Camera:
    """The camera whose token and ego pose all the others share."""
    return episode.cameras[FRONT if FRONT in episode.cameras else min(episode.cameras)]


def _per_frame(camera: Camera, name: str) -> dict[int, Any]:
    """One of the lists in `meta`, by source frame."""
    return dict(zip(camera.frame_index.tolist(), camera.read([])["meta"][name], strict=True))


def _normalised(clip: Mapping[str, Any]) -> Array:
    """(4,4) as torchdrive makes it: the release's own intrinsics, divided by the release's image size."""
    size, source_size = clip["meta"]["size"], clip["meta"]["source_size"]
    matrix = np.eye(4)
    matrix[:3, :3] = resize_intrinsics(clip["intrinsics"], size, source_size)
    matrix[:2] /= np.reshape(source_size, (2, 1))
    return matrix


def _write(episode: Episode, tokens: Mapping[int, str], output: Output) -> None:
    import torch

    tensor = functools.partial(torch.tensor, dtype=torch.float32)
    rig: dict[str, dict[str, Any]] = {"K": {}, "T": {}, "mask": {}}
    for camera, name in distinct_names(episode.cameras).items():
        clip = episode.cameras[camera].clips[0].read("intrinsics")
        rig["K"][name], rig["T"][name] = tensor(_normalised(clip)), tensor(clip["meta"]["cam_to_ego"])
        # One expanded value, so that a file holds two bytes of mask instead of an image's worth.
        rig["mask"][name] = torch.ones(1, dtype=torch.bfloat16).expand(1, *clip["meta"]["size"][::-1])
        frames = episode.cameras[camera].frame_index
        for frame, (extension, data) in zip(frames, episode.cameras[camera].images(), strict=True):
            jpeg = data if extension == "jpg" else encode_image(decode_image(data), "jpg")
            output.write(f"{tokens[frame]}_{name}.jpg", jpeg)
    poses = _per_frame(_reference(episode), "ego_to_world")
    world_to_car = np.linalg.inv(list(poses.values()))
    for row, frame in enumerate(poses):
        batch = {
            "token": [[tokens[frame]]],
            "weight": tensor(1),
            "distances": tensor([0]),
            "frame_time": tensor([0]),
            "cam_T": tensor(world_to_car[row : row + 1]),
            "frame_T": tensor(np.eye(4)[None]),
            "long_cam_T": tensor(world_to_car[row:]),
            "lidar_T": tensor(np.eye(4)),
            **rig,
            **dict.fromkeys(("color", "lidar", "sem_seg", "det")),
            "global_batch_size": 1,
        }
        with output.open(f"{tokens[frame]}.pt") as file:
            torch.save(batch, file)


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    if len({frozenset(episode.cameras) for episode in episodes}) > 1:
        raise UsageError(
            "torchdrive needs the same cameras in every scene; choose --components, or build with --cameras"
        )
    wanted = {
        (*episode.key, frame): str(token)
        for episode in episodes
        for frame, token in _per_frame(_reference(episode), "sample_data_token").items()
    }
    # Only underscores could let one token's image be taken for another's: a_CAM + B against a + CAM_B.
    names = distinct_paths({key: token.replace("_", "-") for key, token in wanted.items()})
    tokens: dict[tuple[str, str], dict[int, str]] = {}
    for (component, scene, frame), name in names.items():
        tokens.setdefault((component, scene), {})[frame] = name
    return [Task("/".join(each.key), functools.partial(_write, each, tokens[each.key])) for each in episodes]


LAYOUT = Layout(
    _plan,
    needs=("rgb", "intrinsics"),
    build_with="nuScenes with --store rgb --size 640x480",
    source="nuscenes",
    whole_episodes=True,
    packages={"torch": "torch"},
)
