"""A window's description."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from motionshards.loaders.arguments import whole_number
from motionshards.schema.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Window:
    """The same stretch of time from several cameras. With no camera named, every camera is optional."""

    frames: int
    _: dataclasses.KW_ONLY
    stride: int = 1
    """Stored frames from one frame of the window to the next."""
    step: int = 1
    """Stored frames from one window's start to the next's."""
    cameras: Sequence[str] = ()
    """Every window has these, first and in this order."""
    optional: Sequence[str] = ()
    """These follow where the episode has them."""
    pick: int | None = None
    """Takes at most this many of the optional cameras, at random and in random order."""
    by: Literal["window", "episode"] = "window"
    """What counts as one item, and so is drawn equally often."""

    def __post_init__(self) -> None:
        for name in ("frames", "stride", "step"):
            whole_number(f"a window's {name}", getattr(self, name), 1)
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
