"""The loaders' speed: against stock webdataset, for windows, and from a slow store.

Everything is read from the page cache by one process, and the things compared take turns, so that a busy machine
slows them alike. The stock loader is given every advantage: it does not shuffle, and it does not extract or decode
unwanted members.
"""

import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import webdataset

import beam_pipeline
from benchmarks.scenes import shared_data
from benchmarks.slow_store import LATENCY_S, slow_store
from benchmarks.table import Row
from motionshards.dataset.index import read_index
from motionshards.dataset.layout import INDEX, manifest_path, shard_path
from motionshards.dataset.manifest import manifest_bytes, read_manifest
from motionshards.dataset.members import field_of
from motionshards.loaders import TrainStream, Window

TRACKS = ("queries", "tracks", "tracks_visible")
CASES = {"images and tracks": (("rgb", *TRACKS), 1), "only tracks": (TRACKS, 3)}
"""The fields, and how many times as fast as stock the stream must be."""
HUGE_SAMPLES, HUGE_SHARD_SAMPLES = 5_000_000, 250


def stock(dataset: Path, fields: Iterable[str]) -> Iterator[dict[str, Any]]:
    wanted = {"meta", *fields}
    samples = webdataset.WebDataset(
        [str(dataset / shard.path) for shard in read_index(str(dataset)).shards],
        shardshuffle=False,
        select_files=lambda name: field_of(name.partition(".")[2]) in wanted,
    )
    for sample in samples.decode("rgb8"):
        frames = [sample.pop(name) for name in list(sample) if name.startswith("rgb.")]
        yield sample | ({"rgb": np.stack(frames)} if frames else {})


def _rates(*passes: Callable[[], Iterable[Any]], clock: Callable[[], float] = time.process_time) -> list[float]:
    """Samples a second of the clock, over two turns or more."""
    counts, seconds, turns = np.zeros(len(passes)), np.zeros(len(passes)), 0
    while seconds.sum() < 4 or turns < 2:
        turns += 1
        for number, one_pass in enumerate(passes):
            started = clock()
            counts[number] += sum(1 for _ in one_pass())
            seconds[number] += clock() - started
    return (counts / seconds).tolist()


def _repeating(dataset: Path | str, **options: Any) -> TrainStream:
    """A stream that gives the same samples on each pass."""
    stream = TrainStream(dataset, **options)
    stream.set_epoch(0)
    return stream


def _samples(dataset: Path) -> int:
    return sum(shard.samples for shard in read_index(str(dataset)).shards)


def _enlarged(dataset: Path, folder: Path, shards: int, shard_samples: int) -> Path:
    """A dataset whose shards are all links to one file, which repeats the real shard's samples."""
    index = read_index(str(dataset))
    shard = index.shards[0]
    entries = read_manifest(str(dataset), shard)
    samples = [entries[n % shard.samples] for n in range(shard_samples)]
    folder.mkdir()
    (folder / "one.json").write_bytes(manifest_bytes(shard, samples))
    listed = []
    for path in (shard_path(shard.component, shard.split, number) for number in range(shards)):
        for link, target in ((path, dataset / shard.path), (manifest_path(path), folder / "one.json")):
            (folder / link).parent.mkdir(parents=True, exist_ok=True)
            (folder / link).symlink_to(target)
        listed.append(dataclasses.replace(shard, path=path, manifest=manifest_path(path), samples=len(samples)))
    (folder / INDEX).write_bytes(dataclasses.replace(index, shards=tuple(listed)).to_bytes())
    return folder


def _ratio(measure: str, theirs: float, ours: float, least: float) -> Row:
    fast = f"{ours:.1f} ({ours / theirs:.2f}×)"
    return Row(measure, baseline=f"{theirs:.1f}", fast=fast, target=f"≥ {least}×", met=ours >= least * theirs)


def all_fields(dataset: Path) -> Row:
    stream = _repeating(dataset, epoch_samples=_samples(dataset))
    return Row("Loading all fields, samples a CPU second", fast=f"{_rates(lambda: stream)[0]:.1f}")


def against_stock(dataset: Path, case: str) -> Row:
    fields, target = CASES[case]
    stream = _repeating(dataset, epoch_samples=_samples(dataset), fields=fields)
    rates = _rates(lambda: stock(dataset, fields), lambda: stream)
    return _ratio(f"Loading {case}, samples a CPU second, against stock `webdataset`", *rates, target)


def window_cost(dataset: Path) -> Row:
    clips = _repeating(dataset, epoch_samples=6, timesteps=48)
    windows = _repeating(dataset, epoch_samples=24, timesteps=48, window=Window(8))
    clip_ms, window_ms = np.divide(1000, _rates(lambda: clips, lambda: windows))
    return Row(
        "An 8-frame window with all fields, CPU ms, against its 48-frame clip",
        baseline=f"{clip_ms:.0f}",
        fast=f"{window_ms:.0f} ({window_ms / clip_ms:.2f}×)",
        target="≤ 0.4×",
        met=window_ms <= 0.4 * clip_ms,
    )


def from_a_store(dataset: Path) -> Iterator[Row]:
    cases: dict[str, dict[str, Any]] = {
        "All fields": {"epoch_samples": 20},
        "Images and tracks": {"epoch_samples": 100, "fields": ("rgb", *TRACKS)},
        "8-frame windows": {"epoch_samples": 80, "window": Window(8)},
        "Only tracks": {"epoch_samples": 500, "fields": TRACKS},
    }
    with slow_store(dataset) as uri:
        for case, options in cases.items():
            local, remote = _repeating(dataset, **options), _repeating(uri, **options)
            rates = _rates(local.__iter__, remote.__iter__, clock=time.perf_counter)
            measure = f"{case} from S3 with {LATENCY_S * 1000:.0f} ms a request, samples a second, against local"
            yield _ratio(measure, *rates, 0.7)


def first_sample(dataset: Path) -> Row:
    started = time.perf_counter()
    next(iter(TrainStream(dataset, epoch_samples=HUGE_SAMPLES, start=HUGE_SAMPLES // 2)))
    seconds = time.perf_counter() - started
    measure = f"First sample, halfway through an epoch of {HUGE_SAMPLES:,} (wall time, after imports)"
    return Row(measure, fast=f"{seconds:.2f} s", target="≤ 2 s", met=seconds <= 2)


def measure() -> list[Row]:
    """On the four real walks, built with --store all."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        dataset = folder / "dataset"
        beam_pipeline.build(str(shared_data() / "walks"), str(dataset), store="all")
        return [
            all_fields(dataset),
            *(against_stock(dataset, case) for case in CASES),
            window_cost(dataset),
            *from_a_store(dataset),
            first_sample(_enlarged(dataset, folder / "huge", HUGE_SAMPLES // HUGE_SHARD_SAMPLES, HUGE_SHARD_SAMPLES)),
        ]
