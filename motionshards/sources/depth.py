"""Gives a camera its sensor's depth, in metres and on its own pixels. The depth of every source passes through here."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import is_rigid, pixel_grid, rays_through, resize_intrinsics, rigid
from motionshards.geometry.depth import resize_depth
from motionshards.media.depth import to_metres
from motionshards.media.frame_size import same_shape
from motionshards.media.orientation import Orientation
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.frames.calibration import Measured
from motionshards.sources.frames.description import Calibration

RawImages = Iterator[tuple[Array, str]]
"""Upright images in the sensor's own numbers, each with what to call it in errors."""
_PLAUSIBLE_M = (0.03, 40)
"""A scene has something beyond the first of these, and something within the second."""
_FARTHEST_SENSOR_M = 5
_BUFFER_FROM = 0.9
"""A depth buffer crowds all but the nearest things between this and 1."""


class NoDepth(Exception):
    """Says why a camera has no depth. The summary counts the reasons, so they name no file."""


@dataclasses.dataclass(frozen=True)
class Sensor:
    """A depth sensor that does not share its camera's pixels."""

    rays: Array
    """(h,w,2): the x/z and y/z of each of its pixels."""
    to_camera: Array
    """(T,4,4), at each of the camera's frames."""


@dataclasses.dataclass(frozen=True)
class Depth:
    """A camera's depth as it was recorded."""

    name: str
    """The key, feature or topic."""
    where: str
    paired: Array
    """(T,): each frame's image, or -1. A frame without one gets NaN, never its neighbour's depth."""
    images: Callable[[Array], RawImages] | None
    """From some increasing values of `paired` to those images. None if the camera's frames carry `raw_depth`."""
    scale_setting: str
    """How a user states the unit."""
    unit_m: float | None = None
    """The metres in a unit, if the recording or a flag states them."""
    whole_unit_m: float | None = None
    float_unit_m: float | None = 1.0
    """Otherwise: the units in which the format defines whole numbers and floats, if it does."""
    sensor: Sensor | None = None
    is_registered: bool = True
    """Whether the format vouches that depth without a `sensor` lies on the camera's pixels."""
    samples: Iterable[tuple[Array, str]] = ()
    """A few of the images, in place of `images`."""
    is_required: bool = False
    """Whether the episode fails if the depth cannot be used, because the user gave it by name."""
    seekable: bool = True

    def sampled(self) -> RawImages:
        """The images are close together, so that a video is seldom decoded to its end."""
        if self.images is None:
            return iter(self.samples)
        found = self.paired[self.paired >= 0]
        return self.images(np.union1d(found[:: np.clip(len(found) // 2, 1, 15)], found[-1:]))


def _check_unit(depths_m: Iterable[Array], depth: Depth, *, is_stated: bool, is_float: bool) -> None:
    """It takes the first three images that have any depth, since a sensor may give none while it warms up."""
    measured = (each[np.isfinite(each)][::7] for each in depths_m)
    known = list(itertools.islice(filter(len, measured), 3))
    if not known:
        return
    values = np.concatenate(known)
    near, middle, far = np.quantile(values, [0.05, 0.5, 0.95])
    ends_at_one = values.max() == 1 or _BUFFER_FROM < near <= values.max() < 1
    if is_float and not is_stated and ends_at_one and any(map(np.ptp, known)):
        raise NoDepth(
            "ends at 1, as a renderer's depth buffer or a normalised picture does, so it is not in metres; if it is, "
            f"give 1 for {depth.scale_setting}"
        )
    if far < _PLAUSIBLE_M[0] or (near > _PLAUSIBLE_M[1] and not is_stated):
        guess = "metres or centimetres" if far < _PLAUSIBLE_M[0] else "millimetres or a smaller unit"
        raise EpisodeError(
            f"{depth.where} would put the scene {middle:.4g} m away, so it is probably in {guess}; state the metres "
            f"in one unit with {depth.scale_setting}"
        )


def _fits(raw: Array, camera: Camera, depth: Depth) -> bool:
    """Depth may have the shape of the frames as they are shown, or as they were stored."""
    size, stored = (raw.shape[1], raw.shape[0]), camera.meta.get("stored_as")
    if depth.sensor:
        return raw.shape[:2] == depth.sensor.rays.shape[:2]
    if same_shape(size, camera.size):
        return True
    return stored is not None and same_shape(size[::-1] if stored["transpose"] else size, stored["size"])


def _on_pixels(depth_m: Array, sensor: Sensor | None, camera: Camera, index: int, size: Size) -> Array:
    if sensor is None or camera.intrinsics is None:
        return resize_depth(depth_m, size)
    from motionshards.geometry.registration import register_depth  # It loads numba.

    intrinsics = resize_intrinsics(camera.intrinsics, camera.size, size)
    return register_depth(depth_m, sensor.rays, sensor.to_camera[index], intrinsics, size)


def _stated_sensor(first: Array, camera: Camera, stated: Calibration) -> Sensor:
    if stated.depth_intrinsics is None or stated.depth_to_cam is None or camera.intrinsics is None:
        raise EpisodeError(f'{stated.where}: "depth_intrinsics" and "depth_to_cam" need each other and "intrinsics"')
    measured = Measured.of(stated, camera.meta, camera.size)
    if measured.turn != Orientation():
        measured.refuse_turn("a depth sensor's own calibration")
    size, written = (first.shape[1], first.shape[0]), np.array(stated.depth_to_cam)
    intrinsics = checked_intrinsics(np.array(stated.depth_intrinsics), size, f'{stated.where}: "depth_intrinsics"')
    to_camera = rigid(written[:3, :3], written[:3, 3])
    if not is_rigid(to_camera) or np.linalg.norm(to_camera[:3, 3]) > _FARTHEST_SENSOR_M or written[3:, :3].any():
        raise EpisodeError(f'{stated.where}: "depth_to_cam" must be a rotation, and a translation in metres')
    rays = rays_through(pixel_grid(size).astype(float), intrinsics)[..., :2]
    return Sensor(np.ascontiguousarray(rays, np.float32), np.broadcast_to(to_camera, (len(camera.time_s), 4, 4)))


def has_own_pixels(depth: Depth | None, stated: Calibration) -> bool:
    """Whether the depth has to be registered."""
    if stated.depth_intrinsics or stated.depth_to_cam:
        return True
    return depth is not None and depth.sensor is not None and not stated.depth_registered


def _placed(depth: Depth, first: Array, camera: Camera, stated: Calibration) -> Depth:
    if stated.depth_intrinsics or stated.depth_to_cam:
        return dataclasses.replace(depth, sensor=_stated_sensor(first, camera, stated))
    if stated.depth_registered:
        return dataclasses.replace(depth, sensor=None)
    if depth.sensor and camera.intrinsics is None:
        raise NoDepth("cannot be registered, since its camera has no intrinsics")
    if depth.sensor is None and (stated.depth_registered is False or not depth.is_registered):
        raise NoDepth(
            'is not known to lie on its camera\'s pixels; in a --calibration file, state "depth_registered": true, or '
            'else "depth_intrinsics" and "depth_to_cam", and state "depth_scale_m"'
        )
    return depth


def _with_depth(camera: Camera, depth: Depth, stated: Calibration) -> Camera:
    stated_unit_m, unknown = stated.depth_scale_m or depth.unit_m, np.ravel(stated.depth_unknown or ()).tolist()
    samples = depth.sampled()
    first, where = next(samples)
    if first.itemsize == 1 and (first.ndim != 2 or stated_unit_m is None):
        raise NoDepth("holds 8-bit or colour pictures, but depth needs one channel of 16 bits or more")
    depth, is_float = _placed(depth, first, camera, stated), first.dtype.kind == "f"
    if not _fits(first, camera, depth):
        raise NoDepth("has another shape than its camera's frames, so it is not registered to them")
    unit_m = stated_unit_m or (depth.float_unit_m if is_float else depth.whole_unit_m)
    if unit_m is None:
        raise NoDepth(f"has no known unit; state its metres with {depth.scale_setting}, such as 0.001 for millimetres")

    def in_metres(raw: Array, name: str) -> Array:
        if not _fits(raw, camera, depth) or (raw.dtype.kind == "f") != is_float:
            raise EpisodeError(f"{name} is {raw.shape[1]}x{raw.shape[0]} {raw.dtype}, unlike the first depth image")
        return to_metres(raw, unit_m, name, unknown)

    some_m = itertools.starmap(in_metres, itertools.chain([(first, where)], samples))
    _check_unit(some_m, depth, is_stated=stated_unit_m is not None, is_float=is_float)

    def read(request: FrameRequest) -> Iterator[Frame]:
        paired, size = depth.paired[request.indices], request.label_size
        images = depth.images(paired[paired >= 0]) if depth.images else iter(())
        for index, frame in zip(request.indices.tolist(), camera.read(request), strict=False):
            if depth.paired[index] < 0:
                yield dataclasses.replace(frame, depth_m=np.full(size[::-1], np.nan, np.float32))
                continue
            raw, name = next(images) if frame.raw_depth is None else (frame.raw_depth, depth.where)
            depth_m = _on_pixels(in_metres(raw, name), depth.sensor, camera, index, size)
            yield dataclasses.replace(frame, depth_m=depth_m, raw_depth=None)

    meta = dict(camera.meta)
    if missing := int((depth.paired < 0).sum()):
        meta["frames_without_depth"] = missing
    if stated_unit_m:
        meta["depth_scale_m"] = stated_unit_m
    return dataclasses.replace(
        camera,
        read=lambda request: read(request) if request.depth else camera.read(request),
        own_depth="sensor",
        seekable=camera.seekable and depth.seekable,
        meta=meta,
    )


def with_depth(camera: Camera, depth: Depth | None, stated: Calibration) -> Camera:
    """The camera with its depth, or with the reason why that cannot be used."""
    if depth is None:
        return camera
    try:
        return _with_depth(camera, depth, stated)
    except NoDepth as why:
        if depth.is_required:
            raise EpisodeError(f"{depth.where} {why}") from None
        return dataclasses.replace(camera, why_no_depth=f"{depth.name} {why}")
