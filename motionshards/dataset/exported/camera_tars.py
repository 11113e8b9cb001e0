"""A `camera-tars` export, read back into the fields of a built dataset. Each tar is a shard of one sample."""

import dataclasses
import hashlib
import io
import json
import tarfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards import storage
from motionshards.dataset.clips import Clips, Fetched, Rows
from motionshards.dataset.exported.damage import naming_damage
from motionshards.dataset.keys import sample_key
from motionshards.dataset.manifest import SampleEntry
from motionshards.dataset.members import decode_image
from motionshards.hashing import stable_hash
from motionshards.samples.sample import Sample
from motionshards.storage import uris

MANIFEST = "manifest.json"
_PER_FRAME = {"frame_index": "timestep", "time": "time", "cam_to_world": "extrinsics"}
"""Fields, and their names in a lowdim entry."""
_FIELDS = (*_PER_FRAME, "intrinsics", "action", "rgb", "depth")


def checksum(manifest: Mapping[str, Any]) -> str:
    """It leaves `sequences` out, so that users can take tars off that list."""
    return stable_hash(manifest["info"], manifest["episodes"])


@dataclasses.dataclass(eq=False)
class CameraTarClips(Clips):
    tars: Sequence[SampleEntry]

    def entries(self, shard: int) -> Sequence[SampleEntry]:
        return [self.tars[shard]]

    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Rows | None = None) -> Fetched:
        uri, every = uris.join(self.dataset, entry["path"]), range(entry["frames"])
        with naming_damage(uri):
            data = storage.read_bytes(uri)
            if entry["sha256"] not in (None, hashlib.sha256(data).hexdigest()):
                raise ValueError(f"it fails the checksum in {MANIFEST}")
            members = _members(data)
            lowdim = [np.load(io.BytesIO(members["lowdim", t])) for t in every]
            first = lowdim[0]
            meta = {name: entry[name] for name in ("episode", "split", "frame_stride")}
            meta |= {name: str(first[name]) for name in ("camera", "pose_source") if name in first}
            meta["key"] = sample_key(self.component, entry["episode"], meta["camera"], entry["first_frame"])
            meta["language"] = str(first["language"]) if "language" in first else None
            sample: Sample = {"meta": meta | {"component": self.component, "quality": {}}}
            for field, name in _PER_FRAME.items():
                if field in fields and name in first:
                    sample[field] = np.stack([frame[name] for frame in lowdim])
            if "intrinsics" in fields and "intrinsics" in first:
                sample["intrinsics"] = first["intrinsics"]
            if "action" in fields and (names := [name for name in first if name.startswith("action.")]):
                sample["action"] = {
                    name.removeprefix("action."): np.stack([frame[name] for frame in lowdim]) for name in names
                }
            if "rgb" in fields:
                shown = every if rows is None else rows["frame"].tolist()
                sample["rgb"] = np.array([decode_image(members["rgb", t]) for t in shown])
            if "depth" in fields and ("depth", 0) in members:
                depth_m = np.stack([np.load(io.BytesIO(members["depth", t]))["depth"] for t in every])
                sample["depth"] = np.where(depth_m > 0, depth_m, np.nan)
        return Fetched.of(sample)


def _members(data: bytes) -> dict[tuple[str, int], bytes]:
    """The entries named `<stem>.<label>.(t,cam).…`, by label and t."""
    members = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
        for member in tar:
            _, label, place, *_ = member.name.split(".")
            if place.startswith("("):
                t = int(place[1:].partition(",")[0])
                members[label, t] = data[member.offset_data : member.offset_data + member.size]
    return members


def open_camera_tars(dataset: str, split: str | None) -> Iterator[CameraTarClips]:
    uri = uris.join(dataset, MANIFEST)
    components: dict[str, list[SampleEntry]] = {}
    with naming_damage(uri):
        manifest = json.loads(storage.read_bytes(uri))
        # Release 0.2 wrote no checksums.
        hashed = "checksum" in manifest or any("sha256" in about for about in manifest["episodes"].values())
        if hashed and manifest["checksum"] != checksum(manifest):
            raise ValueError("it fails its checksum")
        stride = manifest["info"]["stride"]
        for folder, names in manifest["sequences"].items():
            about = manifest["episodes"][folder]
            tars = components.setdefault(about["component"], [])
            cameras = zip(about["cameras"], about.get("camera_names", about["cameras"]), strict=True)
            for camera, real_name in cameras if split in (None, about["split"]) else ():
                for name in names:
                    path = f"{folder}/{camera}/{name}"
                    if ".." in path.split("/"):
                        raise ValueError(f"the path {path!r} leaves the export")
                    start, end = map(int, name.removesuffix(".tar").split("_"))
                    frames = {"first_frame": start, "frames": len(range(start, end, stride)), "frame_stride": stride}
                    sha256 = about["sha256"][f"{camera}/{name}"] if hashed else None
                    tars.append({**about, **frames, "path": path, "camera": real_name, "sha256": sha256, "quality": {}})
    for component, tars in components.items():
        yield CameraTarClips(dataset, component, [1] * len(tars), tars, stored=_FIELDS)
