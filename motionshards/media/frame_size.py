"""The sizes at which frames are accepted, labelled and stored."""

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Size


def check_not_too_large(uri: str, size: Size) -> None:
    if max(size) > limits.MAX_SIDE or size[0] * size[1] > limits.MAX_FRAME_PIXELS:
        raise EpisodeError(
            f"{uri} is {size[0]}x{size[1]}, past the limit of {limits.MAX_SIDE} pixels a side "
            f"and {limits.MAX_FRAME_PIXELS:,} a frame"
        )


def check_frame_size(uri: str, size: Size) -> None:
    check_not_too_large(uri, size)
    if min(size) < limits.MIN_SIDE:
        raise EpisodeError(f"{uri} is {size[0]}x{size[1]}; each side needs {limits.MIN_SIDE} pixels or more")


def same_shape(one: Size, other: Size) -> bool:
    """Whether one picture can be the other, resized."""
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= 0.01


def scaled_size(source: Size, wanted: str) -> Size:
    """The size that a value of --size gives."""
    if wanted == "native":
        return source
    if "x" in wanted:
        width, height = map(int, wanted.split("x"))
        return width, height
    scale = min(1, int(wanted) / min(source))
    return round(source[0] * scale), round(source[1] * scale)
