"""dataset.json: the only file that says what a dataset holds."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from motionshards import storage
from motionshards.dataset import layout
from motionshards.dataset.state import checked, signed
from motionshards.errors import DatasetError
from motionshards.storage import uris

_UNSIGNED = {"format_version", "components", "shards"}
_RECORD = {"source", "settings", "models", "calibration", "licence", "versions", "frames", "fields", "absent"}


@dataclasses.dataclass(frozen=True)
class Shard:
    component: str
    split: str
    path: str
    """Relative to the dataset, as is `manifest`."""
    manifest: str
    samples: int
    bytes: int
    sha256: str


@dataclasses.dataclass(frozen=True)
class Index:
    components: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    shards: tuple[Shard, ...] = ()
    """By component, and within one in the order in which they were added."""

    def shards_of(self, component: str) -> list[Shard]:
        return [shard for shard in self.shards if shard.component == component]

    def replacing(self, component: str, record: Mapping[str, Any], shards: list[Shard]) -> "Index":
        """This index with one component's record and shards replaced."""
        kept = [shard for shard in self.shards if shard.component != component]
        every = sorted(kept + shards, key=lambda shard: shard.component)
        return Index({**self.components, component: record}, tuple(every))

    def to_bytes(self) -> bytes:
        whole = {"format_version": layout.FORMAT_VERSION, **dataclasses.asdict(self)}
        return json.dumps(signed(whole), indent=1, sort_keys=True).encode() + b"\n"


def _check_unsigned(whole: Mapping[str, Any]) -> None:
    """Releases up to 0.3 wrote no checksum, so only a change in the file's structure shows."""
    for name, record in whole["components"].items():
        if not _RECORD.issubset(record) or record["episodes"].keys() != {"written", "rejected", "failed"}:
            raise ValueError(f"the record of {name} is incomplete")
    for shard in whole["shards"]:
        if shard["component"] not in whole["components"] or shard["manifest"] != layout.manifest_path(shard["path"]):
            raise ValueError(f"the entry of {shard['path']} is inconsistent")


def find_index(dataset: str) -> Index | None:
    uri = uris.join(dataset, layout.INDEX)
    try:
        whole = json.loads(storage.read_bytes(uri))
        if whole["format_version"] != layout.FORMAT_VERSION:
            raise DatasetError(f"{uri} is of format {whole['format_version']}; upgrade motionshards to read it")
        if whole.keys() == _UNSIGNED:
            _check_unsigned(whole)
        else:
            checked(whole)
        index = Index(whole["components"], tuple(Shard(**shard) for shard in whole["shards"]))
        for shard in index.shards:
            for path in (shard.path, shard.manifest):
                if not uris.stays_inside(path, ("data/", "manifests/")):
                    raise ValueError(f"the path {path!r} leaves the dataset")
            if not shard.path.startswith(f"data/{shard.component}/{shard.split}/"):
                raise ValueError(f"{shard.path} is listed under another component or split")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DatasetError(f"{uri} is damaged, or was not written by motionshards: {error!r}") from error
    return index


def read_index(dataset: str) -> Index:
    index = find_index(dataset)
    if index is None:
        raise DatasetError(f"{dataset} has no {layout.INDEX}: it is not a dataset, or no build has finished there")
    return index
