import hashlib
import json

import numpy as np
import pytest
from PIL import Image

from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.layout import manifest_path, shard_path
from motionshards.dataset.manifest import manifest_bytes
from motionshards.schema.scores import with_scores
from tests.pages import HOSTILE, browser, page  # noqa: F401
from tests.recordings import INTRINSICS, egodex_episode, rig_episode
from tests.support import build, panning_video


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def mixed(tmp_path_factory, hostile):
    """`frames`: a rig that pans a pixel a frame, a metre from a wall and two from another, and three left out.

    `egodex`: joints and poses that stand still under a moving image.
    """
    root = tmp_path_factory.mktemp("mixed")
    rig = rig_episode(root / "rigs" / hostile, depth="depth/*.png", depth_scale_m=0.001, intrinsics=INTRINSICS)
    (rig / "depth").mkdir()
    for t in range(12):
        Image.fromarray(np.repeat(np.uint16([1000, 2000]), 24)[:, None].repeat(64, 1)).save(rig / f"depth/{t}.png")
    camera = json.loads((rig / "episode.json").read_text())["cameras"]["front"]
    (rig / "episode.json").write_text(json.dumps({"language": f"</script>{hostile}", "cameras": {"front": camera}}))
    for count in (3, 4):
        rig_episode(root / "rigs" / f"short {count}", count)
    (rig_episode(root / "rigs" / f"broken {hostile}") / "episode.json").write_text("{")
    (root / "ego/wave").mkdir(parents=True)
    egodex_episode(root / "ego/wave/0", changes={"camera/intrinsic": [[60, 0, 40], [0, 60, 12], [0, 0, 1]]})
    output = root / f"dataset {hostile}"
    assert build(root / "rigs", root / "ego", "--output", output, "--store", "all") == 3
    return output


@pytest.fixture(scope="session")
def tracks_only(tmp_path_factory):
    root = tmp_path_factory.mktemp("tracks")
    assert build(panning_video(root / "pan.mp4"), "--output", root / "dataset", "--store", "tracks") == 0
    return root / "dataset"


@pytest.fixture(scope="session")
def invent(mixed):
    """Writes a dataset with the scores given, as {component: [shard: [(episode, scores)]]}.

    With `playable`, every sample points at the rig's real one; without, there are no shards to read.
    """
    index = read_index(str(mixed))
    [real] = index.shards_of("frames")
    [entry] = json.loads((mixed / real.manifest).read_text())["samples"]

    def write(folder, components, playable=False):
        shards = []
        folder.mkdir(parents=True, exist_ok=True)
        for name, listed in components.items():
            for number, rows in enumerate(listed):
                path = shard_path(name, "train", number)
                samples = [
                    with_scores({"size": (64, 48), "quality": {}}, scores)
                    | {"key": hashlib.sha1(f"{path}{row}".encode()).hexdigest(), "episode": episode, "camera": "front"}
                    | {name: entry[name] for name in ("first_frame", "frames", "frame_stride")}
                    | ({"members": entry["members"]} if playable else {})
                    for row, (episode, scores) in enumerate(rows)
                ]
                shard = Shard(name, "train", path, manifest_path(path), len(samples), real.bytes, real.sha256)
                for each in (shard.manifest, path):
                    (folder / each).parent.mkdir(parents=True, exist_ok=True)
                (folder / shard.manifest).write_bytes(manifest_bytes(shard, samples))
                if playable:
                    (folder / path).symlink_to(mixed / real.path)
                shards.append(shard)
        records = dict.fromkeys(components, index.components["frames"])
        (folder / "dataset.json").write_bytes(Index(records, tuple(shards)).to_bytes())
        return folder

    return write
