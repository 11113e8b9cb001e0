"""The time that each stage took. It is kept out of dataset.json, whose bytes do not depend on a machine's speed."""

import collections
from collections.abc import Iterable, Mapping

from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.state import read_state, write_state


def read_seconds(files: ComponentFiles) -> collections.Counter[str]:
    """Seconds by stage, over all workers of all builds. Earlier releases kept two totals, and the greater counts."""
    totals = [collections.Counter[str](each) for each in read_state(files.seconds).values()]
    return max(totals, key=collections.Counter.total, default=collections.Counter())


def add_seconds(files: ComponentFiles, spent: Iterable[Mapping[str, float]]) -> None:
    total = read_seconds(files)
    for each in spent:
        total.update(each)
    write_state(files.seconds, {"total": total})
