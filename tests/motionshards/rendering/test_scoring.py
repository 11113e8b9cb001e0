import numpy as np
import pytest

from motionshards.rendering.scoring import score
from motionshards.rendering.tabletop import tabletop


def test_known_errors_are_measured_in_pixels_and_millimetres():
    views, frames = tabletop((256, 144)), np.array([0, 2, 4])
    view, queries = views["wrist"].resized((128, 72)), np.array([[0, 30.0, 20], [1, 64, 36], [2, 90, 50]])
    world, xy, visible = view.tracks(queries, frames)
    scene_flow = np.stack([view.scene_flow(0, 2), view.scene_flow(2, 4)]) * 1.25
    scene_flow[:, :18] = np.nan
    sample = {
        "meta": {"camera": "wrist", "size": [128, 72]},
        "frame_index": frames,
        "queries": queries,
        "tracks": np.add(xy, (0.3, 0.4)),
        "tracks_visible": visible,
        "cam_to_world": np.stack([view.cam_to_world(t) for t in frames]),
        "tracks_3d": np.add(world, (0, 0, 0.002)),
        "scene_flow": scene_flow,
    }
    expected = {"tracks_px": 0.5, "tracks_3d_mm": 2, "still_mm": 0, "moving_mm": 4, "coverage": 0.75}
    scores = score([sample], views)["wrist"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-6)
