import itertools

import pytest
from torch.utils.data import DataLoader

from motionshards.errors import DatasetError
from motionshards.loaders import EvalStream, collate
from tests.made_datasets import episodes, numbered, write_dataset

SEVEN = [f"e{n}" for n in range(7)]


@pytest.fixture(scope="module")
def seven(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("seven"), numbered(7), per_shard=7, split="val")


@pytest.mark.parametrize("pad", [False, True])
@pytest.mark.parametrize("world_size", [1, 2, 3, 7, 9])
def test_each_sample_comes_once_over_all_ranks(seven, world_size, pad):
    streams = [EvalStream(seven, rank=rank, world_size=world_size, pad=pad) for rank in range(world_size)]
    ranks = list(map(list, streams))
    assert list(map(len, ranks)) == list(map(len, streams))
    assert max(map(len, ranks)) - min(map(len, ranks)) <= (0 if pad else 1)
    assert episodes(each for each in itertools.chain(*ranks) if not each["meta"].get("padding")) == SEVEN


def test_workers_give_the_same_batches_on_every_pass(seven):
    stream = EvalStream(seven, batch_size=3, rank=1, world_size=2, pad=True)
    loader = DataLoader(stream, batch_size=3, num_workers=2, persistent_workers=True, collate_fn=collate)
    for _ in range(2):
        first, last = loader
        assert [meta["episode"] for meta in first["meta"]] == SEVEN[4:]
        assert (first["sample_mask"].tolist(), last["sample_mask"].tolist()) == ([True] * 3, [False])
    assert len(loader) == 2


def test_a_subsample_is_evenly_spaced_and_the_same_for_any_world(seven):
    ranks = [episodes(EvalStream(seven, subsample=3, rank=rank, world_size=2)) for rank in range(2)]
    assert ranks[0] + ranks[1] == episodes(EvalStream(seven, subsample=3)) == ["e0", "e2", "e4"]
    assert episodes(EvalStream(seven, subsample=100)) == SEVEN


def test_a_damaged_sample_is_left_out_or_becomes_padding(tmp_path):
    write_dataset(tmp_path, numbered(4), per_shard=2)
    (tmp_path / "data/rig/train/shard-000000.tar").write_bytes(b"")
    with pytest.raises(DatasetError, match=r"shard-000000\.tar"):
        list(EvalStream(tmp_path))
    stream = EvalStream(tmp_path, skip_damaged=True)
    assert (episodes(stream), stream.skipped) == (["e2", "e3"], 2)
    padded = EvalStream(tmp_path, skip_damaged=True, pad=True)
    assert [each["meta"]["padding"] for each in padded] == [True, True, False, False]
