"""A window's description."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from motionshards.arguments import whole_number
from motionshards.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Window:
    """The same stretch of time from several cameras. With no camera named, every camera is optional.

    Args:
        frames: How many frames a window has.
        stride: How many stored frames lie from one frame of the window to the next.
        step: How many stored frames lie from one window's start to the next one's.
        cameras: Every window has these cameras, first and in this order.
        optional: These cameras follow, where the episode has them.
        pick: Takes at most this many of the optional cameras, at random and in random order.
        by: Whether every `window` or every `episode` is drawn equally often.
        action_frames: How many rows of `action` a view gives, from its first frame on. They may run past the pictures,
            and `action_mask` is false for those past the episode's end. By default there is a row for each picture.
        action_stride: How many stored frames lie from one of those rows to the next. By default it is `stride`.
    """

    frames: int
    _: dataclasses.KW_ONLY
    stride: int = 1
    step: int = 1
    cameras: Sequence[str] = ()
    optional: Sequence[str] = ()
    pick: int | None = None
    by: Literal["window", "episode"] = "window"
    action_frames: int | None = None
    action_stride: int | None = None

    def __post_init__(self) -> None:
        for name in ("frames", "stride", "step"):
            whole_number(f"a window's {name}", getattr(self, name), 1)
        if self.action_frames is not None or self.action_stride is not None:
            whole_number("a window's action_frames", self.action_frames, 1)
        if self.action_stride is not None:
            whole_number("a window's action_stride", self.action_stride, 1)
        for name in ("cameras", "optional"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        if len({*self.cameras, *self.optional}) < len(self.cameras) + len(self.optional):
            raise UsageError(f"a camera is named twice in {[*self.cameras, *self.optional]}")
        if self.pick is not None:
            whole_number("a window's pick", self.pick, 0 if self.cameras else 1)
            if self.cameras and not self.optional:
                raise UsageError("pick chooses among the optional cameras, and none is named")
        if self.by not in ("window", "episode"):
            raise UsageError(f"a window's `by` is 'window' or 'episode', not {self.by!r}")

    @property
    def span(self) -> int:
        """The stored frames from its first to its last, inclusive."""
        return (self.frames - 1) * self.stride + 1
