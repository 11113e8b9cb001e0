"""`export --to shards`: writes an ordinary dataset from the samples of one or several. Nothing is decoded."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from motionshards import storage
from motionshards.arguments import checked_names
from motionshards.building.committing.change import Revision, commit, tidy
from motionshards.building.committing.commit import licence_of
from motionshards.building.committing.ledger import Outcome, by_id, with_samples
from motionshards.building.committing.packing import PlannedShard, fill_shards
from motionshards.building.editing.pools import Episode, Pool, Splits, gather
from motionshards.building.lease import HELD, editing, fenced
from motionshards.building.planning.episodes import split_by_hash
from motionshards.building.resuming import stray_shards
from motionshards.dataset import layout
from motionshards.dataset.filters import SampleFilter
from motionshards.dataset.index import Index, Shard, find_index, read_index
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members, shard_by_manifest
from motionshards.dataset.members import META, json_bytes
from motionshards.dataset.writer import write_shard_files
from motionshards.errors import UsageError
from motionshards.hashing import stable_hash
from motionshards.settings.run import RunOptions
from motionshards.storage import uris
from motionshards.storage.text import printable
from motionshards.wording import counted

_EXPORT = "export"
"""The key of a component's record that tells this export's own output from any other dataset."""
_WORKERS = 4
_manifest = functools.lru_cache(maxsize=16)(read_manifest)


def _split(pool: Pool, episode: Episode, splits: Splits | None) -> str:
    if splits is None:
        return episode.outcome.episode.split
    return split_by_hash(splits, pool.record["settings"]["seed"], episode.outcome.episode.id)


def _samples(pool: Pool, splits: Splits | None) -> Iterator[tuple[str, int, tuple[str, str, int]]]:
    """As `fill_shards` takes them. A sample comes from its episode's dataset, a shard, and a place in that."""
    for episode in sorted(pool.episodes.values(), key=lambda each: by_id(each.outcome)):
        split = _split(pool, episode, splits)
        for sample in episode.samples:
            yield split, sample.size, (episode.outcome.episode.id, sample.shard.sha256, sample.place)


def _write(output: str, pool: Pool, planned: PlannedShard) -> Shard:
    _, split = layout.owner_of(planned.path)

    def renamed(episode_id: str, sha256: str, place: int) -> tuple[SampleEntry, dict[str, bytes]]:
        dataset, shard = pool.episodes[episode_id].dataset, pool.episodes[episode_id].shards[sha256]
        entry = _manifest(dataset, shard)[place]
        members = dict(read_members(dataset, shard, entry, entry["members"]))
        key = sample_key(pool.name, episode_id, entry["camera"], entry["first_frame"])
        meta = json.loads(members[META]) | {"key": key, "component": pool.name, "split": split}
        return {**entry, "key": key}, members | {META: json_bytes(meta)}

    samples = (renamed(*sample) for sample in planned.samples)
    with fenced(HELD[output]):
        return shard_by_manifest(output, planned.path) or write_shard_files(output, planned.path, samples)


def _outcomes(pool: Pool, splits: Splits | None) -> list[Outcome]:
    outcomes = dict(pool.removed)
    for episode_id, episode in pool.episodes.items():
        outcome = with_samples(episode.outcome, [sample.brief for sample in episode.samples])
        tag = dataclasses.replace(outcome.episode, split=_split(pool, episode, splits))
        outcomes[episode_id] = dataclasses.replace(outcome, episode=tag)
    return sorted(outcomes.values(), key=by_id)


def _is_finished(output: str, export: str, samples: int) -> bool:
    """Raises UsageError unless the folder is empty, or holds only what this export has written."""
    index = find_index(output) or Index()
    exports = {record.get(_EXPORT) for record in index.components.values()}
    if exports == {export} and sum(shard.samples for shard in index.shards) == samples:
        return True
    is_file = storage.exists(output) and not storage.info(output).is_folder
    names = {entry.name for entry in storage.list_folder(output) if not entry.name.startswith(".")}
    components = [entry.name for entry in storage.list_folder(uris.join(output, "data"))]
    strays = any(stray_shards(ComponentFiles(output, name), Index()) for name in components)
    if is_file or strays or (names and (layout.STATE not in names or names - {"data", "manifests", layout.STATE})):
        raise UsageError(f"--output {output} holds other files; choose an empty folder")
    return False


def _chooser(
    datasets: Sequence[str], samples: SampleFilter, split: str | None, components: Sequence[str] | None, ids: set[str]
) -> Callable[[Shard, SampleEntry], bool]:
    shards = [shard for dataset in datasets for shard in read_index(dataset).shards]
    names = checked_names("component", components, {shard.component for shard in shards})
    splits = checked_names("split", split, {shard.split for shard in shards})

    def keeps(shard: Shard, entry: SampleEntry) -> bool:
        is_named = shard.component in names and shard.split in splits and (not ids or entry["episode"] in ids)
        return is_named and samples.why_not(entry) is None

    return keeps


def export_shards(
    datasets: Sequence[str],
    output: str,
    chosen: SampleFilter,
    *,
    split: str | None = None,
    components: Sequence[str] | None = None,
    episodes: Sequence[str] = (),
    splits: Splits | None = None,
    workers: int | None = None,
) -> str:
    """Writes the chosen samples, with new `splits` if those are given. Returns a summary for the user."""
    output, datasets = uris.absolute(output), [uris.absolute(each) for each in datasets]
    pools = gather(datasets, _chooser(datasets, chosen, split, components, set(episodes)), splits)
    if lacking := set(episodes).difference(*(pool.episodes for pool in pools)):
        raise UsageError(f"no sample of an episode {min(lacking)!r} passes the filters")
    if not pools:
        raise UsageError(f"no sample of {', '.join(datasets)} passes the filters")
    export = stable_hash([(pool.name, stable_hash(list(_samples(pool, splits)))) for pool in pools])[:16]
    samples = sum(pool.samples for pool in pools)
    _is_finished(output, export, samples)  # Before the lease, which writes into the folder.
    with editing(output), ThreadPoolExecutor(workers or _WORKERS) as threads:
        if _is_finished(output, export, samples):
            tidy(output)
            return f"{output}: this export is complete already"
        revisions = []
        for pool in pools:
            files, outcomes = ComponentFiles(output, pool.name), _outcomes(pool, splits)
            planned = fill_shards(files, Index(), _samples(pool, splits), RunOptions().shard_size)
            shards = list(threads.map(functools.partial(_write, output, pool), planned))
            record: Mapping[str, Any] = {
                **pool.record,
                "licence": licence_of(pool.record["source"], outcomes),
                _EXPORT: export,
            }
            revisions.append(Revision(pool.name, record, shards, outcomes))
        commit(output, Index(), revisions)
    lines = [f"{output}:"]
    for pool in pools:
        lines.append(f"{pool.name}: {counted(len(pool.episodes), 'episode')}, {counted(pool.samples, 'sample')}")
        lines += [f"  {counted(count, 'episode')} {note}" for note, count in pool.notes.items()]
    return "\n  ".join(map(printable, filter(None, [*lines, chosen.names.warning()])))
