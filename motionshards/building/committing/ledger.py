"""What became of each episode of a component. Commands read it to know what is left to do.

A ledger's name is a hash of what dataset.json says of its component. So a command can write the next ledger beside
the current one, and replacing dataset.json switches to it. Where the ledger changes and dataset.json does not,
replacing the ledger is itself the one step.
"""

import collections
import dataclasses
import gzip
import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from motionshards import storage
from motionshards.clip import EpisodeTag
from motionshards.dataset.failures import read_failures
from motionshards.dataset.index import Index, Shard
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.manifest import SampleEntry, read_manifests
from motionshards.dataset.members import fields_stored, json_bytes
from motionshards.errors import DatasetError
from motionshards.hashing import stable_hash
from motionshards.storage import uris
from motionshards.storage.streams import open_stream

BY_ENDS = "ends:"
"""Marks a digest from an earlier release, which hashed only the ends of an episode's first files."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    episode: EpisodeTag
    kind: Literal["written", "rejected", "failed", "removed"]
    stage: str = ""
    reason: str = ""
    """Why it is left out. A written episode has one if its source has changed and could not be labelled again."""
    frames: int = 0
    """Over all cameras, each frame once."""
    fields: tuple[str, ...] = ()
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    verdicts: Mapping[str, Mapping[str, int]] = dataclasses.field(default_factory=dict)
    """For each topic of its samples' `meta["outcomes"]`, how many cameras have each text."""

    @property
    def keeps_its_id(self) -> bool:
        """Whether no other recording may be given this episode's id."""
        return self.kind in ("written", "removed") and bool(self.episode.location)


def by_id(outcome: Outcome) -> Any:
    """The order of a ledger."""
    return uris.natural_order(outcome.episode.id)


def census(outcomes: Iterable[Outcome]) -> dict[str, Any]:
    """What dataset.json says of a component's outcomes."""
    kinds = collections.Counter(written=0, rejected=0, failed=0)
    absent: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    verdicts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    in_episodes: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    fields: set[str] = set()
    frames = 0
    for outcome in outcomes:
        kinds[outcome.kind] += 1
        frames += outcome.frames
        fields.update(outcome.fields)
        for field, why in outcome.absent.items():
            absent[field][why] += 1
        for topic, cameras in outcome.verdicts.items():
            verdicts[topic].update(cameras)
            in_episodes[topic].update(cameras.keys())
    return {
        "episodes": dict(kinds),
        "frames": frames,
        "fields": sorted(fields),
        "absent": {field: dict(counts) for field, counts in absent.items()},
        "outcomes": {topic: dict(counts) for topic, counts in verdicts.items()},
        "episode_outcomes": {topic: dict(counts) for topic, counts in in_episodes.items()},
    }


def failure_lines(component: str, outcomes: Iterable[Outcome]) -> Iterator[dict[str, str]]:
    for each in outcomes:
        if each.reason:
            kind = "failed" if each.kind == "written" else each.kind
            whose = {"episode": each.episode.id, "component": component}
            yield whose | {"stage": each.stage, "kind": kind, "reason": each.reason}


def brief_of(entry: SampleEntry) -> SampleEntry:
    """What `with_samples` needs of a manifest's entry, in little memory."""
    brief = {name: entry[name] for name in ("camera", "first_frame", "frames", "frame_stride")}
    return brief | {"fields": fields_stored(entry)}


def with_samples(outcome: Outcome, entries: Sequence[SampleEntry]) -> Outcome:
    """The outcome of an episode that is written as these samples. Neighbouring clips share a frame."""
    frames = sum(entry["frames"] - 1 for entry in entries)
    starts = {(entry["camera"], entry["first_frame"]) for entry in entries}
    ends = {(each["camera"], each["first_frame"] + (each["frames"] - 1) * each["frame_stride"]) for each in entries}
    fields = {field for entry in entries for field in entry["fields"]} - {"meta"}
    tag = dataclasses.replace(outcome.episode, samples=len(entries))
    frames += len(starts - ends)
    return dataclasses.replace(outcome, episode=tag, stage="", reason="", frames=frames, fields=tuple(sorted(fields)))


def ledger_uri(dataset: str, index: Index, component: str) -> str:
    shards = [(shard.path, shard.sha256) for shard in index.shards_of(component)]
    return ComponentFiles(dataset, component).ledger(stable_hash(index.components[component], shards)[:16])


def write_ledger(uri: str, outcomes: Iterable[Outcome]) -> None:
    with storage.writing(uri) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as lines:
        for outcome in outcomes:
            lines.write(json_bytes(vars(outcome) | {"episode": vars(outcome.episode)}) + b"\n")


def _read(uri: str) -> Iterator[Outcome]:
    try:
        with open_stream(uri) as file:
            lines = gzip.GzipFile(fileobj=file) if uri.endswith(".gz") else file
            for line in lines:
                entry = json.loads(line)
                tag = entry["episode"] | {"parts": tuple(entry["episode"].get("parts", ()))}
                if entry.pop("shards", None) is not None:
                    tag["digest"] = BY_ENDS + tag["digest"]
                yield Outcome(**entry | {"episode": EpisodeTag(**tag), "fields": tuple(entry["fields"])})
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DatasetError(
            f"{uri} is damaged ({error!r}); restore it, or delete it and build with --overwrite"
        ) from error


def read_ledger(dataset: str, index: Index, component: str, bad: Collection[Shard] = ()) -> Iterator[Outcome]:
    """The outcomes that belong to `index`, in the order of their ids. A `bad` shard may have lost its manifest."""
    if component not in index.components:
        return iter(())
    uri = ledger_uri(dataset, index, component)
    if storage.exists(uri):
        return _read(uri)
    outcomes = _recovered(ComponentFiles(dataset, component), index.shards_of(component), bad)
    return iter(sorted(outcomes, key=by_id))


def _recovered(files: ComponentFiles, shards: Sequence[Shard], bad: Collection[Shard]) -> Iterable[Outcome]:
    """The outcomes of a dataset that an earlier release wrote, or that was copied without its state folder.

    The manifests say which episodes are written, since an earlier release could be killed with its ledger ahead of
    dataset.json or behind it. Without any ledger, nothing says where an episode came from.
    """
    outcomes = {}
    if storage.exists(files.released_ledger):
        outcomes = {each.episode.id: each for each in _read(files.released_ledger)}
        shards = [shard for shard in shards if shard not in bad]
    else:
        for line in read_failures(files.output):
            if line.get("component") == files.component:
                kind: Any = line["kind"]
                outcomes[line["episode"]] = Outcome(EpisodeTag(line["episode"]), kind, line["stage"], line["reason"])
    held = episodes_in(files.output, shards)
    for episode, outcome in outcomes.items():
        if outcome.kind == "written" and episode not in held:
            outcomes[episode] = dropped_by_repair(outcome)
    for episode, (split, entries) in held.items():
        if episode not in outcomes or outcomes[episode].kind != "written":
            outcomes[episode] = with_samples(Outcome(EpisodeTag(episode, split=split), "written"), entries)
    return outcomes.values()


def episodes_in(dataset: str, shards: Sequence[Shard]) -> dict[str, tuple[str, list[SampleEntry]]]:
    """Each episode's split and the briefs of its samples."""
    held: dict[str, tuple[str, list[SampleEntry]]] = {}
    for shard, entries in read_manifests(dataset, shards):
        for entry in entries:
            held.setdefault(entry["episode"], (shard.split, []))[1].append(brief_of(entry))
    return held


def dropped_by_repair(outcome: Outcome) -> Outcome:
    where = outcome.episode.location or outcome.episode.id
    reason = f"{where}: a shard that held it was damaged, so verify --repair dropped it; build again to label it anew"
    return Outcome(outcome.episode, "failed", "repair", reason)
