import av
import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.media.video import Video
from motionshards.schema import limits
from tests.recordings import encode, number_of, numbered_frames
from tests.support import panning_frames

COLOURS = np.array([[200, 30, 40], [30, 190, 60], [40, 50, 210], [235, 235, 235]], np.uint8)
QUIET_X265 = {"x265-params": "log-level=none:pools=none"}


def quadrants(width=96, height=64):
    y, x = np.mgrid[:height, :width]
    return COLOURS[2 * (y >= height // 2) + (x >= width // 2)]


def corners(image):
    height, width = image.shape[:2]
    return image[[height // 4] * 2 + [3 * height // 4] * 2, [width // 4, 3 * width // 4] * 2].astype(int)


def every_frame(path):
    video = Video(str(path))
    return [images[0] for images in video.images(np.arange(len(video)), [video.size])]


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "size", "more"),
    [
        ("a.mp4", "libx264", "yuv420p", (96, 64), {"colour": ("ITU709", "MPEG")}),
        ("a.mp4", "libx264", "yuv420p", (96, 64), {"colour": ("ITU709", "JPEG")}),
        ("a.mov", "libx264", "yuv420p", (96, 64), {"colour": ("ITU601", "MPEG")}),
        ("a.mkv", "libx264", "yuv420p", (96, 64), {"colour": ("ITU601", "JPEG")}),
        ("a.mp4", "libx264", "yuv444p", (97, 65), {}),
        ("a.mp4", "libx265", "yuv420p10le", (96, 64), {"options": QUIET_X265, "colour": ("ITU709", "MPEG")}),
        ("a.mp4", "libsvtav1", "yuv420p", (96, 64), {"options": {"crf": "10"}}),
        ("a.webm", "libvpx-vp9", "yuv420p", (97, 65), {"options": {"lossless": "1"}}),
        ("a.avi", "mjpeg", "yuvj420p", (96, 64), {}),
        ("a.avi", "mpeg4", "yuv420p", (96, 64), {}),
        ("a.mov", "png", "rgba", (97, 65), {}),
        ("a.mkv", "ffv1", "yuva420p", (96, 64), {}),
    ],
)
def test_colours_and_size_are_right(tmp_path, name, codec, pix_fmt, size, more):
    video = Video(str(encode(tmp_path / name, [quadrants(*size)] * 3, codec, pix_fmt, **more)))
    assert (video.size, len(video)) == (size, 3)
    [[native, small]] = video.images(np.array([1]), [size, (48, 32)])
    assert (native.shape, small.shape) == ((size[1], size[0], 3), (32, 48, 3))
    assert np.abs(corners(native) - COLOURS).max() <= 4
    assert np.abs(corners(small) - COLOURS).max() <= 4


@pytest.mark.parametrize("pix_fmt", ["gray", "gray16le"])
def test_grey_becomes_rgb(tmp_path, pix_fmt):
    frames = every_frame(encode(tmp_path / "a.mkv", [np.full((32, 32, 3), 90, np.uint8)] * 2, "ffv1", pix_fmt))
    assert np.abs(frames[0].astype(int) - 90).max() <= 1


def test_scaling_keeps_pixel_centres(tmp_path):
    y, x = np.mgrid[:360, :640]
    spot = 255 * np.exp(-((x - 500.0) ** 2 + (y - 100.0) ** 2) / 400)
    path = encode(tmp_path / "a.mp4", [np.dstack([spot.astype(np.uint8)] * 3)] * 2, options={"crf": "0"})
    [[small]] = Video(str(path)).images(np.array([0]), [(133, 75)])
    weights = small[..., 1] / small[..., 1].sum()
    centre = [weights.sum(0) @ np.arange(133), weights.sum(1) @ np.arange(75)]
    np.testing.assert_allclose(centre, [500.5 * 133 / 640 - 0.5, 100.5 * 75 / 360 - 0.5], atol=0.03)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_rotated_video_comes_upright(tmp_path, turns, mirror):
    path = encode(tmp_path / "a.mp4", [quadrants()] * 2, rotation=90 * turns, mirror=mirror)
    upright = np.rot90(quadrants(), turns)[:, :: -1 if mirror else 1]
    frame = every_frame(path)[0]
    assert frame.shape == upright.shape
    assert np.abs(corners(frame) - corners(upright)).max() <= 4


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_every_frame_comes_once_at_its_true_time(tmp_path, name):
    stamps_ms = (2000 + np.cumsum(np.random.default_rng(0).integers(10, 90, 70))).tolist()
    options = {"bf": "3", "g": "30", "x264-params": "b-adapt=0:scenecut=0:open-gop=1"}
    path = encode(tmp_path / name, numbered_frames(70), stamps_ms=stamps_ms, audio_s=8, options=options)
    video = Video(str(path))
    np.testing.assert_allclose(video.time_s, (np.array(stamps_ms) - stamps_ms[0]) / 1000, atol=1e-9)
    assert [*map(number_of, every_frame(path))] == [*range(70)]
    for first in range(1, 68):
        indices = np.array([first, first + 2])
        assert [number_of(image) for (image,) in video.images(indices, [(32, 24)])] == indices.tolist()


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "libx264"), ("a.avi", "mpeg4"), ("a.mts", "libx264")])
def test_b_frames_in_older_containers(tmp_path, name, codec):
    path = encode(tmp_path / name, numbered_frames(30), codec, options={"bf": "2"})
    assert [*map(number_of, every_frame(path))] == [*range(30)]
    np.testing.assert_allclose(Video(str(path)).time_s, np.arange(30) / 25)


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered_frames(20), stamps_ms=[*range(-200, 600, 40)], options={"bf": "0"})
    assert [*map(number_of, every_frame(path))] == [*range(5, 20)]


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [("a.mp4", "libx264", {"movflags": "faststart"}), ("a.mkv", "libx264", {}), ("a.avi", "mjpeg", {})],
)
@pytest.mark.parametrize("into_packet", [0, 9])
def test_a_video_cut_short_fails_with_both_counts(tmp_path, name, codec, container, into_packet):
    pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = encode(tmp_path / name, panning_frames(40), codec, pix_fmt, container=container, options={"bf": "0"})
    with av.open(str(path)) as whole:
        cut = [packet.pos for packet in whole.demux()][25] + into_packet
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(EpisodeError, match=rf"{name} is cut short: found 25 frames, expected 40"):
        every_frame(path)


def test_damage_that_the_decoder_would_hide_fails(tmp_path):
    path = encode(tmp_path / "a.mp4", panning_frames(20, (256, 192)), "mpeg4", options={"g": "5"})
    with av.open(str(path)) as whole:
        start, size = [(packet.pos, packet.size) for packet in whole.demux()][10]
    data = bytearray(path.read_bytes())
    data[start + size // 2 : start + size] = bytes(size - size // 2)
    path.write_bytes(data)
    with pytest.raises(EpisodeError, match="is damaged: found 10 good frames, expected 20"):
        every_frame(path)


def test_a_size_that_changes_midway_fails(tmp_path):
    parts = [encode(tmp_path / f"{w}.mkv", panning_frames(6, (w, 48)), "mjpeg", "yuvj420p") for w in (64, 96)]
    with av.open(str(tmp_path / "a.mkv"), "w") as joined, av.open(str(parts[0])) as a, av.open(str(parts[1])) as b:
        stream = joined.add_stream_from_template(a.streams.video[0])
        for index, packet in enumerate(packet for part in (a, b) for packet in part.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = stream, 40 * index, 40 * index
            joined.mux(packet)
    with pytest.raises(EpisodeError, match="changes size from 64x48 to 96x48: found 6 good frames, expected 12"):
        every_frame(tmp_path / "a.mkv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"hello" * 99, "cannot be read"), (b"ffconcat version 1.0\nfile b.mp4\n", "cannot be read")],
)
def test_what_is_not_a_video_is_named(tmp_path, content, cause):
    encode(tmp_path / "b.mp4", panning_frames(3))
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(EpisodeError, match=f"a.mp4 {cause}"):
        Video(str(tmp_path / "a.mp4"))


def test_a_frame_past_the_limit_is_refused(tmp_path):
    path = encode(tmp_path / "a.mov", [np.zeros((16, limits.MAX_SIDE + 2, 3), np.uint8)], "png", "rgb24")
    with pytest.raises(EpisodeError, match="16386x16, past the limit"):
        Video(str(path))
