"""The compiled loops over pixels. Pictures are (H,W,3) uint8 in OpenCV's Lab."""

import numpy as np

from motionshards.models.tracking.compiled import compiled
from motionshards.schema.arrays import Array

CHANGED = 16
"""From this value of `difference`, a pixel has changed by more than noise."""
_BLACK = 41.0
"""Less light scales a, b and L plus this by one factor."""


@compiled
def difference(lab: Array, low: Array, high: Array, shadow: float) -> Array:
    """(H,W) uint8: how far each pixel lies outside the range from `low` to `high`.

    A pixel that has only been dimmed, to no less than the share `shadow` of its lightness, has not changed.
    """
    height, width = lab.shape[:2]
    result = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            light = np.float32(lab[y, x, 0]) + _BLACK
            darkest, lightest = np.float32(low[y, x, 0]) + _BLACK, np.float32(high[y, x, 0]) + _BLACK
            dimming = min(max(light / darkest, shadow), 1.0)
            off = max(dimming * darkest - light, light - lightest, 0.0) / (0.4 + 0.003 * light)
            total = off * off
            for channel in range(1, 3):
                value = np.float32(lab[y, x, channel]) - 128
                least, most = np.float32(low[y, x, channel]) - 128, np.float32(high[y, x, channel]) - 128
                off = 3.2 * max(min(least, dimming * least) - value, value - max(most, dimming * most), 0.0)
                total += off * off
            result[y, x] = min(np.sqrt(total), 255.0)
    return result


@compiled
def commonest(lab: Array, weights: Array) -> Array:
    """Each pixel's commonest look among the frames `lab`, (T,H,W,3), by their `weights`, (T,H,W) float32."""
    frames, height, width = weights.shape
    result = np.empty((height, width, 3), np.uint8)
    looks = np.empty((4, frames), np.float32)
    for y in range(height):
        for x in range(width):
            for t in range(frames):
                looks[0, t], looks[1, t], looks[2, t] = lab[t, y, x, 0], lab[t, y, x, 1], lab[t, y, x, 2]
                looks[3, t] = weights[t, y, x]
            best, most = 0, np.float32(-1)
            for t in range(frames):
                votes = np.float32(0)
                for other in range(frames):
                    chroma = abs(looks[1, t] - looks[1, other]) + abs(looks[2, t] - looks[2, other])
                    apart = abs(looks[0, t] - looks[0, other]) + np.float32(2) * chroma
                    votes += looks[3, other] * max(np.float32(20) - apart, np.float32(0))
                if votes > most and looks[3, t] > 0:
                    best, most = t, votes
            for channel in range(3):
                result[y, x, channel] = lab[best, y, x, channel]
    return result


@compiled
def spread(values: Array, lab: Array, reach: float, edge: float) -> Array:
    """Averages `values`, (H,W) float32, over about `reach` pixels, but hardly across a step of `edge` levels."""
    height, width = values.shape
    passing = np.exp(-1.4 / reach - 3 * (np.arange(1024) / edge) ** 1.5).astype(np.float32)
    across, down = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            left, above = 0, 0
            for channel in range(3):
                here, weight = np.int32(lab[y, x, channel]), min(channel + 1, 2)
                left += weight * abs(here - np.int32(lab[y, max(x - 1, 0), channel]))
                above += weight * abs(here - np.int32(lab[max(y - 1, 0), x, channel]))
            across[y, x], down[y, x] = passing[min(left, 1023)], passing[min(above, 1023)]
    result = values.copy()
    for _ in range(2):
        for y in range(height):
            for x in range(1, width):
                result[y, x] += across[y, x] * (result[y, x - 1] - result[y, x])
            for x in range(width - 2, -1, -1):
                result[y, x] += across[y, x + 1] * (result[y, x + 1] - result[y, x])
        for y in range(1, height):
            for x in range(width):
                result[y, x] += down[y, x] * (result[y - 1, x] - result[y, x])
        for y in range(height - 2, -1, -1):
            for x in range(width):
                result[y, x] += down[y + 1, x] * (result[y + 1, x] - result[y, x])
    return result
