import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import Sam2VideoConfig, Sam2VideoModel

from motionshards.errors import UsageError
from motionshards.models.sam2 import Sam2
from motionshards.models.table import describe_model, load_model
from motionshards.models.zoom import Window, holds, window_around
from motionshards.schema.objects import Prompt
from motionshards.settings import Settings


def test_the_published_weights_follow_a_runner_from_one_box_across_calls(shared):
    clip = shared("data/masks/parkour")
    rgb, truth = (
        np.stack([Image.open(path) for path in sorted((clip / part).iterdir())[:9:4]]) for part in ("video", "masks")
    )
    rows, columns = np.nonzero(truth[0])
    prompt = Prompt(5, 0, np.empty((0, 2)), np.array([columns.min(), rows.min(), columns.max(), rows.max()], float))
    model = load_model("segmenter", Settings(segmenter="sam2-tiny"))
    first = model.segment(rgb[:2], [prompt], None)
    ids = np.concatenate([first.ids, model.segment(rgb[2:], [], first.memory).ids])
    overlap = ((ids == 5) & (truth > 0)).sum(axis=(1, 2)) / ((ids > 0) | (truth > 0)).sum(axis=(1, 2))
    assert overlap.min() > 0.8


def small_network():
    """SAM 2's own architecture, untrained, and small enough for many frames."""
    backbone = {"hidden_size": 8, "embed_dim_per_stage": [8, 16, 32, 64], "blocks_per_stage": [1, 1, 1, 1]}
    config = Sam2VideoConfig(
        vision_config={
            "backbone_config": backbone | {"model_type": "sam2_hiera_det_model", "image_size": [128, 128]},
            "backbone_channel_list": [64, 32, 16, 8],
            "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        },
        prompt_encoder_config={"image_size": 128},
        image_size=128,
        memory_attention_rope_feat_sizes=[8, 8],
        memory_attention_num_layers=1,
    )
    torch.manual_seed(0)
    return Sam2VideoModel(config)


def test_memory_stops_growing_and_a_late_prompt_adds_its_object():
    model, rgb = Sam2(Settings(), small_network()), np.random.default_rng(0).integers(0, 256, (20, 32, 48, 3), np.uint8)
    prompts = [Prompt(id, frame, np.array([[9.0, 9.0]])) for id, frame in ((2, 1), (1, 2))]
    early = model.segment(rgb, prompts, None)
    late = model.segment(rgb[:6], [], early.memory)
    assert not early.ids[0].any()
    assert pickle.loads(late.memory)[0].obj_ids == [2, 1]
    assert len(late.memory) < 1.01 * len(early.memory)


def test_a_folder_is_recorded_by_its_weights_and_a_wrong_one_is_refused(tmp_path):
    settings = Settings(segmenter=tmp_path)
    with pytest.raises(UsageError, match=r"model\.safetensors does not exist"):
        describe_model("segmenter", settings)
    network = small_network()
    network.save_pretrained(tmp_path)
    record = describe_model("segmenter", settings)
    assert (record["licence"], len(record["weights_sha256"])) == ("unknown", 64)
    del network.memory_attention
    network.save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="is not a SAM 2 video model"):
        load_model("segmenter", settings)


def test_the_window_leaves_room_stays_on_the_frame_and_opens_for_a_lost_object():
    whole, mask = Window(0, 0, (400, 200)), np.zeros((200, 400), bool)
    assert window_around([mask], whole, 2) == whole
    mask[90:110, 370:390] = True
    window = window_around([mask], whole, 2)
    assert window == Window(200, 0, (200, 200))
    assert window_around([mask], whole, 1) == whole
    assert holds(window, whole, [np.roll(mask, 10, axis=1)])
    assert not holds(window, whole, [np.roll(mask, -170, axis=1)])
