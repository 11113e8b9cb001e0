import numpy as np
import pytest

from motionshards.geometry.camera import pixel_planes
from motionshards.geometry.depth import DepthImage
from motionshards.geometry.neighbours import follow_neighbours
from motionshards.geometry.scene_flow import Points

X, Y = pixel_planes((80, 60))
STILL, AFTER = Points(X, Y, np.ones_like(X)), DepthImage(np.full_like(X, 1.5))
GREY = np.full((60, 80, 3), 100, np.uint8)
HOLE = np.s_[25:35, 35:45]


def followed(u, next_rgb=GREY):
    end = Points(X + np.float32(u), Y - 1, np.full_like(X, 1.5))
    end.x[HOLE], end.depth_m[HOLE] = 0, np.nan
    return follow_neighbours(end, STILL, AFTER, GREY, next_rgb)


def test_a_hole_moves_as_its_neighbours_do_and_reads_the_depth_there():
    end = followed(3)
    np.testing.assert_allclose(
        [end.x - X, end.y - Y, end.depth_m], np.ones((3, 60, 80)) * [[[3]], [[-1]], [[1.5]]], atol=1e-4
    )


@pytest.mark.parametrize(("u", "next_rgb"), [(4 * (X > 40), GREY), (3, GREY + np.uint8([0, 0, 30]))])
def test_it_stays_unknown_between_two_motions_or_where_its_colour_is_gone(u, next_rgb):
    assert np.isnan(followed(u, next_rgb).depth_m[HOLE]).all()


def test_nothing_is_made_up_without_neighbours():
    end = Points(X, Y, np.full_like(X, np.nan))
    assert np.isnan(follow_neighbours(end, STILL, AFTER, GREY, GREY).depth_m).all()
