import concurrent.futures

import cv2
import numpy as np
import pytest

from benchmarks import stereo_baseline, stereo_scenes
from motionshards.errors import EpisodeError
from motionshards.models import semi_global
from motionshards.models.interfaces import Views
from motionshards.models.stereo import StereoDepth
from motionshards.rendering.tabletop import painted_texture
from motionshards.settings import Settings

both_qualities = pytest.mark.parametrize("quality", ["fast", "best"])
TEXTURE = painted_texture(0, 1400, (128, 128, 128))


def pair(disparity_px, size=(201, 113)):
    """A wall that faces the cameras, at a disparity in quarters of a pixel."""
    crops = (TEXTURE[: 4 * size[1], x : x + 4 * size[0]] for x in (0, round(4 * disparity_px)))
    return [cv2.resize(crop, size, interpolation=cv2.INTER_AREA) for crop in crops]


def disparity(left, right, **settings):
    return 1 / StereoDepth(Settings(**settings)).depth(Views(left[None], np.eye(3), right[None], 1.0))[0]


@both_qualities
@pytest.mark.parametrize("true_px", [1.25, 12, 12.25, 12.5, 12.75, 39])
def test_disparity_is_sub_pixel_and_reaches_the_left_edge_of_the_shared_view(quality, true_px):
    found, edge = disparity(*pair(true_px), quality=quality), int(true_px)
    assert np.nanmedian(np.abs(found - true_px)) < 0.05
    assert np.isfinite(found[:, edge + 4 : edge + 12]).mean() > 0.9
    assert np.isfinite(found[:, : edge - 1]).sum() <= 0.05 * 113 * edge


@both_qualities
def test_the_nearest_depth_sets_the_search_range(quality):
    near = pair(60)
    assert np.isfinite(disparity(*near, quality=quality)).mean() < 0.02
    assert np.nanmedian(disparity(*near, quality=quality, min_depth=1 / 70)) == pytest.approx(60, abs=0.05)


@both_qualities
@pytest.mark.parametrize("depth_m", [0.14, 0.17])
def test_a_wrist_camera_finds_the_fingers_by_default(quality, depth_m):
    """A ZED Mini at the default size, and a pad 2 cm wide before a table at 0.46 m."""
    focal_px, baseline_m = 733 * 398 / 1280, 0.063
    left, right = pair(31, (398, 224))
    shift, pad = round(focal_px * baseline_m / depth_m), TEXTURE[900:1120:4, 900:1028:4]
    left[150:205, 260:292], right[150:205, 260 - shift : 292 - shift] = pad, pad
    views = Views(left[None], np.diag([focal_px, focal_px, 1]), right[None], baseline_m)
    found_m = StereoDepth(Settings(quality=quality)).depth(views)[0, 153:202, 263:289]
    assert np.mean(np.abs(found_m - depth_m) < 0.002) > 0.9


@both_qualities
def test_rows_that_are_slightly_out_of_line_do_not_shift_the_match(quality):
    # Its texture leans, so that a shift down looks like a shift sideways.
    lean = cv2.warpAffine(TEXTURE, np.array([[1, 1.5, -600], [0, 1, 0]]), (900, 500), borderMode=cv2.BORDER_REFLECT)
    crops = lean[1:449, :796], lean[:448, 24:820]
    left, right = (cv2.resize(crop, (398, 224), interpolation=cv2.INTER_AREA) for crop in crops)
    assert np.nanmedian(np.abs(disparity(left, right, quality=quality) - 12)) < 0.2


@both_qualities
def test_a_blank_patch_gets_its_surfaces_depth_but_a_blank_thing_in_front_does_not(quality):
    for shift, expected in (10, 10), (70, np.nan):
        left, right = pair(10, (300, 200))
        left[60:130, 150:220], right[60:130, 150 - shift : 220 - shift] = 230, 230
        np.testing.assert_allclose(disparity(left, right, quality=quality)[85:105, 175:195], expected, atol=0.2)


@both_qualities
def test_what_only_the_left_eye_sees_is_unknown(quality):
    left, right = pair(5)
    card = TEXTURE[900:960, 900:960]
    left[25:85, 100:160], right[25:85, 70:130] = card, card
    found = disparity(left, right, quality=quality)
    assert np.nanmedian(found[30:80, 105:155]) == pytest.approx(30, abs=0.05)
    assert np.isnan(found[30:80, 79:96]).mean() > 0.9


@both_qualities
@pytest.mark.parametrize("noise", [0, 2, 20])
def test_a_blank_wall_has_no_depth(quality, noise):
    left, right = np.random.default_rng(0).normal(128, noise, (2, 120, 200, 3)).astype(np.uint8)
    assert np.isnan(disparity(left, right, quality=quality)).all()


@both_qualities
def test_identical_eyes_have_no_depth(quality):
    assert np.isnan(disparity(*pair(0), quality=quality)).all()


@both_qualities
@pytest.mark.parametrize("size", [(1, 1), (5, 2), (16, 16), (17, 131), (131, 17), (97, 99)])
def test_tiny_and_odd_sizes_give_the_truth_or_nothing(quality, size):
    found = disparity(*pair(2, size), quality=quality, min_depth=0.001)
    assert found.shape == size[::-1]
    assert found.dtype == np.float32
    assert np.mean(np.abs(found - 2) > 0.5) < 0.02
    assert min(size) < 16 or np.isfinite(found).mean() > 0.6


def test_matching_in_strips_leaves_no_seams(monkeypatch):
    left, right = pair(12.5, (150, 200))
    whole = disparity(left, right, quality="best")
    monkeypatch.setattr(semi_global, "_MAX_VOLUME", 1)
    assert np.mean(np.isclose(disparity(left, right, quality="best"), whole, atol=0.05, equal_nan=True)) > 0.99


def test_results_depend_on_neither_earlier_calls_nor_other_threads():
    model = StereoDepth(Settings())
    pairs = pair(9.5), pair(20, (150, 99))
    views = [Views(left[None], np.eye(3), right[None], 1.0) for left, right in pairs]
    alone = [StereoDepth(Settings()).depth(one).tobytes() for one in views]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert [depth_m.tobytes() for depth_m in pool.map(model.depth, views * 3)] == alone * 3


def test_missing_calibration_is_an_error():
    left, right = pair(3)
    with pytest.raises(EpisodeError, match="baseline"):
        StereoDepth(Settings()).depth(Views(left[None], np.eye(3), right[None]))


def test_real_pairs_beat_stock_sgbm(shared):
    shared("data/middlebury_stereo")
    shares = []
    for left, right, truth in stereo_scenes.middlebury():
        found = stereo_baseline.disparity(left, right), disparity(left, right), disparity(left, right, quality="best")
        errors = [np.abs(one - truth)[np.isfinite(truth)] for one in found]
        shares.append([[np.mean(~(error <= 1)), np.mean(error[np.isfinite(error)] > 1)] for error in errors])
    stock, fast, best = np.mean(shares, axis=0)
    assert (fast <= stock * (0.8, 1)).all()
    assert (best <= stock * 0.6).all()
