"""Errors of scene flow and 3D tracks, and the dense fields' size.

The rendered videos are H.264 at 2560×720, of a table covered in photographs, with sensor noise. The exterior camera's
still table is flattered by H.264, which repeats still blocks. No constant was chosen on the "other photographs". The
room's drift is from a track's first position to its last. The baseline's sizes are those of `np.savez_compressed`.
"""

import dataclasses
import io
import time
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from benchmarks import baseline, stereo_baseline, stereo_scenes
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from motionshards.clip import Clip
from motionshards.dataset.dense import encode_dense, encode_depth
from motionshards.geometry.camera import lift, pixel_grid, transform
from motionshards.labels.depth import add_depth
from motionshards.labels.scene_flow import add_scene_flow
from motionshards.models.table import load_model
from motionshards.rendering.tabletop import SLIDING_CARD
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS
from motionshards.settings import Settings

QUALITIES = ("fast", "best")


def label(clip: Clip, quality: str, queries: Array | None = None) -> Clip:
    """The product's labelling steps, without its graph."""
    settings = Settings(quality=quality)
    clip = add_depth(clip, load_model("depth", settings), settings)
    clip = dataclasses.replace(clip, flow=load_model("flow", settings).flow(clip.label_rgb))
    if queries is not None:
        tracks = load_model("tracker", settings).track(clip.rgb, queries, clip.flow)
        clip = clip.with_fields(tracks=tracks.xy, tracks_visible=tracks.visible)
    return add_scene_flow(clip, settings)


def label_by_baseline(clip: Clip) -> Array:
    depth_m, intrinsics = clip.depth_m, clip.label_intrinsics
    if depth_m is None:
        depth_m = stereo_baseline.depth(clip.rgb, clip.right, intrinsics, clip.baseline_m)
    flow = baseline.dis_flow(clip.rgb)
    return stereo_baseline.scene_flow(depth_m, *flow, intrinsics, clip.fields.get("cam_to_world"))


def _scene_flows(clip: Clip) -> list[Array | None]:
    """By the baseline, which has no label size, and at each quality."""
    first = label_by_baseline(clip) if clip.size == clip.label_size else None
    return [first, *(label(clip, quality).fields["scene_flow"] for quality in QUALITIES)]


def _row(
    measure: str,
    figures: Iterable[float],
    form: str,
    target: str = "",
    met: Callable[..., bool] | None = None,
) -> Row:
    figures = list(figures)
    cells = ("" if np.isnan(figure) else form.format(figure) for figure in figures)
    return Row(measure, *cells, target, bool(met(*figures)) if met else None)


def _kitti_rows() -> list[Row]:
    shares = []
    for clip, truth in stereo_scenes.kitti():
        length = np.linalg.norm(truth, axis=-1)
        known = np.isfinite(length)
        errors = [np.linalg.norm(found[0] - truth, axis=-1)[known] for found in _scene_flows(clip)]
        limit = np.maximum(0.1, 0.1 * length[known])
        shares.append([[np.mean(e < limit), np.mean(e[np.isfinite(e)] > 0.3)] for e in errors])
    good, wrong = np.mean(shares, axis=0).T
    return [
        _row(
            "KITTI scene flow, pixels within 0.1 m or 10%",
            good,
            "{:.1%}",
            "no worse; 2×",
            lambda base, fast, best: fast >= base and best >= 2 * base,
        ),
        _row(
            "KITTI scene flow, given pixels off by over 0.3 m",
            wrong,
            "{:.1%}",
            "no worse; 0.5×",
            lambda base, fast, best: fast <= base and best <= base / 2,
        ),
    ]


def tabletop_errors(recording: stereo_scenes.Recording, found: Array) -> list[float]:
    """Median mm on the table, the sliding card and the creeping card, and the share of pixels with a value."""
    size = found.shape[2], found.shape[1]
    view, frames = recording.view.resized(size), range(len(found))
    error_mm = 1000 * np.linalg.norm(found - [view.scene_flow(t, t + 1) for t in frames], axis=-1)
    seen = np.stack([view.hit(t, pixel_grid(size))[0] for t in frames])
    cards = stereo_scenes.TABLE, SLIDING_CARD, stereo_scenes.CREEPING_CARD
    return [
        *(np.nanmedian(error_mm[seen == card]) for card in cards),
        np.isfinite(error_mm[seen >= 0]).mean(),
    ]


def _tabletop_rows(name: str, recordings: list[stereo_scenes.Recording], native: bool, targets: bool) -> list[Row]:
    scores = []
    for recording in recordings:
        clip = recording.clip(recording.view.size) if native else recording.clip()
        found = _scene_flows(clip)
        scores.append([[np.nan] * 4 if one is None else tabletop_errors(recording, one) for one in found])
    still, sliding, creeping, given = np.mean(scores, axis=0).T
    name = f"Scene flow, {name}" + ", `--label-size native`" * native
    rows = [
        _row(f"{name}: still table", still, "{:.2f} mm", "1 mm", lambda _, *ours: np.max(ours) <= 1),
        _row(f"{name}: card sliding 8 mm", sliding, "{:.2f} mm", "1.5 mm", lambda _, *ours: np.max(ours) <= 1.5),
        _row(f"{name}: card approaching by 2 mm", creeping, "{:.2f} mm"),
        _row(f"{name}: pixels with a value", given, "{:.0%}", "80%", lambda _, *ours: np.min(ours) >= 0.8),
    ]
    return rows if targets else [dataclasses.replace(row, target="", met=None) for row in rows]


def _room_rows() -> list[Row]:
    clip = stereo_scenes.room()
    grid = pixel_grid(clip.size)[8::14, 8::14].reshape(-1, 2)
    queries = np.column_stack([np.zeros(len(grid), np.float32), grid])
    xy, visible = baseline.track(clip.rgb, queries)
    depth_m = np.concatenate(
        [cv2.remap(*pair, None, cv2.INTER_LINEAR) for pair in zip(clip.depth_m, xy[:, None], strict=True)]
    )
    points = lift(xy, np.where(visible & (depth_m > 0), depth_m, np.nan), clip.label_intrinsics)
    labelled = [label(clip, quality, queries).fields for quality in QUALITIES]
    flows = [label_by_baseline(clip), *(fields["scene_flow"] for fields in labelled)]
    tracks = [transform(clip.fields["cam_to_world"], points), *(fields["tracks_3d"] for fields in labelled)]
    errors_mm = [1000 * np.linalg.norm(flow, axis=-1) for flow in flows]
    drifts_mm = [1000 * np.linalg.norm(track[-1] - track[0], axis=-1) for track in tracks]
    name = "Still RGB-D room"
    return [
        _row(f"{name}, median scene flow", map(np.nanmedian, errors_mm), "{:.1f} mm"),
        _row(f"{name}, given pixels over 50 mm", (np.mean(e[np.isfinite(e)] > 50) for e in errors_mm), "{:.2%}"),
        _row(f"{name}, pixels with a value", (np.isfinite(e).mean() for e in errors_mm), "{:.0%}"),
        _row(f"{name}, median 3D track drift in {len(xy)} frames", map(np.nanmedian, drifts_mm), "{:.1f} mm"),
    ]


def _stock_npz(values: Array) -> bytes:
    stream = io.BytesIO()
    np.savez_compressed(stream, values=values)
    return stream.getvalue()


def _storage_rows(name: str, clip: Clip) -> list[Row]:
    """The baseline stores `fast`'s float32 arrays with `np.savez_compressed`."""
    step_m = Settings().scene_flow_step
    fields = {
        "scene flow": (lambda one: one.fields["scene_flow"], lambda values: encode_dense(values, step_m)),
        "depth": (lambda one: one.depth_m, encode_depth),
        "flow": (lambda one: one.flow.forward, lambda values: encode_dense(values, FIELDS["flow"].step)),
    }
    labelled, rows = [label(clip, quality) for quality in QUALITIES], []
    for field, (pick, encode) in fields.items():
        fast, best = map(pick, labelled)
        sizes = (len(data) / len(fast) / 1000 for data in (_stock_npz(fast), encode(fast), encode(best)))
        rows.append(_row(f"Stored {field}, a rendered {name} frame", sizes, "{:.0f} KB"))
    return rows


def _cost_row(clip: Clip) -> Row:
    settings, costs = Settings(), []
    depth_m = stereo_baseline.depth(clip.rgb, clip.right, clip.label_intrinsics, clip.baseline_m)
    flow, poses = baseline.dis_flow(clip.rgb), clip.fields["cam_to_world"]
    start = time.process_time()
    _stock_npz(stereo_baseline.scene_flow(depth_m, *flow, clip.label_intrinsics, poses))
    costs.append(time.process_time() - start)
    for quality in QUALITIES:
        ready = dataclasses.replace(label(clip, quality), fields=clip.fields)
        start = time.process_time()
        encode_dense(add_scene_flow(ready, settings).fields["scene_flow"], settings.scene_flow_step)
        costs.append(time.process_time() - start)
    per_frame_ms = (1000 * cost / (len(clip.rgb) - 1) for cost in costs)
    return _row("Scene flow and its encoding, CPU time a 398×224 frame", per_frame_ms, "{:.1f} ms")


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    wrist = [stereo_scenes.record("wrist", 6, seed) for seed in range(4)]
    # No constant was chosen with these photographs, or these stretches of the camera's path, in view.
    patterns = "walks/*/rgb/0000.jpg", "nuscenes/scene-0061-keyframe0/*CAM_FRONT*.jpg"
    others = [path for pattern in patterns for path in sorted(shared_data().glob(pattern))]
    untuned = [stereo_scenes.record("wrist", 3, seed, others, start=40 + 7 * seed) for seed in range(len(others))]
    exterior = [stereo_scenes.record(camera, 4, seed) for seed, camera in enumerate(("left", "right"))]
    return [
        *_kitti_rows(),
        *_tabletop_rows("rendered wrist", wrist, native=False, targets=True),
        *_tabletop_rows("rendered wrist, other photographs", untuned, native=False, targets=True),
        *_tabletop_rows("rendered exterior", exterior, native=False, targets=False),
        *_tabletop_rows("rendered exterior", exterior, native=True, targets=False),
        *_room_rows(),
        *_storage_rows("wrist", wrist[0].clip()),
        *_storage_rows("exterior", exterior[0].clip()),
        _cost_row(wrist[0].clip()),
    ]
