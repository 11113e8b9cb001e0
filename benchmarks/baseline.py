"""The script a researcher writes today: one process, stock OpenCV, and points chained through the flow.

python -m benchmarks.baseline VIDEO... --output DIR
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from motionshards.schema.arrays import Array

SHORT_SIDE = 224
POINTS = 288
ROUND_TRIP_PX = 1.5


def read_video(path: Path, short_side: int = SHORT_SIDE) -> Array:
    """(T,H,W,3) uint8 RGB, shrunk but never enlarged."""
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        scale = min(1, short_side / min(frame.shape[:2]))
        size = round(frame.shape[1] * scale), round(frame.shape[0] * scale)
        frames.append(cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB))
    if not frames:
        raise SystemExit(f"{path} has no readable frames")
    return np.stack(frames)


def dis_flow(rgb: Array) -> tuple[list[Array], list[Array]]:
    """Forward and backward flow (H,W,2) of each pair, by DIS at its medium preset."""
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb]
    forward = [dis.calc(grey[t], grey[t + 1], None) for t in range(len(grey) - 1)]
    backward = [dis.calc(grey[t + 1], grey[t], None) for t in range(len(grey) - 1)]
    return forward, backward


def chain(queries: Array, forward: list[Array], backward: list[Array]) -> tuple[Array, Array]:
    """Tracks (T,N,2) and visibility (T,N) both ways in time. One failed round trip loses a point."""
    height, width = forward[0].shape[:2]
    start, index = queries[:, 0].astype(int), np.arange(len(queries))
    xy = np.zeros((len(forward) + 1, len(queries), 2), np.float32)
    visible = np.zeros(xy.shape[:2], bool)
    xy[start, index], visible[start, index] = queries[:, 1:], True

    def step(t: int, to: int, there: Array, back: Array, begun: Array) -> None:
        moved = xy[t] + _at(there, xy[t])
        returns = np.linalg.norm(moved + _at(back, moved) - xy[t], axis=1) < ROUND_TRIP_PX
        in_view = ((moved >= -0.5) & (moved < (width - 0.5, height - 0.5))).all(axis=1)
        xy[to, begun], visible[to, begun] = moved[begun], (visible[t] & returns & in_view)[begun]

    for t in range(len(forward)):
        step(t, t + 1, forward[t], backward[t], start <= t)
    for t in reversed(range(len(forward))):
        step(t + 1, t, backward[t], forward[t], start > t)
    return xy, visible


def _at(flow: Array, xy: Array) -> Array:
    return cv2.remap(flow, xy[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]


def track(rgb: Array, queries: Array) -> tuple[Array, Array]:
    return chain(queries, *dis_flow(rgb))


def label_video(path: Path, output: Path) -> int:
    """Writes the frames and tracks of one video to `output`, an .npz file, and returns the frame count."""
    rgb = read_video(path)
    frames, height, width = rgb.shape[:3]
    queries = np.random.default_rng(0).uniform(0, (frames, width - 1, height - 1), (POINTS, 3))
    tracks, visible = track(rgb, queries)
    np.savez_compressed(output, frames=rgb, tracks=tracks, visible=visible)
    return frames


def main(label: Callable[[Path, Path], int]) -> None:
    parser = argparse.ArgumentParser(description="Label videos with the baseline script.")
    parser.add_argument("videos", nargs="+", type=Path, metavar="VIDEO")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    frames = sum(
        label(path, arguments.output / f"{index:06d}-{path.stem}.npz") for index, path in enumerate(arguments.videos)
    )
    print(f"{frames} frames of {len(arguments.videos)} videos")


if __name__ == "__main__":
    main(label_video)
