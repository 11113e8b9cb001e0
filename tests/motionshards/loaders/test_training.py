import collections
import copy
import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import motionshards
from motionshards import storage
from motionshards.errors import DatasetError, UsageError
from motionshards.loaders import EvalStream, TrainStream, Window, collate
from motionshards.loaders import stream as stream_module
from tests.made_datasets import clips, episodes, list_shards_again, numbered, only, write_dataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital'")


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    """21 samples `a…` and 3 samples `b…` for training, and 2 for validation."""
    folder = write_dataset(tmp_path_factory.mktemp("mix"), numbered(21, "a"), component="big")
    write_dataset(folder, numbered(2, "v"), component="big", split="val")
    return write_dataset(folder, numbered(3, "b"), component="small")


@pytest.fixture
def reads(monkeypatch):
    """The URI of every read."""
    log, read = [], storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda uri, **span: log.append(uri) or read(uri, **span))
    return log


def in_turn(sequences):
    return [each for turn in itertools.zip_longest(*sequences) for each in turn if each is not None]


def batches(loader):
    return [[meta["episode"] for meta in batch["meta"]] for batch in loader]


def test_a_pass_holds_each_sample_once_in_an_order_of_its_seed_and_epoch(mix):
    stream = TrainStream(mix, epoch_samples=48)
    first = episodes(stream)
    assert len(stream) == 48
    assert sorted(first[:24]) == sorted(first[24:]) == sorted(episodes(motionshards.open_dataset(mix, "train")))
    assert first[:24] != first[24:]
    assert episodes(stream) == first != episodes(TrainStream(mix, epoch_samples=48, seed=1))
    stream.set_epoch(1)
    assert episodes(stream) != first


@pytest.mark.parametrize(("world_size", "workers", "batch_size"), [(1, 1, 1), (2, 3, 2), (3, 2, 5), (4, 4, 1)])
@pytest.mark.parametrize("window", [None, Window(2, by="episode")])
def test_restoring_at_every_step_gives_the_remainder(mix, monkeypatch, world_size, workers, batch_size, window):
    options = {"weights": {"big": 2, "small": 1}, "seed": 3, "fields": [], "window": window}
    whole = [sample["meta"]["key"] for sample in TrainStream(mix, epoch_samples=12, **options)]
    options |= {"epoch_samples": 12 // world_size, "world_size": world_size, "batch_size": batch_size}

    def worker_batches(stream, worker):
        monkeypatch.setattr(stream_module, "worker_and_count", lambda: (worker, workers))
        keys = [sample["meta"]["key"] for sample in stream]
        return [keys[first : first + batch_size] for first in range(0, len(keys), batch_size)]

    for start in range(13):
        streams = [TrainStream(mix, start=start, rank=rank, **options) for rank in range(world_size)]
        ranks = [
            list(itertools.chain(*in_turn([worker_batches(stream, worker) for worker in range(workers)])))
            for stream in streams
        ]
        assert list(map(len, ranks)) == list(map(len, streams))
        assert set(map(len, ranks)) == {math.ceil((12 - start) / world_size)}
        assert in_turn(ranks)[: 12 - start] == whole[start:]


@pytest.mark.parametrize(("workers", "context"), [(0, None), (3, "fork"), (1, "spawn")])
def test_workers_keep_the_order_and_follow_set_epoch(mix, workers, context):
    stream = copy.deepcopy(TrainStream(mix, epoch_samples=11, batch_size=2, start=4))
    plain = TrainStream(mix, epoch_samples=11)
    loader = DataLoader(
        stream,
        batch_size=2,
        collate_fn=collate,
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context=context,
    )
    for epoch, start in [(3, 4), (4, 0)]:
        stream.set_epoch(epoch)
        plain.set_epoch(epoch)
        found = batches(loader)
        assert len(found) == len(loader)
        assert list(itertools.chain(*found)) == episodes(plain)[start:]


def test_start_is_spent_by_an_epoch_that_was_never_set(mix):
    stream = TrainStream(mix, epoch_samples=6, start=4)
    assert len(list(stream)) == 2
    stream.set_epoch(1)
    assert len(list(stream)) == len(stream) == 6


@pytest.mark.parametrize("workers", [0, 2])
def test_a_look_at_one_sample_before_set_epoch_does_not_spend_start(mix, workers, caplog):
    caplog.set_level("WARNING")
    stream, plain = TrainStream(mix, epoch_samples=20, start=4), TrainStream(mix, epoch_samples=20)
    next(iter(DataLoader(stream, batch_size=None, num_workers=workers)))
    for epoch, start in [(3, 4), (4, 0)]:
        stream.set_epoch(epoch)
        plain.set_epoch(epoch)
        assert episodes(stream) == episodes(plain)[start:]
    assert "epoch 3 starts at 4" in caplog.text


def test_workers_that_prefetch_the_whole_rest_of_an_epoch_do_not_spend_start(mix):
    stream, plain = TrainStream(mix, epoch_samples=20, start=19), TrainStream(mix, epoch_samples=20)
    next(iter(DataLoader(stream, batch_size=None, num_workers=1)))
    with pytest.raises(UsageError, match="start=19 may be meant for epoch 0 or for epoch 1"):
        stream.set_epoch(1)
    for epoch, start in [(3, 19), (4, 0)]:
        stream.set_epoch(epoch)
        plain.set_epoch(epoch)
        assert episodes(stream) == episodes(plain)[start:]


def test_a_second_pass_without_set_epoch_is_warned_of(mix, caplog):
    stream = TrainStream(mix, epoch_samples=3)
    next(iter(stream))
    list(stream)
    assert not caplog.messages
    list(stream)
    assert "same order as the last" in caplog.text


def test_timesteps_may_be_numpy_integers(mix):
    assert len(EvalStream(mix, timesteps=np.int64(3))) == len(EvalStream(mix, timesteps=np.array([3, 4]))) == 26


def test_a_named_dataset_or_component_that_gives_nothing_is_reported(mix, tmp_path, caplog):
    caplog.set_level("WARNING")
    EvalStream(mix, split="val")
    assert not caplog.messages
    other = write_dataset(tmp_path, numbered(2, "c"), component="big")
    assert episodes(EvalStream([mix, other], split="val", components=["big", "small"])) == ["v0", "v1"]
    assert caplog.messages == [
        f"{name} was named, but gives this stream nothing in the split 'val'" for name in (other, "small")
    ]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_restores_at_every_step(mix, workers):
    def new_loader(batch_size=2):
        stream = TrainStream(mix, epoch_samples=7, batch_size=batch_size, rank=1, world_size=2, fields=[])
        return StatefulDataLoader(stream, batch_size=batch_size, num_workers=workers, collate_fn=collate)

    loader = new_loader()
    loader.dataset.set_epoch(2)
    whole, states = zip(*((batches([batch])[0], loader.state_dict()) for batch in loader), strict=True)
    for step, state in enumerate(states, 1):
        loader = new_loader()
        loader.load_state_dict(state)
        assert batches(loader) == list(whole[step:])
    if not workers:
        loader = new_loader(batch_size=3)
        loader.load_state_dict(states[0])
        with pytest.raises(UsageError, match=r"batch_size=2.*start="):
            iter(loader)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_resumed_epoch_keeps_its_order_though_the_dataset_has_grown(tmp_path, workers):
    def new_loader(**resuming):
        stream = TrainStream(tmp_path, epoch_samples=12, fields=[], **resuming)
        return StatefulDataLoader(stream, batch_size=None, num_workers=workers)

    write_dataset(tmp_path, numbered(9))
    loader = new_loader()
    samples = iter(loader)
    list(itertools.islice(samples, 5))
    state, shards = loader.state_dict(), json.loads(json.dumps(loader.dataset.shards))
    rest = episodes(samples)
    write_dataset(tmp_path, numbered(5, "later"))
    write_dataset(tmp_path, numbered(5, "another"), component="a")

    loader = new_loader()
    loader.load_state_dict(state)
    assert episodes(loader) == rest
    stream = new_loader(start=5, shards=shards).dataset
    stream.set_epoch(0)
    assert (episodes(stream), stream.shards) == (rest, shards)
    stream.set_epoch(1)
    assert stream.shards != shards
    assert any(episode.startswith("later") for episode in episodes(stream))
    with pytest.raises(UsageError, match="no longer all in"):
        TrainStream(write_dataset(tmp_path / "edited", numbered(9)[1:]), epoch_samples=12, start=5, shards=shards)


def test_weights_set_the_shares_on_every_rank_and_small_parts_repeat_evenly(mix, tmp_path):
    def drawn(datasets, count=120, **options):
        return episodes(TrainStream(datasets, epoch_samples=count, fields=[], **options))

    counts = collections.Counter(drawn(mix, weights={"big": 1, "small": 3}))
    assert [counts[f"b{n}"] for n in range(3)] == [30, 30, 30]
    on_one_rank = drawn(mix, weights={"big": 1, "small": 1}, rank=1, world_size=2)
    assert 40 < sum(name[0] == "b" for name in on_one_rank) < 80
    other = write_dataset(tmp_path, numbered(2, "c"), component="big")
    for weights, expected in [
        ([4, 1], {"a": 91, "b": 13, "c": 26}),
        ({str(mix): 0, str(other): 1}, {"c": 130}),
        ({"big": 23, "small": 42}, {"a": 42, "b": 84, "c": 4}),
    ]:
        assert collections.Counter(name[0] for name in drawn([mix, other], 130, weights=weights)) == expected
    assert set(drawn([mix, other], components=["small"])) == {"b0", "b1", "b2"}


def test_a_late_start_in_a_huge_dataset_reads_one_manifest_and_one_sample(tmp_path, reads):
    list_shards_again(write_dataset(tmp_path, numbered(50), per_shard=50), 4000)
    reads.clear()
    next(iter(TrainStream(tmp_path, epoch_samples=10**12, start=10**11)))
    assert [uri.rsplit("/", 1)[1] for uri in reads] == ["dataset.json", "shard-000000.json", "shard-000000.tar"]


def test_a_pass_reads_each_manifest_once(tmp_path, reads):
    write_dataset(tmp_path, numbered(120), per_shard=3)
    reads.clear()
    assert len(set(episodes(TrainStream(tmp_path, epoch_samples=120)))) == 120
    assert sum("manifests" in uri for uri in reads) == 40


def test_ranks_come_from_the_environment_and_a_model_parallel_group_shares_its_data(mix, monkeypatch):
    whole = episodes(TrainStream(mix, epoch_samples=8))
    monkeypatch.setenv("WORLD_SIZE", "4")
    for rank in range(4):
        monkeypatch.setenv("RANK", str(rank))
        assert episodes(TrainStream(mix, epoch_samples=2)) == whole[rank::4]
        assert episodes(TrainStream(mix, epoch_samples=4, model_parallel=2)) == whole[rank // 2 :: 2]


def test_filters_use_the_manifests_alone(tmp_path, reads):
    scores = {"good": 1, "bad": 5, "unknown": None}
    samples = [each for name in scores for each in clips(name, 7, quality={"pose_error_px": scores[name]})]
    write_dataset(tmp_path, samples)
    stream = TrainStream(tmp_path, epoch_samples=4, quality=["pose_error_px<2"], timesteps=5)
    assert not [uri for uri in reads if uri.endswith(".tar")]
    assert {(each["meta"]["episode"], len(each["time"])) for each in stream} == {("good", 5)}
    assert stream.left_out == {"samples that fail pose_error_px<2": 2, "samples with another number of timesteps": 3}
    with pytest.raises(UsageError, match=r"nothing to read.*6 samples that fail valid_flow>0"):
        TrainStream(tmp_path, epoch_samples=4, quality=["valid_flow>0"])
    thinned = next(iter(EvalStream(tmp_path, fields=["queries"], min_track_variance=1)))
    assert (set(thinned), len(thinned["queries"])) == ({"meta", "queries"}, 2)


@pytest.mark.parametrize("damaged", ["data/rig/train/shard-000001.tar", "manifests/shards/rig/train/shard-000001.json"])
def test_damage_is_named_or_skipped_and_counted(tmp_path, damaged):
    write_dataset(tmp_path, numbered(8))
    (tmp_path / damaged).write_bytes(b"\1" * 100)
    with pytest.raises(DatasetError, match=damaged):
        list(TrainStream(tmp_path, epoch_samples=8))
    stream = TrainStream(tmp_path, epoch_samples=8, skip_damaged=True)
    found = episodes(DataLoader(stream, batch_size=None, num_workers=2))
    assert (len(found), set(found), stream.skipped) == (8, {"e0", "e1", "e2", "e3"}, 4)
    assert episodes(stream) == found


@pytest.mark.parametrize("key", ['"tracks"', '"settings"', '"source"'])
def test_a_changed_name_in_the_index_is_an_error_that_names_it(tmp_path, key):
    index = write_dataset(tmp_path, numbered(2)) / "dataset.json"
    index.write_text(index.read_text().replace(key, key.upper()))
    with pytest.raises(DatasetError, match=r"dataset.json is damaged"):
        TrainStream(tmp_path, epoch_samples=2, window=Window(2))


def test_skipping_ends_when_everything_is_damaged(tmp_path):
    write_dataset(tmp_path, only(clips("e", 3)))
    (tmp_path / "data/rig/train/shard-000000.tar").unlink()
    with pytest.raises(DatasetError, match=r"in a row are damaged.*shard-000000.tar"):
        list(TrainStream(tmp_path, epoch_samples=1, skip_damaged=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch_samples": 0}, "epoch_samples"),
        ({"batch_size": 1.5}, "batch_size"),
        ({"timesteps": "10"}, "timesteps must be a whole number.*'10'"),
        ({"timesteps": 2.5}, "timesteps must be a whole number"),
        ({"start": 5}, "past the epoch's end"),
        ({"split": "test"}, "split 'test'"),
        ({"fields": ["rbg"]}, "no field rbg"),
        ({"components": ["huge"]}, "no component huge"),
        ({"weights": {"big": 1}}, "no weight for .*small"),
        ({"weights": {"big": 1, "small": 1, "huge": 1}}, "huge has a weight"),
        ({"weights": {"big": -1, "small": 1}}, "0 or more"),
        ({"weights": [0]}, "every weight"),
        ({"weights": [1, 2]}, "2 weights for 1"),
        ({"rank": 2, "world_size": 2}, "rank 2"),
        ({"world_size": 3, "model_parallel": 2}, "does not divide"),
        ({"quality": ["valid_flw>0"]}, "no score valid_flw"),
    ],
)
def test_a_wrong_call_raises_at_once(mix, options, message):
    with pytest.raises(UsageError, match=message):
        TrainStream(mix, **{"epoch_samples": 4} | options)


def test_beam_is_not_imported():
    code = "import sys, motionshards.loaders; assert 'apache_beam' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
