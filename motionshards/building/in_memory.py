"""Labels one clip in the caller's own process, by the same steps as a build."""

import os
import warnings
from typing import Any

from motionshards.building.reading import reading_of
from motionshards.building.running.camera_plan import plan_cameras
from motionshards.building.running.cutting import Cutter
from motionshards.building.running.passes import Passes
from motionshards.clip import EpisodeTag
from motionshards.errors import EpisodeError, EpisodeRejected, UsageError
from motionshards.labels.labeller import Labeller
from motionshards.labels.running import apply_labeller, load, stored_fields
from motionshards.labels.table import labellers
from motionshards.models.table import plug_in_class
from motionshards.schema.declare import flags_of, refuse_unknown
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.schema.fields import STORABLE
from motionshards.settings import Settings
from motionshards.settings.samples import SampleSettings
from motionshards.sources import PLAIN_SOURCE, get_source
from motionshards.sources.arrays import camera_of_frames, with_arrays
from motionshards.storage import uris

_ONLY_IN_A_BUILD = ("annotations", "calibration", "cameras")
_ONE_SAMPLE: dict[str, Any] = {"clip_frames": "episode", "min_frames": 2}
_loaded: dict[str, tuple[object, Any]] = {}
"""For each labeller, the settings that its model was last loaded with, and that model."""


def _model(row: Labeller, settings: Settings) -> Any:
    """The table's models do not read which frames and points are chosen, but a plug-in may read anything."""
    is_own = row.build or (row.model and plug_in_class(row.model, settings))
    unread = () if is_own else flags_of(SampleSettings)
    key = {name: getattr(settings, name) for name in flags_of(settings) if name not in unread}
    if row.name not in _loaded or _loaded[row.name][0] != key:
        _loaded[row.name] = key, load(row, settings)
    return _loaded[row.name][1]


def _video(path: str | os.PathLike[str], settings: Settings) -> Camera:
    return get_source(PLAIN_SOURCE).open(EpisodeRef(uris.absolute(path), ()), reading_of(settings)).cameras[0]


def _cutter(camera: Camera, name: str, settings: Settings) -> Cutter:
    episode = Episode((camera,))
    [plan] = plan_cameras(episode, settings)
    if len(plan.clips) > 1:
        raise UsageError(
            f"label() makes one sample, but clip_frames={settings.clip_frames} would cut {len(plan.clips)}"
        )
    for field, why in plan.labels.absent.items():
        if field in (settings.store or ()) or field not in STORABLE:
            raise UsageError(f"{field} cannot be made: {why}")
    return Cutter(EpisodeTag(name, samples=1), PLAIN_SOURCE, episode, plan, settings)


def label(
    rgb: Any,
    queries: Any = None,
    *,
    intrinsics: Any = None,
    depth: Any = None,
    depth_scale_m: float | None = None,
    right: Any = None,
    baseline_m: float | None = None,
    cam_to_world: Any = None,
    check_poses: bool = True,
    fps: float | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Labels frames as one sample, and returns its dictionary: what a build would store, before any rounding.

    The arguments are in the frames' own pixels. The result is at the stored size, as in a build, so pass
    `size="native"` to keep large frames as they are. Models stay loaded for the next call.

    Args:
        rgb: (T,H,W,3) uint8 RGB frames, or the path of a video.
        queries: (N,3) rows of frame, x and y to track. By default they are chosen as in a build.
        intrinsics: The (3,3) camera matrix.
        depth: (T,H,W) metres along z, with NaN or 0 where unknown.
        depth_scale_m: The metres in one unit of `depth`, if it is not in metres, or if all of the scene is beyond 40 m.
        right: (T,H,W,3) uint8 frames of the rectified right eye, to get depth from.
        baseline_m: The distance between the eyes.
        cam_to_world: (T,4,4) poses, or one (4,4) for a camera that stands still.
        check_poses: Whether to refuse poses that fit the pictures only in another convention.
        fps: The rate of the frames; without it, `time` is NaN. A video has its own, so there this is the flag --fps.
        **settings: The flags of `motionshards build`, such as `store="tracks,flow"` or `quality="best"`.
    """
    refuse_unknown(settings, flags_of(Settings))
    if unusable := [name for name in _ONLY_IN_A_BUILD if settings.get(name)]:
        raise UsageError(f"{unusable[0]} applies to the episodes of a build, and label() has none")
    is_path = isinstance(rgb, str | os.PathLike)
    # `depth` is both an argument and a flag, which a name cannot be mistaken for.
    flags: dict[str, Any] = {"fps": fps if is_path else None, "depth": depth if isinstance(depth, str) else None}
    chosen = Settings(**{**_ONE_SAMPLE, **settings, **flags})
    try:
        camera = _video(rgb, chosen) if is_path else camera_of_frames(rgb, fps)
        raw_depth = None if isinstance(depth, str) else depth
        camera = with_arrays(
            camera, queries, intrinsics, raw_depth, depth_scale_m, right, baseline_m, cam_to_world, check_poses
        )
        cutter = _cutter(camera, uris.stem(os.fspath(rgb)) if is_path else "frames", chosen)
    except (EpisodeError, EpisodeRejected, FileNotFoundError) as error:
        raise UsageError(f"the frames cannot be labelled: {error}") from error
    for warning in camera.meta.get("warnings", ()):
        warnings.warn(warning, stacklevel=2)
    [clip] = Passes(cutter, lambda row: _model(row, chosen)).cut(cutter.plan.clips)
    assert clip.plan
    for name in clip.plan.labellers:
        row = labellers(chosen)[name]
        clip = apply_labeller(row, clip, _model(row, chosen), chosen)
    return stored_fields(clip, chosen)
