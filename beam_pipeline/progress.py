"""Runs a pipeline while showing its progress, and turns its failure into a plain error."""

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import apache_beam as beam
from tqdm import tqdm

from motionshards import errors
from motionshards.building.running.progress_log import ProgressReader

T = TypeVar("T")
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left{postfix}"
_OURS = re.compile(rf"{re.escape(errors.__name__)}\.(\w+): ")
_STEP = re.compile(r" \[while running \\?['\"].*", re.DOTALL)
"""Beam adds the name of the step to an error's message."""


def _plain(error: BaseException) -> BaseException:
    """An error from another process arrives inside the message of the runner's own."""
    if isinstance(error, errors.MotionShardsError):
        return type(error)(_STEP.sub("", str(error)))
    if ours := list(_OURS.finditer(str(error))):
        message = _STEP.sub("", str(error)[ours[-1].end() :]).partition("\n")[0]
        return getattr(errors, ours[-1][1], errors.MotionShardsError)(message)
    # The frames of a Java trace are indented, and follow the line that gives the cause.
    last_line = next((line for line in reversed(str(error).splitlines()) if line[:1].strip()), "")
    return errors.MotionShardsError(f"the pipeline stopped: {last_line} (--verbose shows where)")


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _plain(error) from error


def wait_for(result: Any) -> None:
    with plain_errors():
        state = result.wait_until_finish()
    if state in ("FAILED", "CANCELLED"):
        raise errors.MotionShardsError(f"the job ended as {state}")


def run_to_the_end(pipeline: beam.Pipeline) -> None:
    with plain_errors():
        wait_for(pipeline.run())


def in_background(function: Callable[[], T]) -> Future[T]:
    ended: Future[T] = Future()

    def run() -> None:
        try:
            ended.set_result(function())
        except BaseException as error:
            ended.set_exception(error)

    # Not an executor, whose thread would keep an interrupted build from exiting.
    threading.Thread(target=run, daemon=True).start()
    return ended


def with_progress(run: Callable[[], None], name: str, folder: str, total_cost: int) -> None:
    """Calls `run`, and meanwhile shows what the workers write to the progress log in `folder`."""
    reader, interval_s = ProgressReader(folder), 0.2 if sys.stderr.isatty() else 30
    bar = tqdm(
        desc=name,
        total=total_cost,
        bar_format=_BAR,
        mininterval=interval_s,
        miniters=0,
        smoothing=0,
        disable=not total_cost,
    )
    with bar:
        ended, finished = in_background(run), False
        while not finished:
            finished = bool(wait([ended], 0.2).done)
            reader.update()
            if reader.frames:
                rate = reader.frames / max(bar.format_dict["elapsed"], 1e-3)
                bar.set_postfix_str(f"{reader.frames:,} frames, {rate:.0f} frames/s", refresh=False)
            bar.update(min(round(reader.cost), total_cost) - bar.n)
    ended.result()
