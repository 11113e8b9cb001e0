import av
import numpy as np
import pytest

from motionshards.labels.quality.pictures import picture_faults
from tests.support import panning_frames

PAN = np.array(panning_frames(96))[::2]
OTHER = np.array(panning_frames(48, seed=1))


def faults(rgb, fps=30):
    found = picture_faults({"rgb": rgb, "time": np.arange(len(rgb)) / fps})
    return {name: np.flatnonzero(frames).tolist() for name, frames in found.items() if any(frames)}


def test_dark_frames_are_only_dark():
    rgb = PAN.copy()
    rgb[38:42] //= 16
    assert faults(rgb) == {"dark_frames": [38, 39, 40, 41]}


@pytest.mark.parametrize("fps", [30, np.nan])
def test_a_short_stall_repeats_frames_and_a_long_one_freezes_them(fps):
    frames = np.arange(48)
    frames[[5, 6]], frames[25:] = 4, 24
    assert faults(PAN[frames], fps) == {"repeated_frames": [5, 6], "frozen_frames": list(range(25, 48))}


def test_one_picture_throughout_is_frozen_but_a_scene_at_rest_is_not():
    assert faults(PAN[[0] * 48]) == {"frozen_frames": list(range(1, 48))}
    noisy = PAN[np.maximum(np.arange(48) - 30, 0)] + np.random.default_rng(0).normal(0, 1, PAN.shape)
    assert faults(noisy.clip(0, 255).round().astype(np.uint8)) == {}


def test_a_cut_is_blamed_on_the_first_frame_of_the_new_scene():
    assert faults(np.concatenate([PAN[:20], OTHER[20:]])) == {"cuts": [20]}


def clips_of(video):
    with av.open(str(video)) as container:
        fps = float(container.streams.video[0].average_rate)
        rgb = np.array([frame.to_ndarray(format="rgb24", width=298, height=224) for frame in container.decode(video=0)])
    return [faults(rgb[start : start + 48], fps) for start in range(0, len(rgb) - 1, 47)]


def test_a_real_stalled_camera_is_frozen_and_no_real_manipulation_is(shared):
    stalled = clips_of(shared("data/so101/videos/chunk-000/observation.images.cam1/episode_000000.mp4"))
    assert all("frozen_frames" in clip for clip in stalled)
    videos = sorted(shared("data/manipulation").glob("*/video.mp4"))
    found = {(video.parent.name, name) for video in videos for clip in clips_of(video) for name in clip}
    assert len(videos) == 12
    assert found == {("wrist_so101_rook", "repeated_frames")}
