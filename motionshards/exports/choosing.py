"""Chooses the samples that an export holds, from the manifests alone."""

import collections
from collections.abc import Sequence

from motionshards.dataset.filters import QualityFilter
from motionshards.dataset.index import Shard, read_index
from motionshards.dataset.manifest import SampleEntry
from motionshards.dataset.members import field_of
from motionshards.dataset.name_lists import NameFilter
from motionshards.dataset.reader import Dataset
from motionshards.errors import UsageError
from motionshards.exports.episodes import Episode, group_episodes
from motionshards.exports.layout import Layout

_FILTERED = "--quality is not met"
_UNLISTED = "--keep or --exclude"
_NOT_METRIC = "the scale is not metric"
_ADVICE = {
    _FILTERED: "loosen --quality",
    _UNLISTED: "check the names in the lists",
    _NOT_METRIC: "build with metric depth or the source's own poses, or export --to lerobot or rerun",
}


def choose_episodes(
    dataset: Dataset, layout: Layout, quality: Sequence[str], episode_ids: Sequence[str], names: NameFilter
) -> tuple[list[Episode], collections.Counter[str]]:
    """The episodes to export, and the count of samples left out by reason. UsageError if none is left."""
    components, conditions = read_index(dataset.uri).components, QualityFilter.parse(quality)

    def why_not(shard: Shard, entry: SampleEntry) -> str | None:
        if not names.keeps(entry):
            return _UNLISTED
        if layout.source not in (None, components[shard.component]["source"]):
            return f"the source is not {layout.source}"
        stored = set(map(field_of, entry["members"]))
        if missing := [field for field in layout.needs if not {field, layout.stand_ins.get(field)} & stored]:
            return f"no {', '.join(missing)}"
        if layout.metres and not entry.get("metric_scale", True):
            return _NOT_METRIC
        return None if conditions.keeps(entry) else _FILTERED

    found = [each for each in group_episodes(dataset, why_not) if not episode_ids or each[0].id in episode_ids]
    if unknown := set(episode_ids).difference(episode.id for episode, _ in found):
        raise UsageError(f"{dataset.uri} has no episode {min(unknown)!r} in the chosen split and components")
    episodes, left_out = [], collections.Counter[str]()
    for episode, reasons in found:
        left_out.update(reasons.values())
        if reasons and layout.whole_episodes:
            left_out.update("another sample of the episode is left out" for _ in episode.samples)
        elif episode.samples:
            episodes.append(episode)
    if not episodes:
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items()) or "it is empty"
        advice = next((text for why, text in _ADVICE.items() if why in left_out), f"build {layout.build_with}")
        raise UsageError(f"no sample of {dataset.uri} fits this export ({counts}); {advice}")
    return episodes, left_out
