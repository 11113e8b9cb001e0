import itertools
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from benchmarks import flow_accuracy
from motionshards.geometry.flow import flow_valid
from motionshards.models.dis import DisFlow
from motionshards.models.small_objects import refine_small_objects
from motionshards.rendering.tabletop import painted_texture, tabletop
from motionshards.settings import Settings

WALL, CARD = painted_texture(0, 400, (150, 125, 100)), painted_texture(1, 48, (90, 120, 190))


@pytest.fixture(params=["fast", "best"])
def model(request):
    return DisFlow(Settings(quality=request.param))


def panning(step, frames=2, size=(160, 120)):
    moves = [np.array([[1, 0, step[0] * t - 100], [0, 1, step[1] * t - 100]], float) for t in range(frames)]
    return np.stack([cv2.warpAffine(WALL, move, size) for move in moves])


@pytest.mark.parametrize("step", [(0, 0), (1.5, -0.75), (-14, 6)])
def test_a_pan_is_found_both_ways(model, step):
    flow = model.flow(panning(step))
    assert np.abs(flow.forward[0, 20:-20, 20:-20] - step).mean() < 0.1
    assert np.abs(flow.backward[0, 20:-20, 20:-20] + step).mean() < 0.1


def test_each_direction_is_on_its_own_frame_and_most_covered_pixels_are_not_valid(model):
    rgb = panning((0, 0))
    rgb[0, 36:84, 50:98] = rgb[1, 36:84, 56:104] = CARD
    flow = model.flow(rgb)
    assert np.median(flow.forward[0, 44:76, 52:56, 0]) == pytest.approx(6, abs=0.5)
    assert np.median(flow.backward[0, 44:76, 98:102, 0]) == pytest.approx(-6, abs=0.5)
    valid = flow_valid(flow.forward[0], flow.backward[0])
    assert valid[40:80, 98:104].mean() < 0.5
    assert valid[40:80, 56:92].mean() > 0.95


@pytest.mark.parametrize("size", [(16, 16), (17, 31), (300, 16), (16, 301), (5, 3)])
def test_small_and_odd_sizes(model, size):
    rgb = panning((1, 0), 3, size)
    flow, black = model.flow(rgb), model.flow(0 * rgb)
    assert flow.forward.shape == flow.backward.shape == (2, size[1], size[0], 2)
    assert np.isfinite([flow.forward, flow.backward]).all()
    assert not np.any([black.forward, black.backward])


def test_a_pair_depends_on_nothing_else(model):
    rgb = panning((4, 1), 6, (97, 65))[[0, 1, 4, 5]]
    whole = model.flow(rgb)
    with ThreadPoolExecutor(2) as pool:
        _, *pairs = pool.map(model.flow, [panning((1, 1), size=(16, 40)), rgb[:2], rgb[1:3], rgb[2:]])
    np.testing.assert_array_equal([pair.forward[0] for pair in pairs], whole.forward)
    np.testing.assert_array_equal([pair.backward[0] for pair in pairs], whole.backward)


def test_real_pairs_meet_the_accuracy_targets(shared):
    shared("data/middlebury_flow")
    cases = list(flow_accuracy.middlebury())
    base, fast, best = (flow_accuracy.end_point_error(method, cases) for method in flow_accuracy.METHODS.values())
    assert fast <= base
    assert best <= 0.75 * base


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_a_small_object_before_a_still_camera_keeps_its_motion(quality):
    view, size = tabletop()["left"], (398, 224)
    rgb = np.stack([cv2.resize(view.rgb(t), size, interpolation=cv2.INTER_AREA) for t in (7, 8)])
    truth, seen = view.resized(size).flow(7, 8)
    moving = np.linalg.norm(truth, axis=-1) > 0.5
    flow = DisFlow(Settings(quality=quality)).flow(rgb)
    errors = np.linalg.norm(flow.forward[0] - truth, axis=-1)
    assert np.median(errors[seen & moving]) < 0.2
    assert errors[seen & ~moving].mean() < 0.02
    assert flow_valid(flow.forward[0], flow.backward[0])[seen & moving].mean() > 0.7


def test_small_objects_and_their_surroundings_beat_the_baseline(shared):
    shared("data/middlebury_flow")
    for around, share in (False, 0.6), (True, 0.85):
        cases = list(itertools.islice(flow_accuracy.small_objects(around), 6))
        base, fast = (
            flow_accuracy.end_point_error(flow_accuracy.METHODS[name], cases) for name in ("baseline", "fast")
        )
        assert fast < share * base


@pytest.mark.parametrize("size", [(4, 4), (5, 9), (37, 22), (64, 48)])
def test_an_object_in_the_last_corner_of_a_still_image_of_any_size(size):
    rng = np.random.default_rng(0)
    first = cv2.GaussianBlur(rng.integers(0, 256, size[::-1], np.uint8), (0, 0), 1)
    second, (width, height) = first.copy(), (side // 3 for side in size)
    second[-height:, -width:] = first[-height:, -width - 1 : -1]
    flow = np.zeros((*first.shape, 2), np.float32)
    refine_small_objects(first, second, flow)
    assert np.isfinite(flow).all()
    assert not flow[:height, :width].any()
    if height > 6:
        np.testing.assert_allclose(np.median(flow[-height:, -width:], axis=(0, 1)), (1, 0), atol=0.15)


def test_a_patch_of_light_on_a_still_surface_is_no_motion():
    first = cv2.cvtColor(panning((0, 0), 1, (160, 120))[0], cv2.COLOR_RGB2GRAY)
    light = cv2.GaussianBlur(cv2.circle(np.zeros(first.shape), (80, 60), 20, 25, -1), (0, 0), 6)
    flow = np.zeros((*first.shape, 2), np.float32)
    refine_small_objects(first, np.clip(first + light, 0, 255).astype(np.uint8), flow)
    assert np.abs(flow).max() < 0.1


def test_a_faint_object_whose_look_changes_gets_no_still_holes():
    rgb = panning((0, 0), 2, (156, 96))
    looks = [cv2.GaussianBlur(painted_texture(seed, 40, (200, 70, 60)), (0, 0), 3) for seed in (1, 2)]
    for t, frame in enumerate(rgb):
        frame[28:68, 50 + 4 * t : 90 + 4 * t] = cv2.addWeighted(looks[0], 1 - 0.1 * t, looks[1], 0.1 * t, 0)
    flow = np.zeros((96, 156, 2), np.float32)
    flow[28:68, 50:90, 0] = 4
    refine_small_objects(*(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb), flow)
    assert (flow[31:65, 53:87, 0] > 2).mean() > 0.99
