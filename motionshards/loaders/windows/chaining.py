"""Flow and scene flow over several stored frames, by following each pixel along the flow."""

from collections.abc import Mapping, Sequence

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid
from motionshards.geometry.flow import warp
from motionshards.schema.arrays import Array

PAIR_FIELDS = ("flow", "flow_valid", "scene_flow")


def chain(steps: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """The motion over consecutive frame pairs, each with some of PAIR_FIELDS and its first `cam_to_world`.

    Scene flow is unknown wherever the pixel is lost on the way, and everywhere if there is no flow to follow.
    """
    total = {name: steps[0][name] for name in PAIR_FIELDS if name in steps[0]}
    if len(steps) == 1:
        return total
    if "flow" not in total:
        return {name: np.full_like(value, np.nan) for name, value in total.items()}
    size = total["flow"].shape[1], total["flow"].shape[0]
    for step in steps[1:]:
        xy = pixel_grid(size) + total["flow"]
        # The nearest pixel, since blending across an edge mixes two surfaces and spreads NaN.
        x, y = np.moveaxis(np.rint(xy).astype(int).clip(0, np.subtract(size, 1)), -1, 0)
        followed = total["flow_valid"] & inside(xy, size)
        if "scene_flow" in total:
            moved_m = step["scene_flow"][y, x]
            if "cam_to_world" in step:
                to_first = steps[0]["cam_to_world"][:3, :3].T @ step["cam_to_world"][:3, :3]
                moved_m = moved_m @ to_first.T.astype(np.float32)
            total["scene_flow"] = np.where(followed[..., None], total["scene_flow"] + moved_m, np.nan)
        total["flow_valid"] = followed & step["flow_valid"][y, x]
        total["flow"] = total["flow"] + warp(step["flow"], total["flow"])
    return total
