"""How long the viewer takes to paint its first picture from a dataset of 100,000 samples, and from a small one.

    python -m benchmarks.first_picture DATASET

The large dataset repeats the first shard of DATASET under new episode ids, with links in place of the shards.
"""

import dataclasses
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from motionshards.dataset.index import Index, read_index
from motionshards.dataset.layout import INDEX, manifest_path, shard_path
from motionshards.dataset.manifest import manifest_bytes, read_manifest

SAMPLES_A_SHARD = 250
_OPEN = """
import sys
from motionshards.viewer.session import Session
session = Session(sys.argv[1], sys.argv[1] + "/bad.txt")
session.picture(session.playback(None, sys.argv[2]), 0, 0, ["tracks", "keypoints"])
"""


def _repeat(dataset: Path, folder: Path, samples: int) -> str:
    """Returns the id of the last episode."""
    index = read_index(str(dataset))
    real, shards = index.shards[0], []
    entries = read_manifest(str(dataset), real)
    episode = [entry for entry in entries if entry["episode"] == entries[0]["episode"]]
    copies = -(-SAMPLES_A_SHARD // len(episode))
    for number in range(-(-samples // (copies * len(episode)))):
        listed = [{**entry, "episode": f"e{number * copies + copy}"} for copy in range(copies) for entry in episode]
        path = shard_path(real.component, real.split, number)
        shards.append(dataclasses.replace(real, path=path, manifest=manifest_path(path), samples=len(listed)))
        for name in (path, manifest_path(path)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).symlink_to(dataset / real.path)
        (folder / manifest_path(path)).write_bytes(manifest_bytes(shards[-1], listed))
    (folder / INDEX).write_bytes(Index({real.component: index.components[real.component]}, tuple(shards)).to_bytes())
    return listed[-1]["episode"]


def _children_cpu_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(dataset: str) -> None:
    for samples in (SAMPLES_A_SHARD, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            last = _repeat(Path(dataset).resolve(), Path(folder), samples)
            cpu_s, wall_s = _children_cpu_s(), time.perf_counter()
            subprocess.run([sys.executable, "-c", _OPEN, folder, last], check=True)
            print(
                f"{samples:,} samples: {_children_cpu_s() - cpu_s:.2f} s of CPU, {time.perf_counter() - wall_s:.2f} s"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
