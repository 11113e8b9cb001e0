"""A folder in the PointZero layout, whoever wrote it. Its manifests give counts, so offsets come from a scan."""

import dataclasses
import hashlib
import io
import json
import tarfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from motionshards import storage
from motionshards.dataset.clips import Clips, Fetched, Loss, Rows
from motionshards.dataset.exported.damage import naming_damage
from motionshards.dataset.layout import INDEX, manifest_path
from motionshards.dataset.manifest import SampleEntry
from motionshards.errors import DatasetError
from motionshards.samples.sample import Sample
from motionshards.storage import uris
from motionshards.storage.streams import open_seekable, open_stream
from motionshards.storage.threads import read_ahead
from motionshards.wording import counted

FIELDS = ("points", "graspers", "rgb", "segmentation")


@dataclasses.dataclass(eq=False)
class PointZeroClips(Clips):
    paths: Sequence[str]
    _hashed: set[int] = dataclasses.field(default_factory=set)

    def _checksums(self, shard: int) -> Mapping[str, Mapping[str, int]] | None:
        """The CRC-32 of each sample's members. A manifest of release 0.2 has only the shard's hash, checked here."""
        manifest_uri = uris.join(self.dataset, manifest_path(self.paths[shard]))
        with naming_damage(manifest_uri):
            manifest = json.loads(storage.read_bytes(manifest_uri))
        if "crc32" not in manifest and "sha256" in manifest and shard not in self._hashed:
            uri = uris.join(self.dataset, self.paths[shard])
            with naming_damage(uri), open_stream(uri) as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != manifest["sha256"]:
                    raise ValueError("it fails the checksum in its manifest")
            self._hashed.add(shard)
        return manifest.get("crc32")

    def entries(self, shard: int) -> Sequence[SampleEntry]:
        uri = uris.join(self.dataset, self.paths[shard])
        members: dict[str, dict[str, tuple[int, int]]] = {}
        metas, crcs = {}, self._checksums(shard)
        with naming_damage(uri), open_seekable(uri) as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                key, _, name = uris.name(member.name).partition(".")
                if not key:  # A hidden file, such as macOS's tar adds.
                    continue
                key = member.name.removesuffix(f".{name}")
                members.setdefault(key, {})[name] = member.offset_data, member.size
                if name == "json":
                    file.seek(member.offset_data)
                    metas[key] = json.loads(_checked(file.read(member.size), name, crcs[key] if crcs else None))
            if not len(members) == len(metas) == self.counts[shard]:
                raise ValueError(
                    f"it has {counted(len(members), 'sample')}, {len(metas)} of them with JSON, "
                    f"and its manifest says {self.counts[shard]}"
                )
            # A damaged header ends the scan without an error.
            if crcs and any(members[key].keys() != own.keys() for key, own in crcs.items()):
                raise ValueError("its members are not those that its manifest lists")
            return [
                {
                    "frames": len(meta["timestep_names"]),
                    "quality": meta.get("quality", {}),
                    **{name: meta[name] for name in ("key", "episode") if name in meta},
                    "meta": meta,
                    "members": members[key],
                    "crc32": crcs[key] if crcs else None,
                }
                for key, meta in metas.items()
            ]

    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Rows | None = None) -> Fetched:
        uri, split = uris.join(self.dataset, self.paths[shard]), self.paths[shard].split("/")[2]
        sample: Sample = {"meta": {**entry["meta"], "component": self.component, "split": split}}
        places = {name: place for name, place in entry["members"].items() if _field(name) in fields}
        if not places:
            return Fetched.of(sample)
        start, end = min(places.values())[0], sum(max(places.values()))
        images: dict[str, list[Any]] = {}
        with naming_damage(uri):
            data = storage.read_bytes(uri, start=start, end=end)
            for name, (offset, size) in sorted(places.items()):
                member = io.BytesIO(_checked(data[offset - start : offset - start + size], name, entry["crc32"]))
                field = _field(name)
                if field == "rgb":
                    images.setdefault(field, []).append(Image.open(member).convert("RGB"))
                elif field == "segmentation":
                    images.setdefault(field, []).append(_foreground(Image.open(member)))
                else:
                    sample[field] = np.load(member)
            return Fetched.of(sample | {field: np.stack(frames) for field, frames in images.items()})


def _checked(data: bytes, name: str, crcs: Mapping[str, int] | None) -> bytes:
    if crcs is not None and zlib.crc32(data) != crcs[name]:
        raise ValueError(f"a sample's {name} fails its checksum")
    return data


def _field(member: str) -> str:
    """`rgb` for `rgb_000.png`; empty for a member that is not part of the layout."""
    field = member.partition(".")[0].rstrip("0123456789").removesuffix("_")
    return field if field in FIELDS else ""


def _foreground(image: Image.Image) -> Any:
    values = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    return np.atleast_3d(values).any(axis=2)


def _count(manifest_uri: str) -> int:
    with naming_damage(manifest_uri):
        count = json.loads(storage.read_bytes(manifest_uri))["trajectories"]
        if not isinstance(count, int) or count < 0:
            raise ValueError(f"`trajectories` must be a count, not {count!r}")
        return count


def open_pointzero(dataset: str, split: str | None) -> Iterator[PointZeroClips]:
    # An unfinished build has the same folders.
    if storage.glob(dataset, "state/*/settings.json"):
        raise DatasetError(f"{dataset} has no {INDEX}: no build has finished there")
    tars = {uris.below(entry.uri, dataset) for entry in storage.glob(dataset, "data/*/*/shard-*.tar")}
    manifests = storage.glob(uris.join(dataset, "manifests/shards"), "*/*/shard-*.json")
    listed = (uris.below(entry.uri, dataset).removeprefix("manifests/shards/") for entry in manifests)
    every = sorted(tars.union(f"data/{name.removesuffix('.json')}.tar" for name in listed))

    def count_or_loss(path: str) -> int | Loss:
        try:
            count = _count(uris.join(dataset, manifest_path(path)))
        except DatasetError as error:
            return Loss(error, "shards with a damaged manifest", 1)
        if count and path not in tars:
            missing = DatasetError(f"{uris.join(dataset, path)} is missing, though it has a manifest")
            return Loss(missing, "samples in missing shards", count)
        return count

    for component in sorted({path.split("/")[1] for path in every}):
        paths = [path for path in every if path.split("/")[1] == component and split in (None, path.split("/")[2])]
        found = dict(zip(paths, read_ahead(count_or_loss, paths), strict=True))
        counts = {path: each for path, each in found.items() if isinstance(each, int) and path in tars}
        losses = [each for each in found.values() if isinstance(each, Loss)]
        yield PointZeroClips(dataset, component, list(counts.values()), list(counts), losses=losses)
