"""The training stream against stock webdataset, on the same shards.

Both run in one process, from the page cache, and are timed by CPU seconds. The stock loader is given every
advantage: it does not shuffle, and it does not extract or decode unwanted members.
"""

import dataclasses
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import webdataset

from beam_pipeline.cli import main
from benchmarks.table import Row
from motionshards.loaders import TrainStream
from motionshards.rendering.droid_episode import write_droid_episode
from motionshards.shards.index import read_index
from motionshards.shards.layout import INDEX, manifest_path, shard_path
from motionshards.shards.members import FIELDS, decode_members, field_of, json_bytes

TRACKS = ("queries", "tracks", "tracks_visible")
CASES = {"all fields": (FIELDS, 1), "images and tracks": (("rgb", *TRACKS), 1), "only tracks": (TRACKS, 3)}
"""The fields, and how many times as fast as stock the stream must be."""
HUGE_SAMPLES, HUGE_SHARD_SAMPLES = 5_000_000, 250


def stock(dataset: Path, fields: Iterable[str]) -> Iterator[dict[str, Any]]:
    wanted = {"meta", *fields}
    samples = webdataset.WebDataset(
        [str(dataset / shard.path) for shard in read_index(str(dataset)).shards],
        shardshuffle=False,
        select_files=lambda name: field_of(name.partition(".")[2]) in wanted,
    )
    # Only the project's decoder can turn a dense field's archive into its array.
    for sample in samples.decode(lambda name, data: [data] if name.endswith(".npz") else None, "rgb8"):
        archives = [(name, sample.pop(name)[0]) for name in list(sample) if name.endswith(".npz")]
        frames = [sample.pop(name) for name in list(sample) if name.startswith("rgb.")]
        yield sample | decode_members(archives) | ({"rgb": np.stack(frames)} if frames else {})


def _rates(*passes: Callable[[], Iterable[Any]]) -> list[float]:
    """Samples a CPU second. The passes take turns, so that a busy machine slows them alike."""
    counts, seconds = np.zeros(len(passes)), np.zeros(len(passes))
    while seconds.sum() < 4:
        for number, one_pass in enumerate(passes):
            started = time.process_time()
            counts[number] += sum(1 for _ in one_pass())
            seconds[number] += time.process_time() - started
    return (counts / seconds).tolist()


def _enlarged(dataset: Path, folder: Path, shards: int, shard_samples: int) -> Path:
    """A dataset whose shards are all links to one file, which repeats the real shard's samples."""
    index = read_index(str(dataset))
    shard = index.shards[0]
    manifest = json.loads((dataset / shard.manifest).read_bytes())
    samples = [manifest["samples"][n % shard.samples] for n in range(shard_samples)]
    folder.mkdir()
    (folder / "one.json").write_bytes(json_bytes(manifest | {"samples": samples, "trajectories": len(samples)}))
    listed = []
    for path in (shard_path(shard.component, shard.split, number) for number in range(shards)):
        for link, target in ((path, dataset / shard.path), (manifest_path(path), folder / "one.json")):
            (folder / link).parent.mkdir(parents=True, exist_ok=True)
            (folder / link).symlink_to(target)
        listed.append(dataclasses.replace(shard, path=path, manifest=manifest_path(path), samples=len(samples)))
    (folder / INDEX).write_bytes(dataclasses.replace(index, shards=tuple(listed)).to_bytes())
    return folder


def _speed(dataset: Path, case: str) -> Row:
    fields, target = CASES[case]
    count = sum(shard.samples for shard in read_index(str(dataset)).shards)
    theirs, ours = _rates(
        lambda: stock(dataset, fields), lambda: TrainStream(dataset, epoch_samples=count, fields=fields)
    )
    return Row(
        f"Loading {case}, samples a CPU second",
        baseline=f"{theirs:.1f}",
        fast=f"{ours:.1f} ({ours / theirs:.2f}×)",
        target=f"≥ {target}×",
        met=ours >= target * theirs,
    )


def _first_sample(dataset: Path) -> Row:
    started = time.perf_counter()
    next(iter(TrainStream(dataset, epoch_samples=HUGE_SAMPLES, start=HUGE_SAMPLES // 2)))
    seconds = time.perf_counter() - started
    measure = f"First sample, halfway through an epoch of {HUGE_SAMPLES:,} (wall time, after imports)"
    return Row(measure, fast=f"{seconds:.2f} s", target="≤ 2 s", met=seconds <= 2)


def measure() -> list[Row]:
    """On a default build of a rendered DROID episode: three cameras, 48 frames a sample, 398×224."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        episode = write_droid_episode(str(folder / "raw"), 48, (398, 224), supersample=1)
        flags = ["--output", folder / "built", "--droid-calibration", episode.calibration, "--workers", 1]
        if status := main(["build", str(episode.folder), *map(str, flags)]):
            raise RuntimeError(f"the benchmark's build ended with status {status}")
        several = _enlarged(folder / "built", folder / "several", 4, 3)
        huge = _enlarged(folder / "built", folder / "huge", HUGE_SAMPLES // HUGE_SHARD_SAMPLES, HUGE_SHARD_SAMPLES)
        return [*(_speed(several, case) for case in CASES), _first_sample(huge)]
