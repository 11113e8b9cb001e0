"""Drops the episodes of bad shards from a dataset, so that the next build labels them again."""

from collections.abc import Collection

from motionshards.building.committing.change import Revision, commit, without_episodes
from motionshards.building.committing.ledger import dropped_by_repair, episodes_in, read_ledger
from motionshards.building.lease import editing
from motionshards.building.planning.spool import Spool
from motionshards.dataset import layout
from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.manifest import shard_by_manifest
from motionshards.dataset.verify import shard_fault
from motionshards.errors import DatasetError
from motionshards.storage import uris


def _check_is_the_shards_fault(dataset: str, shard: Shard) -> None:
    """The dataset.json of an earlier release has no checksum, so it may be the damaged one."""
    own = shard_by_manifest(dataset, shard.path)
    if own and own != shard and not shard_fault(dataset, own):
        raise DatasetError(
            f"{shard.path} is sound, but is not as {uris.join(dataset, layout.INDEX)} describes it. "
            "Restore the one that is wrong, or delete the shard and repair again"
        )


def _repaired(files: ComponentFiles, index: Index, bad: Collection[Shard]) -> Revision:
    """Drops every episode that the good shards do not hold exactly once."""
    good = [shard for shard in index.shards_of(files.component) if shard not in bad]
    outcomes = Spool(read_ledger(files.output, index, files.component, bad))
    held = episodes_in(files.output, good)
    dropped = set()
    for tag in (each.episode for each in outcomes if each.kind == "written"):
        entries = held[tag.id][1] if tag.id in held else []
        clips = {(entry["camera"], entry["first_frame"]) for entry in entries}
        if not len(entries) == len(clips) == tag.samples:
            dropped.add(tag.id)
    shards = without_episodes(files, index, good, dropped)
    after = Spool(dropped_by_repair(each) if each.episode.id in dropped else each for each in outcomes)
    return Revision(files.component, index.components[files.component], shards, after)


def repair(dataset: str, bad: Collection[Shard]) -> int:
    """Returns the number of episodes dropped."""
    for shard in bad:
        _check_is_the_shards_fault(dataset, shard)
    with editing(dataset):
        index, revisions, count = read_index(dataset), [], 0
        for component, record in index.components.items():
            revision = _repaired(ComponentFiles(dataset, component), index, set(bad))
            if revision.shards != index.shards_of(component):
                count += record["episodes"]["written"] - sum(each.kind == "written" for each in revision.outcomes)
                revisions.append(revision)
        commit(dataset, index, revisions)
    return count
