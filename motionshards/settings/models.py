"""Settings that choose the flow model and the tracker."""

import dataclasses

from motionshards.settings.declare import one_of, setting

PRESETS = {
    "cpu": {"flow": "dis", "tracker": "flow", "device": "cpu"},
    "gpu": {"flow": "raft", "tracker": "cotracker", "device": "cuda"},
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """An empty `flow`, `tracker` or `device` is filled in from the preset."""

    preset: str = setting(
        "cpu",
        "cpu: OpenCV models, no download. gpu: --flow raft --tracker cotracker --device cuda.",
        one_of(*PRESETS),
        recorded=False,
    )
    quality: str = setting("fast", "fast or best, for the CPU models.", one_of("fast", "best"))
    flow: str = setting("", "dis, or package.module:Class.", one_of("dis", plug_in=True), metavar="MODEL")
    tracker: str = setting(
        "", "flow, or package.module:Class.", one_of("flow", plug_in=True), metavar="MODEL"
    )
    device: str = setting("", "cpu.", one_of("cpu"), recorded=False)

    def __post_init__(self) -> None:
        for name, value in PRESETS[self.preset].items():
            if not getattr(self, name):
                object.__setattr__(self, name, value)
