import json

import cv2
import numpy as np
import pytest

from beam_pipeline.cli import main
from motionshards.rendering.droid_episode import write_droid_episode
from motionshards.rendering.tabletop import painted_texture, tabletop
from tests.support import build


@pytest.fixture(scope="session")
def textures():
    return [painted_texture(n, side, (150, 120, 60 * n)) for n, side in enumerate((900, 48, 48))]


@pytest.fixture(scope="session")
def views(textures):
    return tabletop((256, 144), textures)


@pytest.fixture(scope="session")
def rig(tmp_path_factory, views):
    """An RGB-D episode `pour/3` of 24 frames at 15 Hz, with the cameras `left` and `wrist`, in clips of 19."""
    root = tmp_path_factory.mktemp("rig")
    folder, cameras = root / "raw/pour/3", {}
    for name in ("left", "wrist"):
        view = views[name]
        (folder / name).mkdir(parents=True)
        for t in range(24):
            depth = np.round(np.nan_to_num(view.depth_m(t)) * 10_000).astype(np.uint16)
            depth[:4, :4] = 0
            cv2.imwrite(str(folder / name / f"rgb{t}.png"), view.rgb(t)[..., ::-1])
            cv2.imwrite(str(folder / name / f"depth{t}.png"), depth)
        np.save(folder / f"{name}.npy", [view.cam_to_world(t) for t in range(24)])
        cameras[name] = {
            "frames": f"{name}/rgb*.png",
            "depth": f"{name}/depth*.png",
            "depth_scale_m": 0.0001,
            "fps": 15,
            "intrinsics": view.intrinsics.tolist(),
            "cam_to_world": f"{name}.npy",
        }
    (folder / "episode.json").write_text(json.dumps({"language": "slide the card", "cameras": cameras}))
    assert build(root / "raw", "--output", root / "out", "--store", "all", "--clip-frames", 19) == 0
    return root / "out"


@pytest.fixture(scope="session")
def droid(tmp_path_factory, textures):
    """The dataset, a stereo episode with three cameras, and a failed one with only the wrist's.

    A third has no stereo. Each keeps the source frames 2 to 13, in clips of 10.
    """
    root = tmp_path_factory.mktemp("droid")
    common = (root, 15, (256, 144), textures)
    good = write_droid_episode(*common)
    failed = write_droid_episode(*common, cameras=["wrist"], success=False, number=1)
    write_droid_episode(*common, cameras=["wrist"], stereo=False, number=2)
    flags = ("--droid-calibration", good.calibration, "--droid-trim-idle", "--store", "all", "--size", 108)
    assert build(good.raw, "--output", root / "out", "--clip-frames", 10, *flags) == 0
    return root / "out", good, failed


@pytest.fixture(scope="session")
def export():
    """Runs `motionshards export` in this process, and returns its status."""
    return lambda dataset, to, output, *flags: main(
        ["export", str(dataset), "--to", to, "--output", str(output), *map(str, flags)]
    )
