"""RVL, the run-length code that `compressedDepth` offers beside PNG (Wilson, 2017).

It is a series of numbers: how many zeros come next, how many other values, and each of those as the step from the one
before. A number takes three bits from each nibble, low bits first, for as long as the nibble's top bit is set.
"""

import struct

import numba
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.frame_size import check_frame_size
from motionshards.schema.arrays import Array

_SIZE = struct.Struct("<II")


@numba.njit(cache=True)
def _fill(pixels: Array, words: Array) -> bool:
    """Whether the words hold exactly these pixels. Nibbles are taken from the top of each word."""
    at, previous, number, shift, values_left, counts_zeros = 0, 0, 0, 0, 0, True
    for index in range(8 * len(words)):
        nibble = int(words[index >> 3]) >> (28 - 4 * (index & 7))
        number |= (nibble & 7) << shift
        shift += 3
        if nibble & 8:
            if shift > 30:
                return False
            continue
        if values_left:
            previous += -(number + 1) // 2 if number & 1 else number // 2
            pixels[at] = previous
            at, values_left = at + 1, values_left - 1
        elif at + number > len(pixels):
            return False
        elif counts_zeros:
            at, counts_zeros = at + number, False
        else:
            values_left, counts_zeros = number, True
        if at == len(pixels):
            return True
        number = shift = 0
    return False


def decode_rvl(data: bytes | memoryview, where: str) -> Array:
    """(H,W) uint16 from a width, a height and the code."""
    if len(data) >= _SIZE.size:
        width, height = _SIZE.unpack_from(data)
        check_frame_size(where, (width, height))
        pixels = np.zeros(width * height, np.uint16)
        if _fill(pixels, np.frombuffer(data, "<u4", len(data) // 4 - 2, _SIZE.size).copy()):
            return pixels.reshape(height, width)
    raise EpisodeError(f"{where} is cut short or damaged: its RVL code does not fill the image")
