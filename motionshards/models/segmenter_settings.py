"""Settings that say where masks come from: a segmenter, or the user's annotations."""

import dataclasses
import os
import re

from motionshards.errors import UsageError
from motionshards.models.settings import ModelSettings, is_plug_in
from motionshards.schema.declare import path, setting, text, whole

SAM2_REPOSITORIES = {
    "sam2-tiny": "facebook/sam2.1-hiera-tiny",
    "sam2-small": "facebook/sam2.1-hiera-small",
    "sam2-base": "facebook/sam2.1-hiera-base-plus",
    "sam2-large": "facebook/sam2.1-hiera-large",
}
_CPU_EVERY, _CPU_SIZE, _TRAINED_SIZE = 2, 512, 1024


def _absolute_folder(value: str) -> str:
    from motionshards.storage import uris  # It loads fsspec, which --help has no use for.

    return uris.absolute(path(value))


def _segmenter(value: str) -> str:
    name = text(value).strip()
    if name in SAM2_REPOSITORIES or is_plug_in(name):
        return name
    if os.path.isdir(name) or name.startswith(("/", ".", "~")) or "://" in name:
        return _absolute_folder(name)
    if re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        return name
    raise ValueError(
        f"expected one of {', '.join(SAM2_REPOSITORIES)}, a Hugging Face id, a folder, or package.module:Class"
    )


def _segment_size(value: str) -> int:
    if (side := whole(256, _TRAINED_SIZE)(value)) % 128:
        raise ValueError("expected a multiple of 128")
    return int(side)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmenterSettings(ModelSettings):
    """With a segmenter, an empty `segment_every` or `segment_size` follows from the device."""

    segmenter: str | None = setting(
        None,
        f"Makes object masks: {', '.join(SAM2_REPOSITORIES)}, a Hugging Face id or folder, or package.module:Class.",
        _segmenter,
        metavar="MODEL",
    )
    segmenter_weights: str | None = setting(
        None, "A safetensors or torch file for a segmenter plug-in.", path, metavar="URI", recorded=False
    )
    segment_every: int | None = setting(
        None,
        f"Segment every n-th frame, and carry the masks along the flow between; {_CPU_EVERY} for SAM on a CPU, else 1.",
        whole(1, 100),
        metavar="N",
    )
    segment_size: int | None = setting(
        None,
        f"Side of the square picture in which SAM follows objects; {_CPU_SIZE} on a CPU, {_TRAINED_SIZE} on a GPU.",
        _segment_size,
        metavar="PIXELS",
    )
    # Each episode's fingerprint covers its own annotations, so that the folder may move and grow.
    annotations: str | None = setting(
        None,
        "Your own objects, queries and masks, for any source, in DIR/<episode id>/<camera>.json.",
        _absolute_folder,
        metavar="DIR",
        recorded=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.segmenter_weights and not is_plug_in(self.segmenter or ""):
            raise UsageError("--segmenter-weights is for a plug-in; give SAM 2's weights as --segmenter FOLDER")
        if self.segmenter:
            is_slow = self.device == "cpu" and not is_plug_in(self.segmenter)
            object.__setattr__(self, "segment_every", self.segment_every or (_CPU_EVERY if is_slow else 1))
            object.__setattr__(self, "segment_size", self.segment_size or (_CPU_SIZE if is_slow else _TRAINED_SIZE))
        elif self.segment_every or self.segment_size:
            raise UsageError("--segment-every and --segment-size need --segmenter")
