"""Carries what a user measured on a recording's stored pixels over to its upright, square ones."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics, resize_points
from motionshards.geometry.lens import Lens
from motionshards.media.orientation import Orientation
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera
from motionshards.sources.calibration import check_queries, checked_intrinsics
from motionshards.sources.frames.description import Calibration, CameraDescription, NamedLens
from motionshards.sources.lenses import checked_lens


@dataclasses.dataclass(frozen=True)
class Measured:
    """The picture that a calibration is of. Turned by `turn` it is of `size`, and it is then stretched to `shown`."""

    given: Calibration
    turn: Orientation
    size: Size
    shown: Size

    @classmethod
    def of(cls, given: Calibration, meta: Mapping[str, Any], shown: Size) -> "Measured":
        """It is the pixels as stored, unless the user says otherwise or the intrinsics fit only the picture shown."""
        stored = dict(meta.get("stored_as", {"size": shown}))
        stored_size = tuple(stored.pop("size"))
        orientation = Orientation(**stored)
        size, upright = orientation.size(stored_size), given.calibrated_on == "upright"
        if given.intrinsics:
            (fx, _, cx), (_, fy, cy) = given.intrinsics[:2]

            def off_centre(size: Size) -> float:
                return float(np.hypot(cx - size[0] / 2, cy - size[1] / 2))

            if given.calibrated_on is None:
                upright = off_centre(size) < off_centre(stored_size) / 2
            seen = (Orientation() if upright else orientation).size
            if abs(fx - fy) < 0.02 * fy and off_centre(seen(shown)) < off_centre(seen(size)) / 2:
                size = shown
        return cls(given, Orientation() if upright else orientation, size, shown)

    def refuse_turn(self, what: str) -> None:
        raise EpisodeError(
            f"{self.given.where}: its frames are tagged as turned or mirrored, which {what} cannot follow; say "
            '"calibrated_on": "upright" if that is how they were measured, or remove the tag'
        )

    def intrinsics(self) -> Array | None:
        if self.given.intrinsics is None:
            return None
        where = f'{self.given.where}: "intrinsics"'
        given = checked_intrinsics(np.array(self.given.intrinsics), self.turn.size(self.size), where)
        return resize_intrinsics(
            self.turn.pixel_map(self.size) @ given @ self.turn.axes()[:3, :3].T, self.size, self.shown
        )

    def lens(self) -> Lens | None:
        given, where = self.given.distortion, f'{self.given.where}: "distortion"'
        if given is None:
            return None
        model, listed = (given.model, given.coefficients) if isinstance(given, NamedLens) else (None, given)
        values = np.array(listed, float).ravel()
        if model is None and len(values) == 4 and values[2:].any():
            raise EpisodeError(
                f'{where} has four coefficients, as both "plumb_bob" and "equidistant" (fisheye) lenses do; write '
                'it as {"model": NAME, "coefficients": [...]}'
            )
        lens = checked_lens(model or "plumb_bob", values, where)
        if lens is None or lens.model == "equidistant":
            return lens
        k1, k2, p1, p2, *rest = lens.coefficients
        if any(rest[4:]) and self.turn != Orientation():
            self.refuse_turn("a tilted sensor or a thin prism")
        p2, p1 = (self.turn.axes()[:2, :2] @ (p2, p1)).tolist()  # The tangential terms are a vector in the picture.
        return Lens(lens.model, (k1, k2, p1, p2, *rest))

    def poses(self, cam_to_world: Array) -> Array:
        if np.linalg.det(self.turn.axes()) < 0:
            self.refuse_turn("poses")
        return cam_to_world @ self.turn.axes().T

    def queries(self, given: CameraDescription, camera: Camera) -> Array | None:
        if given.queries is None:
            return None
        queries = np.array(given.queries, float).reshape(-1, 3)
        check_queries(queries, camera, self.turn.size(self.size), given.where)
        to_upright = self.turn.pixel_map(self.size)
        upright = queries[:, 1:] @ to_upright[:2, :2].T + to_upright[:2, 2]
        return np.column_stack([queries[:, 0], resize_points(upright, self.size, self.shown)])
