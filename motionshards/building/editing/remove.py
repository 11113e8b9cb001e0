"""Takes episodes out of a dataset, and keeps them out of later builds."""

import collections
import dataclasses
from collections.abc import Collection, Iterable, Sequence

from motionshards import storage
from motionshards.arguments import checked_names
from motionshards.building.committing.change import Revision, commit, without_episodes
from motionshards.building.committing.ledger import Outcome, by_id, read_ledger
from motionshards.building.lease import editing
from motionshards.building.planning.spool import Spool
from motionshards.building.running.staging import clear_staged, episode_prefix, staged_names
from motionshards.clip import EpisodeTag
from motionshards.dataset import layout
from motionshards.dataset.index import Index, read_index
from motionshards.dataset.keys import is_sample_key
from motionshards.dataset.layout import ComponentFiles
from motionshards.errors import UsageError
from motionshards.storage import uris

_REASON = "it was taken out by motionshards remove; remove --undo lets a build add it again"


@dataclasses.dataclass(frozen=True)
class Removal:
    changed: list[str]
    """The episodes that were taken out, or with `undo` let in again."""
    unknown: list[str]
    """Those of the list that the dataset has never had."""


def _named(files: ComponentFiles, index: Index, ids: Collection[str]) -> dict[str, Outcome]:
    """The component's episodes among `ids`. One that an unfinished build has only staged counts too."""
    staged = {name.partition("-")[0] for name in staged_names(files)}
    named = {each: Outcome(EpisodeTag(each), "failed") for each in ids if episode_prefix(each) in staged}
    for outcome in read_ledger(files.output, index, files.component):
        if outcome.episode.id in ids:
            named[outcome.episode.id] = outcome
    return named


def _refuse_ambiguous(named: dict[str, dict[str, Outcome]]) -> None:
    """Two components may hold the same recording. They may also give one id to two recordings."""
    holders: dict[str, dict[str, EpisodeTag]] = collections.defaultdict(dict)
    for component, outcomes in named.items():
        for episode, outcome in outcomes.items():
            holders[episode][component] = outcome.episode
    for episode, tags in holders.items():
        locations, digests = {tag.location for tag in tags.values()}, {tag.digest for tag in tags.values()}
        is_one_recording = any(len(values) == 1 and "" not in values for values in (locations, digests))
        if len(tags) > 1 and not is_one_recording:
            raise UsageError(
                f"the components {' and '.join(tags)} each have an episode {episode}, and those may be different "
                "recordings; choose with --component, which may be repeated"
            )


def _revision(files: ComponentFiles, index: Index, named: dict[str, Outcome], undo: bool) -> Revision:
    outcomes = [each for each in read_ledger(files.output, index, files.component) if each.episode.id not in named]
    if not undo:
        outcomes += [Outcome(each.episode, "removed", "remove", _REASON) for each in named.values()]
    written = {episode for episode, outcome in named.items() if outcome.kind == "written"}
    shards = without_episodes(files, index, index.shards_of(files.component), written)
    return Revision(files.component, index.components[files.component], shards, Spool(sorted(outcomes, key=by_id)))


def remove(
    dataset: str,
    episodes: Sequence[str],
    listed: Iterable[str] = (),
    components: Sequence[str] = (),
    undo: bool = False,
) -> Removal:
    """Each of `episodes` must be in the dataset. A list may be meant for several datasets, so of `listed` one must."""
    dataset, ids = uris.absolute(dataset), {*episodes, *listed}
    read_index(dataset)  # Before the lease, which writes into the folder.
    with editing(dataset):
        index = read_index(dataset)
        chosen = sorted(checked_names("component", components or None, index.components))
        named = {name: _named(ComponentFiles(dataset, name), index, ids) for name in chosen}
        unknown = sorted(ids.difference(*named.values()))
        for name in unknown:
            if is_sample_key(name):
                raise UsageError(
                    f"{name} is a sample's key, and only whole episodes can be removed; "
                    "to leave out single samples, use export --to shards --exclude FILE"
                )
            if name in episodes or len(unknown) == len(ids):
                raise UsageError(f"{dataset} has no episode {name}; nothing is changed")
        if not components:
            _refuse_ambiguous(named)
        revisions, changed = [], set[str]()
        for component, outcomes in named.items():
            files = ComponentFiles(dataset, component)
            to_change = {episode: each for episode, each in outcomes.items() if (each.kind == "removed") == undo}
            if to_change:
                revisions.append(_revision(files, index, to_change, undo))
                changed.update(to_change)
        # A killed build may have staged them for a component that dataset.json does not have yet.
        for folder in storage.list_folder(uris.join(dataset, layout.STAGING)):
            clear_staged(ComponentFiles(dataset, folder.name), changed)
        commit(dataset, index, revisions)
    return Removal(sorted(changed), unknown)
