"""Turns what the pictures show along a track into chances, by logistic models of a few signs.

A sign is (T,N). `python -m benchmarks.fit_confidence` fits the models, and writes them to coefficients.py.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.tracking import coefficients
from motionshards.models.tracking.patches import align_all, cut_patches, soften
from motionshards.models.tracking.poses import as_complex
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size

_FITTED_SIDE_PX = 224
_QUERIES_AT_ONCE = 1024

Signs = Mapping[str, Array]


def log_odds(signs: Signs, model: Mapping[str, float]) -> Array:
    total: Array | np.float32 = np.float32(model["constant"])
    for name, sign in signs.items():
        total = total + np.float32(model[name]) * sign
    return np.asarray(total, np.float32)


def chance(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def pixel_scale(size: Size) -> float:
    """How many pixels of a large picture make one of the size that the constants were chosen for."""
    return max(min(size) / _FITTED_SIDE_PX, 1.0)


def _along(values: Array, start: Array, cleared: Array, gather: np.ufunc = np.add, fading: float = 1.0) -> Array:
    """Gathers `values` (T,N) outwards from each track's `start`, and begins anew at 0 wherever `cleared` is true."""
    gathered = np.zeros(values.shape, np.float32)
    frames = np.arange(len(values))
    for way in 1, -1:
        goes_on = ((frames[:, None] - start) * way > 0) & ~cleared
        for t in frames[::way][1:]:
            gather(fading * gathered[t - way], values[t], out=gathered[t], where=goes_on[t])
    return gathered


def _lately(values: Array) -> Array:
    return cv2.GaussianBlur(values.astype(np.float32), (1, 5), 0)


def signs_of_sightings(sightings: Array, start: Array, size: Size) -> Signs:
    """For the `flow` tracker, from its `SIGHTING`s (T,N). Doubts add up until a match proves the point's place."""
    scale, proven = pixel_scale(size), sightings["proven"]
    round_trip_px, speed_px = sightings["round_trip_px"] / scale, _lately(sightings["speed_px"]) / scale
    disagreement_px = np.minimum(sightings["off_flow_px"] / scale + round_trip_px, 4)
    tint, at_rest = np.log1p(sightings["tint"] / 10), 1 / (1 + speed_px**2)
    top_speed_px = _along(speed_px, start, proven, np.maximum, fading=0.97)
    return {
        "proven": proven,
        "proven_around": cv2.blur(proven.astype(np.float32), (1, 9)),
        "seen": sightings["seen"],
        "mismatch": sightings["mismatch"],
        "unlike": np.log1p(sightings["unlike"] / 10),
        "tint": cv2.blur(tint, (1, 11)),
        "variance": np.log1p(_lately(sightings["variance"])),
        # Where neither the look nor the flow is sure of a step, the point may have slipped.
        "slip": np.log1p(_along(np.minimum(sightings["variance"], 3) * disagreement_px, start, proven)),
        "strain": np.log1p(_along(sightings["strain"], start, proven)),
        "growth": np.log1p(np.maximum(_along(sightings["growth"], start, proven), 0)),
        "worst_jerk": np.log1p(_along(sightings["jerk_px"] / scale, start, proven, np.maximum)),
        "path": np.log1p(_along(speed_px, start, proven)),
        # A moving thing changes its look. A point at rest that does so is covered, or has been left behind.
        "mismatch_at_rest": sightings["mismatch"] * at_rest,
        "from_home_at_rest": np.log1p(np.abs(sightings["xy"] - sightings["home"]) / scale) * at_rest,
        "slowed": np.log1p(np.maximum(top_speed_px - 2 * speed_px, 0)),
    }


def signs_of_tracks(rgb: Array, queries: Array, xy: Array, visible: Array) -> Signs:
    """For any tracker, from how well each query's patch fits along its track, and how far it must shift to do so."""
    images, start, size = soften(rgb), queries[:, 0].astype(int), (rgb.shape[2], rgb.shape[1])
    places = as_complex(np.clip(xy, -limits.MAX_SIDE, limits.MAX_SIDE))
    mismatch, shift_px = np.zeros((2, *visible.shape), np.float32)
    distinctness = np.zeros(len(queries), np.float32)
    for first in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(first, first + _QUERIES_AT_ONCE)
        patches = cut_patches(images, np.clip(queries[rows], -limits.MAX_SIDE, limits.MAX_SIDE))
        distinctness[rows], poses = patches["distinctness"], np.tile([0, 1, 1j], (len(patches), 1))
        for t, image in enumerate(images):
            poses[:, 0] = places[t, rows]
            shifted = poses.copy()
            mismatch[t, rows] = align_all(image, patches, np.arange(len(patches)), shifted, 3)
            shift_px[t, rows] = np.abs(shifted[:, 0] - poses[:, 0])
    unlike = np.minimum(mismatch / (distinctness + 0.1), 2)
    proven = (unlike < 0.5) & (shift_px < 2)
    return {
        "visible": visible,
        "unlike": _lately(unlike),
        "shift": np.log1p(_lately(shift_px) / pixel_scale(size)),
        "unlike_so_far": np.log1p(_along(unlike**2, start, proven)),
        "mismatch": mismatch,
    }


def confidence_from_pictures(rgb: Array, queries: Array, xy: Array, visible: Array) -> Array:
    """(T,N): the chance that each point is right, for a tracker that gives none."""
    confidence = chance(log_odds(signs_of_tracks(rgb, queries, xy, visible), coefficients.RIGHT_FOR_OTHERS))
    at_query = queries[:, 0].astype(int), np.arange(len(queries))
    confidence[at_query] = visible[at_query]
    return confidence * inside(xy, (rgb.shape[2], rgb.shape[1]))
