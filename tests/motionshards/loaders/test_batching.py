import numpy as np
import torch

from motionshards.loaders import EvalStream, Window, collate
from tests.made_datasets import clips, only, write_dataset


def test_time_tracks_pixels_and_absent_fields_are_padded_and_masked():
    long, short = clips("e", 7)
    long["action"] = {"grip": np.arange(5.0), "mode": np.array(list("abcde"))}
    long["weight"] = 2.5
    del short["depth"]
    short["tracks"], short["rgb"] = short["tracks"][:, :2], short["rgb"][:, :4]
    batch = collate([long, short])
    assert batch["rgb"].shape == (2, 5, 6, 16, 3)
    assert batch["rgb"].dtype == torch.uint8
    assert batch["frame_mask"].tolist() == [[True] * 5, [True] * 3 + [False] * 2]
    assert batch["pair_mask"].sum(1).tolist() == [4, 2]
    assert batch["track_mask"].tolist() == [[True] * 3, [True, True, False]]
    assert batch["pixel_mask"].sum((1, 2)).tolist() == [6 * 16, 4 * 16]
    assert np.array_equal(batch["tracks"][1, :3, :2], short["tracks"])
    assert not batch["tracks_visible"][1, 3:].any()
    assert batch["depth"][1].isnan().all()
    assert batch["scene_flow"][1, 2:].isnan().all()
    assert batch["has"]["depth"].tolist() == batch["has"]["action"]["grip"].tolist() == [True, False]
    assert batch["action"]["grip"].tolist() == [[0, 1, 2, 3, 4], [0] * 5]
    assert batch["action"]["mode"][1] is None
    assert batch["weight"].tolist() == [2.5, 0]
    assert batch["meta"] == [long["meta"], short["meta"]]


def test_a_missing_view_is_masked(tmp_path):
    write_dataset(tmp_path, only([*clips("a", 3), *clips("a", 3, "side"), *clips("b", 3)], "rgb"))
    front, side = collate(list(EvalStream(tmp_path, window=Window(3))))["views"]
    assert front["sample_mask"].tolist() == [True, True]
    assert side["sample_mask"].tolist() == side["frame_mask"].any(1).tolist() == [True, False]
    assert side["rgb"].shape == (2, 3, 6, 16, 3)
