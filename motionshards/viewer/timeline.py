"""The scores of single frames, from the stored fields."""

import numpy as np

from motionshards.drawing.errors import EXPLANATIONS
from motionshards.drawing.playback import Playback, Reel


def frame_scores(playback: Playback, reel: Reel, position: int) -> dict[str, float]:
    """Those of the scores that are known for this frame."""
    scores = {score: error.value for score in EXPLANATIONS if (error := playback.error(score, reel, position))}
    clip, t = reel.clip(position, "flow_valid", "depth")
    if t < len(clip.get("flow_valid", ())):
        scores["valid_flow"] = clip["flow_valid"][t].mean()
    if "depth" in clip:
        scores["valid_depth"] = np.isfinite(clip["depth"][t]).mean()
    if "tracks" in clip and (ever := clip["tracks_visible"].any(axis=0)).any():
        scores["visible_tracks"] = clip["tracks_visible"][t, ever].mean()
        pair = clip["tracks_visible"][t : t + 2]
        if len(pair) == 2 and (both := pair.all(axis=0)).any():
            scores["motion_px"] = np.linalg.norm(clip["tracks"][t + 1, both] - clip["tracks"][t, both], axis=1).mean()
    return {score: round(float(value), 4) for score, value in scores.items() if np.isfinite(value)}
