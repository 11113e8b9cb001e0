"""Lets a step work on one item in the background while the steps after it work on the one before."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from motionshards.schema.clip import Item


@dataclasses.dataclass(frozen=True)
class Pending(Item):
    """An item that a step is still working on."""

    future: Future[Item]

    def __reduce__(self) -> tuple[Any, ...]:
        """A runner may encode an item between any two steps; then it waits, and gets the finished one."""
        return _finished, (self.future.result(),)


def in_background(step: Callable[[Item], Item], item: Item) -> Pending:
    future: Future[Item] = Future()

    def run() -> None:
        try:
            future.set_result(step(item))
        except BaseException as error:
            future.set_exception(error)

    # Not an executor, whose threads would keep an interrupted build from exiting.
    threading.Thread(target=run, daemon=True).start()
    return Pending(item.episode, future)


def _finished(item: Item) -> Item:
    return item.future.result() if isinstance(item, Pending) else item


class TrailByOne(beam.DoFn):
    """Items to finished items, in order. Each is held until the next has been started."""

    def start_bundle(self) -> None:
        self._held: Item | None = None

    def process(self, item: Item) -> Iterator[Item]:
        previous, self._held = self._held, item
        if previous is not None:
            yield _finished(previous)

    def finish_bundle(self) -> Iterator[Any]:
        previous, self._held = self._held, None
        if previous is not None:
            yield GlobalWindows.windowed_value(_finished(previous))
