"""The compiled loops over pixels. Pictures are (H,W,3) uint8 in OpenCV's Lab."""

import numpy as np

from motionshards.models.tracking.compiled import compiled
from motionshards.schema.arrays import Array

CHANGED = 16
"""From this value of `difference`, a pixel has changed by more than noise."""
_BLACK = np.float32(41)
"""Less light scales a, b and L plus this by one factor."""


@compiled
def difference(lab: Array, low: Array, high: Array, shadow: float, glare: float, gain: float) -> tuple[Array, Array]:
    """Two of (H,W) uint8: how far each pixel lies outside the range from `low` to `high`.

    The first takes a pixel as it is. The second allows for shadows that have come or gone, and that scale a
    surface's lightness by anything from `shadow` to `glare`.
    """
    plain, unshaded = np.empty(lab.size // 3, np.uint8), np.empty(lab.size // 3, np.uint8)
    pixels, lows, highs = lab.ravel(), low.ravel(), high.ravel()
    zero, one, grey, deepest = np.float32(0), np.float32(1), np.float32(128), np.float32(shadow)
    palest = np.float32(glare)
    for place in range(len(plain)):
        light = np.float32(pixels[3 * place]) + _BLACK
        darkest, lightest = np.float32(lows[3 * place]) + _BLACK, np.float32(highs[3 * place]) + _BLACK
        nearest = min(max(light, darkest), lightest)
        dimming = min(max(light / nearest, deepest), palest)
        weight = one / (np.float32(0.4) + np.float32(0.003) * light)
        chroma = zero
        for channel in range(1, 3):
            value = np.float32(pixels[3 * place + channel]) - grey
            least, most = np.float32(lows[3 * place + channel]) - grey, np.float32(highs[3 * place + channel]) - grey
            off = max(min(least, dimming * least) - value, value - max(most, dimming * most), zero)
            chroma += np.float32(10) * off * off
        off, beyond = weight * (light - nearest), weight * (light - dimming * nearest)
        plain[place] = min(np.float32(gain) * np.sqrt(chroma + off * off), np.float32(255))
        unshaded[place] = min(np.float32(gain) * np.sqrt(chroma + beyond * beyond), np.float32(255))
    return plain.reshape(lab.shape[:2]), unshaded.reshape(lab.shape[:2])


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
def relax(odds: Array, cost: Array, steps: int) -> Array:
    """(H,W) from 0 to 1: the mask that gains most `odds` inside it, less the `cost` of the pixels along its outline.

    This is the convex form of a graph cut, solved by Chambolle and Pock's primal-dual steps. All are (H,W) float32.
    """
    height, width = odds.shape
    row, count = width + 1, (width + 1) * height
    gain, right, below = np.zeros(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.float32)
    for y in range(height):
        for x in range(width):
            gain[y * row + x] = odds[y, x]
            if x < width - 1:
                right[y * row + x] = max(cost[y, x], cost[y, x + 1])
            if y < height - 1:
                below[y * row + x] = max(cost[y, x], cost[y + 1, x])
    mask = np.minimum(np.maximum(np.float32(0.5) + np.float32(0.5) * gain, np.float32(0)), np.float32(1))
    ahead, across, down = (
        np.zeros(count + row, np.float32),
        np.zeros(count + 1, np.float32),
        np.zeros(count + row, np.float32),
    )
    ahead[:count] = mask
    # With these shifted views every loop indexes by its counter alone, so that it is vectorised.
    ahead_right, ahead_below, across_own, down_own = ahead[1:], ahead[row:], across[1:], down[row:]
    dual_step = np.float32(0.2 * cost.max())
    primal_step = np.float32(0.125) / dual_step
    for _ in range(steps):
        for at in range(count):
            across_own[at] = min(max(across_own[at] + dual_step * (ahead_right[at] - ahead[at]), -right[at]), right[at])
        for at in range(count):
            down_own[at] = min(max(down_own[at] + dual_step * (ahead_below[at] - ahead[at]), -below[at]), below[at])
        for at in range(count):
            pull = gain[at] + across_own[at] - across[at] + down_own[at] - down[at]
            new = min(max(mask[at] + primal_step * pull, np.float32(0)), np.float32(1))
            ahead[at], mask[at] = new + new - mask[at], new
    return mask.reshape(height, row)[:, :width].copy()
