"""The colours of every label, and the scales that read them."""

import base64
import colorsys
import dataclasses
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.dataset.members import encode_image
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, Kind
from motionshards.schema.scores import FAR_PAST

Colour = tuple[int, int, int]
Swatches = Sequence[tuple[str, Colour]]

UNKNOWN_RGB = np.array([74, 80, 92], np.uint8)
WHITE: Colour = (255, 255, 255)
BONE: Colour = (255, 230, 80)
PINK: Colour = (255, 79, 163)
ROLES: Swatches = (
    ("background", (205, 212, 224)),
    ("agent", (255, 140, 0)),
    ("object", (0, 200, 255)),
    ("unknown", (190, 120, 255)),
)
"""By the value of `tracks_role`."""
ERROR_COLOURS: Sequence[Colour] = ((70, 170, 255), (255, 225, 60), (255, 45, 45))
"""For an error within its limit, within `FAR_PAST` times its limit, and beyond that."""
_COLOUR_MAPS = {
    "lengths": (cv2.COLORMAP_TURBO, -1),
    "camera_vectors": (cv2.COLORMAP_INFERNO, 1),
    "values": (cv2.COLORMAP_VIRIDIS, 1),
}


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _wheel(flow: Array, high: float) -> Array:
    x, y = np.nan_to_num(flow).T.astype(np.float32)
    hsv = np.stack([np.degrees(np.arctan2(y, x)) % 360, np.minimum(np.hypot(x, y) / high, 1), np.ones_like(x)]).T
    return (255 * cv2.cvtColor(np.ascontiguousarray(hsv), cv2.COLOR_HSV2RGB)).round().astype(np.uint8)


@dataclasses.dataclass(frozen=True)
class Scale:
    """Turns the values of one kind of field into colours."""

    kind: Kind | None
    low: float
    high: float
    unit: str

    @property
    def is_wheel(self) -> bool:
        return self.kind == "pixel_vectors"

    @property
    def key(self) -> Array:
        """RGB: a strip from `low` to `high`, or for flow a square that spans ±`high`."""
        if self.is_wheel:
            return _wheel(np.dstack(np.meshgrid(*[np.linspace(-self.high, self.high, 64)] * 2)), self.high)
        colour_map, direction = _COLOUR_MAPS[str(self.kind)]
        return cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None, ::direction], colour_map)[..., ::-1]

    def paint(self, values: Array, valid: Array | None = None) -> Array:
        """One frame in RGB. For flow, hue is direction and saturation is length, and what is not `valid` is dimmed."""
        if self.is_wheel:
            rgb = _wheel(values, self.high)
            return rgb if valid is None else np.where(valid[..., None], rgb, rgb // 3 + UNKNOWN_RGB // 2)
        if self.kind == "camera_vectors":
            values = 1000 * _lengths(values)
        levels = np.clip((values - self.low) / (self.high - self.low), 0, 1) * 255
        return np.vstack([self.key[0], UNKNOWN_RGB]).take(np.nan_to_num(levels, nan=256).round().astype(int), axis=0)

    def described(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "key": data_uri(encode_image(self.key, "jpg")), "is_wheel": self.is_wheel}


CONFIDENCE = Scale("values", 0, 1, "")


def _quantile(values: Array, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(f"{np.quantile(known, share):.2g}") if known.size else 0.0


def fit_scale(field: str, values: Array, metric: bool = True) -> Scale:
    """A scale that covers nearly all of `values`, which are depths or vectors in any arrangement."""
    kind = FIELDS[field].kind
    if kind == "pixel_vectors":
        return Scale(kind, 0, max(_quantile(_lengths(values), 0.98), 1), "px a frame")
    if kind == "lengths":
        near = _quantile(values, 0.01)
        return Scale(kind, near, max(_quantile(values, 0.98), 1.1 * near, 0.01), "m" if metric else "units")
    # It reaches at least 5 mm, so that a still scene's noise stays dark.
    high = max(_quantile(1000 * _lengths(values), 0.995), 5)
    return Scale(kind, 0, high, "mm a frame" if metric else "thousandths of a unit a frame")


def error_colours(sizes: Array, limit: float) -> Array:
    return np.array(ERROR_COLOURS)[np.digitize(sizes, (limit, FAR_PAST * limit), right=True)]


def error_swatches(limit: float, unit: str) -> Swatches:
    far = f"{FAR_PAST * limit:.3g} {unit}"
    return list(zip((f"up to {limit:.3g} {unit}", f"up to {far}", f"over {far}"), ERROR_COLOURS, strict=True))


def distinct_colour(number: int) -> Colour:
    """Neighbouring numbers get hues that lie far apart."""
    red, green, blue = colorsys.hsv_to_rgb((0.38 + 0.382 * number) % 1, 0.8, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


OBJECT_COLOURS = np.array([ROLES[0][1], *map(distinct_colour, range(255))], np.uint8)
"""By the value of `masks` and `tracks_object`."""


def object_swatches(names: Sequence[str]) -> Swatches:
    return [(name, distinct_colour(number)) for number, name in enumerate(names)]


def with_masks(rgb: Array, masks: Array) -> Array:
    """The picture with each object tinted."""
    return np.where(masks[..., None] > 0, cv2.addWeighted(rgb, 0.45, OBJECT_COLOURS[masks], 0.55, 0), rgb)


def data_uri(jpeg_bytes: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes).decode()
