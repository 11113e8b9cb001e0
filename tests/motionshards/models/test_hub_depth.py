import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import DepthProImageProcessor, pipeline

from benchmarks.depth_checkpoints import write_depth_anything
from motionshards import open_dataset
from motionshards.errors import UsageError
from motionshards.models.hub_depth_files import published_output
from motionshards.models.interfaces import Views
from motionshards.models.table import check_model, find_entry, load_model
from motionshards.settings import Settings
from tests.support import build, panning_frames, panning_video


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_depth_anything(tmp_path_factory.mktemp("model"), tiny=True, metric=True)


def test_the_depth_is_that_of_the_stock_pipeline(folder):
    rgb = np.stack(panning_frames(2))
    found = load_model("depth", Settings(depth=str(folder))).depth(Views(rgb, None))
    stock = pipeline("depth-estimation", str(folder), device="cpu", dtype=torch.float32)
    expected = stock(Image.fromarray(rgb[1]))["predicted_depth"].numpy()
    np.testing.assert_allclose(found[1], expected, atol=0.01 * expected.std())


def test_a_build_takes_a_folder_by_a_relative_path(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder.parent)
    video = panning_video(tmp_path / "a.mp4")
    assert build(video, "--output", tmp_path / "out", "--depth", folder.name, "--store", "depth") == 0
    sample = open_dataset(tmp_path / "out")[0]
    assert np.isfinite(sample["depth"]).all()
    assert sample["meta"]["depth_source"] == str(folder)


@pytest.mark.parametrize(
    ("config", "output"),
    [
        ({"model_type": "depth_anything"}, "relative_inverse"),
        ({"model_type": "depth_anything", "depth_estimation_type": "metric"}, "metric"),
        ({"model_type": "dpt"}, "relative_inverse"),
        ({"model_type": "dpt", "backbone_config": {"model_type": "beit"}}, "relative_inverse"),
        ({"model_type": "dpt", "backbone_config": {"model_type": "dinov2"}}, "metric"),
        ({"model_type": "zoedepth"}, "metric"),
    ],
)
def test_the_output_follows_from_the_kind_of_model(config, output, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert published_output(str(tmp_path)) == output


def test_an_unknown_kind_is_not_taken_for_metres(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "chmv2"}')
    with pytest.raises(UsageError, match="--depth-output"):
        published_output(str(tmp_path))


def test_missing_weights_are_refused(folder, tmp_path):
    with pytest.raises(UsageError, match=r"model\.safetensors"):
        check_model("depth", Settings(depth=str(tmp_path)))
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    kept = {name: value for name, value in load_file(folder / "model.safetensors").items() if "head." not in name}
    save_file(kept, tmp_path / "model.safetensors")
    with pytest.raises(UsageError, match="lacks weights such as head"):
        check_model("depth", Settings(depth=str(tmp_path)))


def test_weights_that_inference_never_reads_may_be_missing(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    weights = load_file(folder / "model.safetensors")
    kept = {name: value for name, value in weights.items() if "fusion_stage.layers.0.residual_layer1" not in name}
    assert len(kept) < len(weights)
    save_file(kept, tmp_path / "model.safetensors")
    views = Views(np.stack(panning_frames(1)), None)
    whole, partial = (load_model("depth", Settings(depth=str(each))).depth(views) for each in (folder, tmp_path))
    np.testing.assert_array_equal(partial, whole)


def test_depth_pro_uses_a_known_focal_length_in_place_of_its_guess(folder):
    model, rgb = load_model("depth", Settings(depth=str(folder))), np.stack(panning_frames(1))
    # At a focal length equal to the width, this output means 2 m. The guess of 90° is half that length.
    output = SimpleNamespace(predicted_depth=torch.full((1, 8, 8), 0.5), field_of_view=torch.tensor([90.0]))
    model._network, model._processor = lambda **inputs: output, DepthProImageProcessor(size={"height": 8, "width": 8})
    intrinsics = np.diag([rgb.shape[2], rgb.shape[2], 1.0])
    np.testing.assert_allclose(model.depth(Views(rgb, None)), 1, rtol=1e-5)
    np.testing.assert_allclose(model.depth(Views(rgb, intrinsics)), 2, rtol=1e-5)


def test_only_the_default_model_s_licence_is_vouched_for():
    assert find_entry("depth", "depth-anything").commercial_use is True
    assert find_entry("depth", "depth-anything/Depth-Anything-V2-Large-hf").commercial_use is None


@pytest.mark.parametrize("name", ["depth-anythin", "gs://bucket/model", "a/b/c"])
def test_other_names_are_refused(name):
    with pytest.raises(UsageError, match="depth"):
        Settings(depth=name)
