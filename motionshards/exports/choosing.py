"""Chooses the samples that an export holds, from the manifests alone."""

import collections
import dataclasses
from collections.abc import Sequence

from motionshards.dataset.episodes import Episode, find_episodes
from motionshards.dataset.filters import SampleFilter
from motionshards.dataset.index import Index, Shard
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout
from motionshards.wording import counted_reason

_ADVICE = {
    "samples that fail": "loosen --quality",
    "samples that keep": "check the names in the lists",
    "samples that are not in metres": "build with metric depth or given poses, or export --to lerobot or rerun",
}
"""By how the reason for leaving samples out begins."""


def choose_episodes(
    dataset: str, index: Index, shards: Sequence[Shard], layout: Layout, chosen: SampleFilter, ids: Sequence[str]
) -> tuple[list[Episode], collections.Counter[str]]:
    """The episodes to export, and the count of samples left out by reason. UsageError if none is left."""
    chosen = dataclasses.replace(chosen, needs=layout.needs, metric=layout.metres or None)
    found = [episode for episode in find_episodes(dataset, index, shards, chosen) if not ids or episode.id in ids]
    if unknown := set(ids).difference(episode.id for episode in found):
        raise UsageError(f"{dataset} has no episode {min(unknown)!r} in the chosen split and components")
    episodes, left_out = [], collections.Counter[str]()
    for episode in found:
        left_out.update(episode.left_out)
        if layout.source not in (None, index.components[episode.component]["source"]):
            left_out.update(f"samples whose source is not {layout.source}" for _ in episode.clips)
        elif episode.left_out and layout.whole_episodes:
            left_out.update("samples of an episode that lacks others" for _ in episode.clips)
        elif episode.cameras:
            episodes.append(episode)
    if not episodes:
        counts = "; ".join(counted_reason(count, reason) for reason, count in left_out.items()) or "it is empty"
        advice = (text for start, text in _ADVICE.items() if any(reason.startswith(start) for reason in left_out))
        raise UsageError(
            f"no sample of {dataset} fits this export ({counts}); {next(advice, f'build {layout.build_with}')}"
        )
    return episodes, left_out
