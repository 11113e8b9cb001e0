import dataclasses

import numpy as np
import pytest

from benchmarks import baseline, flow_accuracy
from motionshards.errors import EpisodeError
from motionshards.models.table import load_model
from motionshards.settings import Settings

torch = pytest.importorskip("torch")
optical_flow = pytest.importorskip("torchvision.models.optical_flow")

from safetensors.torch import load_file  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from motionshards.models.raft import pairs_within  # noqa: E402


@pytest.fixture(scope="module")
def settings(shared):
    return Settings(flow="raft-small", flow_weights=str(shared("models/raft_small.safetensors")))


@pytest.fixture(scope="module")
def model(settings):
    return load_model("flow", settings)


@pytest.fixture(scope="module")
def rgb(shared):
    return baseline.read_video(shared("data/droid/videos/wrist.mp4"), 128)[20:32:3, :, 40:176]


@pytest.fixture(scope="module")
def flow(model, rgb):
    return model.flow(rgb)


def directly(network, first, second):
    pair = (torch.tensor(frames).permute(0, 3, 1, 2) for frames in (first, second))
    with torch.no_grad():
        flows = network.eval()(*optical_flow.Raft_Small_Weights.DEFAULT.transforms()(*pair))
    return flows[-1].permute(0, 2, 3, 1).numpy()


def test_small_agrees_with_torchvision_both_ways(settings, rgb, flow):
    network = optical_flow.raft_small()
    network.load_state_dict(load_file(settings.flow_weights))
    assert np.abs(flow.forward).max() > 1
    np.testing.assert_allclose(flow.forward, directly(network, rgb[:-1], rgb[1:]), atol=0.01)
    np.testing.assert_allclose(flow.backward, directly(network, rgb[1:], rgb[:-1]), atol=0.01)


def test_large_agrees_with_torchvision_on_random_weights_in_fewer_flops(rgb, tmp_path):
    torch.manual_seed(0)
    network, pair = optical_flow.raft_large().requires_grad_(False), rgb[:2]
    torch.save(network.state_dict(), tmp_path / "large.pth")
    model = load_model("flow", Settings(flow="raft", flow_weights=str(tmp_path / "large.pth")))
    with FlopCounterMode(display=False) as ours:
        flow = model.flow(pair)
    with FlopCounterMode(display=False) as pairwise:
        expected = directly(network, pair, pair[::-1].copy())
    np.testing.assert_allclose(np.concatenate([flow.forward, flow.backward]), expected, atol=0.01)
    assert ours.get_total_flops() < 0.85 * pairwise.get_total_flops()


def test_batches_give_the_same_flow(model, rgb, flow):
    batched = model.flow_in_batches(rgb, 2)
    np.testing.assert_allclose(batched.forward, flow.forward, atol=0.01)
    np.testing.assert_allclose(batched.backward, flow.backward, atol=0.01)


def test_out_of_memory_halves_the_batch(model, rgb, flow, monkeypatch):
    batches, encoder = [], model._network.feature_encoder.forward

    def with_room_for_one(images):
        batches.append(len(images))
        if len(images) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return encoder(images)

    monkeypatch.setattr(model, "_flow_memory_gb", 2)
    monkeypatch.setattr(model._network.feature_encoder, "forward", with_room_for_one)
    np.testing.assert_array_equal(model.flow(rgb).forward, flow.forward)
    assert [size for size in batches if size > 1] == [3, 2]


def test_a_batch_shrinks_as_frames_grow_but_never_to_nothing():
    assert pairs_within(2e9, 224, 398) > pairs_within(2e9, 480, 854) > pairs_within(2e9, 1080, 1920) == 1


def test_small_frames_of_odd_size_are_padded_and_cropped_back(model, shared):
    shared("data/middlebury_flow")
    rgb, *_ = next(flow_accuracy.middlebury())
    flow = model.flow(np.stack([rgb[0, 100:161, 200:299], rgb[0, 98:159, 197:296]]))
    assert flow.forward.shape == flow.backward.shape == (1, 61, 99, 2)
    np.testing.assert_allclose(np.median(flow.forward, axis=(0, 1, 2)), (3, 2), atol=0.3)
    np.testing.assert_allclose(np.median(flow.backward, axis=(0, 1, 2)), (-3, -2), atol=0.3)


@pytest.mark.parametrize(
    ("name", "folder", "limit_px"), [("middlebury", "middlebury_flow", 0.5), ("kitti", "kitti", 2)]
)
def test_error_against_ground_truth(model, shared, name, folder, limit_px):
    shared(f"data/{folder}")
    cases = list(getattr(flow_accuracy, name)())
    assert flow_accuracy.end_point_error(lambda rgb: model.flow(rgb).forward, cases) < limit_px


def test_values_that_are_not_finite_fail_the_episode(settings, rgb, tmp_path):
    weights = load_file(settings.flow_weights)
    weights["update_block.flow_head.conv2.bias"] += 3e38
    torch.save(weights, tmp_path / "overflows.pth")
    model = load_model("flow", dataclasses.replace(settings, flow_weights=str(tmp_path / "overflows.pth")))
    with pytest.raises(EpisodeError, match="not finite"):
        model.flow(rgb[:2])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize(("precision", "limit_px"), [("float32", 0.02), ("float16", 0.05)])
def test_a_gpu_agrees_with_the_cpu(settings, rgb, flow, precision, limit_px):
    on_gpu = load_model("flow", dataclasses.replace(settings, device="cuda:0", precision=precision)).flow(rgb)
    assert np.linalg.norm(on_gpu.forward - flow.forward, axis=-1).mean() < limit_px
