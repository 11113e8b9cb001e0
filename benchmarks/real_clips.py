"""Real clips with some truth about their moving things, at the default stored size, and how tracks on them score."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import h5py
import numpy as np

from benchmarks import baseline
from benchmarks.scenes import FRAMES, SIZE, read_rgb
from motionshards.building.running.camera_plan import clip_spans
from motionshards.geometry.camera import resize_intrinsics, resize_points
from motionshards.geometry.flow import sample
from motionshards.labels.keypoints import project_keypoints
from motionshards.media.frame_size import scaled_size
from motionshards.schema.arrays import Array
from motionshards.schema.fields import OBJECT

ON_MASK_PX = 3
_FULL_HD = (1920, 1080)
_HAND = (
    *("Hand", "ThumbTip", "IndexFingerTip", "MiddleFingerTip"),
    *("IndexFingerKnuckle", "MiddleFingerKnuckle", "LittleFingerKnuckle"),
)


@dataclasses.dataclass(frozen=True)
class Joints:
    """Points whose true places are known in some frames."""

    queries: Array
    """(N,3)."""
    xy: Array
    """(T,N,2)."""
    shown: Array
    """(T,N) bool: where the joint is known to be in view. False at its query."""
    limit_px: Array
    """(T,1): how far off a track may be; NaN in a frame that is not scored."""


def read_frames(paths: list[Path]) -> Array:
    images = [read_rgb(path) for path in paths]
    size = scaled_size(images[0].shape[1::-1], str(baseline.SHORT_SIDE))
    return np.stack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images])


def masked_clip(folder: Path, first: int = 0) -> tuple[Array, Array]:
    """The frames of a DAVIS clip, and the mask (T,H,W) of its moving object."""
    rgb, masks = (read_frames(sorted((folder / part).iterdir())[first:][:FRAMES]) for part in ("video", "masks"))
    return rgb, masks.max(axis=-1) > masks.max() / 2


def queries_on(masks: Array, count: int = 200) -> Array:
    """At random frames, inside the mask eroded by 2 px."""
    rng = np.random.default_rng(0)
    inner = [np.argwhere(cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8))) for mask in masks]
    frames = rng.choice([t for t, pixels in enumerate(inner) if len(pixels)], count)
    return np.array([(t, *rng.choice(inner[t])[::-1]) for t in frames], np.float32)


def off_mask_px(masks: Array, xy: Array) -> Array:
    """(T,N): how far each point (T,N,2) is from its frame's mask."""
    distances = (cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5) for mask in masks)
    return np.stack([sample(distance, points) for distance, points in zip(distances, xy, strict=True)])


def kept_and_strayed(masks: Array, xy: Array, visible: Array) -> tuple[float, float]:
    on = off_mask_px(masks, xy) <= ON_MASK_PX
    return (visible & on).mean(), (~on)[visible].mean()


def badja_joints(folder: Path, masks: Array) -> Joints:
    """The joints that show in the first record, with BADJA's limit: a fifth of the root of the mask's area."""
    records = {int(Path(each["image_path"]).stem): each for each in json.loads((folder / "joints.json").read_text())}
    first, size = min(records), masks.shape[:0:-1]
    chosen = np.flatnonzero(records[first]["visibility"])
    xy, shown = np.zeros((len(masks), len(chosen), 2)), np.zeros((len(masks), len(chosen)), bool)
    limit_px = np.full((len(masks), 1), np.nan)
    for t in records.keys() & range(len(masks)):
        xy[t] = resize_points(np.array(records[t]["joints"], float)[chosen, ::-1], _FULL_HD, size)
        if t != first:
            shown[t], limit_px[t] = np.array(records[t]["visibility"])[chosen], 0.2 * np.sqrt(masks[t].sum())
    return Joints(np.insert(xy[first], 0, first, axis=1).astype(np.float32), xy, shown, limit_px)


def joint_scores(joints: Joints, xy: Array, visible: Array) -> tuple[float, float]:
    """The share that is visible and right, of those that show plus those visible and wrong; and BADJA's own score."""
    near = joints.shown & (np.linalg.norm(xy - joints.xy, axis=-1) < joints.limit_px)
    wrong = visible & ~near & np.isfinite(joints.limit_px)
    return (near & visible).sum() / (joints.shown.sum() + wrong.sum()), near.sum() / joints.shown.sum()


def hand_clips(video: Path) -> Iterator[tuple[Array, Joints]]:
    """The clips of an EgoDex video, each with the joints of both hands that move over 20 px in it."""
    rgb = baseline.read_video(video)
    size = rgb.shape[2], rgb.shape[1]
    with h5py.File(video.with_suffix(".hdf5")) as file:
        poses = np.stack([file[f"transforms/{side}{joint}"] for side in ("right", "left") for joint in _HAND], axis=1)
        intrinsics = resize_intrinsics(file["camera/intrinsic"][:], _FULL_HD, size)
        xy, in_view = project_keypoints(poses, np.True_, file["transforms/camera"][:], intrinsics, size)
    for span in clip_spans(len(rgb), FRAMES):
        shown, slots = in_view[span].copy(), np.arange(xy.shape[1])
        first = shown.argmax(axis=0)
        start = xy[span][first, slots]
        moves = (np.linalg.norm(xy[span] - start, axis=-1) * shown).max(axis=0) > 20
        shown[first, slots] = False
        if moves.any():
            queries = np.column_stack([first, start])[moves].astype(np.float32)
            yield rgb[span], Joints(queries, xy[span][:, moves], shown[:, moves], np.full((len(shown), 1), 10.0))


def hand_counts(joints: Joints, xy: Array, visible: Array) -> Array:
    """Of the joints in view: how many there are, are visible and right, are visible, and are visible yet 20 px off."""
    error_px, given = np.linalg.norm(xy - joints.xy, axis=-1), joints.shown & visible
    return np.sum([joints.shown, given & (error_px < joints.limit_px), given, given & (error_px > 20)], axis=(1, 2))


@dataclasses.dataclass(frozen=True)
class Annotated:
    """A clip with the true paths of some points."""

    rgb: Array
    queries: Array
    xy: Array
    visible: Array
    scored: Array
    """(T,N) bool."""

    def error_px(self, xy: Array) -> Array:
        """(T,N), in pixels of a 256×256 picture."""
        return np.linalg.norm((xy - self.xy) * 256 / np.array(self.rgb.shape[2:0:-1]), axis=-1)

    def is_right(self, xy: Array, limit_px: float = 4) -> Array:
        return self.visible & (self.error_px(xy) < limit_px)


def tapvid_clip(folder: Path) -> Annotated:
    """Each track is queried where it first shows, and scored after that frame."""
    frames, truth = baseline.read_video(folder / "video.mp4", 480), np.load(folder / "truth.npz")
    rgb = np.stack([cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA) for frame in frames])
    shows = truth["visible"].any(axis=0)
    xy, visible = resize_points(truth["tracks"][:, shows] - 0.5, frames.shape[2:0:-1], SIZE), truth["visible"][:, shows]
    first = visible.argmax(axis=0)
    queries = np.column_stack([first, xy[first, np.arange(len(first))]]).astype(np.float32)
    return Annotated(rgb, queries, xy, visible, np.arange(len(rgb))[:, None] > first)


def key_frames(folder: Path) -> tuple[Array, dict[int, Array]]:
    """A manipulation clip, and the true role of each pixel in a few of its frames."""
    rgb, masks = baseline.read_video(folder / "video.mp4"), {}
    for path in sorted((folder / "masks").iterdir()):
        roles = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        masks[int(path.stem)] = cv2.resize(roles, rgb.shape[2:0:-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return rgb, masks


def object_clip(folder: Path, count: int = 100) -> tuple[Array, Array, dict[int, Array]]:
    """A manipulation clip, queries inside the object's first mask eroded by 2 px, and its later masks by frame."""
    rgb, masks = key_frames(folder)
    first, *later = masks
    queries = queries_on(masks[first][None] == OBJECT, count)
    queries[:, 0] = first
    return rgb, queries, {t: masks[t] == OBJECT for t in later}
