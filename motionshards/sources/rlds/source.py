"""Opens one record as an episode."""

import collections
import dataclasses
import weakref
from collections.abc import Sequence

import numpy as np

from motionshards.errors import EpisodeError, EpisodeRejected
from motionshards.schema import limits
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.base import Reading, Source
from motionshards.sources.cameras import calibrated
from motionshards.sources.depth_names import depth_name_of
from motionshards.sources.rlds.catalogue import Listing, find, read_features, recognises
from motionshards.sources.rlds.columns import read_columns
from motionshards.sources.rlds.example import read_example
from motionshards.sources.rlds.features import Record
from motionshards.sources.rlds.open_x import may_be_bgr, published_fps
from motionshards.sources.rlds.pictures import Pictures, open_camera, open_depth
from motionshards.sources.rlds.records import open_shard


def _record(listing: Listing) -> Record:
    if listing.is_missing:
        raise EpisodeError(f"{listing.shard.uri} is missing; to build part of a dataset, give its shards as the inputs")
    where = f"record {listing.number} of {listing.shard.uri}"
    file = open_shard(listing.shard, listing.records).read(listing.number)
    record = Record(read_example(file, where), where)
    weakref.finalize(record, file.close)
    return record


def _step_count(pictures: Sequence[Pictures], where: str) -> int:
    counts = {each.name: each.count() for each in pictures}
    steps = int(collections.Counter(counts.values()).most_common(1)[0][0])
    if any(count != steps for count in counts.values()):
        found = ", ".join(f"{name} has {count:g}" for name, count in counts.items())
        raise EpisodeError(f"{where}: its images differ in their number of steps: {found}")
    if steps > limits.MAX_EPISODE_FRAMES:
        raise EpisodeError(f"{where} has {steps:,} steps, past the limit of {limits.MAX_EPISODE_FRAMES:,}")
    if not steps:
        raise EpisodeRejected("it has no steps")
    return steps


def _cameras(pictures: Sequence[Pictures], steps: int, dataset: str, where: str, reading: Reading) -> Episode:
    """An episode that has only its cameras so far, and an account of the images that are not among them."""
    absent = {f"feature {each.feature.key}": "it is a mask, not a camera" for each in pictures if each.is_mask}
    depths = {each.name: each for each in pictures if each.is_depth and not each.is_mask}
    colours = {each.name: each for each in pictures if not each.is_depth and not each.is_mask}
    pairs = {name: depth_name_of(name, colours, depths) for name in colours}
    for name in sorted(depths.keys() - pairs.values()):
        absent[f"feature {depths[name].feature.key}"] = "its name does not say which camera's depth it is"
    chosen = reading.choose_cameras(list(pairs), where)
    time_s = np.arange(steps) / (reading.settings.rlds_fps or published_fps(dataset) or np.nan)
    cameras: list[Camera] = []
    blank, notes = [], []
    for colour in (colours[name] for name in chosen):
        if (size := colour.size_unless_blank(steps)) is None:
            blank.append(colour.name)
            absent[f"camera {colour.name}"] = "it is blank throughout, so it is padding"
            continue
        stated = reading.calibration.of(colour.name)
        if may_be_bgr(dataset, colour.name) and stated.colour_order is None:
            raise EpisodeError(
                f"{colour.name} of {dataset} was released with red and blue swapped, but some copies are corrected; "
                'state its "colour_order" in a --calibration file, as "bgr" for the original or "rgb"'
            )
        paired, depth = depths.get(pairs[colour.name] or ""), None
        if paired and reading.with_depth and paired.record.values(paired.feature).stored_bytes:
            depth = open_depth(paired, steps, reading.settings.rlds_depth_scale)
        camera = calibrated(open_camera(colour, size, time_s), stated, depth=depth)
        cameras.append(camera)
        found = "no depth"
        if depth:
            found = f"depth from {depth.name}" if camera.own_depth else f"no depth: {camera.why_no_depth}"
        notes.append(f"camera {colour.name}: {size[0]}x{size[1]}, {found}")
    if not cameras:
        raise EpisodeRejected(f"its cameras are blank throughout: {', '.join(blank)}" if blank else "it has no camera")
    return Episode(tuple(cameras), meta={"blank_cameras": blank}, absent=absent, notes=tuple(notes))


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    listing: Listing = ref.details
    features, record = read_features(listing.features), _record(listing)
    pictures = {feature: each for feature in features if (each := Pictures.of(record, feature))}
    if not pictures:
        raise EpisodeError(f"{listing.features.uri} lists no image under steps/observation")
    steps = _step_count(list(pictures.values()), record.where)
    episode = _cameras(list(pictures.values()), steps, listing.dataset, record.where, reading)
    columns = read_columns(record, [feature for feature in features if feature not in pictures], steps)
    fixed = {name: texts[0] for name, texts in columns.text.items() if len(set(texts)) == 1}
    changing = {f"text/{name}": texts for name, texts in columns.text.items() if name not in fixed}
    return Episode(
        tuple(dataclasses.replace(camera, frame_meta=changing) for camera in episode.cameras),
        columns.language,
        columns.action,
        columns.state,
        meta={
            **episode.meta,
            "dataset": listing.dataset,
            "episode_metadata": columns.metadata,
            "text": fixed,
            "fps_assumed": False,
        },
        absent={**episode.absent, **columns.absent},
        notes=episode.notes,
    )


SOURCE = Source(
    recognises=recognises,
    find=find,
    open=_open,
    facts=lambda ref: ref.details.number,
    owns_subfolders=True,
    has_depth=True,
)
