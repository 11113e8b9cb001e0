import numpy as np
import pytest

from motionshards.drawing.colours import UNKNOWN_RGB, fit_scale


def test_flow_has_the_colour_that_its_legend_shows_in_that_direction():
    flow = np.float32([[[4, 0], [0, 4], [-4, 0], [0, 0]]])
    scale = fit_scale("flow", flow)
    assert scale.high == 4
    np.testing.assert_allclose(scale.paint(flow)[0], scale.key[[32, 63, 32, 32], [63, 32, 0, 32]], atol=10)


@pytest.mark.parametrize(("field", "shape"), [("depth", (3, 4)), ("scene_flow", (3, 4, 3))])
def test_a_field_that_is_unknown_everywhere_is_grey(field, shape):
    values = np.full(shape, np.nan)
    assert (fit_scale(field, values).paint(values) == UNKNOWN_RGB).all()


def test_a_scale_that_is_not_metric_does_not_claim_metres():
    assert fit_scale("depth", np.ones(4), metric=False).unit == "units"
