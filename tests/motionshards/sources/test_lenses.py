import cv2
import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import lift, pixel_grid, project, resize_intrinsics
from motionshards.geometry.depth import resize_depth
from motionshards.geometry.lens import Lens, Undistortion
from motionshards.media.images import resize_image
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.lenses import checked_lens, undistorted

SIZE, K = (160, 120), np.array([[130.0, 0, 82], [0, 128, 57], [0, 0, 1]])
LENSES = [
    Lens("plumb_bob", (-0.28, 0.07, 0.004, -0.003, 0.01)),
    Lens("plumb_bob", (0.2, 0.05, 0, 0)),
    Lens("rational_polynomial", (0.5, -2.6, 0.001, -0.002, 1.5, 0.38, -2.4, 1.4)),
    Lens("equidistant", (-0.02, 0.04, -0.03, 0.005)),
]
POINTS = np.array([[-0.4, -0.27, 1], [0.38, 0.3, 1], [0.05, -0.2, 1]])


def seen(points, lens):
    """Where OpenCV says that the lens shows the points."""
    projection = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    return projection(points.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), K, np.array(lens.coefficients))[0][:, 0]


def filmed(lens, **more):
    """Spots at POINTS, and the depth of the plane z = 2 + x / 2."""
    grid = pixel_grid(SIZE)
    spots = sum(np.exp(-((grid - xy) ** 2).sum(-1) / 12) for xy in seen(POINTS, lens))
    rgb = np.dstack([(20 + 230 * spots).astype(np.uint8)] * 3)
    depth_m = 2 / (1 - lens.undistort(lift(grid, np.ones(SIZE[::-1]), K)[..., :2])[..., 0] / 2)

    def read(request):
        images = resize_image(rgb, request.size), resize_image(rgb, request.label_size)
        yield Frame(*images, depth_m=resize_depth(depth_m, request.label_size))

    return Camera("front", SIZE, np.zeros(1), read, **{"intrinsics": K, **more})


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_frames_depth_and_queries_are_a_pinholes(lens):
    camera = undistorted(filmed(lens, queries=np.column_stack([np.zeros(3), seen(POINTS, lens)])), lens, "rig")
    np.testing.assert_allclose(camera.queries[:, 1:], project(POINTS, camera.intrinsics), atol=1e-4)
    [frame] = camera.read(FrameRequest(np.arange(1), (80, 60), SIZE, depth=True))
    for image in (frame.rgb, frame.label_rgb):
        size = image.shape[1::-1]
        assert image.min() >= 15
        for xy in project(POINTS, resize_intrinsics(camera.intrinsics, SIZE, size)):
            weights = np.maximum(image[..., 0] - 30.0, 0) * (np.linalg.norm(pixel_grid(size) - xy, axis=-1) < 12)
            assert np.linalg.norm(np.tensordot(weights, pixel_grid(size)) / weights.sum() - xy) < 0.2
    points = lift(pixel_grid(SIZE), frame.depth_m, camera.intrinsics)
    np.testing.assert_allclose(points[..., 2], 2 + points[..., 0] / 2, atol=0.01)
    assert camera.meta["distortion"]["model"] == lens.model
    assert camera.meta["distortion"]["intrinsics"] == K.tolist()


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.model)
def test_the_view_is_the_widest_without_an_empty_border(lens):
    view = Undistortion.widest(lens, K, SIZE)
    xy = view.recorded_points(pixel_grid(SIZE))
    assert abs(min(xy.min(), (np.subtract(SIZE, 1) - xy).min())) < 0.01
    np.testing.assert_allclose(view.points(xy), pixel_grid(SIZE), atol=1e-3)


def test_boxes_and_masks_move_as_the_frames_do():
    view = Undistortion.from_meta(undistorted(filmed(LENSES[0]), LENSES[0], "rig").meta)
    mask = np.zeros(SIZE[::-1], np.uint16)
    mask[20:51, 15:101] = 300
    y, x = np.nonzero(view.mask(mask) == 300)
    np.testing.assert_allclose(view.box([15, 20, 100, 50]), [x.min(), y.min(), x.max(), y.max()], atol=1)
    assert view.box([0, 0, 1, 1]) is None
    assert Undistortion.from_meta({}) is None


def test_lenses_as_drivers_describe_them():
    assert checked_lens("", [], "rig") is checked_lens("plumb_bob", np.zeros(5), "rig") is None
    assert checked_lens("Fisheye", [0] * 5, "rig") == Lens("equidistant", (0, 0, 0, 0))
    assert checked_lens("plumb_bob", LENSES[2].coefficients, "rig") == LENSES[2]
    with pytest.raises(EpisodeError, match="rig has the distortion model 'omni'"):
        checked_lens("omni", [0.1], "rig")
    with pytest.raises(EpisodeError, match="equidistant takes 4 finite coefficients"):
        checked_lens("equidistant", [0.1] * 5, "rig")


@pytest.mark.parametrize(
    ("lens", "more", "cause"),
    [
        (LENSES[0], {"queries": np.array([[0, 1, 1.0]])}, r"query at \(1, 1\) in frame 0 lies on the rim"),
        (LENSES[0], {"intrinsics": None}, "no intrinsics"),
        (LENSES[0], {"baseline_m": 0.1}, "must be rectified"),
        (Lens("plumb_bob", (-50, 0, 0, 0)), {}, "folds the picture"),
    ],
)
def test_what_cannot_be_undistorted_is_explained(lens, more, cause):
    with pytest.raises(EpisodeError, match=cause):
        undistorted(filmed(LENSES[0], **more), lens, "rig")


@pytest.mark.parametrize("count", [12, 14])
def test_thin_prisms_and_tilted_sensors_distort_as_in_opencv(count):
    coefficients = np.array([2.1, 0.6, 2e-3, -1e-3, 0.01, 2.4, 1.2, 0.1, 3e-3, -2e-3, 1e-3, 4e-3, 0.04, -0.06][:count])
    rays = np.random.default_rng(0).uniform(-0.7, 0.7, (50, 2))
    expected = cv2.projectPoints(
        np.column_stack([rays, np.ones(50)]), np.zeros(3), np.zeros(3), np.eye(3), coefficients
    )
    np.testing.assert_allclose(checked_lens("plumb_bob", coefficients, "lens").distort(rays), expected[0][:, 0])
