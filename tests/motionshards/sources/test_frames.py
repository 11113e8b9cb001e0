import json

import numpy as np
import pytest
from PIL import Image

from motionshards.geometry.camera import project, transform
from motionshards.schema import limits
from tests.recordings import INTRINSICS, decoded, encode, rig_episode
from tests.source_reading import find
from tests.support import panning_frames, panning_video


def describe(folder, **camera):
    (folder / "episode.json").write_text(json.dumps({"cameras": {"front": {"depth_scale_m": 0.001, **camera}}}))


def test_images_sort_naturally_and_calibration_is_resized(tmp_path):
    poses = np.tile(np.eye(4), (12, 1, 1))
    poses[:, 0, 3] = np.arange(12)
    rig = rig_episode(tmp_path / "cup", fps=15, intrinsics=INTRINSICS, cam_to_world="poses.npy")
    np.save(rig / "poses.npy", poses)
    [clip] = decoded(rig)
    assert clip.episode.id == "cup"
    np.testing.assert_array_equal(clip.rgb, panning_frames(12))
    np.testing.assert_array_equal(clip.fields["cam_to_world"], poses)
    np.testing.assert_allclose(clip.fields["time"], np.arange(12) / 15)
    [half] = decoded(rig / "episode.json", size="24")
    np.testing.assert_allclose(half.fields["intrinsics"], [[30, 0, 15.5], [0, 31, 11.5], [0, 0, 1]])


def test_queries_keep_their_order_and_go_to_the_clips_that_hold_their_frame(tmp_path):
    rig = rig_episode(tmp_path, queries=[[9, 10.5, 20.5], [0, 1.5, 2.5], [6, 30.5, 4.5]])
    first, second = decoded(rig, clip_frames=7, size="24")
    assert first.fields["queries"].tolist() == [[0, 0.5, 1], [6, 15, 2]]
    assert second.fields["queries"].tolist() == [[3, 5, 10], [0, 15, 2]]
    assert second.meta["query_index"] == [0, 2]
    assert "query at frame 9" in decoded(rig, frame_stride=2)[0].reason


def test_depth_right_eye_and_text_poses(tmp_path):
    rig = rig_episode(
        tmp_path,
        depth="d*.png",
        depth_scale_m=0.0002,
        right="r.mp4",
        baseline_m=0.1,
        intrinsics=INTRINSICS,
        cam_to_world="p*.txt",
        pose_scale_m=1,
    )
    panning_video(rig / "r.mp4")
    for t in range(12):
        raw = np.full((48, 64), 5000 + t, np.uint16)
        raw[0, :2] = 0, 65535
        Image.fromarray(raw).save(rig / f"d{t}.png")
        (rig / f"p{t}.txt").write_text(f"\ufeff1 0 0 {t}\r\n0  1 0 0\r\n\r\n0\t0\t1\t0 \r\n0 0 0 1\r\n")
    [own] = decoded(rig)
    assert own.right is None
    assert np.isnan(own.depth_m[:, 0, :2]).all()
    np.testing.assert_allclose(own.depth_m[:, 5, 5], 1 + 0.0002 * np.arange(12), rtol=1e-6)
    assert own.fields["cam_to_world"][:, 0, 3].tolist() == [*range(12)]
    [stereo] = decoded(rig, depth="stereo")
    assert (stereo.depth_m, stereo.right.shape) == (None, (12, 48, 64, 3))


def spot_of(image):
    y, x = np.nonzero(image[..., 1] > 127)
    return x.mean(), y.mean()


@pytest.mark.parametrize(
    ("kind", "tag"),
    [("png", 3), ("jpg", 6), ("png", 8), ("tif", 3), ("tif", 6), ("mp4", 90), ("mp4", 180), ("mp4", 270)],
)
def test_turned_frames_come_upright_with_matching_geometry(tmp_path, kind, tag):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[8:13, 48:53] = 255
    pose = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    world = transform(pose, np.array([[(50 - 31.5) / 60, (10 - 23.5) / 62, 1]]))
    np.save(tmp_path / "poses.npy", [pose] * 2)
    exif = Image.Exif()
    exif[274] = tag
    for t in range(2):
        Image.fromarray(np.where(stored[..., 0], 1000, 2000).astype(np.uint16)).save(tmp_path / f"depth{t}.png")
        if kind != "mp4":
            Image.fromarray(stored).save(tmp_path / f"f{t}.{kind}", exif=exif)
    if kind == "mp4":
        encode(tmp_path / "f.mp4", [stored] * 2, rotation=tag)
    describe(
        tmp_path, frames="f*", depth="depth*", intrinsics=INTRINSICS, cam_to_world="poses.npy", queries=[[0, 50, 10]]
    )
    [clip] = decoded(tmp_path, min_frames=2)
    x, y = spot_of(np.rot90(stored, tag // 90 if kind == "mp4" else {3: 2, 6: -1, 8: 1}[tag]))
    assert spot_of(clip.rgb[0]) == (x, y)
    in_camera = transform(np.linalg.inv(clip.fields["cam_to_world"][0]), world)
    np.testing.assert_allclose(project(in_camera, clip.fields["intrinsics"])[0], (x, y), atol=1e-6)
    assert (np.diag(clip.fields["intrinsics"]) > 0).all()
    assert clip.fields["queries"].tolist() == [[0, x, y]]
    assert clip.depth_m[0, int(y), int(x)] == 1


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize(("tag", "quarters"), [(3, 2), (6, -1), (8, 1)])
def test_depth_with_its_own_tag_is_turned_once(tmp_path, kind, tag, quarters):
    stored, exif = np.arange(1, 48 * 64 + 1, dtype=np.uint16).reshape(48, 64), Image.Exif()
    exif[274] = tag
    for t in range(2):
        Image.new("RGB", (64, 48), "grey").save(tmp_path / f"f{t}.png", exif=exif)
        Image.fromarray(stored).save(tmp_path / f"d{t}.{kind}", exif=exif)
    describe(tmp_path, frames="f*", depth="d*", intrinsics=INTRINSICS)
    [clip] = decoded(tmp_path, min_frames=2)
    np.testing.assert_allclose(clip.depth_m[0], np.rot90(stored, quarters) / 1000, rtol=1e-6)


def frames_named(folder, names):
    for shade, name in enumerate(names, 100):
        Image.new("L", (32, 32), shade).save(folder / f"{name}.png")
    describe(folder, frames="*.png")
    return decoded(folder, min_frames=2)[0]


@pytest.mark.parametrize("names", [("1.9", "1.10"), ("t0.9", "t1.033", "t1.1")])
def test_decimal_times_that_would_be_scrambled_are_refused(tmp_path, names):
    assert "as a decimal number; pad the names with zeros" in frames_named(tmp_path, names).reason


def test_padded_decimal_times_are_in_order(tmp_path):
    assert frames_named(tmp_path, ("1.05", "1.25", "1.50", "10.00")).rgb[:, 0, 0, 0].tolist() == [100, 101, 102, 103]


def test_intrinsics_of_the_upright_image_are_left_alone(tmp_path):
    encode(tmp_path / "f.mp4", panning_frames(12), rotation=90)
    upright = [[62.0, 0, 23], [0, 60, 32], [0, 0, 1]]
    describe(tmp_path, frames="f.mp4", intrinsics=upright)
    assert decoded(tmp_path)[0].fields["intrinsics"].tolist() == upright


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (33, 21), 90),
        Image.new("RGBA", (33, 21), (90, 90, 90, 255)),
        Image.new("I;16", (33, 21), 90 * 257),
    ],
)
def test_grey_alpha_and_16_bit_images(tmp_path, image):
    for t in range(2):
        image.save(tmp_path / f"{t}.png")
    describe(tmp_path, frames="*.png")
    np.testing.assert_array_equal(decoded(tmp_path, min_frames=2)[0].rgb, np.full((2, 21, 33, 3), 90))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n\n" + text + "\n\n").replace("\n", "\r\n").encode(),
        lambda text: text.replace("left/", ".\\\\left\\\\").encode(),
    ],
)
def test_episode_json_as_people_save_it(tmp_path, save):
    rig = rig_episode(tmp_path, fps=5)
    (rig / "episode.json").write_bytes(save((rig / "episode.json").read_text()))
    assert decoded(rig)[0].fields["time"].tolist() == [t / 5 for t in range(12)]


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        ({"intrinsic": INTRINSICS}, 'unknown key "intrinsic"; did you mean "intrinsics"?'),
        ({"cam_to_world": "five.npy"}, "has 12 frames but 5 poses"),
        ({"cam_to_world": "scaled.npy"}, "pose 0 of scaled.npy is not a rotation"),
        ({"depth": "left/[0-2].png"}, 'has 12 frames but 3 in "depth"'),
        ({"depth": "left/*.png", "intrinsics": INTRINSICS}, "depth needs one channel"),
        ({"right": "left/*.png"}, 'needs "baseline_m"'),
        ({"right": "left/*.png", "baseline_m": 120}, '"baseline_m" must be a number above 0 and below 20, found 120'),
        ({"fps": "15"}, '"fps" must be a number'),
        ({"frames": "lft/*.png"}, '"frames" matches no file: lft/*.png'),
        ({"intrinsics": np.transpose(INTRINSICS).tolist()}, "must be [[fx, 0, cx]"),
        ({"queries": [[12, 5, 5]]}, "the frames are 0 to 11"),
        ({"queries": [[0, 64, 5]]}, "off the 64x48 picture"),
        ({"queries": [[0, 1, 1]] * (limits.MAX_QUERIES + 1)}, "up to 100,000 rows"),
    ],
)
def test_a_wrong_description_is_explained(tmp_path, camera, cause):
    rig = rig_episode(tmp_path, **camera)
    np.save(rig / "five.npy", np.tile(np.eye(4), (5, 1, 1)))
    np.save(rig / "scaled.npy", np.tile(np.diag([2, 2, 2, 1]), (12, 1, 1)))
    [failure] = decoded(rig)
    assert cause in failure.reason
    assert str(rig) in failure.reason


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rig: (rig / "left/7.png").write_bytes((rig / "left/7.png").read_bytes()[:900]), "7.png is cut short"),
        (lambda rig: Image.new("RGB", (32, 32)).save(rig / "left/7.png"), "found 7 good frames, expected 12"),
        (lambda rig: Image.new("1", (9000, 9000)).save(rig / "left/0.png"), "9000x9000, past the limit"),
        (lambda rig: (rig / "episode.json").write_text('{"cameras": {},}'), "not valid JSON"),
        (lambda rig: (rig / "episode.json").write_text('{"cameras": 1, "cameras": 2}'), "'cameras' is given twice"),
        (lambda rig: (rig / "episode.json").write_text(" " * (limits.MAX_METADATA_BYTES + 1)), "limit of 16 MiB"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, cause):
    spoil(rig_episode(tmp_path))
    assert cause in decoded(tmp_path)[-1].reason


def test_changed_frames_are_noticed_though_a_camera_that_is_not_built_is_described_wrongly(tmp_path):
    cameras = {"front": {"frames": "*.png"}, "back": {"frames": "back.mp4", "fsp": 15}}
    (tmp_path / "episode.json").write_text(json.dumps({"cameras": cameras}))
    fingerprints = set()
    for t, frame in enumerate(panning_frames(3)):
        Image.fromarray(frame).save(tmp_path / f"{t}.png")
        [ref] = find("frames", tmp_path, cameras="front")
        fingerprints.add(ref.fingerprint)
    assert len(fingerprints) == 3
