import numpy as np

from motionshards.dataset.members import decode_members, encode_members
from motionshards.settings import Settings


def test_every_kind_of_field_survives_its_encoding():
    rng = np.random.default_rng(0)
    exact = {
        "rgb": rng.integers(0, 256, (12, 17, 19, 3), np.uint8),
        "tracks": rng.normal(size=(12, 0, 2)).astype(np.float32),
        "cam_to_world": rng.normal(size=(12, 4, 4)),
        "flow_valid": rng.random((11, 17, 19)) > 0.5,
    }
    rounded = {
        "depth": rng.uniform(0.1, 90, (12, 17, 19)).astype(np.float32),
        "flow": rng.normal(0, 20, (11, 17, 19, 2)).astype(np.float32),
        "scene_flow": rng.normal(0, 0.1, (11, 17, 19, 3)).astype(np.float32),
    }
    action = {"file": np.arange(12), "arm/joint.position": np.ones((12, 7), np.float32)}
    back = decode_members(
        encode_members(
            exact | rounded | {"action": action, "meta": {"é": 1}}, Settings(image_format="png", scene_flow_step=0.001)
        ).items()
    )
    for name, values in exact.items():
        np.testing.assert_array_equal(back[name], values, strict=True)
    np.testing.assert_equal(back["action"], action)
    assert back["meta"] == {"é": 1}
    np.testing.assert_allclose(back["depth"], rounded["depth"], rtol=0.001)
    np.testing.assert_allclose(back["flow"], rounded["flow"], atol=0.02, rtol=0)
    np.testing.assert_allclose(back["scene_flow"], rounded["scene_flow"], atol=0.000501, rtol=0)
