"""Videos as old encoders, camcorders and cuts leave them."""

from fractions import Fraction

import av
import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.media.frame_times import increasing_times
from motionshards.media.video import Video
from motionshards.schema import limits
from tests.recordings import decoded, encode, number_of, numbered_frames
from tests.support import panning_frames

OPEN_GOP = {"bf": "3", "g": "10", "x264-params": "b-adapt=0:scenecut=0:open-gop=1"}
NAN = np.nan


def frames_of(video, indices=None):
    return [each for (each,) in video.images(np.arange(len(video)) if indices is None else indices, [video.size])]


def numbers_of(video):
    return [*map(number_of, frames_of(video))]


def remux(source, target, change=lambda packets: packets):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in change([each for each in old.demux(video=0) if each.size]):
            packet.stream = stream
            new.mux(packet)
    return str(target)


@pytest.mark.parametrize(
    ("stamps", "expected", "made_up"),
    [
        ([0, 1, 5, 6], [0, 1, 5, 6], 0),
        ([0, 1, 1, 3, 4], [0, 1, 2, 3, 4], 1),
        ([0, 2, 2, 3, 4], [0, 1, 2, 3, 4], 1),
        ([0, 0, 0, 3, 3, 3, 6], [0, 1, 2, 3, 4, 5, 6], 4),
        ([NAN, 1, NAN, 3, NAN], [0, 1, 2, 3, 4], 3),
        ([0, 1, 900, 3, 4], [0, 1, 2, 3, 4], 1),
        ([5, 6, 7, 8, 0, 1, 2], [5, 6, 7, 8, 9, 10, 11], 1),
        ([0, 0, 0], [0, 0.5, 1], 2),
    ],
)
def test_times_are_made_to_increase(stamps, expected, made_up):
    time_s, count = increasing_times(np.array(stamps, float), 0.5)
    assert (time_s.tolist(), count) == (expected, made_up)


def test_any_stamps_come_out_increasing():
    random = np.random.default_rng(0)
    for _ in range(500):
        stamps = random.choice([NAN, 0, 1, 2, 3, 7], random.integers(1, 9))
        assert (np.diff(increasing_times(stamps, 0.5)[0]) > 0).all()


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx"), ("a.mkv", "libx264")])
def test_two_frames_with_one_stamp(tmp_path, name, codec):
    def repeat(packets):
        packets[6].pts = packets[6].dts = packets[5].pts
        return packets

    source = encode(tmp_path / f"whole{name}", numbered_frames(12), codec, options={"bf": "0"})
    video = Video(remux(source, tmp_path / name, repeat))
    assert numbers_of(video) == [*range(12)]
    np.testing.assert_allclose(video.time_s, np.arange(12) / 25)
    assert (video.meta["times_estimated"], video.seekable) == (1, False)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_b_frames_stamped_in_the_order_of_decoding(tmp_path, name):
    def restamp(packets):
        for index, packet in enumerate(packets):
            packet.pts = packet.dts = 40 * index
        return packets

    video = Video(remux(encode(tmp_path / "b.mkv", numbered_frames(25), options=OPEN_GOP), tmp_path / name, restamp))
    assert numbers_of(video) == [*range(25)]
    np.testing.assert_allclose(video.time_s, np.arange(25) / 25)


@pytest.mark.parametrize("cut", [3, 7])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mts", "libx264", OPEN_GOP),
        ("a.mkv", "libx264", OPEN_GOP),
        ("a.mp4", "libx264", {"bf": "0", "g": "10", "x264-params": "scenecut=0"}),
        ("a.mpg", "mpeg2video", {"bf": "2", "g": "9", "sc_threshold": "1000000000"}),
        ("a.avi", "mpeg4", {"g": "10", "sc_threshold": "1000000000"}),
    ],
)
def test_a_recording_that_starts_within_a_group_starts_at_its_first_whole_frame(tmp_path, name, codec, options, cut):
    source = encode(tmp_path / f"whole{name}", numbered_frames(30), codec, options=options)
    video = Video(remux(source, tmp_path / name, lambda packets: packets[cut:]))
    shown = numbers_of(video)
    assert shown == [*range(9 if codec == "mpeg2video" else 10, 30)]
    np.testing.assert_allclose(video.time_s, np.arange(len(shown)) / 25, atol=1e-9)


def test_transport_streams_joined_end_to_end_or_cut_at_either_end(tmp_path):
    frames, options = numbered_frames(40), {"g": "10", "x264-params": "scenecut=0"}
    first, second = (
        encode(tmp_path / "a.ts", part, options=options).read_bytes() for part in (frames[:21], frames[21:])
    )
    (tmp_path / "a.ts").write_bytes(first + second)
    video = Video(str(tmp_path / "a.ts"))
    assert numbers_of(video) == [*range(40)]
    np.testing.assert_allclose(video.time_s, np.arange(40) / 25, atol=1e-9)
    (tmp_path / "a.ts").write_bytes(first[188 * 9 + 50 :])
    assert numbers_of(Video(str(tmp_path / "a.ts"))) == [*range(10, 21)]
    noisy = encode(tmp_path / "a.ts", panning_frames(12, (256, 192)), options={"g": "1"}).read_bytes()
    (tmp_path / "a.ts").write_bytes(noisy[: -188 * 3])
    with pytest.raises(EpisodeError, match="found 11 good frames, expected 12"):
        Video(str(tmp_path / "a.ts"))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wmv", "wmv2", {}),
        ("a.flv", "flv", {}),
        ("a.vob", "mpeg2video", {"bf": "2"}),
        ("a.3gp", "mpeg4", {"bf": "1"}),
    ],
)
def test_old_codecs(tmp_path, name, codec, options):
    video = Video(str(encode(tmp_path / name, numbered_frames(20), codec, options=options)))
    assert numbers_of(video) == [*range(20)]
    np.testing.assert_allclose(video.time_s, np.arange(20) / 25, atol=1e-9)


@pytest.mark.parametrize(
    ("written", "name", "codec"),
    [
        ("a.vob", "a.MOD", "mpeg2video"),
        ("a.m2ts", "a.TOD", "mpeg2video"),
        ("a.m2v", "a.m2v", "mpeg2video"),
        ("a.asf", "a.asf", "wmv2"),
        ("a.3g2", "a.3g2", "mpeg4"),
    ],
)
def test_the_files_of_old_camcorders_and_phones_are_found(tmp_path, written, name, codec):
    encode(tmp_path / written, numbered_frames(20), codec).rename(tmp_path / name)
    [clip] = decoded(tmp_path)
    assert [*map(number_of, clip.rgb)] == [*range(20)]
    np.testing.assert_allclose(clip.fields["time"], np.arange(20) / 25, atol=1e-9)


def test_frames_that_an_avi_recorder_dropped_leave_gaps_in_time(tmp_path):
    source = encode(tmp_path / "whole.avi", numbered_frames(12), "mjpeg", "yuvj420p")
    video = Video(remux(source, tmp_path / "a.avi", lambda packets: packets[:4] + packets[6:]))
    assert numbers_of(video) == (video.time_s * 25).round().tolist() == [0, 1, 2, 3, *range(6, 12)]


def write_interlaced(path, fields, order, start=0):
    first_row, woven = ("tff", "bff").index(order), [late.copy() for late in fields[1::2]]
    for frame, early in zip(woven, fields[::2], strict=True):
        frame[first_row::2] = early[first_row::2]
    with av.open(str(path), "w") as container:
        options = {"crf": "5", "x264-params": f"{order}=1"}
        stream = container.add_stream("libx264", 25, options=options, width=64, height=48, pix_fmt="yuv444p")
        graph = av.filter.Graph()
        source = graph.add_buffer(width=64, height=48, format="rgb24", time_base=Fraction(1, 25))
        graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
        for index, rgb in enumerate(woven, start):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts = index
            graph.vpush(frame)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_frames_show_their_first_field(tmp_path, order):
    fields = numbered_frames(24)
    video = Video(str(write_interlaced(tmp_path / "a.mts", fields, order)))
    assert np.abs(np.array(frames_of(video), int) - fields[::2])[:, 4:-4].mean() < 3
    np.testing.assert_array_equal(frames_of(video, np.arange(5, 8)), frames_of(video)[5:8])


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_a_video_that_becomes_interlaced_midway(tmp_path, order):
    fields = numbered_frames(48)
    parts = [
        encode(tmp_path / "a.ts", fields[:24:2], pix_fmt="yuv444p", options={"crf": "5"}),
        write_interlaced(tmp_path / "b.ts", fields[24:], order, start=20),
    ]
    (tmp_path / "c.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    video = Video(remux(tmp_path / "c.ts", tmp_path / "c.mkv"))
    assert np.abs(np.array(frames_of(video), int) - fields[::2])[:, 4:-4].mean() < 3
    np.testing.assert_array_equal(frames_of(video, np.arange(15, 18)), frames_of(video)[15:18])


def test_each_field_in_a_packet_of_its_own(shared, tmp_path):
    source = shared("cases/field-coded-avchd") / "input/clip.mts"
    for path in (str(source), remux(source, tmp_path / "a.mp4")):
        video = Video(path)
        assert [number_of(frame[:8, ::-1]) for frame in frames_of(video)] == [*range(12)]
        np.testing.assert_allclose(video.time_s, np.arange(12) / 25)


@pytest.mark.parametrize(("rotation", "size"), [(0, (96, 48)), (90, (48, 96))])
def test_pixels_are_made_square(tmp_path, rotation, size):
    encode(tmp_path / "a.mp4", panning_frames(12), rotation=rotation, options={"x264-params": "sar=3/2"})
    [clip] = decoded(tmp_path / "a.mp4")
    assert clip.rgb.shape[2:0:-1] == clip.meta["source_size"] == size


def write_tracks(path, *tracks):
    """Each track is a title and its frames: RGB, or 16-bit grey."""
    with av.open(str(path), "w") as container:
        streams = []
        for title, frames in tracks:
            height, width, *colours = frames[0].shape
            pix_fmt = "bgr0" if colours else "gray16le"
            streams.append(container.add_stream("ffv1", 25, width=width, height=height, pix_fmt=pix_fmt))
            streams[-1].metadata["title"] = title
        for stream, (_, frames) in zip(streams, tracks, strict=True):
            for image in frames:
                frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.ndim == 3 else "gray16le")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path


def test_the_colour_track_is_read_and_the_others_are_named(tmp_path):
    depth, cover = [np.full((96, 128), 1000, np.uint16)] * 12, [np.zeros((200, 200, 3), np.uint8)]
    [clip] = decoded(write_tracks(tmp_path / "a.mkv", ("", cover), ("DEPTH", depth), ("", numbered_frames(12))))
    assert [*map(number_of, clip.rgb)] == [*range(12)]
    assert "DEPTH (128x96, 16-bit grey)" in clip.meta["warnings"][0]
    assert "no colour track, only depth" in decoded(write_tracks(tmp_path / "b.mkv", ("DEPTH", depth)))[0].reason
    assert "10 bits in use, which may be depth" in decoded(write_tracks(tmp_path / "c.mkv", ("", depth)))[0].reason


def test_a_rig_can_name_one_file_as_its_frames_and_its_depth(tmp_path):
    depth = [np.full((48, 64), 1000 + t, np.uint16) for t in range(11)]
    write_tracks(tmp_path / "a.mkv", ("COLOR", numbered_frames(12)), ("DEPTH", depth), ("IR", depth[::-1]))
    (tmp_path / "episode.json").write_text(
        '{"cameras": {"kinect": {"frames": "a.mkv", "depth": "a.mkv", "depth_scale_m": 0.001}}}'
    )
    [clip] = decoded(tmp_path, store=("rgb", "depth"))
    np.testing.assert_allclose(clip.depth_m[:, 5, 5], [*(1 + np.arange(11) / 1000), NAN], rtol=1e-6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("codec", "options", "seekable"),
    [
        ("libx264", OPEN_GOP, True),
        ("libx264", {"bf": "3", "g": "10"}, True),
        ("libx265", {"x265-params": "log-level=none:pools=none:keyint=10:min-keyint=10:open-gop=1"}, True),
        ("mpeg4", {"bf": "2", "g": "9"}, True),
        ("libvpx-vp9", {"g": "10", "cpu-used": "8"}, True),
        ("libx264", {"bf": "0", "g": "10", "x264-params": "intra-refresh=1:scenecut=0"}, False),
        ("libx264", {"g": "100"}, False),
    ],
)
def test_a_range_has_the_pixels_of_a_whole_reading(tmp_path, monkeypatch, name, codec, options, seekable):
    stamps_ms = np.cumsum(np.random.default_rng(0).integers(10, 90, 40)).tolist()
    video = Video(str(encode(tmp_path / name, panning_frames(40), codec, stamps_ms=stamps_ms, options=options)))
    whole, passed_over = frames_of(video), []
    assert video.seekable == seekable
    monkeypatch.setattr("motionshards.media.video.still_working", lambda: passed_over.append(1))
    for first in (9, 10, 19, 21, 29, 37):
        passed_over.clear()
        np.testing.assert_array_equal(frames_of(video, np.arange(first, 40)), whole[first:])
        assert len(passed_over) < 10 or not seekable


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_too_many_frames_are_refused_before_they_are_all_read(tmp_path, monkeypatch, name):
    path = encode(tmp_path / name, numbered_frames(101), "mpeg4")
    monkeypatch.setattr(limits, "MAX_EPISODE_FRAMES", 100)
    monkeypatch.setattr("motionshards.media.video_packets._RATE_PACKETS", 10)
    stamped = []
    monkeypatch.setattr("motionshards.media.video_packets.stamp_of", lambda packet, _: stamped.append(1) or packet.pts)
    with pytest.raises(EpisodeError, match="about 101 frames, past the limit of 100"):
        Video(str(path))
    assert len(stamped) <= 10


def test_the_slots_that_an_encoder_left_empty_in_an_avi_are_not_time(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("mpeg4", 30, width=64, height=48, options={"bf": "2"})
        packets = [
            each for rgb in numbered_frames(13) for each in stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24"))
        ]
        for number, packet in enumerate([*packets, *stream.encode()]):
            packet.dts = packet.pts = number + 2 if number else 0
            container.mux(packet)
    np.testing.assert_allclose(Video(str(tmp_path / "a.avi")).time_s, np.arange(13) / 30)
