"""Recordings as WebDataset shards labelled with motion. Importing this loads neither Beam nor torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motionshards.shards.reader import open_dataset

__all__ = ["open_dataset"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # NumPy and OpenCV wait until they are needed, so that --help is quick.
    if name == "open_dataset":
        from motionshards.shards.reader import open_dataset

        return open_dataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
