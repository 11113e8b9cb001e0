"""Loading a `pointzero` or `camera-tars` export gives what was written, or an error."""

import json

import numpy as np
import pytest

from motionshards.errors import DatasetError
from motionshards.loaders import EvalStream, Window
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset

EPISODE, CAMERA = "pour: <water>/1", "/camera/colour"


@pytest.fixture
def exported(export, tmp_path):
    def run(layout):
        dataset = write_dataset(tmp_path / "in", robot_clips(EPISODE, 10, CAMERA, clip_frames=10))
        assert export(dataset, layout, tmp_path / "out") == 0
        return tmp_path / "out"

    return run


def rewrite(path, change):
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def refusals(folder, path, step):
    """Flips one bit in every `step`-th byte that is not padding. Returns the share of flips that were errors."""
    whole, data, refused = list(EvalStream(folder)), path.read_bytes(), []
    for at in np.flatnonzero(np.frombuffer(data, np.uint8))[::step]:
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        try:
            np.testing.assert_equal(list(EvalStream(folder)), whole)
            refused.append(False)
        except DatasetError:
            refused.append(True)
    path.write_bytes(data)
    return np.mean(refused)


@pytest.mark.parametrize(("layout", "step"), [("pointzero", 13), ("camera-tars", 499)])
def test_no_flipped_byte_gives_a_wrong_sample(exported, layout, step):
    out = exported(layout)
    (tar,), (manifest,) = out.rglob("*.tar"), [*out.glob("manifest.json"), *out.glob("manifests/**/*.json")]
    assert refusals(out, tar, step) > 0.95
    assert refusals(out, manifest, 5) > 0.5


def test_a_released_pointzero_export_loads_and_is_held_against_its_hash(exported):
    out = exported("pointzero")
    rewrite(next(out.glob("manifests/**/*.json")), lambda manifest: manifest.pop("crc32"))
    assert refusals(out, next(out.rglob("*.tar")), 97) == 1


def test_camera_tars_give_real_names_also_from_a_released_export(exported):
    def as_released(manifest):
        del manifest["checksum"]
        for about in manifest["episodes"].values():
            del about["sha256"], about["camera_names"]

    out = exported("camera-tars")
    (built,), (loaded,) = EvalStream(out.with_name("in")), EvalStream(out)
    assert len(EvalStream(out, window=Window(10, cameras=[CAMERA]))) == 1
    rewrite(out / "manifest.json", as_released)
    for sample in (loaded, *EvalStream(out)):
        assert [sample["meta"][name] for name in ("episode", "camera", "key")] == [
            EPISODE,
            CAMERA,
            built["meta"]["key"],
        ]
