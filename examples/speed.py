"""A labeller of one's own: --labeller examples.speed:Speed"""

import numpy as np


class Speed:
    """How fast the picture moves between each pair of frames, in pixels a second."""

    requires = ("flow", "time")
    provides = {"speed": "pair"}  # noqa: RUF012
    version = 1

    def __init__(self, settings: object) -> None:
        pass

    def label(self, sample: dict) -> dict:
        pixels = np.linalg.norm(sample["flow"], axis=-1).mean(axis=(1, 2))
        return {"speed": (pixels / np.diff(sample["time"])).astype(np.float32)}
