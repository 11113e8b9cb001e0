"""The time that each stage took. It is kept out of dataset.json, whose bytes do not depend on a machine's speed."""

import collections
from collections.abc import Iterable, Mapping

from motionshards import storage
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.members import json_bytes
from motionshards.dataset.state import read_state


def read_seconds(files: ComponentFiles, shards: int) -> collections.Counter[str]:
    """Seconds by stage, over all workers of the builds that made the component's first `shards` shards."""
    return collections.Counter(read_state(files.seconds).get(str(shards), {}))


def add_seconds(files: ComponentFiles, shards_before: int, shards: int, spent: Iterable[Mapping[str, float]]) -> None:
    """The earlier total stays beside the new one, for a build that is killed or retried before it commits."""
    before = read_seconds(files, shards_before)
    total = before.copy()
    for each in spent:
        total.update(each)
    storage.write_bytes(files.seconds, json_bytes({str(shards_before): before, str(shards): total}))
