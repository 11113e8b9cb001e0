"""Depth and images in other units, bit depths and containers."""

import contextlib
import io
import json
import struct
import tracemalloc
import zlib

import av
import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from motionshards.errors import EpisodeError
from motionshards.media.arrays import open_npy, open_npz
from motionshards.media.depth import to_metres
from motionshards.media.images import decode_values
from motionshards.media.tables import read_table
from tests.recordings import decoded, rig_episode

DEPTH_M = (1 + np.arange(2)[:, None, None] / 4 + np.arange(48)[:, None] / 8 + np.zeros(64)).astype(np.float32)
DEPTH_MM = np.rint(DEPTH_M * 1000).astype(np.uint16)


def first_item(folder):
    return decoded(folder, min_frames=2, store=("rgb", "depth"))[0]


def exr(**channels):
    return lambda path, t: OpenEXR.File({}, {name: DEPTH_M[t] * np.float32(k) for name, k in channels.items()}).write(
        path
    )


def pgm(path, t):
    with open(path, "wb") as file:
        file.write(b"P5 64 48 10000\n" + DEPTH_MM[t].astype(">u2").tobytes())


def big_endian_tiff(path, t):
    pixels = zlib.compress(DEPTH_M[t].astype(">f4").tobytes())
    tags = {256: 64, 257: 48, 258: 32, 259: 8, 262: 1, 273: 8, 278: 48, 279: len(pixels), 339: 3}
    directory = b"".join(struct.pack(">HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    with open(path, "wb") as file:
        file.write(b"MM\0*" + struct.pack(">I", 8 + len(pixels)) + pixels + b"\0\x09" + directory + bytes(4))


def float_video(path):
    with av.open(path, "w") as container:
        stream = container.add_stream("exr", 25, width=64, height=48, pix_fmt="grayf32le")
        for depth_m in DEPTH_M:
            frame = av.VideoFrame(64, 48, "grayf32le")
            frame.planes[0].update(depth_m)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("exr", exr(Y=1)),
        ("exr", exr(R=1, G=0, B=0)),
        ("exr", exr(R=1, G=1, B=1, A=7)),
        ("exr", exr(R=2, G=3, B=4, Z=1)),
        ("pfm", lambda path, t: cv2.imwrite(path, DEPTH_M[t])),
        ("tif", lambda path, t: cv2.imwrite(path, DEPTH_M[t])),
        ("tif", lambda path, t: cv2.imwrite(path, DEPTH_M[t].astype(float))),
        ("tif", lambda path, t: cv2.imwrite(path, np.dstack([DEPTH_M[t]] * 3), [cv2.IMWRITE_TIFF_COMPRESSION, 1])),
        ("tif", lambda path, t: Image.fromarray(DEPTH_MM[t]).save(path, big_tiff=True)),
        ("tif", big_endian_tiff),
        ("mov", lambda path, t: t or float_video(path)),
        ("png", lambda path, t: cv2.imwrite(path, np.dstack([DEPTH_MM[t]] * 3))),
        ("pgm", pgm),
        ("npy", lambda path, t: np.save(path, DEPTH_MM[t, :, :, None].astype(">u2"))),
        ("npy", lambda path, t: np.save(path, DEPTH_M[t].astype(np.float16))),
        ("npz", lambda path, t: np.savez_compressed(path, confidence=DEPTH_MM[t] * 0, depth=DEPTH_M[t])),
        ("npy", lambda path, t: t or np.save(path, DEPTH_MM)),
        ("npz", lambda path, t: t or np.savez(path, DEPTH_M[..., None])),
    ],
)
def test_depth_containers(tmp_path, suffix, write):
    rig_episode(tmp_path, 2, depth="d*")
    for t in range(2):
        write(str(tmp_path / f"d{t}.{suffix}"), t)
    if not hasattr(first_item(tmp_path), "depth_m"):
        assert 'has no known unit; state its metres with "depth_scale_m"' in first_item(tmp_path).reason
        rig_episode(tmp_path, 2, depth="d*", depth_scale_m=0.001)
    np.testing.assert_allclose(first_item(tmp_path).depth_m, DEPTH_M, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "marks"),
    [
        ("u2", [0, 65535, 2047]),
        ("i2", [-1, 32767]),
        ("u4", [65535, 2**32 - 1]),
        ("f2", [np.inf, 65504]),
        ("f4", [np.nan, -np.inf, -1, 65.535, 65535, 1e10, 3.4e38]),
        ("f8", [1e300]),
    ],
)
def test_marks_for_nothing_here(dtype, marks):
    depth_m = to_metres(np.array([[*marks, 2000]], dtype), 0.001, "depth", unknown=[2047])
    np.testing.assert_allclose(depth_m[0], [np.nan] * len(marks) + [2])


@pytest.mark.parametrize(
    ("values", "scale_m", "cause"),
    [
        (DEPTH_M * 1000, 0.001, "probably in millimetres"),
        (DEPTH_MM, 0.001, "no known unit"),
        (DEPTH_M / DEPTH_M.max(), DEPTH_M.max().item(), "ends at 1"),
    ],
)
def test_depth_in_an_unlikely_unit_fails_until_its_scale_is_stated(tmp_path, values, scale_m, cause):
    np.save(rig_episode(tmp_path, 2, depth="d.npy") / "d.npy", values)
    assert cause in first_item(tmp_path).reason
    rig_episode(tmp_path, 2, depth="d.npy", depth_scale_m=scale_m)
    assert first_item(tmp_path).depth_m[0, 0, 0] == pytest.approx(1)


def test_the_unit_is_checked_though_the_first_frames_have_no_depth(tmp_path):
    np.save(rig_episode(tmp_path, 40, depth="d.npy") / "d.npy", np.arange(40)[:, None, None] // 35 * DEPTH_M[0] * 1000)
    assert "probably in millimetres" in first_item(tmp_path).reason


def test_a_depth_sensor_beside_the_camera_is_registered(tmp_path):
    raw = np.full((2, 36, 48), 2000, np.uint16)
    raw[:, 14:22, 20:28] = 1000
    beside = [[1, 0, 0, 0.2], [0, 1, 0, 0], [0, 0, 1, 0]]
    sensor = {"depth_intrinsics": [[40, 0, 23.5], [0, 40, 17.5], [0, 0, 1]], "depth_to_cam": beside}
    camera = {"depth": "d.npy", "depth_scale_m": 0.001, "intrinsics": [[60, 0, 31.5], [0, 60, 23.5], [0, 0, 1]]}
    np.save(rig_episode(tmp_path, 2, **camera, **sensor) / "d.npy", raw)
    y, x = np.nonzero(first_item(tmp_path).depth_m[0] < 1.5)
    assert (x.mean(), y.mean()) == pytest.approx((31.5 + 60 * 0.2, 23.5), abs=0.5)
    rig_episode(tmp_path, 2, **camera, depth_registered=False)
    assert '"depth_to_cam"' in first_item(tmp_path).reason


def test_a_deep_tiff_that_is_cut_short_fails(tmp_path):
    rig_episode(tmp_path, 2, depth="d*")
    for t in range(2):
        Image.fromarray(DEPTH_M[t]).save(tmp_path / f"d{t}.tif")
    whole = (tmp_path / "d1.tif").read_bytes()
    for size in (3, 20, 100, len(whole) // 2, len(whole) - 4):
        (tmp_path / "d1.tif").write_bytes(whole[:size])
        assert f"{tmp_path}/d1.tif is " in first_item(tmp_path).reason


def test_a_huge_depth_array_is_refused_unread(tmp_path):
    rig_episode(tmp_path, 2, depth="d*.npy")
    for t in range(2):
        np.lib.format.open_memmap(tmp_path / f"d{t}.npy", "w+", np.uint16, (12_000, 16_000))
    tracemalloc.start()
    reason, peak = first_item(tmp_path).reason, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "d0.npy is 16000x12000, past the limit" in reason
    assert peak < 50e6


def test_an_episodes_depth_in_one_npz_is_not_held_in_memory(tmp_path):
    stack = np.random.default_rng(0).integers(0, 5000, (100, 240, 320), np.uint16)
    np.savez(tmp_path / "depth.npz", depth=stack)
    tracemalloc.start()
    file = open_npz(str(tmp_path / "depth.npz"), ("depth",))
    equal = [np.array_equal(file.row(t), image) for t, image in enumerate(stack)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(equal)
    assert peak < stack.nbytes / 5


def test_an_exr_with_several_candidates_or_cut_short_fails(tmp_path):
    rig_episode(tmp_path, 2, depth="d*")
    for t in range(2):
        exr(R=1, G=2, B=3)(str(tmp_path / f"d{t}.exr"), t)
    assert "unclear which one is the depth" in first_item(tmp_path).reason
    (tmp_path / "d0.exr").write_bytes((tmp_path / "d0.exr").read_bytes()[:-30])
    assert "d0.exr cannot be read as OpenEXR" in first_item(tmp_path).reason


def frames_of(folder, pictures, suffix, **camera):
    for t, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{t}.{suffix}"), picture)
    (folder / "episode.json").write_text(json.dumps({"cameras": {"front": {"frames": f"*.{suffix}", **camera}}}))
    return decoded(folder, min_frames=2)[-1]


@pytest.mark.parametrize(
    ("suffix", "dtype", "white", "channels"),
    [
        ("png", "u2", 1023, 1),
        ("png", "u2", 4095, 3),
        ("png", "u2", 65535, 3),
        ("tif", "u2", 1023, 3),
        ("tif", "f4", 1, 1),
    ],
)
def test_images_are_scaled_by_the_bits_in_use(tmp_path, suffix, dtype, white, channels):
    rgb = np.random.default_rng(0).integers(0, 256, (32, 32, channels))
    stored = (rgb[..., ::-1] * white / 255).astype(dtype)
    clip = frames_of(tmp_path, [stored * 0, stored], suffix)
    np.testing.assert_array_equal(clip.rgb[1], np.broadcast_to(rgb, (32, 32, 3)))


def test_a_frame_brighter_than_the_assumed_bits_fails_until_they_are_stated(tmp_path):
    pictures = [np.full((32, 32), 4095 if t == 1 else 800, np.uint16) for t in range(20)]
    assert 'state the camera\'s "bits"' in frames_of(tmp_path, pictures, "png").reason
    assert frames_of(tmp_path, pictures, "png", bits=12).rgb[:2, 0, 0, 0].tolist() == [50, 255]


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_damaged_tables_and_arrays_give_only_our_own_errors(tmp_path, name):
    path, random, refused = tmp_path / name, np.random.default_rng(0), 0
    np.save(path, np.ones((3, 2))) if name == "a.npy" else path.write_text('# a\n"t",x\n0.5,1e3\n1,-2\n[2, nan]\n')
    whole = path.read_bytes()
    for _ in range(300):
        data = bytearray(whole[: random.integers(len(whole) // 2, len(whole) * 9)])
        for at in random.integers(0, min(len(data), 120), 2):
            data[at] = random.choice(list(b'\0\n",;#-9 (e\xff'))
        path.write_bytes(data)
        try:
            open_npy(str(path)).whole() if name == "a.npy" else read_table(str(path)).numbers()
        except EpisodeError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_flipped_bit_in_a_png_never_gives_other_pixels(dtype):
    values = (np.arange(32 * 32).reshape(32, 32) // 5).astype(dtype)
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    for at in range(file.tell() * 8):
        data = bytearray(file.getvalue())
        data[at // 8] ^= 1 << at % 8
        with contextlib.suppress(EpisodeError):
            np.testing.assert_array_equal(decode_values(bytes(data), "a.png")[0], values)
