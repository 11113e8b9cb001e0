"""A dataset as a stock `webdataset` pipeline."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import webdataset

from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import read_manifest, read_members
from motionshards.dataset.members import decode_members, members_of
from motionshards.dataset.reader import open_dataset
from motionshards.errors import UsageError
from motionshards.storage import uris


def _samples(dataset: str, shards: Mapping[str, Shard], fields: set[str], urls: Iterable[Any]) -> Iterator[Any]:
    """Reads through the manifests, which have the checksums that a tar lacks, and let it skip the other fields."""
    for url in (each["url"] for each in urls):
        for entry in read_manifest(dataset, shards[url]):
            members = read_members(dataset, shards[url], entry, members_of(entry, fields))
            yield {"__key__": entry["key"], "__url__": url, **dict(members)}


def _decoded(plain: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: plain[name] for name in ("__key__", "__url__")}
    return own | decode_members((name, data) for name, data in plain.items() if name not in own)


def as_webdataset(
    uri: str | os.PathLike[str],
    split: str | None = None,
    components: Iterable[str] | None = None,
    fields: Iterable[str] | None = None,
    *,
    shuffle: int = 0,
    seed: int | None = None,
) -> Any:
    """A `webdataset` pipeline of the same dictionaries that `open_dataset` gives, with `__key__` and `__url__`.

    It has that package's methods, such as `map`, `to_tuple` and `batched`. The shards are divided among the nodes
    and the loader's workers.

    Args:
        uri: The dataset's folder, local or remote.
        split: The one split to read; by default all of them.
        components: The names of the components to read; by default all of them.
        fields: The fields to decode; by default all but `attachments`.
        shuffle: Above 0, the shards are shuffled, and so are the samples, in a buffer of this many.
        seed: Makes that shuffling repeatable.
    """
    if shuffle < 0:
        raise UsageError(f"shuffle must be 0 or more, not {shuffle}")
    dataset = open_dataset(uri, split, components, fields)
    shards = {uris.join(dataset.uri, shard.path): shard for shard in dataset.shards}
    urls = webdataset.FluidWrapper([{"url": url} for url in shards])
    urls = urls.compose(webdataset.split_by_node, webdataset.split_by_worker)
    if shuffle:
        urls = urls.shuffle(len(shards), initial=len(shards), seed=seed)
    samples = urls.compose(functools.partial(_samples, dataset.uri, shards, dataset.fields))
    return samples.shuffle(shuffle, seed=seed).map(_decoded)
