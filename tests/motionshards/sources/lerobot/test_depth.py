import io
import json
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from motionshards import open_dataset
from tests.lerobot_datasets import lerobot_dataset, numbers_in, write_numbers
from tests.source_reading import decode, reason
from tests.support import build

TOP, DEPTH = "observation.images.top", "observation.images.top_depth"
ROWS, EPISODES = "data/chunk-000/file-001.parquet", "meta/episodes/chunk-000/file-000.parquet"
DEPTH_VIDEO = f"videos/{DEPTH}/chunk-000/file-000.mp4"
TRUE_M = 1 + np.arange(18)[:, None, None] / 20 + np.zeros((32, 32))
TRUE_M[:, 0, 0] = 0


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return lerobot_dataset(tmp_path_factory.mktemp("lerobot") / "cubes", cameras=[TOP])


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "cubes")


def add_feature(root, name, **feature):
    info = json.loads((root / "meta/info.json").read_text())
    info["features"][name] = {"shape": [32, 32, 1], **feature}
    (root / "meta/info.json").write_text(json.dumps(info))


def add_column(root, name, cells, **feature):
    add_feature(root, name, **feature)
    pq.write_table(pq.read_table(root / ROWS).append_column(name, pa.array(cells)), root / ROWS)


def encoded(images, kind):
    for image in images:
        Image.fromarray(image).save(file := io.BytesIO(), kind)
        yield {"bytes": file.getvalue()}


def add_video(root, codes, info, codec="libx265", pix_fmt="gray12le"):
    add_feature(root, DEPTH, dtype="video", info=info)
    table = pq.read_table(root / EPISODES)
    for name in [each for each in table.column_names if TOP in each]:
        table = table.append_column(name.replace(TOP, DEPTH), table[name])
    pq.write_table(table, root / EPISODES)
    (root / DEPTH_VIDEO).parent.mkdir(parents=True)
    options = {"x265-params": "lossless=1:log-level=none:pools=none:keyint=2"} if codec == "libx265" else {}
    with av.open(str(root / DEPTH_VIDEO), "w") as container:
        stream = container.add_stream(codec, 30, options=options, width=32, height=32, pix_fmt=pix_fmt)
        for image in codes:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image.astype(np.uint16), pix_fmt)))
        container.mux(stream.encode())


def stating(root, **keys):
    (root.parent / "rig.json").write_text(json.dumps({"cameras": {TOP: keys}}))
    return {"calibration": str(root.parent / "rig.json"), "store": ("rgb", "depth")}


def assert_true_depth(root, atol=1e-6, scale_m=0.001):
    [clip] = decode("lerobot", root, 1, size="32", **stating(root, depth_registered=True, depth_scale_m=scale_m))
    assert clip.camera == TOP
    assert np.isnan(clip.depth_m[:, 0, 0]).all()
    np.testing.assert_allclose(clip.depth_m[:, 1:], TRUE_M[5:12, 1:], atol=atol)
    assert DEPTH not in clip.fields["state"]


@pytest.mark.parametrize(
    ("kind", "images", "info"),
    [
        ("PNG", np.rint(TRUE_M * 1000).astype(np.uint16), {}),
        ("TIFF", TRUE_M.astype(np.float32), {"is_depth_map": True, "depth_unit": "m"}),
        ("TIFF", (TRUE_M * 1000).astype(np.float32), {"is_depth_map": True, "depth_unit": "mm"}),
    ],
)
def test_depth_images_among_the_rows(root, kind, images, info):
    add_column(root, DEPTH, encoded(images, kind), dtype="image", info=info)
    assert_true_depth(root, scale_m=None if info.get("depth_unit") == "m" else 0.001)


def test_depth_as_plain_numbers(root):
    add_column(root, "observation.depths.top", np.rint(TRUE_M * 1000).astype(int).tolist(), dtype="uint16")
    assert_true_depth(root)


def test_depth_with_rows_of_unequal_length_is_refused(root):
    cells = np.rint(TRUE_M * 1000).astype(int).tolist()
    for image in cells:
        image[1].append(image[0].pop())
    add_column(root, "observation.depths.top", cells, dtype="uint16")
    items = decode("lerobot", root, 1, size="32", **stating(root, depth_registered=True, depth_scale_m=0.001))
    assert "is not an array of numbers" in reason(items)


@pytest.mark.parametrize(
    ("share", "info"),
    [
        (np.log((TRUE_M + 3.5) / 3.51) / np.log(13.5 / 3.51), {"is_depth_map": True}),
        (
            np.log((TRUE_M + 1) / 1.5) / np.log(5 / 1.5),
            {"video.depth_min": 0.5, "video.depth_max": 4, "video.shift": 1},
        ),
        ((TRUE_M - 0.01) / 2.99, {"video.is_depth_map": True, "video.depth_max": 3, "video.use_log": False}),
    ],
)
def test_twelve_bit_depth_video(root, share, info):
    add_video(root, np.rint(share * 4095).clip(0, 4095), info)
    assert_true_depth(root, atol=1e-3)


def test_sixteen_bit_depth_video_with_its_unit_from_the_calibration_file(root):
    add_video(root, np.rint(TRUE_M * 10_000), {"is_depth_map": True}, "ffv1", "gray16le")
    assert_true_depth(root, scale_m=0.0001)


def test_depth_is_unknown_until_its_registration_and_unit_are_stated(root):
    tenths_as_mm = TRUE_M * 10
    add_video(
        root, np.rint(tenths_as_mm / 20 * 4095), {"video.depth_min": 0, "video.depth_max": 20, "video.use_log": False}
    )
    assert '"depth_registered"' in decode("lerobot", root, store=("rgb", "depth"))[0].absent["depth"]
    assert '"depth_scale_m"' in decode("lerobot", root, **stating(root, depth_registered=True))[0].absent["depth"]
    assert_true_depth(root, atol=1e-3, scale_m=0.0001)


def test_a_depth_video_is_needed_only_for_depth_and_must_hold_metres(root):
    add_video(root, TRUE_M, {"is_depth_map": True})
    (root / DEPTH_VIDEO).unlink()
    assert numbers_in(decode("lerobot", root)[0].rgb) == list(range(5))
    assert reason(decode("lerobot", root, store=("rgb", "depth"))).endswith("pass --depth none")
    write_numbers(root / DEPTH_VIDEO, range(18))
    assert "is a yuv420p video" in decode("lerobot", root, store=("rgb", "depth"))[0].absent["depth"]


def test_float_millimetres_without_a_unit_fail(root):
    add_column(root, DEPTH, encoded((TRUE_M * 1000).astype(np.float32), "TIFF"), dtype="image")
    assert "probably in millimetres" in reason(decode("lerobot", root, **stating(root, depth_registered=True)))


@pytest.mark.parametrize(
    ("name", "cameras"),
    [("observation.images.wrist_depth", 1), ("observation.images.range", 1), ("observation.images.infrared", 2)],
)
def test_sixteen_bit_grey_is_a_camera_only_if_its_name_says_so(root, name, cameras):
    add_column(root, name, encoded((TRUE_M * 1000).astype(np.uint16), "PNG"), dtype="image")
    clips = decode("lerobot", root, store=("rgb", "depth"))
    assert [clip.camera for clip in clips] == [TOP, name][:cameras]
    assert clips[0].depth_m is None


def test_depth_and_a_calibration_file_give_3d(root, tmp_path):
    add_column(root, DEPTH, encoded(np.rint(TRUE_M * 1000).astype(np.uint16), "PNG"), dtype="image")
    camera = {"intrinsics": [[60, 0, 31.5], [0, 60, 31.5], [0, 0, 1]], "cam_to_world": np.eye(4).tolist()}
    (tmp_path / "rig.json").write_text(
        json.dumps({"cameras": {TOP: camera | {"depth_registered": True, "depth_scale_m": 0.001}}})
    )
    flags = ("--calibration", tmp_path / "rig.json", "--store", "rgb,depth,scene_flow", "--min-frames", 7)
    assert build(root, "--output", tmp_path / "out", *flags) == 0
    [sample] = open_dataset(tmp_path / "out")
    assert np.nanmedian(sample["scene_flow"][..., 2]) == pytest.approx(0.05, abs=1e-3)
