"""A Parquet table with a row for each sample, to choose samples by in pandas or DuckDB."""

import functools
import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from motionshards import storage
from motionshards.dataset.index import Shard, read_index
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import META, fields_stored
from motionshards.errors import UsageError
from motionshards.schema.fields import ROLES
from motionshards.schema.scores import SCORES
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead
from motionshards.wording import readable

_TEXTS = ("key", "component", "episode", "camera", "split", "language", "pose_source")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(_TEXTS, pa.string()),
        "metric_scale": pa.bool_(),
        **dict.fromkeys(("first_frame", "frame_stride", "frames"), pa.int64()),
        **dict.fromkeys(SCORES, pa.float64()),
        "flagged": pa.bool_(),
        "quality_flags": pa.list_(pa.string()),
        **{f"{role}_tracks": pa.int64() for role in ROLES},
        "fields": pa.list_(pa.string()),
    }
)
_GROUP_ROWS = 20_000


def _row(shard: Shard, entry: SampleEntry, language: str | None) -> dict[str, Any]:
    fields, flags = sorted(fields_stored(entry) - {"meta"}), entry.get("quality_flags", [])
    row = {
        **entry,
        **entry["quality"],
        "component": shard.component,
        "split": shard.split,
        "language": language,
        "pose_source": entry.get("pose_source") or ("given" if "cam_to_world" in fields else None),
        "metric_scale": entry.get("metric_scale", True),
        "flagged": bool(flags),
        "quality_flags": flags,
        **{f"{role}_tracks": count for role, count in (entry.get("role_counts") or {}).items()},
        "fields": fields,
    }
    row |= {name: row[name] and readable(row[name]) for name in _TEXTS}
    return {name: row.get(name) for name in _SCHEMA.names}


def _rows(dataset: str, shard: Shard) -> list[dict[str, Any]]:
    rows, languages = [], {}
    for entry in read_manifest(dataset, shard):
        if "language" not in entry and entry["episode"] not in languages:  # Release 0.2 kept it only in the sample.
            languages[entry["episode"]] = json.loads(read_members(dataset, shard, entry, [META])[0][1])["language"]
        rows.append(_row(shard, entry, entry.get("language", languages.get(entry["episode"]))))
    return rows


def write_table(dataset: str, path: str) -> int:
    """Writes the table of the dataset's samples, in their stored order, and returns the number of rows."""
    if uris.suffix(path) not in (".parquet", ".pq"):
        raise UsageError(f"--table writes Parquet, so its name must end in .parquet, not {uris.name(path)!r}")
    dataset, rows = uris.absolute(dataset), []
    shards = read_index(dataset).shards
    with storage.writing(uris.absolute(path)) as file, pq.ParquetWriter(file, _SCHEMA, compression="zstd") as writer:
        for number, own in enumerate(read_ahead(functools.partial(_rows, dataset), shards), 1):
            rows += own
            if len(rows) >= _GROUP_ROWS or number == len(shards):
                writer.write_table(pa.Table.from_pylist(rows, _SCHEMA))
                rows = []
    return sum(shard.samples for shard in shards)
