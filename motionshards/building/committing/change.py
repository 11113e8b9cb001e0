"""The one way in which a dataset changes. Building, overwriting, repairing, removing and pooling all use it.

1. `announce` records the shards that are about to be written, so that they are known as ours while unlisted.
2. The new shards are written, under names that dataset.json does not list. A listed shard is never written to.
3. `commit` writes each new ledger and then replaces dataset.json. That one write is the moment of the change.
4. `tidy` derives failures.jsonl and the card from dataset.json, and deletes what it no longer lists.

A command that is killed has changed everything or nothing, and the next command's `tidy` clears up after it.
"""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from motionshards import storage
from motionshards.building.committing.ledger import (
    Outcome,
    census,
    failure_lines,
    ledger_uri,
    read_ledger,
    write_ledger,
)
from motionshards.dataset import layout
from motionshards.dataset.card import write_card
from motionshards.dataset.failures import replace_failures
from motionshards.dataset.index import Index, Shard, find_index
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.manifest import read_manifest, read_manifests, read_members
from motionshards.dataset.state import read_state, write_state
from motionshards.dataset.writer import write_shard_files
from motionshards.storage import uris

_DISCARD = ""
"""In a plan, the content of a shard that no command will want again."""


@dataclasses.dataclass(frozen=True)
class Revision:
    """All that one component is to hold."""

    component: str
    record: Mapping[str, Any]
    """Its counts are filled in from the outcomes."""
    shards: list[Shard]
    outcomes: Sequence[Outcome]
    """In the order of their ids."""


def next_numbers(shards: Iterable[Shard]) -> collections.Counter[str]:
    """For each split, the number after its highest. Edits leave gaps below that."""
    numbers: collections.Counter[str] = collections.Counter()
    for shard in shards:
        numbers[shard.split] = max(numbers[shard.split], int(uris.stem(shard.path).rpartition("-")[2]) + 1)
    return numbers


def _delete_unlisted(files: ComponentFiles, index: Index, paths: Iterable[str]) -> None:
    """A shard's manifest goes first, since a shard that has one counts as whole."""
    listed = {shard.path for shard in index.shards}
    folders = set()
    for path in paths:
        if not uris.stays_inside(path, f"data/{files.component}/"):
            continue
        for uri in (uris.join(files.output, layout.manifest_path(path)), uris.join(files.output, path)):
            folders.add(uris.parent(uri))
            if path not in listed:
                storage.remove(uri)
    for folder in folders:
        storage.remove_unfinished(folder)


def announce(files: ComponentFiles, index: Index, plan: Mapping[str, str]) -> None:
    """Adds to the plan a hash of the content of each shard, by its path.

    A shard that a killed command wrote is kept for this one only if it was planned with the same content.
    """
    earlier = read_state(files.plan)
    outdated = [path for path, content in plan.items() if content != _DISCARD and earlier.get(path, content) != content]
    _delete_unlisted(files, index, outdated)
    write_state(files.plan, earlier | dict(plan))


def discard(files: ComponentFiles, index: Index, paths: Iterable[str]) -> None:
    """Has the next `tidy` delete those of these shards that dataset.json does not list by then."""
    announce(files, index, dict.fromkeys(paths, _DISCARD))


def without_episodes(
    files: ComponentFiles, index: Index, shards: Sequence[Shard], dropped: Collection[str], new: Sequence[Shard] = ()
) -> list[Shard]:
    """`shards`, with each one that holds a dropped episode replaced by a copy of its other samples, if it has any.

    Nothing is decoded. The copies are numbered after the listed shards and the `new` ones.
    """
    if not dropped:
        return list(shards)
    numbers = next_numbers([*index.shards_of(files.component), *new])
    remaining, copies = [], {}
    for shard, entries in read_manifests(files.output, shards):
        episodes = {entry["episode"] for entry in entries}
        others = {episode for episode in episodes if episode not in dropped}
        if others:
            remaining.append(shard)
        if others and others != episodes:
            copies[shard] = layout.shard_path(files.component, shard.split, numbers[shard.split])
            numbers[shard.split] += 1
    discard(files, index, copies.values())

    def copied(shard: Shard) -> Shard:
        kept = [entry for entry in read_manifest(files.output, shard) if entry["episode"] not in dropped]
        samples = ((entry, dict(read_members(files.output, shard, entry, entry["members"]))) for entry in kept)
        return write_shard_files(files.output, copies[shard], samples)

    return [copied(shard) if shard in copies else shard for shard in remaining]


def commit(dataset: str, index: Index, revisions: Sequence[Revision]) -> None:
    """Makes all the revisions of `index` at once. The caller holds the dataset's lease."""
    revised = index
    for each in revisions:
        retired = set(index.shards_of(each.component)).difference(each.shards)
        discard(ComponentFiles(dataset, each.component), index, [shard.path for shard in retired])
        revised = revised.replacing(each.component, {**each.record, **census(each.outcomes)}, each.shards)
        write_ledger(ledger_uri(dataset, revised, each.component), each.outcomes)
    if revised != index:
        storage.write_bytes(uris.join(dataset, layout.INDEX), revised.to_bytes())
    tidy(dataset)


def tidy(dataset: str) -> None:
    """Ends every change that was begun. A component's plan is there until this is done, and so goes last."""
    index = find_index(dataset) or Index()
    for folder in storage.list_folder(uris.join(dataset, layout.STATE)):
        files = ComponentFiles(dataset, folder.name)
        if folder.name.startswith("."):  # The leases and the launcher's messages.
            continue
        if storage.exists(files.plan):
            _delete_unlisted(files, index, read_state(files.plan))
            _derive(files, index)
            storage.remove(files.plan)
        storage.remove_unfinished(files.state)
    storage.remove_unfinished(dataset)


def _derive(files: ComponentFiles, index: Index) -> None:
    """Writes what follows from the component's ledger, and deletes its other ledgers."""
    current = None
    if files.component in index.components:
        current = ledger_uri(files.output, index, files.component)
        if not storage.exists(current):
            return  # No change of this component has been committed since an earlier release wrote it.
        outcomes = read_ledger(files.output, index, files.component)
        replace_failures(files.output, files.component, failure_lines(files.component, outcomes))
        write_card(files.output, index)
    for ledger in storage.glob(files.state, "episodes*"):
        if ledger.uri != current:
            storage.remove(ledger.uri)
