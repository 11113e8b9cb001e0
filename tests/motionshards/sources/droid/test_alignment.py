import json

import numpy as np
import pytest

from motionshards.building.reading import reading_of
from motionshards.rendering.droid_episode import SERIALS
from motionshards.rendering.video_file import write_video
from motionshards.settings import Settings
from motionshards.sources.opening import open_episode

CAPTURE, RECEIVED = (
    f"observation/timestamp/cameras/{SERIALS['wrist']}_{name}" for name in ("estimated_capture", "frame_received")
)


def record(rig, steps, stamps=True, name=f"{SERIALS['wrist']}_timestamps.json", late_ms=0):
    """Gives the wrist camera a video of these control steps, each frame as bright as its step says."""
    write_video(rig.mp4("wrist"), [np.full((72, 256, 3), 60 + 10 * step, np.uint8) for step in steps])
    if stamps:
        start_ms = int(rig.rows(RECEIVED)[0]) + late_ms
        rig.mp4("wrist").with_name(name).write_text(json.dumps([start_ms + 67 * step for step in steps]))


def steps_shown(clip):
    return np.round((clip.rgb.mean(axis=(1, 2, 3)) - 60) / 10).tolist()


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        (range(12), range(12)),
        (range(1, 13), range(1, 12)),
        (range(-2, 11), range(11)),
        ([0, 1, 2, 3, 3, *range(4, 12)], range(12)),
    ],
)
def test_each_row_gets_the_frame_that_has_its_stamp(rig, steps, rows):
    record(rig, steps)
    clips = rig.clips()
    assert steps_shown(clips["wrist"]) == list(rows)
    assert [clip.meta["paired_by"] for clip in clips.values()] == ["order", "order", "stamps"]
    for clip in clips.values():
        assert clip.fields["frame_index"].tolist() == list(rows)
        np.testing.assert_array_equal(
            clip.fields["action"]["gripper_position"], rig.rows("action/gripper_position")[rows]
        )


def test_a_late_start_combines_with_a_stride_and_idle_steps(rig):
    record(rig, range(3, 13), name=f"{SERIALS['wrist']}-stereo_timestamps.json")
    clip = rig.clips(frame_stride=2, droid_trim_idle=True, min_frames=2)["wrist"]
    assert steps_shown(clip) == clip.fields["frame_index"].tolist() == [3, 5, 7, 9]


def test_stamps_that_cannot_be_paired_are_refused(rig):
    record(rig, np.delete(np.arange(13), 4).tolist())
    assert "has the stamp of row 4" in rig.failure()
    record(rig, range(12), late_ms=-41)
    assert "match the frame_received of only 0 of the 13 rows" in rig.failure()
    record(rig, [0, 2, 1, *range(3, 12)])
    assert "must be increasing times, but frame 2" in rig.failure()
    record(rig, range(12))
    record(rig, range(9), stamps=False)
    assert "has 9 frames but 12 stamps" in rig.failure()


@pytest.mark.parametrize("frames", [11, 8])
def test_a_video_that_lacks_frames_and_stamps_fails(rig, frames):
    record(rig, range(frames), stamps=False)
    assert f"has {frames} frames for 13 rows, and no stamps" in rig.failure()


@pytest.mark.parametrize("row", [1, 5, 11])
@pytest.mark.parametrize("video", ["without stamps", "repeats the frame", "has the frame once"])
def test_a_repeated_stamp_gets_an_estimated_time(rig, row, video):
    steps = [step - (step == row) for step in range(13)]
    record(rig, sorted(set(steps)) if video == "has the frame once" else steps, stamps=video != "without stamps")
    for name in CAPTURE, RECEIVED:
        rig.change_rows(name, rig.rows(name)[steps])
    clip = rig.clips()["wrist"]
    assert steps_shown(clip) == steps[:12]
    assert clip.meta["repeated_stamps"] == [row]
    np.testing.assert_allclose(clip.fields["time"], 0.067 * np.arange(12), atol=1e-3)
    unknown = np.flatnonzero(np.isnan(clip.fields["cam_to_world"][:, 0, 0])).tolist()
    assert unknown == [row] * (video == "has the frame once")


def test_a_stamp_that_goes_back_fails_the_episode(rig):
    rig.change_rows(CAPTURE, rig.rows(CAPTURE) - 100 * (np.arange(13) == 7))
    assert "must be increasing times, but row 7" in rig.failure()


def test_a_stated_rate_overrules_the_times_of_the_state_too(rig, tmp_path):
    rig.change_rows("observation/timestamp/robot_state/read_start", rig.rows(CAPTURE) + 5)
    (tmp_path / "rig.json").write_text(json.dumps({"cameras": {"left": {"fps": 10}}}))
    reading = reading_of(Settings(calibration=str(tmp_path / "rig.json")))
    left, _, wrist = open_episode("droid", rig.ref(), reading).cameras
    np.testing.assert_allclose(wrist.state_time_s, wrist.time_s + 0.005)
    np.testing.assert_allclose(np.diff(left.time_s), 0.1)
    assert left.state_time_s is None
