"""Small recordings that pass through every step of the graph, for comparing runners and stores."""

import json

import numpy as np

from motionshards.rendering.video_file import write_video
from tests.support import panning_frames

FLAGS = ("--store", "all", "--clip-frames", "7", "--shard-size", "200kB")
_CAMERA = {
    "frames": "left.mp4",
    "right": "right.mp4",
    "baseline_m": 0.1,
    "intrinsics": [[60, 0, 31.5], [0, 60, 23.5], [0, 0, 1]],
}


def write_rigs(folder):
    """Three stereo episodes of two clips each, under names like DROID's."""
    for seed, name in enumerate(("lab+1/Fri 09:42", "lab+1/Fri 09:43", "lab+2/take #2")):
        frames = panning_frames(12, seed=seed)
        write_video(folder / name / "left.mp4", frames, 30)
        write_video(folder / name / "right.mp4", [np.roll(frame, -4, axis=1) for frame in frames], 30)
        (folder / name / "episode.json").write_text(json.dumps({"cameras": {"front": _CAMERA}}))
    return folder
