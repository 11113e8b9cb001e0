"""Writes one shard, and then its manifest."""

import zlib
from collections.abc import Iterable, Mapping

from motionshards import storage
from motionshards.dataset.index import Shard
from motionshards.dataset.layout import manifest_path, owner_of
from motionshards.dataset.manifest import SampleEntry, manifest_bytes
from motionshards.dataset.tar import TarWriter
from motionshards.storage import uris


def write_shard_files(dataset: str, path: str, samples: Iterable[tuple[SampleEntry, Mapping[str, bytes]]]) -> Shard:
    """Each sample is its entry for the manifest, less the places of its members, and those members."""
    entries = []
    with storage.writing(uris.join(dataset, path)) as file:
        tar = TarWriter(file)
        for entry, members in samples:
            places = {
                name: (tar.add(f"{entry['key']}.{name}", data), len(data), zlib.crc32(data))
                for name, data in members.items()
            }
            entries.append({**entry, "members": places})
        sha256 = tar.finish()
    shard = Shard(*owner_of(path), path, manifest_path(path), len(entries), tar.size, sha256)
    storage.write_bytes(uris.join(dataset, shard.manifest), manifest_bytes(shard, entries))
    return shard
