"""Stereo and RGB-D clips with ground truth: the rendered tabletop, Middlebury, KITTI and a still room."""

import dataclasses
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.scenes import SIZE, read_rgb, shared_data
from motionshards.clip import Clip, EpisodeTag
from motionshards.geometry.camera import lift, pixel_grid, resize_intrinsics, rigid
from motionshards.geometry.depth import resize_depth
from motionshards.rendering.scene import View
from motionshards.rendering.tabletop import BASELINE_M, tabletop
from motionshards.schema.arrays import Array, Size

TABLE, CREEPING_CARD = 0, 2
CREEP_M = 0.002


def _clip(rgb: Array, intrinsics: Array, **rest: object) -> Clip:
    return dataclasses.replace(Clip(EpisodeTag("benchmark"), "key", "camera", {}, {}, rgb, rgb, intrinsics), **rest)


def _shrunk(frames: Array, size: Size) -> Array:
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


@dataclasses.dataclass(frozen=True)
class Recording:
    """A rendered stereo camera, after H.264."""

    left: Array
    right: Array
    view: View
    baseline_m: float

    def clip(self, label_size: Size = SIZE) -> Clip:
        """Stored at the default size."""
        return _clip(
            _shrunk(self.left, SIZE),
            self.view.resized(label_size).intrinsics,
            label_rgb=_shrunk(self.left, label_size),
            right=_shrunk(self.right, label_size),
            baseline_m=self.baseline_m,
            fields={"cam_to_world": np.stack([self.view.cam_to_world(t) for t in range(len(self.left))])},
        )


def _with_creeping_card(view: View) -> View:
    """Moves the still card along the line of sight, where optical flow barely sees it."""
    start = view.cards[CREEPING_CARD].to_world(0)
    towards = view.cam_to_world(0)[:3, 3] - start[:3, 3]
    step = rigid(np.eye(3), CREEP_M * towards / np.linalg.norm(towards)) - np.eye(4)
    cards = list(view.cards)
    cards[CREEPING_CARD] = dataclasses.replace(cards[CREEPING_CARD], to_world=lambda t: start + t * step)
    return dataclasses.replace(view, cards=tuple(cards))


def record(camera: str, frames: int, seed: int = 0, photographs: Sequence[Path] = (), start: int = 0) -> Recording:
    """The tabletop with photographs on it, as noisy 2560×720 side-by-side video, from its frame `start`.

    `seed` picks three of the `photographs`, which are Middlebury's by default.
    """
    patterns = "middlebury_stereo/*/im0.png", "middlebury_flow/*/frame10.png"
    paths = photographs or [path for pattern in patterns for path in sorted(shared_data().glob(pattern))]
    table, slider, still = (read_rgb(paths[(seed + index) % len(paths)]) for index in range(3))
    slider, still = (each if len(each) >= 280 else cv2.resize(each, None, fx=2, fy=2) for each in (slider, still))
    table = np.pad(table, [((3000 - side) // 2,) * 2 for side in table.shape[:2]] + [(0, 0)], "symmetric")
    view = tabletop(textures=(table, slider[100:280, 150:390], still[100:280, 150:330]))[camera]
    path = view.cam_to_world
    view = _with_creeping_card(dataclasses.replace(view, cam_to_world=lambda t: path(start + t)))
    eyes, rng, video = (view, view.right_eye(BASELINE_M[camera])), np.random.default_rng(seed), io.BytesIO()
    with av.open(video, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 15, {"crf": "23", "preset": "veryfast", "threads": "1"})
        stream.width, stream.height = 2 * view.size[0], view.size[1]
        for t in range(frames):
            image = np.hstack([eye.rgb(t) for eye in eyes])
            noise = rng.standard_normal(image.shape, np.float32)
            # Without a drift in exposure, the encoder would repeat a still camera's frames exactly.
            image = cv2.addWeighted(image, 1 + 0.1 * np.sin(t / 9), noise, 2, 0, dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    video.seek(0)
    with av.open(video) as container:
        both = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    return Recording(*np.split(both, 2, axis=2), view, BASELINE_M[camera])


def _read_pfm(path: Path) -> Array:
    _, size, scale, pixels = path.read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(pixels, "<f4" if float(scale) < 0 else ">f4").reshape(height, width)[::-1]


def middlebury() -> Iterator[tuple[Array, Array, Array]]:
    """Left and right images, and the true disparity, NaN where occluded or unknown."""
    for path in sorted(shared_data().glob("middlebury_stereo/*/disp0GT.pfm")):
        truth = _read_pfm(path)
        seen = (cv2.imread(str(path.with_name("mask0nocc.png")), cv2.IMREAD_GRAYSCALE) == 255) & np.isfinite(truth)
        yield (
            read_rgb(path.with_name("im0.png")),
            read_rgb(path.with_name("im1.png")),
            np.where(seen, truth, np.nan),
        )


def kitti() -> Iterator[tuple[Clip, Array]]:
    """Two-frame clips without poses, and their true scene flow (H,W,3), the car's own motion included."""
    root = shared_data() / "kitti"
    for path in sorted(root.glob("flow_noc/*_10.png")):
        scene = path.name.split("_")[0]
        lines = dict(line.split(":", 1) for line in (root / f"calib_cam/{scene}.txt").read_text().splitlines())
        p_left, p_right = (np.array(lines[f"P_rect_0{n}"].split(), float).reshape(3, 4) for n in (2, 3))
        intrinsics, focal_baseline = p_left[:, :3], p_left[0, 3] - p_right[0, 3]
        left, right = (np.stack([read_rgb(root / f"image_{n}/{scene}_{t}.png") for t in (10, 11)]) for n in (2, 3))
        coded = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        found = np.stack([cv2.imread(str(root / f"disp_noc_{t}" / path.name), -1) / 256 for t in (0, 1)])
        before_m, after_m = focal_baseline / np.where((found > 0) & (coded[..., 0] > 0), found, np.nan)
        clip = _clip(left, intrinsics, right=right, baseline_m=focal_baseline / intrinsics[0, 0])
        grid = pixel_grid(clip.size)
        moved = grid + (coded[..., :0:-1] - 32768.0) / 64
        yield clip, lift(moved, after_m, intrinsics) - lift(grid, before_m, intrinsics)


def room() -> Clip:
    """A still room with its own depth and poses, at the default shorter side."""
    root = shared_data() / "rgbd"
    rgb = np.stack([read_rgb(path) for path in sorted(root.glob("*.color.jpg"))])
    depth_mm = np.stack([cv2.imread(str(path), -1) for path in sorted(root.glob("*.depth.png"))])
    height, width = rgb.shape[1:3]
    size = round(width * SIZE[1] / height), SIZE[1]
    return _clip(
        _shrunk(rgb, size),
        resize_intrinsics(np.loadtxt(root / "camera-intrinsics.txt"), (width, height), size),
        depth_m=resize_depth(np.where(depth_mm < 65535, depth_mm / 1000, np.nan), size),
        fields={"cam_to_world": np.stack([np.loadtxt(path) for path in sorted(root.glob("*.pose.txt"))])},
    )
