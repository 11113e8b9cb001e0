"""Settings that choose where depth comes from."""

import dataclasses
import os
import re
from typing import Any

from motionshards.errors import UsageError
from motionshards.models.settings import ModelSettings, model_of
from motionshards.schema.declare import number, one_of, setting, text

OUTPUTS = ("metric", "relative", "relative_inverse")
_UNPREDICTED = ("auto", "stereo", "zed", "none")


def _back_end(value: Any) -> str:
    """A folder becomes an absolute path, so that workers find it from any directory."""
    name = text(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if name not in (*_UNPREDICTED, "depth-anything") and (name.startswith((".", "/", "~")) or os.path.isdir(name)):
        return os.path.abspath(os.path.expanduser(name))
    if "/" in name and not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise ValueError("expected a Hugging Face id, such as Intel/dpt-large, or a folder on this machine")
    return model_of("depth", *_UNPREDICTED)(name)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DepthSettings(ModelSettings):
    depth: str = setting(
        "auto",
        "auto (the source's own depth, else its stereo pair), stereo, zed, none, depth-anything, a depth model's "
        "Hugging Face id or folder, or package.module:Class.",
        _back_end,
        metavar="BACK_END",
    )
    depth_output: str | None = setting(
        None,
        "What a learned depth model gives: metric, relative or relative_inverse. By default the model says.",
        one_of(*OUTPUTS),
        metavar="KIND",
    )
    min_depth: float | None = setting(
        None,
        "Nearer depth is unknown. By default stereo searches up to a fifth of the image's width.",
        number(0.001),
        metavar="METRES",
    )
    max_depth: float | None = setting(
        None,
        "Farther depth is unknown. By default only zed has a limit, of 2 m.",
        number(0.001),
        metavar="METRES",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth_output and not self.depth_is_predicted:
            raise UsageError(f"--depth-output describes a learned model, but --depth is {self.depth}")
        if self.min_depth and self.max_depth and self.min_depth >= self.max_depth:
            raise UsageError(f"--min-depth {self.min_depth:g} must be below --max-depth {self.max_depth:g}")

    @property
    def depth_needs_earlier_frames(self) -> bool:
        """The ZED SDK filters its depth over time."""
        return self.depth == "zed"

    @property
    def depth_is_predicted(self) -> bool:
        """Whether a chosen model gives the depth, whatever the recording has."""
        return self.depth not in _UNPREDICTED
