import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.clip import Clip, EpisodeTag
from motionshards.geometry.camera import rigid, transform
from motionshards.labels.object_motion import add_object_motion

FRAMES = 20
SHARE = np.linspace(0, 1, FRAMES)[:, None]
MOTION = rigid(Rotation.from_rotvec(SHARE * (0.3, 1.2, -0.4)).as_matrix(), SHARE * (0.2, -0.1, 0.05))


def box(seed=0):
    return np.random.default_rng(seed).uniform(-0.05, 0.05, (40, 3)) + np.array([0.1, 0, 0.8])


def labelled(*objects):
    """The motion and the residuals of objects whose (T,N,3) tracks are given, with a millimetre of noise."""
    points = np.concatenate(objects, axis=1)
    points = points + np.random.default_rng(1).normal(0, 0.001, points.shape)
    ids = np.concatenate([np.full(each.shape[1], id) for id, each in enumerate(objects, 2)])
    rgb, meta = np.zeros((FRAMES, 2, 2, 3), np.uint8), {"moved_objects": list(range(2, 2 + len(objects)))}
    clip = Clip(EpisodeTag("e"), "k", "c", meta, {"tracks_3d": points, "tracks_object": ids}, rgb, rgb)
    clip = add_object_motion(clip, None, None)
    return clip.fields["object_motion"], clip.meta["object_residuals_mm"]


def test_each_object_gets_its_own_motion_though_tracks_come_go_and_stray():
    turning = transform(MOTION, box())
    turning[10:, :12] = np.nan
    turning[:8, 12:24] = np.nan
    turning[6:, 36:] = turning[5, 36:]
    motion, residuals_mm = labelled(turning, np.tile(box(2), (FRAMES, 1, 1)))
    assert np.abs(transform(motion[:, 0], box()) - transform(MOTION, box())).max() < 0.004
    assert np.abs(transform(motion[:, 1], box(2)) - box(2)).max() < 0.003
    assert max(residuals_mm) < 4


def test_a_thing_that_folds_has_a_residual_and_no_motion():
    sheet = box() * (2, 2, 0)
    folding = np.tile(sheet, (FRAMES, 1, 1))
    flap, hinge = sheet[:, 0] > 0.2, np.array([0.2, 0, 0])
    folding[:, flap] = (sheet[flap] - hinge) @ Rotation.from_rotvec(SHARE * (0, 2.5, 0)).as_matrix() + hinge
    motion, [residual_mm] = labelled(folding)
    assert np.isnan(motion).all()
    assert residual_mm > 20


@pytest.mark.parametrize("points", [box()[:5], box() * (1, 0, 0), box()[:0]], ids=["few", "on a line", "none"])
def test_points_that_do_not_settle_a_turn_give_no_motion(points):
    assert np.isnan(labelled(transform(MOTION, points))[0]).all()


def test_only_the_frames_that_hide_the_object_are_unknown():
    points = transform(MOTION, box())
    points[7:9] = np.nan
    motion, _ = labelled(points)
    assert np.flatnonzero(np.isnan(motion).any(axis=(1, 2, 3))).tolist() == [7, 8]
