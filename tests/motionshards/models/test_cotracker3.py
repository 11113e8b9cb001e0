import copy

import numpy as np
import pytest

from motionshards.errors import UsageError
from motionshards.models.table import check_model, load_model
from motionshards.rendering.tabletop import painted_texture
from motionshards.settings import Settings

torch = pytest.importorskip("torch")
upstream = pytest.importorskip("cotracker.predictor", reason="needs the cotracker extra")

RGB = np.stack([painted_texture(0, 200, (150, 125, 100))[t : t + 90, 3 * t : 3 * t + 160] for t in range(3)])
QUERIES = np.array([[0, 10, 20], [2, 100.5, 60.25], [1, 159, 0], [2, 40, 80], [1, 77, 33]], np.float32)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Random weights, scaled so that points move by pixels and their visibility falls on both sides."""
    torch.manual_seed(0)
    network = upstream.CoTrackerPredictor(checkpoint=None).model
    with torch.no_grad():
        network.updateformer.flow_head.weight *= 3
        network.updateformer.vis_conf_head.weight *= 10
        network.updateformer.vis_conf_head.bias -= 0.14
    path = tmp_path_factory.mktemp("cotracker") / "random.pth"
    torch.save(network.state_dict(), path)
    return str(path)


def track(checkpoint, **settings):
    model = load_model("tracker", Settings(tracker="cotracker", tracker_weights=checkpoint, **settings))
    return model.track(RGB, QUERIES, None)


@pytest.mark.parametrize("passes", [2, 1])
def test_tracks_equal_upstreams_predictor(checkpoint, passes):
    video = torch.tensor(RGB).permute(0, 3, 1, 2)[None].float()
    predictor, outputs = upstream.CoTrackerPredictor(checkpoint), []
    forward = predictor.model.forward
    predictor.model.forward = lambda **inputs: outputs.append(forward(**inputs)) or copy.deepcopy(outputs[-1])
    xy, visible = predictor(video, queries=torch.tensor(QUERIES)[None], backward_tracking=passes == 2)
    tracks = track(checkpoint, tracker_passes=passes)
    assert np.abs(tracks.xy - QUERIES[:, 1:]).max() > 1
    assert len(QUERIES) < tracks.visible.sum() < tracks.visible.size
    np.testing.assert_allclose(tracks.xy, xy[0], atol=0.002, rtol=0)
    np.testing.assert_array_equal(tracks.visible, visible[0])
    chances = [(seen * accurate)[0, :, : len(QUERIES)].numpy() for _, seen, accurate, _ in outputs]
    after = np.arange(3)[:, None] - QUERIES[:, 0]
    expected = np.select([after > 0, after == 0], [chances[0], 1], chances[1][::-1] if passes == 2 else chances[0])
    np.testing.assert_allclose(tracks.confidence, expected, atol=1e-3)


def test_upstreams_online_weights_are_refused(tmp_path):
    torch.save(upstream.build_cotracker(offline=False).state_dict(), tmp_path / "online.pth")
    with pytest.raises(UsageError, match=r"online CoTracker3.*scaled_offline\.pth"):
        check_model("tracker", Settings(tracker="cotracker", tracker_weights=str(tmp_path / "online.pth")))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_half_precision_on_a_gpu_agrees_with_the_cpu(checkpoint):
    np.testing.assert_allclose(track(checkpoint, device="cuda:0").xy, track(checkpoint).xy, atol=0.1)
