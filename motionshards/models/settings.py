"""Settings that choose the flow model, the tracker, their weights and their device."""

import dataclasses
import re
from typing import Any

from motionshards.errors import UsageError
from motionshards.schema import limits
from motionshards.schema.declare import Declared, Parse, number, one_of, path, setting, text, whole

PRESETS = {
    "cpu": {"flow": "dis", "tracker": "flow", "device": "cpu"},
    "gpu": {"flow": "raft", "tracker": "cotracker", "device": "cuda"},
}


def is_plug_in(model: str) -> bool:
    """Whether a model's name has the form `package.module:Class`."""
    return ":" in model and "/" not in model


def model_of(role: str, *others: str) -> Parse:
    """A name in the table of models, one of `others`, or `package.module:Class`."""

    def parse(value: Any) -> str:
        from motionshards.models.table import MODELS, find_entry  # It loads fsspec, which --help has no use for.

        if value in others or find_entry(role, text(value)):
            return str(value)
        raise ValueError(f"expected one of {', '.join(dict.fromkeys((*others, *MODELS[role])))}, package.module:Class")

    return parse


def _device(name: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError("expected cpu, cuda or cuda:N")
    return name


def _weights(model: str) -> str | None:
    # dataset.json holds the file's hash, so that the same weights may move.
    return setting(None, f"A safetensors or torch file for {model}.", path, metavar="URI", recorded=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings(Declared):
    """An empty `flow`, `tracker` or `device` follows from the preset, and `precision` from the device."""

    preset: str = setting(
        "cpu",
        "cpu: OpenCV models, no download. gpu: --flow raft --tracker cotracker --device cuda.",
        one_of(*PRESETS),
        recorded=False,
    )
    quality: str = setting("fast", "fast or best, for the CPU models and BootsTAPIR.", one_of("fast", "best"))
    flow: str = setting(
        "",
        "dis, raft, raft-small, or package.module:Class.",
        model_of("flow"),
        metavar="MODEL",
    )
    flow_weights: str | None = _weights("RAFT, in place of torchvision's, or for a flow plug-in")
    tracker: str = setting(
        "",
        "flow, bootstapir, cotracker (non-commercial licence), or package.module:Class.",
        model_of("tracker"),
        metavar="MODEL",
    )
    tracker_weights: str | None = _weights("a learned tracker, in place of the published one, or for a plug-in")
    depth_weights: str | None = _weights("a depth plug-in")
    device: str = setting(
        "", "Where learned models run: cpu, cuda (every local GPU) or cuda:N.", _device, recorded=False
    )
    precision: str = setting(
        "",
        "float16 or float32, for learned models; by default float16 on cuda. Depth is always float32.",
        one_of("float16", "float32"),
        metavar="TYPE",
    )
    compile: bool = setting(False, "Run the learned models through torch.compile.")
    flow_memory: float | None = setting(
        None,
        "GPU memory for one of RAFT's batches of frame pairs; by default a quarter of what is free.",
        number(0.001),
        metavar="GB",
        recorded=False,
    )
    tracker_passes: int = setting(
        2,
        "CoTracker3: 2 tracks the frames before a query in a reversed pass; 1 is cheaper.",
        whole(1, 2),
        metavar="N",
    )
    tracker_window: int = setting(
        60,
        "Learned trackers: longer clips are tracked in overlapping windows of at most this many frames.",
        whole(4, limits.MAX_CLIP_FRAMES),
        metavar="FRAMES",
    )
    tracker_overlap: int = setting(
        16,
        "Learned trackers: frames that neighbouring windows share. CoTracker3 loses a point hidden in all of them.",
        whole(1, limits.MAX_CLIP_FRAMES),
        metavar="FRAMES",
    )
    tracker_group: int = setting(
        1024, "Learned trackers: the most queries tracked together.", whole(1, limits.MAX_QUERIES), metavar="N"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in PRESETS[self.preset].items():
            if not getattr(self, name):
                object.__setattr__(self, name, value)
        if not self.precision:
            object.__setattr__(self, "precision", "float32" if self.device == "cpu" else "float16")
        for role in ("flow", "tracker", "depth"):
            if getattr(self, f"{role}_weights"):
                from motionshards.models.table import refuse_unused_weights

                refuse_unused_weights(role, self)
        if self.tracker_overlap >= self.tracker_window:
            raise UsageError(
                f"--tracker-overlap {self.tracker_overlap} must be below --tracker-window {self.tracker_window}"
            )
