"""Gives a camera its sensor's depth, in metres and on its own pixels. The depth of every source passes through here."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.geometry.depth import resize_depth
from motionshards.media.depth import to_metres
from motionshards.media.frame_size import same_shape
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.frames.description import Calibration

RawImages = Iterator[tuple[Array, str]]
"""Upright images in the sensor's own numbers, each with what to call it in errors."""
_PLAUSIBLE_M = (0.03, 40)
"""A scene has something beyond the first of these, and something within the second."""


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
    sensor: Sensor | None = None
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


def _check_unit(depths_m: Iterable[Array], depth: Depth, is_stated: bool) -> None:
    """It takes the first three images that have any depth, since a sensor may give none while it warms up."""
    measured = (each[np.isfinite(each)][::7] for each in depths_m)
    known = list(itertools.islice(filter(len, measured), 3))
    if not known:
        return
    near, middle, far = np.quantile(np.concatenate(known), [0.05, 0.5, 0.95])
    if far < _PLAUSIBLE_M[0] or (near > _PLAUSIBLE_M[1] and not is_stated):
        guess = "metres or centimetres" if far < _PLAUSIBLE_M[0] else "millimetres or a smaller unit"
        raise EpisodeError(
            f"{depth.where} would put the scene {middle:.4g} m away, so it is probably in {guess}; state the metres "
            f"in one unit with {depth.scale_setting}"
        )


def _fits(raw: Array, camera: Camera, depth: Depth) -> bool:
    """Depth may have the shape of the frames as they are shown, or as they were stored."""
    size, stored = (raw.shape[1], raw.shape[0]), camera.meta.get("stored_as")
    if depth.sensor or same_shape(size, camera.size):
        return True
    return stored is not None and same_shape(size[::-1] if stored["transpose"] else size, stored["size"])


def _on_pixels(depth_m: Array, sensor: Sensor | None, camera: Camera, index: int, size: Size) -> Array:
    if sensor is None or camera.intrinsics is None:
        return resize_depth(depth_m, size)
    from motionshards.geometry.registration import register_depth  # It loads numba.

    intrinsics = resize_intrinsics(camera.intrinsics, camera.size, size)
    return register_depth(depth_m, sensor.rays, sensor.to_camera[index], intrinsics, size)


def _with_depth(camera: Camera, depth: Depth, stated: Calibration) -> Camera:
    unit_m, unknown = stated.depth_scale_m or depth.unit_m, np.ravel(stated.depth_unknown or ()).tolist()
    samples = depth.sampled()
    first, where = next(samples)
    if first.itemsize == 1 and (first.ndim != 2 or unit_m is None):
        raise NoDepth("holds 8-bit or colour pictures, but depth needs one channel of 16 bits or more")
    if not _fits(first, camera, depth):
        raise NoDepth("has another shape than its camera's frames, so it is not registered to them")
    some_m = (to_metres(raw, unit_m, name, unknown) for raw, name in itertools.chain([(first, where)], samples))
    _check_unit(some_m, depth, unit_m is not None)

    def read(request: FrameRequest) -> Iterator[Frame]:
        paired, size = depth.paired[request.indices], request.label_size
        images = depth.images(paired[paired >= 0]) if depth.images else iter(())
        for index, frame in zip(request.indices.tolist(), camera.read(request), strict=False):
            if depth.paired[index] < 0:
                yield dataclasses.replace(frame, depth_m=np.full(size[::-1], np.nan, np.float32))
                continue
            raw, name = next(images) if frame.raw_depth is None else (frame.raw_depth, depth.where)
            if not _fits(raw, camera, depth):
                raise EpisodeError(f"{name} is {raw.shape[1]}x{raw.shape[0]}, another shape than its camera's frames")
            depth_m = _on_pixels(to_metres(raw, unit_m, name, unknown), depth.sensor, camera, index, size)
            yield dataclasses.replace(frame, depth_m=depth_m, raw_depth=None)

    meta = dict(camera.meta)
    if missing := int((depth.paired < 0).sum()):
        meta["frames_without_depth"] = missing
    if unit_m:
        meta["depth_scale_m"] = unit_m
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
