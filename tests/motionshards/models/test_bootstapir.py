import numpy as np
import pytest

from motionshards.errors import UsageError
from motionshards.models.table import check_model, load_model
from motionshards.rendering.tabletop import painted_texture
from motionshards.settings import Settings

torch = pytest.importorskip("torch")
upstream = pytest.importorskip("tapnet.torch.tapir_model", reason="needs the bootstapir extra and tapnet")

RGB = np.stack([painted_texture(0, 200, (150, 125, 100))[t : t + 90, 3 * t : 3 * t + 160] for t in range(6)])
QUERIES = np.array([[0, 10, 20], [2, 100.5, 60.25], [1, 159, 0], [2, 40, 80], [1, 77, 33]], np.float32)


@pytest.fixture(scope="module")
def network():
    """Random weights, scaled so that a query's best match stands out and visibility falls on both sides."""
    torch.manual_seed(0)
    network = upstream.TAPIR(pyramid_level=1).eval().requires_grad_(False)
    network.torch_cost_volume_track_mods["hid2"].weight *= 10
    network.torch_pips_mixer.linear_1.weight *= 0.3
    network.torch_cost_volume_track_mods["occ_out"].bias -= 0.9
    return network


@pytest.fixture(scope="module")
def checkpoint(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("bootstapir") / "random.pt"
    torch.save(network.state_dict(), path)
    return str(path)


def track(checkpoint, rgb, queries, **settings):
    model = load_model("tracker", Settings(tracker="bootstapir", tracker_weights=checkpoint, **settings))
    return model.track(rgb, queries, None)


def upstreams_input(rgb, queries, side):
    """As in its PyTorch demo: square frames from -1 to 1, and raster queries of frame, y, x."""
    images = torch.nn.functional.interpolate(
        torch.tensor(rgb).permute(0, 3, 1, 2).float(), (side, side), mode="bilinear"
    )
    points = (queries[:, [0, 2, 1]] + [0, 0.5, 0.5]) * [1, side / 90, side / 160]
    return images.permute(0, 2, 3, 1)[None] / 255 * 2 - 1, torch.tensor(points).float()[None]


def assert_agree(tracks, queries, frames, side, xy, occlusion, expected_dist):
    """Away from each query's own frame, where a track is put exactly on its query."""
    free = np.array(frames)[:, None] != queries[:, 0]
    xy = xy[0].transpose(0, 1).numpy() * [160 / side, 90 / side] - 0.5
    chance = ((1 - occlusion.sigmoid()) * (1 - expected_dist.sigmoid()))[0].T.numpy()
    np.testing.assert_allclose(tracks.xy[frames][free], xy[free], atol=0.01, rtol=0)
    np.testing.assert_allclose(tracks.confidence[frames][free], chance[free], atol=1e-3)
    np.testing.assert_array_equal(tracks.visible[frames], (chance > 0.5) | ~free)


@pytest.mark.parametrize(("quality", "side", "frames"), [("fast", 256, 3), ("best", 512, 2)])
def test_tracks_equal_upstreams(network, checkpoint, quality, side, frames):
    rgb, queries = RGB[:frames], QUERIES[QUERIES[:, 0] < frames]
    tracks = track(checkpoint, rgb, queries, quality=quality, tracker_group=2)
    found = network(*upstreams_input(rgb, queries, side))
    assert_agree(tracks, queries, range(frames), side, found["tracks"], found["occlusion"], found["expected_dist"])
    assert np.abs(tracks.xy - queries[:, 1:]).max() > 1
    np.testing.assert_array_equal(tracks.xy[queries[:, 0].astype(int), range(len(queries))], queries[:, 1:])
    assert quality == "best" or len(queries) < tracks.visible.sum() < tracks.visible.size


def test_each_window_of_a_long_clip_looks_for_queries_from_any_frame(network, checkpoint, monkeypatch):
    monkeypatch.setattr("motionshards.models.bootstapir._GPU_ENCODER_BATCH", 2)
    queries = np.array([[5, 100.5, 60.25], [0, 10, 20], [3, 40, 80], [0, 77, 33]], np.float32)
    tracks = track(checkpoint, RGB, queries, tracker_window=4, tracker_overlap=2)
    video, points = upstreams_input(RGB, queries, 256)
    grids = network.get_feature_grids(video, False)
    described = network.get_query_features(video, False, points, grids)
    for start, kept in (0, [0, 1, 2]), (2, [3, 4, 5]):
        window = grids._replace(
            **{name: [level[:, start : start + 4] for level in getattr(grids, name)] for name in ("lowres", "hires")}
        )
        found = network.estimate_trajectories(
            (256, 256), False, window, described, points - torch.tensor([start, 0, 0]), 64
        )
        rows = [frame - start for frame in kept]
        assert_agree(
            tracks,
            queries,
            kept,
            256,
            *(found[name][-1][:, :, rows] for name in ("tracks", "occlusion", "expected_dist")),
        )


def test_results_neither_depend_on_nor_change_torchs_random_state(checkpoint):
    model, found = (
        load_model("tracker", Settings(tracker="bootstapir", tracker_weights=checkpoint, tracker_group=3)),
        [],
    )
    for seed in 1, 2:
        state = torch.manual_seed(seed).get_state()
        found.append(model.track(RGB[:2], QUERIES * np.float32([0, 1, 1])).xy.tobytes())
        assert torch.equal(torch.get_rng_state(), state)
    assert found[0] == found[1]
    assert model.track(RGB, QUERIES[:0]).confidence.shape == (6, 0)


def test_the_weights_of_plain_tapir_are_refused(tmp_path):
    torch.save(upstream.TAPIR(pyramid_level=0, extra_convs=False).state_dict(), tmp_path / "tapir.pt")
    with pytest.raises(UsageError, match="give those of BootsTAPIR"):
        check_model("tracker", Settings(tracker="bootstapir", tracker_weights=str(tmp_path / "tapir.pt")))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_half_precision_on_a_gpu_agrees_with_the_cpu(checkpoint):
    """In the median, since with random weights rounding can choose another of two equal matches."""
    on_gpu, on_cpu = (track(checkpoint, RGB, QUERIES, device=device).xy for device in ("cuda:0", "cpu"))
    assert np.median(np.abs(on_gpu - on_cpu)) < 0.2
