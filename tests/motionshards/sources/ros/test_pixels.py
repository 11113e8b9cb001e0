import itertools
import random
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.sources.ros.pixels import decode
from tests.ros_bags import compressed, image, write_bag
from tests.source_reading import decode as decode_episode
from tests.source_reading import reason

ORANGE = (200, 120, 40)
RGB = np.full((24, 32, 3), ORANGE, np.uint8)
Y, U, V = 132, 81, 169
"""Orange in BT.601, at video range."""
DEPTH_MM = np.random.default_rng(0).integers(0, 3, (24, 32), np.uint16) * np.arange(900, 932, dtype=np.uint16)


def mosaic(pattern, scale=1):
    cell = np.reshape([ORANGE["rgb".index(letter)] * scale for letter in pattern], (2, 2))
    return np.tile(cell, (12, 16)).astype(np.uint8 if scale == 1 else np.uint16)


def packed(*values):
    return np.tile(np.array(values, np.uint8), (24, 16)).reshape(24, 32, 2)


def planar(*chroma):
    return np.vstack([np.full((24, 32), Y, np.uint8), np.tile(np.array(chroma, np.uint8), (12, 16))])


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def rvl(pixels):
    numbers, previous = [], 0
    for is_value, run in itertools.groupby([None, *pixels.ravel().tolist()], bool):
        run = [value for value in run if value is not None]
        numbers.append(len(run))
        for value in run * is_value:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    nibbles = ""
    for number in numbers + [0] * (len(numbers) % 2):
        *first, last = map(int, reversed(f"{number:o}"))
        nibbles += "".join(f"{digit + 8:x}" for digit in first) + str(last)
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *pixels.shape[::-1]) + words.astype("<u4").tobytes()


def raw(pixels, encoding, **more):
    return lambda t: image(t, "camera", pixels, encoding, **{"padding": 6} | more)


def packet(data, format):
    return lambda t: compressed(t, "camera", data, format)


def clip_of(tmp_path, topics, **settings):
    write_bag(tmp_path / "in/run", [(t, topic, message(t)) for topic, message in topics.items() for t in (0, 0.1)])
    return decode_episode("ros", tmp_path / "in", store=("rgb", "depth"), **settings)


COLOURS = {
    "rgb8": raw(RGB, "rgb8"),
    "bgr8": raw(RGB[..., ::-1], "bgr8", padding=1),
    "no step": raw(RGB[..., ::-1], "8UC3", padding=0, step=0),
    "bgra8": raw(cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA), "bgra8"),
    "rgb16": raw((RGB * np.uint16(257)).astype(">u2"), "rgb16"),
    **{pattern: raw(mosaic(pattern), f"bayer_{pattern}8") for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "12-bit bayer": raw(mosaic("grbg", 16), "bayer_grbg16"),
    "uyvy": raw(packed(U, Y, V, Y), "yuv422"),
    "yuyv": raw(packed(Y, U, Y, V), "yuv422_yuy2"),
    "nv12": raw(planar(U, V), "nv12", height=24),
    "nv21": raw(planar(V, U), "nv21", height=24),
    "jpeg": packet(encoded(".jpg", RGB[..., ::-1]), "jpg"),
    "transport": packet(encoded(".jpg", RGB[..., ::-1]), "rgb8; jpeg compressed bgr8"),
    "swapped": packet(encoded(".png", RGB), "bgr8; png compressed rgb8"),
    "compressed bayer": packet(encoded(".png", mosaic("bggr")), "bayer_bggr8; png compressed "),
    "tiff": packet(encoded(".tiff", RGB[..., ::-1]), "bgr8; tiff compressed bgr8"),
}


@pytest.mark.parametrize("name", COLOURS)
def test_each_encoding_gives_the_true_colour(tmp_path, name):
    [clip] = clip_of(tmp_path, {"/image": COLOURS[name]})
    assert clip.rgb.shape == (2, 24, 32, 3)
    assert np.abs(clip.rgb - RGB.astype(int)).max() <= 3


@pytest.mark.parametrize(
    ("topic", "encoding", "white"),
    [
        ("/image", "mono8", np.uint8(255)),
        ("/image", "mono16", np.uint16(1023)),
        ("/ir/image", "16UC1", np.uint16(65535)),
    ],
)
def test_grey_reaches_white_whatever_its_bits(tmp_path, topic, encoding, white):
    [clip] = clip_of(tmp_path, {topic: raw((DEPTH_MM > 0) * white, encoding)})
    np.testing.assert_array_equal(clip.rgb[0, ..., 2], (DEPTH_MM > 0) * 255)


def test_a_camera_of_floats_is_white_at_one(tmp_path):
    picture = raw((DEPTH_MM > 0).astype(np.float32), "32FC1")
    [clip] = clip_of(tmp_path, {"/ir/image": picture}, cameras="/ir/image")
    np.testing.assert_array_equal(clip.rgb[0, ..., 2], (DEPTH_MM > 0) * 255)


_INVERSE = np.where(DEPTH_MM, np.rint(10100e3 / np.maximum(DEPTH_MM, 1) - 1009), 0).astype(np.uint16)
_FLOAT_HEADER = struct.pack("<iff", 0, 10100, -1009)
DEPTHS = {
    "16UC1": raw(DEPTH_MM, "16UC1", padding=3),
    "saturated": raw(np.where(DEPTH_MM, DEPTH_MM, 65535).astype(">u2"), "mono16"),
    "32FC1": raw(np.where(DEPTH_MM, DEPTH_MM / 1000, [np.nan, np.inf, -np.inf, 0] * 8).astype(np.float32), "32FC1"),
    "png": packet(encoded(".png", DEPTH_MM), "16UC1; png compressed "),
    "compressedDepth": packet(bytes(12) + encoded(".png", DEPTH_MM), "16UC1; compressedDepth"),
    "float compressedDepth": packet(_FLOAT_HEADER + encoded(".png", _INVERSE), "32FC1; compressedDepth png"),
    "rvl": packet(bytes(12) + rvl(DEPTH_MM), "16UC1; compressedDepth rvl"),
    "float rvl": packet(_FLOAT_HEADER + rvl(_INVERSE), "32FC1; compressedDepth rvl"),
}


@pytest.mark.parametrize("name", DEPTHS)
def test_each_encoding_gives_the_true_depth(tmp_path, name):
    [clip] = clip_of(tmp_path, {"/camera/rgb": COLOURS["rgb8"], "/camera/depth": DEPTHS[name]})
    np.testing.assert_allclose(clip.depth_m[1], np.where(DEPTH_MM, DEPTH_MM / 1000, np.nan), atol=3e-4)


def test_topics_that_are_not_frames_are_named_and_left_out(tmp_path):
    others = {
        "/camera/video": packet(b"\0\0\0\1", "h264"),
        "/camera/depth/compressed": packet(encoded(".jpg", RGB[..., 0]), "16UC1; jpeg compressed mono8"),
        "/camera/confidence": DEPTHS["32FC1"],
    }
    assert "/camera/video (h264 without a keyframe)" in reason(clip_of(tmp_path / "alone", others))
    [clip] = clip_of(tmp_path, {"/camera/rgb": COLOURS["rgb8"], **others})
    assert clip.depth_m is None
    assert clip.absent.keys() >= {f"topic {topic}" for topic in others}


@pytest.mark.parametrize(
    "second",
    [raw(RGB[:20], "rgb8"), raw(RGB, "rgb8", height=25), raw(RGB, "rgb8", width=2**31), raw(RGB, "xyz")],
    ids=["smaller", "short", "huge", "unknown"],
)
def test_a_bad_image_names_its_topic_and_number(tmp_path, second):
    assert "/image: image 1" in reason(clip_of(tmp_path, {"/image": lambda t: (second if t else COLOURS["rgb8"])(t)}))


@pytest.mark.parametrize("make", [COLOURS["jpeg"], DEPTHS["float compressedDepth"], DEPTHS["rvl"]])
def test_fuzzed_images_are_decoded_or_refused(make):
    values, rng, refused = make(0)[1], random.Random(0), 0
    for _ in range(300):
        data = values["data"][: rng.choice([None, None, rng.randrange(1, 200)])].copy()
        data[rng.randrange(min(200, len(data)))] = rng.randrange(256)
        try:
            assert min(decode(SimpleNamespace(format=values["format"], data=data), "here").shape[:2]) >= 16
        except EpisodeError:
            refused += 1
    assert 50 < refused < 300
