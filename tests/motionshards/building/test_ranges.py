"""The ranges of an episode, taken together, are the episode."""

import dataclasses

import av
import numpy as np
import pytest

from motionshards.building.committing.settling import settle
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Failure
from motionshards.rendering.droid_episode import write_droid_episode
from motionshards.settings import Settings
from tests.lerobot_datasets import lerobot_dataset
from tests.nuscenes_release import synthetic_release
from tests.recordings import encode, found
from tests.rlds_datasets import images, write_rlds
from tests.ros_bags import image, write_bag
from tests.support import panning_frames

FRAMES = panning_frames(9)


def droid(folder):
    episode = write_droid_episode(folder, frames=10, size=(128, 72))
    for path in episode.folder.rglob("*.mp4"):
        with av.open(str(path)) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        encode(path, frames, options={"x264-params": "keyint=3"})
    return episode.raw


def bag(folder):
    return write_bag(folder / "a", [(n, "/rgb", image(n / 10, "eye", FRAMES[n], "rgb8")) for n in range(9)])


WRITERS = {
    "droid": droid,
    "lerobot": lambda folder: lerobot_dataset(folder, lengths=(9,), images=True),
    "nuscenes": lambda folder: synthetic_release(folder, keyframes=5, cameras=("CAM_FRONT",)),
    "rlds": lambda folder: write_rlds(folder, train=[[{"steps/observation/image": images(FRAMES)}]]),
    "ros": bag,
}


def in_ranges(job, ref, count):
    return [list(decode_episode(job, dataclasses.replace(ref, share=(share, count)))) for share in range(count)]


def content(clips):
    return {clip.key: (clip.rgb, clip.right, clip.depth_m, clip.fields, clip.meta) for clip in clips}


@pytest.mark.parametrize("source", WRITERS)
def test_two_ranges_share_each_camera_and_give_the_clips_of_one_reading(source, tmp_path):
    settings = Settings(clip_frames=3, min_frames=2)
    job, [ref] = found([WRITERS[source](tmp_path / "in")], tmp_path / "out", settings)
    [whole], (first, second) = in_ranges(job, ref, 1), in_ranges(job, ref, 2)
    assert {clip.camera for clip in first} == {clip.camera for clip in second}
    assert len(first) + len(second) == len(whole)
    np.testing.assert_equal(content(first + second), content(whole))


def test_damage_in_two_ranges_is_reported_as_one_worker_finds_it(tmp_path):
    video = encode(tmp_path / "a.mp4", panning_frames(24), options={"x264-params": "keyint=4:bframes=0"})
    with av.open(str(video)) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux(video=0)]
    data = bytearray(video.read_bytes())
    for start, size in (packets[8], packets[20]):
        data[start + 8 : start + size] = b"\xff" * (size - 8)
    video.write_bytes(data)
    job, [ref] = found([video], tmp_path / "out", Settings(clip_frames=5, store="rgb"))
    alone, shared = (
        [item for part in in_ranges(job, ref, count) for item in part if isinstance(item, Failure)] for count in (1, 2)
    )
    assert len({failure.reason for failure in shared}) == 2
    assert settle(shared) == settle(alone)
