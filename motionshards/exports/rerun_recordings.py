"""A Rerun recording for each episode: its cameras, point clouds and tracks on one timeline.

Only a file sink is used, so no viewer starts and no connection is made.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera, StoredClip
from motionshards.dataset.episodes import Episode
from motionshards.dataset.members import decode_image
from motionshards.drawing.colours import ROLES, distinct_colour, object_swatches
from motionshards.drawing.painting import trails
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task, file_for_each, list_episodes
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.geometry.camera import lift, transform
from motionshards.samples.tracks import drop_still_tracks
from motionshards.schema.arrays import Array
from motionshards.wording import readable

MAX_CLOUD_POINTS = 20_000
_FIELDS = (
    *("frame_index", "time", "intrinsics", "cam_to_world", "depth", "masks"),
    *("tracks", "tracks_visible", "tracks_3d", "tracks_role"),
)
_HALF_PIXEL = 0.5
"""Rerun counts pixels from the image's corner, not from the first pixel's centre."""


def _cloud(depth_m: Array, rgb: Array, intrinsics: Array, cam_to_world: Array) -> tuple[Array, Array]:
    """World points (N,3) and their colours."""
    rows, columns = np.nonzero(np.isfinite(depth_m))
    step = max(1, math.ceil(len(rows) / MAX_CLOUD_POINTS))
    rows, columns = rows[::step], columns[::step]
    points = lift(np.column_stack([columns, rows]), depth_m[rows, columns], intrinsics)
    return transform(cam_to_world, points), rgb[rows, columns]


def _style(clip: Mapping[str, Any], shown: Array) -> dict[str, Any]:
    """Tracks are coloured by role, or each in a colour of its own where the dataset has no roles."""
    if "tracks_role" in clip:
        return {"class_ids": clip["tracks_role"][shown], "show_labels": False}
    return {"colors": [distinct_colour(track) for track in np.flatnonzero(shown).tolist()]}


def _legends(sample: StoredClip) -> Iterator[tuple[str, Any]]:
    """What the numbers of roles and masks stand for. An entity takes the legend that is nearest above it."""
    import rerun as rr

    if "tracks_role" in sample.fields:
        yield "", rr.AnnotationContext([(role, *each) for role, each in enumerate(ROLES)])
    if "masks" in sample.fields:
        names = list(map(readable, sample.read()["meta"]["object_names"]))
        objects = [(number, *each) for number, each in enumerate(object_swatches(names), 1)]
        yield "/camera/image/masks", rr.AnnotationContext([(0, "nothing", (0, 0, 0, 0)), *objects])


def _root(camera: Camera) -> str:
    """A camera that is not in the source's world has a space of its own, so it is never drawn at a false place."""
    import rerun as rr

    if any(sample.has_own_world for sample in camera.clips):
        space = "estimated"
    else:
        space = "world" if "cam_to_world" in camera.clips[0].fields else "unposed"
    return str(rr.new_entity_path([space, readable(camera.name)]))


def _frame(clip: Mapping[str, Any], t: int, extension: str, image: bytes) -> Iterator[tuple[str, Any]]:
    """What one frame shows, by its entity below the camera's root."""
    import rerun as rr

    pose = clip["cam_to_world"][t] if "cam_to_world" in clip else np.eye(4)
    if not np.isfinite(pose).all():
        yield "", rr.Clear(recursive=True)
        return
    yield "/camera", rr.Transform3D(translation=pose[:3, 3], mat3x3=pose[:3, :3])
    if "intrinsics" in clip:
        intrinsics = clip["intrinsics"].copy()
        intrinsics[:2, 2] += _HALF_PIXEL
        yield "/camera/image", rr.Pinhole(image_from_camera=intrinsics, resolution=clip["meta"]["size"])
    media_type = "image/png" if extension == "png" else "image/jpeg"
    yield "/camera/image", rr.EncodedImage(contents=image, media_type=media_type)
    if "depth" in clip and "intrinsics" in clip:
        points, colours = _cloud(clip["depth"][t], decode_image(image), clip["intrinsics"], pose)
        yield "/cloud", rr.Points3D(points, colors=colours)
    if "masks" in clip:
        yield "/camera/image/masks", rr.SegmentationImage(clip["masks"][t], opacity=0.5)
    if "tracks" in clip:
        visible = clip["tracks_visible"][t]
        yield "/camera/image/tracks", rr.Points2D(clip["tracks"][t, visible] + _HALF_PIXEL, **_style(clip, visible))
    if "tracks_3d" in clip:
        known = np.isfinite(clip["tracks_3d"]).all(axis=-1)
        paths, style = trails(clip["tracks_3d"], known, t)[known[t], ::-1], _style(clip, known[t])
        yield "/tracks", rr.Points3D(clip["tracks_3d"][t, known[t]], **style)
        yield "/trails", rr.LineStrips3D(list(paths), **style)


def _log_camera(recording: Any, root: str, camera: Camera, min_variance: float) -> None:
    for entity, legend in _legends(camera.clips[0]):
        recording.log(root + entity, legend, static=True)
    frames = camera.frames(*_FIELDS, prepare=lambda clip: drop_still_tracks(clip, min_variance))
    for (clip, t), image in zip(frames, camera.images(), strict=True):
        if np.isnan(clip["time"][t]):
            recording.set_time("frame", sequence=int(clip["frame_index"][t]))
        else:
            recording.set_time("time", duration=float(clip["time"][t]))
        for entity, archetype in _frame(clip, t, *image):
            recording.log(root + entity, archetype)


def _write(min_variance: float, path: str, episode: Episode, output: Output) -> None:
    import rerun as rr
    import rerun.blueprint as views

    rr.set_strict_mode(True)
    roots = {name: _root(camera) for name, camera in episode.cameras.items()}
    spaces = sorted({"/world" if root.startswith("/world/") else root for root in roots.values()})
    blueprint = views.Vertical(
        views.Horizontal(*(views.Spatial3DView(origin=space) for space in spaces)),
        views.Horizontal(
            *(views.Spatial2DView(origin=f"{root}/camera/image", name=readable(name)) for name, root in roots.items())
        ),
        row_shares=[2, 1],
    )
    with output.through_local_file(path) as local:
        recording = rr.RecordingStream("motionshards")
        if not rr.is_enabled(recording):
            raise UsageError("the environment variable RERUN turns Rerun's logging off; unset it")
        recording.save(local, default_blueprint=blueprint)
        try:
            recording.send_recording_name(readable(episode.id))
            for name, root in roots.items():
                _log_camera(recording, root, episode.cameras[name], min_variance)
        finally:
            recording.disconnect()


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    return file_for_each(episodes, ".rrd", functools.partial(_write, options.min_track_variance or 0))


LAYOUT = Layout(
    _plan,
    needs=("rgb",),
    every_split=True,
    build_with="with --store rgb,tracks,depth",
    wants={
        "depth": "no point cloud is shown (build with --store rgb,tracks,depth)",
        "tracks_3d": "no 3D tracks are shown",
    },
    finish=list_episodes,
    packages={"rerun": "rerun"},
)
