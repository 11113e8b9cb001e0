"""The functions that docs/api.md offers."""

import json
import logging
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import DataLoader

import beam_pipeline
import motionshards
from beam_pipeline.cli import main
from motionshards.errors import DatasetError, UsageError
from motionshards.loaders import EvalStream, Window, collate
from tests.support import panning_frames, panning_video

ROOT = Path(__file__).parents[2]
FRAMES = np.array(panning_frames(10, (96, 64)))
INTRINSICS = [[90, 0, 47.5], [0, 90, 31.5], [0, 0, 1]]
QUERIES = [[0, 40.5, 20], [6, 10, 30]]
SETTINGS = {"size": 48, "store": "all", "image_format": "png", "labeller": "examples.speed:Speed"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    for t, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(folder / f"{t}.png")
        np.save(folder / f"{t}.npy", np.full((64, 96), 1.5, np.float32))
    camera = {"frames": "*.png", "depth": "*.npy", "intrinsics": INTRINSICS, "queries": QUERIES, "fps": 10}
    (folder / "episode.json").write_text(json.dumps({"cameras": {"top": camera}}))
    return beam_pipeline.build(folder, tmp_path_factory.mktemp("out"), workers=1, **SETTINGS)


def test_build_returns_the_summary_and_stores_the_users_field(built):
    assert (built["episodes"]["written"], built["samples"], built["frames"]) == (1, 1, 10)
    assert built["this_build"]["frames"]["samples_computed"] == 1
    [sample] = motionshards.open_dataset(built["output"], fields=["speed"])
    np.testing.assert_allclose(sample["speed"], np.full(9, 7.5), atol=0.5)
    assert main(["verify", built["output"], "--decode"]) == 0
    assert "| `speed` | (T-1,…) |" in Path(built["output"], "README.md").read_text()


def test_a_users_field_is_cut_to_windows_and_padded(built):
    [whole] = EvalStream(built["output"], fields=["speed"])
    [view] = next(iter(EvalStream(built["output"], fields=["speed"], window=Window(frames=4))))["views"]
    np.testing.assert_array_equal(view["speed"], whole["speed"][:3])
    batch = collate([whole, view])
    assert batch["speed"].shape == (2, 9)
    assert batch["pair_mask"].sum(1).tolist() == [9, 3]


def test_label_gives_what_the_build_stored(built):
    [stored] = motionshards.open_dataset(built["output"])
    depth = np.full((10, 64, 96), 1.5, np.float32)
    sample = motionshards.label(FRAMES, QUERIES, intrinsics=INTRINSICS, depth=depth, fps=10, **SETTINGS)
    assert sample.keys() == stored.keys()
    rounding = {"flow": 1 / 64, "scene_flow": 1e-4, "depth": 1.5e-3}
    for name in stored.keys() - {"meta"}:
        np.testing.assert_allclose(sample[name], stored[name], rtol=0, atol=1.001 * rounding.get(name, 0), err_msg=name)


@pytest.mark.parametrize(("value", "mark", "scale_m"), [(1.5, 65.535, None), (1.5, 1e10, None), (1500, 65535, 0.001)])
def test_label_reads_depth_as_a_rig_does(value, mark, scale_m):
    depth = np.full((10, 64, 96), value)
    depth[:, 0] = mark
    depth_m = motionshards.label(FRAMES, depth=depth, depth_scale_m=scale_m, store="depth")["depth"]
    np.testing.assert_allclose(depth_m, np.where(depth == mark, np.nan, 1.5), rtol=1e-6)


def test_label_refuses_poses_in_another_convention():
    poses = np.tile(np.eye(4), (10, 1, 1))
    poses[:, 0, 3] = np.arange(10) / 90
    given = {"intrinsics": INTRINSICS, "depth": np.ones((10, 64, 96)), "store": "rgb"}
    assert "warnings" not in motionshards.label(FRAMES, cam_to_world=poses, **given)["meta"]
    with pytest.raises(ValueError, match=r"pose_inverted.*check_poses=False"):
        motionshards.label(FRAMES, cam_to_world=np.linalg.inv(poses), **given)
    assert "cam_to_world" in motionshards.label(FRAMES, cam_to_world=np.linalg.inv(poses), check_poses=False, **given)


def test_label_takes_a_video_imports_no_beam_and_keeps_its_models(tmp_path):
    program = f"""
import sys, motionshards
from motionshards.models.dis import DisFlow
motionshards.label({str(panning_video(tmp_path / "a.mp4"))!r}, store="flow")
DisFlow.__init__ = None
print(motionshards.label({str(tmp_path / "a.mp4")!r}, store="flow", frame_stride=2)["flow"].shape)
print("apache_beam" in sys.modules, "torch" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.splitlines() == ["(5, 48, 64, 2)", "False False"], run.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rgb": FRAMES / 255}, "uint8"),
        ({"rgb": FRAMES[:1]}, "1 frames"),
        ({"rgb": "absent.mp4"}, "absent.mp4"),
        ({"queries": [[10, 1, 1]]}, "the frames are 0 to 9"),
        ({"depth": np.ones((10, 64, 96), np.uint16)}, "in metres"),
        ({"depth": np.full((10, 64, 96), 1500.0)}, "probably in millimetres.*depth_scale_m"),
        ({"right": FRAMES}, "baseline_m"),
        ({"cam_to_world": np.ones((4, 4))}, "not a rotation"),
        ({"store": "scene_flow"}, "scene_flow cannot be made"),
        ({"clip_frames": 4}, "one sample"),
        ({"qualty": "best"}, "did you mean quality"),
    ],
)
def test_label_names_what_is_wrong(arguments, message):
    with pytest.raises(UsageError, match=message):
        motionshards.label(**{"rgb": FRAMES} | arguments)


def test_a_script_without_a_main_guard_builds_on_two_workers(tmp_path):
    for name in "ab":
        panning_video(tmp_path / f"in/{name}.mp4")
    (tmp_path / "script.py").write_text(
        "import beam_pipeline\nprint('ran', beam_pipeline.build('in', 'out', store=['rgb'], workers=2)['samples'])"
    )
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert [line for line in run.stdout.splitlines() if line.startswith("ran")] == ["ran 2"], run.stderr


def test_as_webdataset_gives_each_decoded_sample_once_and_notices_damage(built, tmp_path):
    pipeline = motionshards.as_webdataset(built["output"], fields=["rgb", "flow"], shuffle=10)
    [(rgb, flow)] = DataLoader(pipeline.to_tuple("rgb", "flow"), batch_size=None, num_workers=2)
    [stored] = motionshards.open_dataset(built["output"])
    np.testing.assert_array_equal(rgb, stored["rgb"])
    np.testing.assert_array_equal(flow, stored["flow"])
    [shard] = shutil.copytree(built["output"], tmp_path / "copy").glob("data/*/*/*.tar")
    shard.write_bytes(shard.read_bytes().replace(b'"camera"', b'"kamera"'))
    with pytest.raises(DatasetError, match="checksum"):
        list(motionshards.as_webdataset(tmp_path / "copy"))


def test_a_users_own_transforms_module_leaves_the_build_alone(tmp_path):
    for name in "ab":
        panning_video(tmp_path / f"videos/{name}.mp4")
    (tmp_path / "transforms.py").write_text("MINE = True")
    (tmp_path / "train.py").write_text(
        "import beam_pipeline, transforms\n"
        "beam_pipeline.build('videos', 'out', size=32, store='rgb', workers=2)\n"
        "assert transforms.MINE"
    )
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
    assert {sample["meta"]["episode"] for sample in motionshards.open_dataset(tmp_path / "out")} == {"a", "b"}


def test_a_build_that_raises_leaves_the_callers_thread_errors_and_logging_as_they_were(tmp_path):
    before = threading.excepthook, logging.root.manager.disable
    with pytest.raises(UsageError, match="matches nothing"):
        beam_pipeline.build(tmp_path / "absent", tmp_path / "out")
    assert (threading.excepthook, logging.root.manager.disable) == before


@pytest.mark.parametrize("text", ["size = " + "[" * 5000, "size = " + "{a = " * 5000, "size" + ".a" * 5000 + " = 1"])
def test_a_deeply_nested_config_is_refused_by_name(tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    with pytest.raises(UsageError, match=r"deep\.toml"):
        beam_pipeline.build(tmp_path, tmp_path / "out", config=tmp_path / "deep.toml")
