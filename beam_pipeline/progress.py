"""Runs a pipeline while showing its progress, and turns its failure into a plain error."""

import re
import sys
import threading
from concurrent.futures import Future, wait

import apache_beam as beam
from tqdm import tqdm

from motionshards.building.running.progress_log import ProgressReader
from motionshards.schema import errors

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left{postfix}"


def _plain(error: BaseException) -> BaseException:
    """A worker's error arrives as the text of a traceback."""
    ours = re.findall(r"motionshards\.schema\.errors\.(\w+): (.*?)(?: \[while running|\n|\\n|$)", str(error))
    if isinstance(error, errors.MotionShardsError):
        return type(error)(str(error).partition(" [while running")[0])
    if ours:
        return getattr(errors, ours[-1][0], errors.MotionShardsError)(ours[-1][1])
    last_line = str(error).strip().rpartition("\n")[2]
    return errors.MotionShardsError(f"the pipeline stopped: {last_line} (--verbose shows where)")


def _start(pipeline: beam.Pipeline) -> Future[None]:
    ended: Future[None] = Future()

    def run() -> None:
        try:
            state = pipeline.run().wait_until_finish()
            if state in ("FAILED", "CANCELLED"):
                raise errors.MotionShardsError(f"the job ended as {state}")
            ended.set_result(None)
        except BaseException as error:
            if not ended.done():
                ended.set_exception(error)

    def on_thread_error(failure: threading.ExceptHookArgs) -> None:
        # Beam's local runner waits for ever for a worker process that has died.
        if failure.thread and failure.thread.name == "run_worker" and not ended.done():
            message = f"{failure.exc_value}; if memory ran out, lower --workers and resume"
            ended.set_exception(errors.MotionShardsError(message))

    threading.excepthook = on_thread_error
    threading.Thread(target=run, daemon=True).start()
    return ended


def _show(ended: Future[None], name: str, reader: ProgressReader, total_cost: int) -> None:
    interval_s = 0.2 if sys.stderr.isatty() else 30
    with tqdm(desc=name, total=total_cost, bar_format=_BAR, mininterval=interval_s, miniters=0, smoothing=0) as bar:
        finished = False
        while not finished:
            finished = bool(wait([ended], 0.2).done)
            reader.update()
            rate = reader.frames / max(bar.format_dict["elapsed"], 1e-3)
            bar.set_postfix_str(f"{reader.frames:,} frames, {rate:.0f} frames/s", refresh=False)
            bar.update(min(round(reader.cost), total_cost) - bar.n)


def run_pipeline(pipeline: beam.Pipeline, name: str, local_folder: str | None, total_cost: int) -> None:
    ended = _start(pipeline)
    if local_folder and total_cost:
        _show(ended, name, ProgressReader(local_folder), total_cost)
    if error := ended.exception():
        raise _plain(error) from error
