"""How well SAM 2.1 tiny masks the mover of real clips, and what masks do to tracks. See docs/masks.md.

    python -m benchmarks.mask_accuracy CLIPS WORK [TABLE...]

CLIPS has a folder for each clip, with its frames in video/ and its true masks in masks/. The datasets are built
in WORK and kept, since they take about 20 minutes of one core.
"""

import itertools
import json
import sys
import tarfile
from pathlib import Path

import numpy as np
from motionshards.labels.objects.on_tracks import objects_under
from PIL import Image

from beam_pipeline import build
from benchmarks.real_clips import kept_and_strayed, queries_on
from benchmarks.scenes import FRAMES
from motionshards import label, open_dataset
from motionshards.geometry.masks import carry_ids, resize_ids
from motionshards.labels.objects.following import key_frames
from motionshards.labels.tracking import held_to_masks
from motionshards.models.dis import DisFlow
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_CLIP_FRAMES = 25
"""Short, so that every recording crosses a boundary between clips."""


def _truth(clip: Path) -> Array:
    return np.stack([np.asarray(Image.open(path).convert("L")) > 0 for path in sorted((clip / "masks").iterdir())])


def _joined(samples: list[dict], field: str) -> Array:
    return np.concatenate([samples[0][field][:1], *(sample[field][1:] for sample in samples)])


def built(clip: Path, work: Path, *, box: bool = True, **settings: int) -> tuple[Array, Array, Array]:
    """The frames, the masks and the true masks of a clip at the stored size."""
    truth, recording, annotation = _truth(clip), work / "recordings" / clip.name, work / "annotations" / clip.name
    if not recording.exists():
        rows, columns = np.nonzero(truth[0])
        corners = [int(each) for each in (columns.min(), rows.min(), columns.max(), rows.max())]
        for path, content in (
            (annotation / "main.json", {"objects": [{"name": "mover", "frame": 0, "box": corners}]}),
            (recording / "episode.json", {"cameras": {"main": {"frames": f"{clip.resolve()}/video/*", "fps": 30}}}),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(content))
    output = work / "-".join([clip.name, "box" if box else "automatic", *map(str, settings.values())])
    if not (output / "dataset.json").exists():
        usual = {"segmenter": "sam2-tiny", "store": "rgb,masks", "image_format": "png", "clip_frames": _CLIP_FRAMES}
        build(recording, output, annotations=annotation.parent if box else None, workers=1, **usual, **settings)
    samples = list(open_dataset(output))
    rgb, masks = _joined(samples, "rgb"), _joined(samples, "masks")
    return rgb, masks, np.stack([resize_ids(each.view(np.uint8), masks.shape[:0:-1]) for each in truth]) > 0


def iou(masks: Array, truth: Array) -> Array:
    """(T,) for boolean masks."""
    return (masks & truth).sum(axis=(1, 2)) / np.maximum((masks | truth).sum(axis=(1, 2)), 1)


def from_a_box(clip: Path, work: Path) -> dict[str, str]:
    _, masks, truth = built(clip, work)
    scores = iou(masks > 0, truth)
    size = sum(_mask_bytes(shard) for shard in (work / f"{clip.name}-box").glob("data/**/*.tar"))
    return {
        "Mean IoU": f"{scores.mean():.2f}",
        "Lowest": f"{scores.min():.2f}",
        "Frames under 0.6": f"{(scores < 0.6).sum()} of {len(scores)}",
        "Bytes a frame": f"{size / len(scores):.0f}",
    }


def _mask_bytes(shard: Path) -> int:
    with tarfile.open(shard) as tar:
        return sum(member.size for member in tar if ".masks." in member.name)


def without_prompts(clip: Path, work: Path) -> dict[str, str]:
    """Only every 12th frame is segmented and scored, to save time."""
    _, masks, truth = built(clip, work, box=False, segment_every=12)
    masks, truth = masks[::12], truth[::12]
    return {
        "Objects": str(masks.max()),
        "Mean IoU of object 1": f"{iou(masks == 1, truth).mean():.2f}",
        "Of all objects": f"{iou(masks > 0, truth).mean():.2f}",
    }


def between_key_frames(clip: Path, work: Path) -> dict[str, str]:
    """The key frames get their true masks, so all that is lost is lost by carrying them."""
    rgb, _, truth = built(clip, work)
    flow, row = DisFlow(Settings()).flow(rgb), {}
    for every in 2, 3, 4, 8:
        ids = truth.astype(np.uint8)
        for a, b in itertools.pairwise(key_frames([np.arange(len(rgb))], every)):
            ids[a : b + 1] = carry_ids(ids[a], ids[b], rgb[a : b + 1], flow.forward[a:b], flow.backward[a:b])
        row[f"Every {every}"] = f"{iou(ids > 0, truth).mean():.2f}"
    return row


def on_tracks(clip: Path, work: Path) -> dict[str, str]:
    """The same tracks before and after they are held to the masks that one box gives."""
    rgb, masks, truth = (each[:FRAMES] for each in built(clip, work))
    queries = queries_on(truth)
    sample = label(rgb, queries, store="tracks")
    xy, visible = sample["tracks"], sample["tracks_visible"]
    held = held_to_masks(masks, objects_under(masks, queries), xy, visible, sample["tracks_confidence"])[0]
    before, after = kept_and_strayed(truth, xy, visible), kept_and_strayed(truth, xy, held)
    return {name: f"{before[n]:.1%} to {after[n]:.1%}" for n, name in enumerate(("Kept", "Strayed"))}


TABLES = {"box": from_a_box, "automatic": without_prompts, "every": between_key_frames, "tracks": on_tracks}


def main() -> None:
    clips, work = sorted(Path(sys.argv[1]).iterdir()), Path(sys.argv[2])
    for name in sys.argv[3:] or TABLES:
        rows = [{"Clip": clip.name, **TABLES[name](clip, work)} for clip in clips]
        for cells in rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows):
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
