"""Dense fields as pictures, each with the legend that reads them."""

import dataclasses

import cv2
import numpy as np

from motionshards.schema.arrays import Array

UNKNOWN_RGB = np.array([74, 80, 92], np.uint8)


@dataclasses.dataclass(frozen=True)
class Painted:
    frames: Array
    """(T,H,W,3) uint8 RGB."""
    key: Array
    """RGB: a strip from `low` to `high`, or for flow a square that spans ±`high`."""
    low: float
    high: float
    unit: str


def _quantile(values: Array, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(f"{np.quantile(known, share):.2g}") if known.size else 0.0


def _mapped(values: Array, low: float, high: float, unit: str, colour_map: int, direction: int = 1) -> Painted:
    table = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[::direction, None], colour_map)[:, 0, ::-1]
    levels = np.nan_to_num(np.clip((values - low) / (high - low), 0, 1) * 255).round().astype(np.uint8)
    frames = np.where(np.isnan(values)[..., None], UNKNOWN_RGB, table[levels])
    return Painted(frames, table[None], low, high, unit)


def paint_depth(depth_m: Array) -> Painted:
    near = _quantile(depth_m, 0.01)
    return _mapped(depth_m, near, max(_quantile(depth_m, 0.98), 1.1 * near, 0.01), "m", cv2.COLORMAP_TURBO, -1)


def paint_scene_flow(scene_flow_m: Array) -> Painted:
    """By length. The scale reaches at least 5 mm, so that a still scene's noise stays dark."""
    lengths_mm = 1000 * np.linalg.norm(scene_flow_m, axis=-1)
    return _mapped(lengths_mm, 0, max(_quantile(lengths_mm, 0.995), 5), "mm a frame", cv2.COLORMAP_INFERNO)


def _wheel(flow: Array, high: float) -> Array:
    x, y = np.nan_to_num(flow).T.astype(np.float32)
    hsv = np.stack([np.degrees(np.arctan2(y, x)) % 360, np.minimum(np.hypot(x, y) / high, 1), np.ones_like(x)]).T
    return (255 * cv2.cvtColor(np.ascontiguousarray(hsv), cv2.COLOR_HSV2RGB)).round().astype(np.uint8)


def paint_flow(flow: Array, valid: Array) -> Painted:
    """Hue is direction and saturation is length. Flow that is not valid is dimmed."""
    high = max(_quantile(np.linalg.norm(flow[valid], axis=-1), 0.98), 1)
    frames = np.stack([_wheel(each, high) for each in flow])
    frames[~valid] = frames[~valid] // 3 + UNKNOWN_RGB // 2
    key = _wheel(np.dstack(np.meshgrid(*[np.linspace(-high, high, 64)] * 2)), high)
    return Painted(frames, key, 0, high, "px a frame")
