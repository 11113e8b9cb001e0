"""Settings that choose the flow model, the tracker, their weights and their device."""

import dataclasses
import re

from motionshards.schema import limits
from motionshards.schema.errors import UsageError
from motionshards.settings.declare import number, one_of, setting, whole

PRESETS = {
    "cpu": {"flow": "dis", "tracker": "flow", "device": "cpu"},
    "gpu": {"flow": "raft", "tracker": "cotracker", "device": "cuda"},
}
_LEARNED = {"flow": ("raft", "raft-small"), "tracker": ("cotracker",), "depth": ()}


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", text):
        raise ValueError("expected cpu, cuda or cuda:N")
    return text


def _file(text: str) -> str:
    if not text.strip():
        raise ValueError("expected a path or URI")
    return text


def _weights(model: str) -> str | None:
    # dataset.json holds the file's hash, so that the same weights may move.
    return setting(None, f"A safetensors or torch file for {model}.", _file, metavar="URI", recorded=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """An empty `flow`, `tracker` or `device` follows from the preset, and `precision` from the device."""

    preset: str = setting(
        "cpu",
        "cpu: OpenCV models, no download. gpu: --flow raft --tracker cotracker --device cuda.",
        one_of(*PRESETS),
        recorded=False,
    )
    quality: str = setting("fast", "fast or best, for the CPU models.", one_of("fast", "best"))
    flow: str = setting(
        "",
        "dis, raft, raft-small, or package.module:Class.",
        one_of("dis", *_LEARNED["flow"], plug_in=True),
        metavar="MODEL",
    )
    flow_weights: str | None = _weights("RAFT, in place of torchvision's, or for a flow plug-in")
    tracker: str = setting(
        "",
        "flow, cotracker (non-commercial licence), or package.module:Class.",
        one_of("flow", *_LEARNED["tracker"], plug_in=True),
        metavar="MODEL",
    )
    tracker_weights: str | None = _weights("CoTracker3, in place of Meta's, or for a tracker plug-in")
    depth_weights: str | None = _weights("a depth plug-in")
    device: str = setting(
        "", "Where learned models run: cpu, cuda (every local GPU) or cuda:N.", _device, recorded=False
    )
    precision: str = setting(
        "",
        "float16 or float32, for learned models; by default float16 on cuda. Coordinates are always float32.",
        one_of("float16", "float32"),
        metavar="TYPE",
    )
    compile: bool = setting(False, "Run RAFT and CoTracker3 through torch.compile.")
    flow_memory: float = setting(
        2.0,
        "GPU memory for one of RAFT's batches of frame pairs.",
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
        "CoTracker3: longer clips are tracked in overlapping windows of at most this many frames.",
        whole(4, limits.MAX_CLIP_FRAMES),
        metavar="FRAMES",
    )
    tracker_overlap: int = setting(
        16,
        "CoTracker3: frames that neighbouring windows share. A point hidden in all of them is lost.",
        whole(1, limits.MAX_CLIP_FRAMES),
        metavar="FRAMES",
    )
    tracker_group: int = setting(
        1024, "CoTracker3: the most queries tracked together.", whole(1, limits.MAX_QUERIES), metavar="N"
    )

    def __post_init__(self) -> None:
        for name, value in PRESETS[self.preset].items():
            if not getattr(self, name):
                object.__setattr__(self, name, value)
        if not self.precision:
            object.__setattr__(self, "precision", "float32" if self.device == "cpu" else "float16")
        for role, learned in _LEARNED.items():
            if getattr(self, f"{role}_weights") and not self.is_learned(role):
                choices = " or ".join((*learned, "package.module:Class"))
                raise UsageError(
                    f"--{role} {getattr(self, role)} takes no weights: drop --{role}-weights, or add --{role} {choices}"
                )
        if self.tracker_overlap >= self.tracker_window:
            raise UsageError(
                f"--tracker-overlap {self.tracker_overlap} must be below --tracker-window {self.tracker_window}"
            )

    def is_learned(self, role: str) -> bool:
        """Whether the model chosen for flow, tracker or depth takes weights and a device. Plug-ins do."""
        name = getattr(self, role)
        return name in _LEARNED[role] or ":" in name
