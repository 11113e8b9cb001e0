"""The worker processes of a local build. Each runs the graph from Decode to Stage on its own share of the episodes.

Beam's local runners could start such processes, but they reach them through ports on every network interface, and
ask for no authentication. These workers have only a pipe to the launcher, and a file in its private folder.
"""

import functools
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed

import apache_beam as beam

from beam_pipeline.graph import label_episodes
from beam_pipeline.progress import in_background, run_to_the_end
from beam_pipeline.quiet import beam_silenced
from motionshards.building.job import Job
from motionshards.building.planning.dealing import deal, in_order, is_first_range
from motionshards.building.running.decoding import run_passes_isolated
from motionshards.clip import Item
from motionshards.errors import MachineError, MotionShardsError
from motionshards.processes.isolation import ChildDied, ChildProcess
from motionshards.schema.episode import EpisodeRef

Task = Callable[[Job, list[EpisodeRef]], Iterator[str]]


class Workers:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._children = [ChildProcess() for _ in range(job.options.workers or 1)]

    def label(self, refs: Sequence[EpisodeRef]) -> list[str]:
        """Stages the episodes, and gives the files for `read_items`.

        The passes over an episode that is cut run first, once, so that all its ranges find their results saved.
        The other workers start up meanwhile.
        """
        hands = [hand for hand in deal(refs, len(self._children), self._job.may_cut_episodes) if hand]
        cut = [ref for hand in hands for ref in hand if is_first_range(ref)]
        if cut and self._job.passes:
            self._run(_run_passes, [cut[number :: len(hands)] for number in range(len(hands))])
        return self._run(_label, hands)

    def close(self) -> None:
        for child in self._children:
            child.close()

    def _run(self, task: Task, hands: list[list[EpisodeRef]]) -> list[str]:
        streams = [
            child.stream(task, self._job, hand, timeout_s=None)
            for child, hand in zip(self._children, hands, strict=False)
        ]
        futures: list[Future[list[str]]] = [in_background(functools.partial(list, stream)) for stream in streams]
        try:
            return [path for future in as_completed(futures) for path in future.result()]
        except ChildDied as error:
            raise MachineError("a worker process died; if memory ran out, lower --workers and resume") from error


def _run_passes(job: Job, hand: list[EpisodeRef]) -> Iterator[str]:
    run_passes_isolated(job, hand)
    yield from ()


def _label(job: Job, hand: list[EpisodeRef]) -> Iterator[str]:
    path = os.path.join(str(job.local_folder), f"items-{os.getpid()}")
    with open(path, "wb"), beam_silenced(unless=job.options.verbose):
        pipeline = beam.Pipeline("FnApiRunner", argv=[])
        episodes = pipeline | beam.Create([hand]) | beam.FlatMap(in_order)
        _ = label_episodes(episodes, job) | beam.Map(_append, path)
        try:
            run_to_the_end(pipeline)
        except MotionShardsError as error:
            error.add_note(traceback.format_exc())  # For --verbose, since a traceback does not cross the pipe.
            raise
    sys.stdout.flush()  # A plug-in may have printed, and the launcher ends this process without notice.
    yield path


def _append(item: Item, path: str) -> None:
    with open(path, "ab") as file:
        pickle.dump(item, file)


def read_items(path: str) -> Iterator[Item]:
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)
