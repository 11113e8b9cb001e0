import functools
import itertools
import threading

import pytest
from torch.utils.data import DataLoader

from motionshards import storage
from motionshards.dataset.clips import Fetched
from motionshards.errors import DatasetError
from motionshards.loaders import EvalStream, TrainStream, Window
from motionshards.loaders.fetching import fetched_ahead
from tests.made_datasets import clips, episodes, numbered, write_dataset
from tests.stores import new_bucket


def keys(stream):
    return [sample["meta"]["key"] for sample in stream]


@pytest.mark.parametrize("window", [None, Window(3, by="episode")])
def test_fetching_ahead_changes_no_order_and_reads_each_manifest_once(tmp_path, monkeypatch, window):
    write_dataset(tmp_path, numbered(24))
    options = {"epoch_samples": 20, "start": 6, "rank": 1, "world_size": 2, "window": window}
    expected, stream = keys(TrainStream(tmp_path, **options)), TrainStream(tmp_path, **options, fetch_ahead_mb=1)
    log, read = [], storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda uri, **span: log.append(uri) or read(uri, **span))
    assert keys(stream) == expected
    manifests = [uri for uri in log if "manifests" in uri]
    assert len(manifests) == len(set(manifests))
    next(iter(stream))  # Workers are forked while this pass's threads may still be reading.
    assert keys(DataLoader(stream, batch_size=None, num_workers=2)) == expected


def test_a_bucket_is_asked_for_several_samples_at_once_with_one_request_each(tmp_path):
    bucket = new_bucket("s3")
    stream = EvalStream(bucket.upload(write_dataset(tmp_path, clips("e", 17)), "data"), fields=["time", "depth"])
    together = threading.Barrier(4, timeout=60)
    bucket.proxy.reset()
    bucket.proxy.fault = lambda method, path: (path.endswith(".tar") and together.wait() and None) or None
    assert [sample["depth"][0, 0, 0].round() for sample in stream] == [1, 5, 9, 13]
    assert sum(path.endswith(".tar") for _, path, _ in bucket.proxy.requests) == 4
    assert not together.broken
    bucket.proxy.reset()


def test_no_more_is_held_than_the_budget():
    started = itertools.count()
    fetches = (functools.partial(Fetched, 100, dict) for _ in iter(started.__next__, None))
    for fetch in itertools.islice(fetched_ahead(fetches, 200), 50):
        fetch()
    assert next(started) == 52


def test_damage_is_raised_at_its_own_place_or_skipped(tmp_path):
    write_dataset(tmp_path, numbered(6), per_shard=2)
    (tmp_path / "data/rig/train/shard-000001.tar").write_bytes(b"")
    samples = iter(EvalStream(tmp_path, fetch_ahead_mb=1))
    assert episodes(itertools.islice(samples, 2)) == ["e0", "e1"]
    with pytest.raises(DatasetError, match="shard-000001"):
        next(samples)
    assert episodes(EvalStream(tmp_path, fetch_ahead_mb=1, skip_damaged=True)) == ["e0", "e1", "e4", "e5"]
