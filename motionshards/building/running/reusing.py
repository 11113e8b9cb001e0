"""Takes from an older dataset what a labeller would compute identically. That dataset is only read."""

import collections
import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from motionshards.building.committing.ledger import read_ledger
from motionshards.building.job import Job, as_json
from motionshards.clip import Clip, Encoded, Reused
from motionshards.dataset.index import Shard, read_index
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import META, decode_members, field_of
from motionshards.errors import DatasetError, UsageError
from motionshards.labels.provenance import PROVENANCE, reading_beyond_the_clip, settings_read
from motionshards.labels.running import VERSIONS
from motionshards.labels.table import labellers
from motionshards.schema.declare import flag_name
from motionshards.schema.episode import EpisodeRef
from motionshards.schema.fields import FIELDS
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead

_manifest = functools.lru_cache(maxsize=8)(read_manifest)


def describe_old(old: str, output: str, component: str) -> dict[str, Any]:
    """The old dataset's record of this component. Raises UsageError if there is none to reuse."""
    if uris.absolute(old) == output:
        raise UsageError("--reuse must name another dataset than --output")
    try:
        components = read_index(uris.absolute(old)).components
    except DatasetError as error:
        raise UsageError(f"--reuse: {error}") from error
    if component not in components:
        raise UsageError(
            f"--reuse {old} has no component {component}; give --component as one of: {', '.join(components)}"
        )
    return {"uri": uris.absolute(old), **{name: components[component][name] for name in ("settings", "models")}}


def with_old_shards(job: Job, refs: Iterable[EpisodeRef]) -> Iterator[EpisodeRef]:
    """Reads each old manifest once, so that a worker need read only those of its episode."""
    assert job.old
    old, holding = job.old["uri"], collections.defaultdict(list)

    def episodes_in(shard: Shard) -> set[str]:
        try:
            return {entry["episode"] for entry in read_manifest(old, shard)}
        except DatasetError:
            return set()

    index, digests = read_index(old), {}
    with contextlib.suppress(DatasetError):  # Then nothing that needs them is reused, and the summary says so.
        tags = (each.episode for each in read_ledger(old, index, job.component))
        digests = {tag.id: (tag.digest, tag.annotations) for tag in tags}
    shards = index.shards_of(job.component)
    for shard, episodes in zip(shards, read_ahead(episodes_in, shards), strict=True):
        for episode in episodes:
            holding[episode].append(shard)
    for ref in refs:
        yield dataclasses.replace(ref, old_shards=tuple(holding.get(ref.id, ())), old_digests=digests.get(ref.id, ()))


def _is_rounded(name: str) -> bool:
    return name in FIELDS and FIELDS[name].encoding in ("dense", "dense_log")


def _what_differs(job: Job, name: str, meta: Mapping[str, Any]) -> str:
    assert job.old
    role = labellers(job.settings)[name].model
    if meta[VERSIONS][name] != job.record["labellers"].get(name):
        return "the old dataset has another version of it"
    for setting in settings_read(name, job.settings):
        if job.old["settings"].get(setting) != as_json(getattr(job.settings, setting)):
            return f"{flag_name(setting)} differs"
    if job.old["models"].get(role) != job.record["models"].get(role):
        return "its weights differ"
    return "its inputs differ"


def _why_not(job: Job, clip: Clip, name: str, meta: Mapping[str, Any], held: set[str], later: Mapping[str, str]) -> str:
    """Why a labeller must run, given that answer for those after it; nothing if its old result will do."""
    assert clip.plan
    entries, row = meta[PROVENANCE], labellers(job.settings)[name]
    place = next((place for place, each in enumerate(entries) if each["labeller"] == name), None)
    if place is None:
        return "the old build did not run it"
    entry = entries[place]
    if entry["inputs"] != clip.fingerprints[name]:
        return _what_differs(job, name, meta)
    stored = {each for each in row.provides if each in clip.plan.wanted and job.settings.stores(each)}
    if lacking := (stored & (FIELDS.keys() | job.record["added_fields"].keys())) - held:
        return f"the old dataset does not hold {min(lacking)}"
    overwritten_by = [
        each["labeller"]
        for each in entries[place + 1 :]
        if any({*each[part]} & {*entry[part]} for part in ("fields", "meta"))
    ]
    readers = [each for each, why in later.items() if why and clip.plan.reads[each].intersection(row.provides)]
    is_exact = not (entry["unstored"] or overwritten_by) and all(
        each in held and not _is_rounded(each) for each in entry["fields"]
    )
    if readers and not is_exact:
        return f"{readers[-1]} must run, and needs its exact result"
    return next((f"{each} changed its old result" for each in overwritten_by if later.get(each, "gone")), "")


def _taken(job: Job, ref: EpisodeRef, clip: Clip, shard: Shard, sample: SampleEntry) -> Clip:
    assert job.old
    assert clip.plan
    read = functools.partial(read_members, job.old["uri"], shard, sample)
    meta, members = json.loads(read([META])[0][1]), {field_of(name): name for name in sample["members"]}
    if PROVENANCE not in meta:
        return _nothing(clip, "the old sample does not record how it was labelled")
    reasons: dict[str, str] = {}
    is_same_source = ref.old_digests == (clip.episode.digest, clip.episode.annotations)
    in_doubt = set() if is_same_source else reading_beyond_the_clip(clip.plan, job.settings)
    for name in reversed(clip.plan.labellers):
        reasons[name] = _why_not(job, clip, name, meta, set(members), reasons)
        if name in in_doubt and not reasons[name]:
            reasons[name] = "it depends on the whole episode, whose files are not known to be the same"
    reused = {}
    for entry in (each for each in meta[PROVENANCE] if reasons.get(each["labeller"]) == ""):
        wanted = [
            each for each in entry["fields"] if each in members and (job.settings.stores(each) or not _is_rounded(each))
        ]
        fields: dict[str, Any] = {}
        for member, data in read(members[each] for each in wanted):
            field = field_of(member)
            fields |= {field: Encoded(member, data)} if _is_rounded(field) else decode_members([(member, data)])
        reused[entry["labeller"]] = Reused(entry, fields, {key: meta[key] for key in entry["meta"]})
    return dataclasses.replace(clip, reused=reused, reuse={name: reasons[name] for name in clip.plan.labellers})


def _nothing(clip: Clip, why: str) -> Clip:
    return dataclasses.replace(clip, reuse=dict.fromkeys(clip.fingerprints, why))


def with_reused(job: Job, ref: EpisodeRef, clip: Clip) -> Clip:
    """The clip with the old results that will do, and for each other labeller the reason why none will."""
    assert job.old
    try:
        for shard in ref.old_shards:
            for sample in _manifest(job.old["uri"], shard):
                if sample["key"] == clip.key:
                    return _taken(job, ref, clip, shard, sample)
    except DatasetError:
        return _nothing(clip, "the old sample is damaged")
    return _nothing(clip, "the old dataset has no such sample")


def reuse_line(labeller: str, why_not: str) -> str:
    return f"{labeller} is computed: {why_not}" if why_not else f"{labeller} is reused"
