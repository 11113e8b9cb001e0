"""Brings pictures of more than 8 bits down to 8.

A camera with 10 or 12 bits often saves them in a 16-bit file without scaling, and the file does not say so.
"""

from collections.abc import Iterable

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array

BIT_DEPTHS = (8, 10, 12, 14, 16)


def _white(bits: int) -> int:
    """Floats from 0 to 1 count as one bit."""
    return 2**bits - 1


def bits_in_use(pictures: Iterable[Array]) -> int:
    """The fewest bits that hold the pictures' values, apart from a few hot pixels."""
    bits = 1
    for picture in pictures:
        top = np.quantile(np.nan_to_num(picture[::2, ::2]), 0.999)
        if picture.dtype.kind != "f" or top > 2:
            bits = max(bits, next((each for each in BIT_DEPTHS if top <= _white(each)), 16))
    return bits


def to_8_bits(picture: Array, bits: int, where: str, *, assumed: bool = False) -> Array:
    """Values of `bits` bits as uint8. Brighter values are white, unless `bits` is assumed."""
    if assumed and bits < 16 and (picture > _white(bits) * (2 if bits == 1 else 1)).mean() > 0.01:
        raise EpisodeError(
            f"{where} has values up to {picture.max():g}, while the frames that were sampled stay within "
            f'{_white(bits)}; state the camera\'s "bits" in episode.json'
        )
    scaled = np.nan_to_num(picture.astype(np.float32)) * np.float32(255 / _white(bits))
    return np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)
