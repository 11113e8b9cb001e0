"""The encoding of dense fields: depth, flow and scene flow. It is part of the public format.

Values are rounded to whole steps and laid out as (T,C,H,W). Each known value is replaced by its difference
from the last known one above it, and each of those by its difference from the one before it in the layout.
What is left is nearly always tiny, so it is stored in four bits. The members of the .npz are:

    shape    (T,H,W) or (T,H,W,C)
    step     the size of one step
    known    the (T,H,W) mask, through np.packbits
    nibbles  two differences a byte, the first in the high half, each plus 8; 0 means "the next of `bytes`"
    bytes    int8 differences; -128 means "the next of `words`"
    words    the other differences
    starts   (T+1,4): before each frame, how many nibbles, bytes and words there are, and their sum. With it, a
             reader can start at any frame. The first release did not write it

For example, take one frame of two rows and three columns, with a step of 0.5:

    values                    5, 5.5, 6     5.5, NaN, 7
    in whole steps            10, 11, 12    11, 14
    less the number above     10, 11, 12    1, 2
    less the number before    10, 1, 1      -11, 1
    in four bits              0, 9, 9       0, 9

Here `nibbles` is 0x09 0x90 0x98, where the last 8 only fills the byte. `bytes` is 10, -11, and `words` is empty.

A long array is deflated in pieces of equal size with a full flush before each, so that inflating can start at any
piece. The zip directory's entry for the array has an extra field with the id `MS`, which holds 32-bit little-endian
numbers: the size of a piece before deflating, and then the offset of each piece and of the end in the deflated data.
The first piece starts after the .npy header. A reader that decodes a whole field can ignore this, and `starts`.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from motionshards.dataset.huffman_npz import StoredArray, huffman_npz, open_npz, runs_of
from motionshards.schema.arrays import Array

DEPTH_LOG_STEP = 0.00198
"""Depth is stored as its natural logarithm. Half this step, with float32's own rounding, is under 0.1%."""


def encode_dense(values: Array, step: float) -> bytes:
    """(T,H,W) or (T,H,W,C) floats, to within `step` / 2. A pixel with a NaN in any channel is unknown."""
    if values.ndim not in (3, 4) or not 0 < step < math.inf:
        raise ValueError(f"expected (T,H,W) or (T,H,W,C) and a positive step, not {values.shape} and {step}")
    known = np.empty(values.shape[:3], bool)
    nibbles, count = np.empty(values.size + 1, np.uint8), 0
    escaped, last = [np.empty(0, np.int32)], 0
    starts = np.zeros((len(values) + 1, 4), "<i8")
    for t, frame in enumerate(values):
        steps, known[t] = _whole_steps(np.atleast_3d(frame), step)
        if not known[t].any():
            starts[t + 1] = starts[t]
            continue
        down = _differences_down(steps, known[t])
        along = np.empty(len(down), np.promote_types(down.dtype, _roomy_type(abs(last))))
        along[0], last = int(down[0]) - last, int(down[-1])
        np.subtract(down[1:], down[:-1], out=along[1:])
        large = np.flatnonzero(np.abs(along) > 7)
        escaped.append(along[large])
        codes, count = nibbles[count : count + len(along)], count + len(along)
        codes[:] = along
        codes += 8
        codes[large] = 0
        starts[t + 1] = count, starts[t, 1] + len(large), starts[t, 2] + (np.abs(escaped[-1]) > 127).sum(), last
    nibbles[count] = 8
    pairs, rest = nibbles[: count + count % 2].view("<u2"), np.concatenate(escaped)
    pairs *= 0x1001  # The first nibble lands above the second, in the high byte.
    pairs >>= 8
    wide = np.abs(rest) > 127
    return huffman_npz(
        {
            "shape": np.array(values.shape, "<i8"),
            "step": np.array(step, "<f8"),
            "known": np.packbits(known),
            "nibbles": pairs.astype(np.uint8),
            "bytes": np.where(wide, -128, rest).astype(np.int8),
            "words": rest[wide].astype(np.min_scalar_type(-1 - int(np.abs(rest).max(initial=0)))),
            "starts": starts,
        }
    )


def _roomy_type(largest: float) -> type:
    """The narrowest, and so quickest, type that holds differences of differences of values up to `largest`."""
    return np.int16 if largest < 2**12 else np.int32 if largest < 2**28 else np.int64


def _whole_steps(frame: Array, step: float) -> tuple[Array, Array]:
    """(H,W,C) floats as (C,H,W) integers that are zero where unknown, and the (H,W) mask of known pixels."""
    planes = frame.transpose(2, 0, 1).copy()
    unknown: Array = np.logical_or.reduce(np.isnan(planes))
    np.copyto(planes, 0, where=unknown)
    largest = max(float(planes.max(initial=0)), -float(planes.min(initial=0))) / step
    if largest >= 2**52:
        raise ValueError(f"{largest * step:g} is too large to store in steps of {step:g}")
    steps: Array = np.empty(planes.shape, _roomy_type(largest))
    scaled = np.empty(unknown.shape)
    for plane, whole in zip(planes, steps, strict=True):
        scaled[:] = plane
        scaled *= 1 / step
        whole[:] = np.rint(scaled, out=scaled)
    return steps, ~unknown


def _differences_down(steps: Array, known: Array) -> Array:
    """Each known value of (C,H,W) minus the last known one above it, if any, as one flat array."""
    height, width = known.shape
    flat = steps.reshape(len(steps), -1)
    down = flat.copy()
    down[:, width:] -= flat[:, :-width]
    # In column order, the starts and ends of runs of known pixels alternate, which pairs them across holes.
    by_column = np.zeros(1 + width * (height + 1), bool)
    by_column[1:].reshape(width, -1)[:, :height] = known.T
    columns, rows = np.divmod(np.flatnonzero(by_column[1:] != by_column[:-1]), height + 1)
    bounds, resumes = rows * width + columns, columns[2::2] == columns[1:-1:2]
    down[:, bounds[2::2][resumes]] -= flat[:, bounds[1:-1:2][resumes] - width]
    return np.concatenate([plane[known.ravel()] for plane in down])


def decode_dense(data: bytes, frames: Array | None = None) -> Array:
    """The float32 array that `encode_dense` was given, with NaN where unknown, or only these increasing frames."""
    arrays = open_npz(data)
    count, *shape = arrays["shape"].flat().tolist()
    if frames is None or "starts" not in arrays:
        values = np.empty((count, *shape), np.float32)
        _decode_run(arrays, values, 0, [0, 0, 0, 0], [None, None, None])
        return values if frames is None else values[frames]
    values, done = np.empty((len(frames), *shape), np.float32), 0
    starts = arrays["starts"].rows().tolist()
    for first, end in runs_of(frames):
        _decode_run(arrays, values[done : done + end - first], first, starts[first], starts[end])
        done += end - first
    return values


def _decode_run(
    arrays: Mapping[str, StoredArray], out: Array, first: int, start: Sequence[int], end: Sequence[int | None]
) -> None:
    """Fills `out` with the frames from `first` on, which lie between two rows of `starts`."""
    from motionshards.dataset.dense_kernel import decode_frames

    pixels, channels = math.prod(out.shape[:3]), math.prod(out.shape[3:])
    byte, bit = divmod(first * math.prod(out.shape[1:3]), 8)
    known = np.unpackbits(arrays["known"].flat(byte, byte + (bit + pixels + 7) // 8))[bit : bit + pixels]
    nibbles = arrays["nibbles"].flat(start[0] // 2, (start[0] + channels * int(np.count_nonzero(known)) + 1) // 2)
    small, large = arrays["bytes"].flat(start[1], end[1]), arrays["words"].flat(start[2], end[2]).astype(np.int64)
    step, shape = float(arrays["step"].flat()[0]), out.shape[:3]
    if not decode_frames(
        out.reshape(*shape, channels), known.reshape(shape), nibbles, start[0] % 2, small, large, start[3], step
    ):
        raise ValueError("a dense field has more or fewer bytes and words than it calls for")


def encode_depth(depth_m: Array) -> bytes:
    """(T,H,W) positive metres, or NaN, to within 0.1%."""
    if (depth_m <= 0).any():
        raise ValueError("depth must be positive, or NaN where it is unknown")
    return encode_dense(np.log(depth_m, dtype=np.float64), DEPTH_LOG_STEP)


def decode_depth(data: bytes, frames: Array | None = None) -> Array:
    """The float32 metres that `encode_depth` was given, or only these increasing frames."""
    logarithms = decode_dense(data, frames)
    return np.exp(logarithms, out=logarithms)
