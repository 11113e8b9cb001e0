"""The compiled pass that decodes a dense field. It stands apart because importing Numba takes a while."""

from typing import Any

import numba
import numpy as np

from motionshards.schema.arrays import Array


@numba.njit(cache=True, nogil=True)
def decode_frames(
    out: Array, known: Array, nibbles: Array, first: int, small: Array, large: Array, total: int, step: float
) -> bool:
    """Fills `out` (T,H,W,C) from nibble `first` on, where the sum of all earlier differences is `total`.

    `known` (T,H,W) holds ones and zeros, and there must be a nibble for each known value. `small` and `large` are
    the format's `bytes` and `words`. Returns whether the nibbles called for exactly those.

    Each row goes through several simple loops, most of which the compiler turns into vector instructions. Indices
    are unsigned where it cannot see that they are never negative, which spares each access a test.
    """
    frames, height, width, channels = out.shape
    codes, values = np.empty(width + 2, np.uint8), np.empty(width, np.float32)
    escapes, down, above = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64), np.empty(width, np.int64)
    at_small = at_large = 0
    for t in range(frames):
        for channel in range(channels):
            for x in range(width):
                above[x] = 0
            for y in range(height):
                count = escaped = 0
                for x in range(width):
                    count += known[t, y, x]
                odd = first & 1
                for i in range((odd + count + 1) >> 1):
                    pair = nibbles[np.uint64((first >> 1) + i)]
                    codes[2 * i], codes[2 * i + 1] = pair >> 4, pair & 15
                for i in range(count):
                    escaped += codes[np.uint64(odd + i)] == 0

                if at_small + escaped > len(small):
                    return False
                for i in range(escaped):
                    escapes[i] = small[np.uint64(at_small + i)]
                    if escapes[i] == -128:
                        if at_large == len(large):
                            return False
                        escapes[i] = large[at_large]
                        at_large += 1
                first, at_small = first + count, at_small + escaped

                taken = 0
                for i in range(count):
                    code: Any = np.int64(codes[np.uint64(odd + i)])
                    # All ones for an escape. Those come at random, so a branch would often be mispredicted.
                    chosen = (code - 1) >> 63
                    total += code - 8 + (chosen & (escapes[np.uint64(taken)] + 8))
                    taken -= chosen
                    down[i] = total

                if count == width:
                    for x in range(width):
                        above[x] += down[x]
                else:
                    taken = 0
                    for x in range(width):
                        above[x] += down[np.uint64(taken)] * known[t, y, x]
                        taken += known[t, y, x]
                for x in range(width):
                    values[x] = above[x] * (step if known[t, y, x] else np.nan)
                for x in range(width):
                    out[t, y, x, channel] = values[x]
    return at_small == len(small) and at_large == len(large)
