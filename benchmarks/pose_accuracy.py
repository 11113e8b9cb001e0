"""Estimated and refined poses on real recordings, against frame-to-frame odometry and COLMAP.

Position error is the root mean square after a rigid fit, or after a similarity fit from colour alone. With depth, the
baseline is odometry from corners, Lucas-Kanade and `solvePnPRansac`. From colour it is COLMAP's sequential pipeline,
which fails on `desk` and `hololens`. For `refine` it is the same tracks, lifted with the sensor's poses, and on EgoDex
a camera that never moves. The solver was tuned on each walk's first 60 frames at most (36 of `street`), and on each
EgoDex episode's first 94.
"""

import time
from collections.abc import Iterator

import cv2
import h5py
import numpy as np
from scipy.stats import gmean

from benchmarks import pose_baselines
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from benchmarks.walks import WALKS, Walk, chained_poses, joined, path_error, walk
from motionshards.geometry.camera import resize_intrinsics
from motionshards.geometry.depth import DepthImage
from motionshards.geometry.scene_flow import depth_under, place_tracks
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import FrameRequest

_COLMAP_POSES = ("kitchen", "street")
"""It takes minutes to fail on the other two."""
_COLMAP_WORST_MM = 32
"""On indoor stretches like these, where it succeeds."""
_LEAP_M = 0.1


def with_depth() -> Iterator[Row]:
    errors = []
    for name in WALKS:
        each = walk(name)
        samples = each.clips(poses="estimate", store="depth", intrinsics=each.intrinsics, **each.geometry)
        baseline = pose_baselines.odometry(
            np.stack(
                [cv2.resize(frame, samples[0]["meta"]["size"], interpolation=cv2.INTER_AREA) for frame in each.rgb]
            ),
            joined(samples, "depth"),
            samples[0]["intrinsics"],
        )
        errors.append(
            [path_error(poses, each.cam_to_world, fit_scale=False) for poses in (baseline, chained_poses(samples))]
        )
        yield Row(f"With depth or stereo, {name}", *map(str, errors[-1]), "", "95% posed", errors[-1][1].posed >= 0.95)
    for what, measure, most in (("position", "position_mm", 0.7), ("rotation", "rotation_deg", 1)):
        ratio = gmean([getattr(ours, measure) / getattr(theirs, measure) for theirs, ours in errors])
        yield Row(
            f"With depth or stereo, {what} error, geometric mean",
            "1×",
            f"{ratio:.2f}×",
            "",
            f"{most}×",
            bool(ratio <= most),
        )


def _colmap(name: str) -> tuple[Array, float]:
    """Its poses, and its CPU seconds."""
    start = time.process_time()
    return pose_baselines.colmap(
        shared_data() / "walks" / name / "rgb", walk(name).intrinsics
    ), time.process_time() - start


def from_colour() -> Iterator[Row]:
    for name in WALKS:
        each, start = walk(name), time.process_time()
        samples = each.clips(poses="estimate", store="rgb", intrinsics=each.intrinsics)
        spent_s, ours = (
            time.process_time() - start,
            path_error(chained_poses(samples), each.cam_to_world, fit_scale=True),
        )
        baseline, most_mm = "", 1.5 * _COLMAP_WORST_MM
        if name in _COLMAP_POSES:
            poses, colmap_s = _colmap(name)
            theirs = path_error(poses, each.cam_to_world, fit_scale=True)
            baseline, most_mm = str(theirs), 1.5 * theirs.position_mm
            costs = (f"{1000 * seconds / len(poses):,.0f} ms" for seconds in (colmap_s, spent_s))
            yield Row(f"From colour, {name}, CPU time a frame", *costs, "", "0.2×", spent_s <= 0.2 * colmap_s)
        met = ours.position_mm <= most_mm and ours.posed >= 0.95
        yield Row(f"From colour, {name}", baseline, str(ours), "", f"{most_mm:,.0f} mm; 95% posed", met)


def without_intrinsics() -> Iterator[Row]:
    for name in WALKS[:3]:
        each = walk(name)
        samples = each.clips(poses="estimate", store="rgb")
        focal = resize_intrinsics(each.intrinsics, each.rgb.shape[2:0:-1], tuple(samples[0]["meta"]["size"]))[0, 0]
        errors = [sample["intrinsics"][0, 0] / focal - 1 for sample in samples if len(sample["time"]) > 10]
        shown = ", ".join(f"{error:+.0%}" for error in errors)
        yield Row(f"Focal length of each clip, {name}", "", shown, "", "10%", bool(np.abs(errors).max() <= 0.1))


def _steadiness(clips: list[Array]) -> tuple[float, float, int]:
    """Of 3D tracks: the median drift in metres, the share of steps that leap, and the number of points."""
    drifts, steps = [], []
    for points in clips:
        points = points[:, np.isfinite(points[..., 0]).sum(axis=0) > 1]
        drifts.append(np.nanmax(np.linalg.norm(points - np.nanmedian(points, axis=0), axis=-1), axis=0))
        steps.append(np.linalg.norm(np.diff(points, axis=0), axis=-1).ravel())
    step = np.concatenate(steps)
    count = sum(int(np.isfinite(points[..., 0]).sum()) for points in clips)
    return float(np.median(np.concatenate(drifts))), float((step[np.isfinite(step)] > _LEAP_M).mean()), count


def refined() -> Iterator[Row]:
    """The baseline lifts the same tracks with the depth under each and the sensor's poses."""
    each = walk("kitchen")
    given = {"intrinsics": each.intrinsics, "cam_to_world": each.cam_to_world, **each.geometry}
    samples, plain = each.clips(poses="refine", store="tracks,depth", **given), []
    for sample, unrefined in zip(samples, each.clips(store="depth", **given), strict=True):
        frames = zip(map(DepthImage, sample["depth"]), sample["tracks"], sample["tracks_visible"], strict=True)
        depth_m = np.stack([depth_under(*frame) for frame in frames])
        plain.append(place_tracks(sample["tracks"], depth_m, sample["intrinsics"], unrefined["cam_to_world"]))
    drifts, leaps, counts = zip(
        _steadiness(plain), _steadiness([sample["tracks_3d"] for sample in samples]), strict=True
    )
    yield Row(
        "Refined, kitchen, drift of 3D tracks",
        *(f"{1000 * m:.0f} mm" for m in drifts),
        "",
        "0.7×",
        drifts[1] <= 0.7 * drifts[0],
    )
    yield Row(
        "Refined, kitchen, steps over 0.1 m", *(f"{share:.3%}" for share in leaps), "", "no more", leaps[1] <= leaps[0]
    )
    yield Row(
        "Refined, kitchen, 3D points", *(f"{count:,}" for count in counts), "", "0.9×", counts[1] >= 0.9 * counts[0]
    )


def among_movers() -> Iterator[Row]:
    """The baseline is a camera that never moves."""
    for file in sorted((shared_data() / "egodex").glob("*/*.hdf5")):
        video, size = Video(str(file.with_suffix(".mp4"))), (398, 224)
        rgb = np.stack([frame.rgb for frame in video.read(FrameRequest(np.arange(len(video)), size, size))])
        with h5py.File(file) as table:
            intrinsics = resize_intrinsics(table["camera/intrinsic"][()], video.size, size)
            truth = table["transforms/camera"][: len(rgb)].astype(float)
        samples = Walk(rgb, intrinsics, truth, 30, {}).clips(poses="estimate", store="rgb", intrinsics=intrinsics)
        paths = np.broadcast_to(np.eye(4), truth.shape), chained_poses(samples)
        errors = (str(path_error(poses, truth, fit_scale=True)) for poses in paths)
        yield Row(f"From colour, among moving hands, EgoDex {file.parent.name}", *errors)


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return [*with_depth(), *from_colour(), *without_intrinsics(), *refined(), *among_movers()]
