import json

import cv2
import numpy as np
import torch

from tests.nuscenes_release import EGO, START_US, cam_to_ego, synthetic_release
from tests.support import build

CAMERAS = ("CAM_BACK", "CAM_FRONT")


def test_each_moment_has_the_releases_tokens_poses_and_images(export, tmp_path):
    root, out = synthetic_release(tmp_path / "raw", keyframes=4, cameras=CAMERAS), tmp_path / "out"
    flags = ("--store", "rgb", "--size", "80x60", "--min-frames", 2, "--clip-frames", 3, "--image-format", "png")
    assert build(root, "--output", tmp_path / "in", *flags) == 0
    assert export(tmp_path / "in", "torchdrive", out) == 0

    captures = json.loads((root / "v1.0-mini/sample_data.json").read_text())
    by_camera = {name: [each for each in captures if f"/{name}/" in each["filename"]] for name in CAMERAS}
    tokens = [each["token"] for each in by_camera["CAM_FRONT"]]
    ego = [EGO.pose((each["timestamp"] - START_US) / 1e6) for each in by_camera["CAM_FRONT"]]
    assert sorted(path.stem for path in out.glob("*.pt")) == sorted(tokens)
    for row, token in enumerate(tokens):
        batch = torch.load(out / f"{token}.pt", weights_only=True)
        assert (batch["token"], batch["color"], batch["weight"].shape) == ([[token]], None, ())
        np.testing.assert_allclose(batch["cam_T"], np.linalg.inv(ego[row : row + 1]), atol=1e-3)
        np.testing.assert_allclose(batch["long_cam_T"], np.linalg.inv(ego[row:]), atol=1e-3)
        assert sorted(batch["mask"]) == list(CAMERAS)
        for name, own in by_camera.items():
            np.testing.assert_allclose(batch["T"][name], cam_to_ego(name), atol=1e-6)
            expected = [[0.79, 0, 0.51, 0], [0, 0.79 * 160 / 90, 0.54, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
            np.testing.assert_allclose(batch["K"][name], expected, atol=1e-6)
            assert torch.equal(batch["mask"][name], torch.ones(1, 60, 80, dtype=torch.bfloat16))
            path = out / f"{token}_{name}.jpg"
            assert path.read_bytes().startswith(b"\xff\xd8")
            originals = [cv2.imread(str(root / each["filename"])) for each in own]
            shrunk = np.array([cv2.resize(each, (80, 60), interpolation=cv2.INTER_AREA) for each in originals])
            assert np.abs(shrunk.astype(float) - cv2.imread(str(path))).mean(axis=(1, 2, 3)).argmin() == row
