"""Turns a camera with a distorting lens into a pinhole camera."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import inside
from motionshards.geometry.depth import DepthImage
from motionshards.geometry.lens import COEFFICIENT_COUNTS, Lens, Undistortion
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest

_OTHER_NAMES = {
    "radtan": "plumb_bob",
    "brown_conrady": "plumb_bob",
    "opencv": "plumb_bob",
    "rational": "rational_polynomial",
    "fisheye": "equidistant",
    "opencv_fisheye": "equidistant",
    "kannala_brandt": "equidistant",
    "kannala_brandt4": "equidistant",
}


def checked_lens(model: str, coefficients: Sequence[float] | Array, where: str) -> Lens | None:
    """The lens that a file or message describes, or None if it does not distort."""
    name = model.strip().lower().replace("-", "_").replace(" ", "_")
    name, values = _OTHER_NAMES.get(name, name), [float(value) for value in coefficients]
    if name != "equidistant" and not any(values):  # A fisheye distorts even when its coefficients are zero.
        return None
    if name not in COEFFICIENT_COUNTS:
        raise EpisodeError(
            f"{where} has the distortion model {model!r}; the models are {', '.join(COEFFICIENT_COUNTS)}"
        )
    if name == "plumb_bob" and any(values[5:]):  # Some drivers call all of OpenCV's models plumb_bob.
        name = "rational_polynomial"
    counts = COEFFICIENT_COUNTS[name]
    enough = [count for count in counts if count >= min(5, counts[-1]) and not any(values[count:])]
    if enough:  # Others pad the list with zeros.
        values = values[: enough[0]]
    if len(values) not in counts or not np.isfinite(values).all():
        raise EpisodeError(
            f"{where}: the distortion model {name} takes {' or '.join(map(str, counts))} finite coefficients, "
            f"found {values!r:.200}"
        )
    return Lens(name, tuple(values))


def _moved(image: Array, maps: tuple[Array, Array], interpolation: int = cv2.INTER_CUBIC) -> Array:
    """`maps` are an Undistortion's, for the image's size."""
    return cv2.remap(image, *maps, interpolation, borderMode=cv2.BORDER_REPLICATE)


def moved_queries(queries: Array, view: Undistortion, where: str) -> Array:
    """Rows of frame, x and y, from the recorded picture to the pinhole one."""
    xy = view.points(queries[:, 1:])
    if len(lost := np.flatnonzero(~inside(xy, view.size))):
        frame, x, y = queries[lost[0]]
        raise EpisodeError(
            f"{where}: the query at ({x:g}, {y:g}) in frame {frame:g} lies on the rim of the picture, which "
            "undistortion crops; remove that query"
        )
    return np.column_stack([queries[:, 0], xy])


def undistorted(camera: Camera, lens: Lens | None, where: str) -> Camera:
    """`camera` with pinhole frames of the same size, and with its intrinsics, depth and queries moved to match.

    `camera.intrinsics` must be those that go with `lens`, and its depth must be registered to the distorted frames.
    Poses do not change. `meta["distortion"]` records the lens, and `Undistortion.from_meta` reads that record.
    """
    if lens is None:
        return camera
    if camera.intrinsics is None:
        raise EpisodeError(f"{where} has distortion but no intrinsics, which undistortion needs")
    if camera.baseline_m is not None:
        raise EpisodeError(f"{where} has both distortion and a right eye; a stereo pair must be rectified already")
    view = Undistortion.widest(lens, camera.intrinsics, camera.size)
    if view is None:
        raise EpisodeError(
            f"{where}: the distortion {list(lens.coefficients)} folds the picture over itself; check the model "
            "and the order of its coefficients"
        )

    def read(request: FrameRequest) -> Iterator[Frame]:
        maps = functools.cache(view.maps)
        for frame in camera.read(request):
            stored, labelled = maps(request.size), maps(request.label_size)
            rgb, motion = _moved(frame.rgb, stored), frame.scene_flow
            # Unlike colours, the depths of two surfaces are never blended.
            yield dataclasses.replace(
                frame,
                rgb=rgb,
                label_rgb=rgb if labelled is stored else _moved(frame.label_rgb, labelled),
                depth_m=None if frame.depth_m is None else DepthImage(frame.depth_m).at(*labelled, or_nearest=True),
                scene_flow=None if motion is None else _moved(motion, stored, cv2.INTER_NEAREST),
            )

    return dataclasses.replace(
        camera,
        read=read,
        intrinsics=view.pinhole,
        queries=None if camera.queries is None else moved_queries(camera.queries, view, where),
        meta={**camera.meta, **view.as_meta()},
    )
