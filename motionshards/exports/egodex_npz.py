"""One archive for each whole EgoDex episode, with its images, hand joints and tracks.

The files are episode_000000.npz and so on, and episodes.json gives each one's episode. An archive holds:

    episode_idx                 ()            the file's number
    images                      (T,H,W,3)     RGB frames
    keypoint_names              (14,)         seven joints of the right hand, then of the left
    mesh_vertices_2d_exterior   (T,14,2)      the projected joints; zero where invisible
    mesh_vertices_vis_exterior  (T,14)        whether each is visible
    actions                     (T,14,4,4)    joint to world; NaN where a joint is missing
    tracks_exterior             (T,N,2)       the tracks
    tracks_vis_exterior         (T,N)         whether each is visible
    cam_intrinsics              (3,3)
    cam_extrinsics              (T,4,4)       camera to world
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from motionshards.dataset.camera import StoredClip
from motionshards.dataset.episodes import Episode
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task, list_episodes
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.samples.tracks import drop_still_tracks

DEFAULT_MIN_VARIANCE = math.nextafter(10, math.inf)
"""A variance of exactly 10 is left out too."""
_HANDS = slice(14)
"""Seven joints of each hand come first among the keypoints, also in a build with all joints."""
_FIELDS = (
    *("rgb", "intrinsics", "cam_to_world", "tracks", "tracks_visible"),
    *("keypoints", "keypoints_visible", "keypoint_poses"),
)
_BUILD_WITH = "EgoDex recordings with --clip-frames episode --size 224x224 --store rgb,tracks"


def _write(path: str, number: int, sample: StoredClip, min_variance: float, output: Output) -> None:
    clip = drop_still_tracks(sample.read(*_FIELDS), min_variance)
    visible = clip["keypoints_visible"][:, _HANDS]
    with output.open(path) as file:
        np.savez_compressed(
            file,
            episode_idx=number,
            images=clip["rgb"],
            mesh_vertices_2d_exterior=np.where(visible[..., None], clip["keypoints"][:, _HANDS], 0),
            mesh_vertices_vis_exterior=visible,
            tracks_exterior=clip["tracks"],
            tracks_vis_exterior=clip["tracks_visible"],
            cam_intrinsics=clip["intrinsics"],
            cam_extrinsics=clip["cam_to_world"],
            actions=clip["keypoint_poses"][:, _HANDS],
            keypoint_names=clip["meta"]["keypoint_names"][_HANDS],
        )


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    min_variance = DEFAULT_MIN_VARIANCE if options.min_track_variance is None else options.min_track_variance
    tasks = []
    for number, episode in enumerate(episodes):
        if len(episode.clips) > 1:
            raise UsageError(
                f"egodex-npz needs whole episodes, but {episode.id} is cut into {len(episode.clips)} clips; "
                f"build {_BUILD_WITH}"
            )
        path = f"episode_{number:06d}.npz"
        write = functools.partial(_write, path, number, episode.clips[0], min_variance)
        tasks.append(Task(path, write, (path, episode.listing)))
    return tasks


LAYOUT = Layout(
    _plan,
    needs=_FIELDS,
    build_with=_BUILD_WITH,
    source="egodex",
    whole_episodes=True,
    metres=True,
    finish=list_episodes,
)
