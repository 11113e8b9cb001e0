import numpy as np
import pytest

from motionshards.dataset.episodes import open_episodes
from motionshards.drawing.colours import BONE, OBJECT_COLOURS, ROLES
from motionshards.drawing.painting import paint, trails
from motionshards.drawing.playback import Playback
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset


def playback_of(tmp_path, samples):
    [episode] = open_episodes(write_dataset(tmp_path, samples))
    return Playback(episode)


def test_tracks_have_their_roles_colours_and_masks_their_objects(tmp_path):
    playback = playback_of(tmp_path, robot_clips("e", 9))
    # A pixel is 80 wide. At frame 6 the tracks are at x = 0, 6 and 12, and the picture is 120 all over.
    picture = paint(playback, playback.place(playback.cameras[0], 6), ["tracks", "masks"], (1280, 480))
    assert [tuple(picture[120, 80 * x + 40]) for x in (0, 6, 12)] == [colour for _, colour in ROLES[:3]]
    assert picture[10, 10] == pytest.approx(0.45 * 120 + 0.55 * OBJECT_COLOURS[1], abs=1)
    assert (picture[300:] == 120).all()


def test_a_recording_whose_rate_is_unknown_plays_frame_by_frame(tmp_path):
    playback = playback_of(tmp_path, [*robot_clips("e", 9, "a", fps=np.nan), *robot_clips("e", 7, "b", fps=np.nan)])
    assert list(playback.frames.values()) == [list(range(9)), [0, 1, 2, 3, 4, 5, 6, 6, 6]]
    assert not playback.knows_rate
    assert (np.diff(playback.times) > 0).all()


def test_a_trail_ends_where_its_track_was_last_hidden():
    positions, known = np.arange(4.0).reshape(4, 1, 1), np.array([[True], [False], [True], [True]])
    assert trails(positions, known, 3).ravel().tolist() == [3, 2, 2, 2]


def test_a_calibrated_robots_skeleton_is_drawn_where_the_camera_sees_it(tmp_path):
    [clip] = robot_clips("e", 3)
    clip |= {"keypoints": np.zeros((3, 1, 2)), "keypoints_visible": np.zeros((3, 1), bool)}
    clip["skeleton"] = np.tile(np.float32([[[6, 8, 2], [22, 8, 2]], [[6, 2, -1], [9, 2, 1]]]), (3, 1, 1, 1))
    playback = playback_of(tmp_path, [clip])
    picture = paint(playback, playback.place(playback.cameras[0], 2), ["keypoints"], (1280, 480))
    y, x = np.nonzero((picture == BONE).all(axis=-1))
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((200, 840, 360, 360), abs=3)
