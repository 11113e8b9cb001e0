"""Holds each shard against its manifest and dataset.json."""

import hashlib
import itertools
import tarfile
import zlib
from collections.abc import Iterator, Sequence

from motionshards import storage
from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_manifests, reading
from motionshards.dataset.members import decode_members
from motionshards.errors import DatasetError
from motionshards.schema.fields import along, fields_of
from motionshards.storage import uris
from motionshards.storage.streams import open_stream
from motionshards.wording import counted


def _check_decodes(entry: SampleEntry, members: list[tuple[str, bytes]]) -> None:
    try:
        sample = decode_members(members)
    except (MemoryError, ImportError, OSError):
        raise  # This machine's fault, for which no shard may be dropped.
    except Exception as error:  # Each decoder has errors of its own.
        raise DatasetError(f"sample {entry['key']} cannot be decoded: {error!r}") from error
    lengths = {"T": entry["frames"], "T-1": entry["frames"] - 1}
    for letter in ("T", "T-1", "N", "K", "H", "W"):
        for name, dimension in along(letter, fields_of(sample.get("meta"))).items():
            value = sample.get(name, {})
            for array in value.values() if isinstance(value, dict) else [value]:
                found = array.shape[dimension] if dimension < array.ndim else 0
                if found != lengths.setdefault(letter, found):
                    raise DatasetError(
                        f"{name} of sample {entry['key']} has {counted(found, 'row')}, expected {lengths[letter]}"
                    )


def _members(tar: tarfile.TarFile) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    for member in tar:
        file = tar.extractfile(member)
        yield member, file.read() if file else b""


def _check(dataset: str, shard: Shard, decode: bool) -> None:
    uri, entries = uris.join(dataset, shard.path), read_manifest(dataset, shard)
    if (size := storage.info(uri).size) != shard.bytes:
        raise DatasetError(f"it has {counted(size, 'byte')}, expected {shard.bytes:,}")
    whole = hashlib.sha256()
    with open_stream(uri, whole.update) as file, tarfile.open(fileobj=file, mode="r|") as tar:
        found = _members(tar)
        for entry in entries:
            members = list(itertools.islice(found, len(entry["members"])))
            places = {each.name: [each.offset_data, each.size, zlib.crc32(data)] for each, data in members}
            for name, place in entry["members"].items():
                if places.get(f"{entry['key']}.{name}") != list(place):
                    raise DatasetError(f"{entry['key']}.{name} differs from the manifest in offset, size or checksum")
            if decode:
                _check_decodes(entry, [(each.name.partition(".")[2], data) for each, data in members])
        if next(found, None):
            raise DatasetError("it has more members than its manifest lists")
        file.read()
    if whole.hexdigest() != shard.sha256:
        raise DatasetError("its SHA-256 differs from dataset.json's")


def shard_fault(dataset: str, shard: Shard, *, decode: bool = False) -> str | None:
    """What is wrong with a shard, if anything: its size, checksums, counts, offsets, or its decoded samples.

    Raises StoreError for one that cannot be read, since that says nothing of its bytes.
    """
    try:
        with reading(uris.join(dataset, shard.path)):
            _check(dataset, shard, decode)
    except (KeyError, TypeError, AttributeError) as error:
        return f"its manifest is damaged: {error!r}"
    except (DatasetError, tarfile.TarError) as error:
        return str(error)
    return None


def doubled_episodes(dataset: str, shards: Sequence[Shard]) -> list[str]:
    """The episodes of which these shards hold a sample twice."""
    keys: set[str] = set()
    doubled = set()
    for _, entries in read_manifests(dataset, shards):
        for entry in entries:
            if entry["key"] in keys:
                doubled.add(entry["episode"])
            keys.add(entry["key"])
    return sorted(doubled)
