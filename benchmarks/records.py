"""Planning and committing very many episodes, by the launcher's own steps, with no pixels.

Each episode stands for an EgoDex one of six samples. All are planned; then the last round is committed on top of
a ledger of the others; then the finished build is planned again. Writing a shard's bytes is left out: it is done
for each shard by itself, on any worker.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import apache_beam as beam

from beam_pipeline.launch import survey
from benchmarks.table import Row
from motionshards.building.committing.change import Revision, commit
from motionshards.building.committing.commit import licence_of
from motionshards.building.committing.ledger import Outcome
from motionshards.building.committing.packing import PlannedShard, WrittenShard
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job, make_job
from motionshards.building.planning.episodes import plan_episodes, tag_episode
from motionshards.building.planning.spool import Spool
from motionshards.building.resuming import begin
from motionshards.dataset.index import Index, Shard
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import manifest_path, owner_of
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import Entry
from transforms import Discover, Pack

SAMPLES = 6


def _refs(count: int) -> Iterator[EpisodeRef]:
    for number in range(count):
        name = f"part{1 + number % 5}/basic_pick_and_place_{number % 194}/{number}"
        files = (Entry(f"gs://bucket/egodex/{name}{end}", 10**6 + number, f"{number:08x}") for end in (".hdf5", ".mp4"))
        yield EpisodeRef(f"gs://bucket/egodex/{name}", tuple(files), id=name)


def _settled(ref: EpisodeRef, job: Job) -> Settled:
    samples = tuple((sample_key("egodex", ref.id, "ego", 47 * n), 10**6, None) for n in range(SAMPLES))
    seconds = dict.fromkeys(("decode", "flow", "tracker", "quality", "encode"), 1.0)
    outcome = Outcome(tag_episode(job, ref), "written", frames=283, fields=("rgb", "tracks"), absent={"depth": "none"})
    return Settled(outcome, samples, seconds=seconds)


def _unwritten(job: Job, planned: PlannedShard) -> WrittenShard:
    path = planned.path
    return WrittenShard(Shard(*owner_of(path), path, manifest_path(path), len(planned.samples), 0, ""), 0)


def _plan_and_pack(count: int) -> tuple[float, float]:
    """CPU seconds, and peak gigabytes with the runner and its one worker in the same process."""
    with tempfile.TemporaryDirectory() as output, mock.patch("transforms.pack.write_shard", _unwritten):
        job, started, found = begin(make_job(output, "egodex")), time.process_time(), Spool(_refs(count))
        *earlier, last = survey(job, found).plan.rounds()
        outcomes = Spool(_settled(ref, job).outcome for plan in earlier for ref in plan.to_do)
        commit(
            output,
            Index(),
            [Revision(job.component, job.record | {"licence": licence_of(job.source, [])}, [], outcomes)],
        )
        del outcomes
        with beam.Pipeline("FnApiRunner", argv=[]) as pipeline:
            episodes, tally = pipeline | beam.Create([0]) | beam.Map(lambda _: last) | Discover(job)
            _ = (episodes | beam.Map(_settled, job), tally) | Pack(job)
        assert plan_episodes(job, found).tally.finished == count
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def measure() -> list[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        (small_s, _), (large_s, peak_gb) = pool.map(_plan_and_pack, (100_000, 1_000_000))
    return [
        Row(
            "Planning and committing a million episodes: time against 100,000; the launcher's peak memory",
            fast=f"{large_s / small_s:.1f}× ({large_s:.0f} s); {peak_gb:.2f} GB",
            target="in proportion (at most 12×); under 1 GB",
            met=large_s <= 12 * small_s and peak_gb < 1,
        )
    ]
