"""Tracks, aimed queries, roles and confidence on real moving things, at default settings.

python -m benchmarks.mover_accuracy FOLDER scores other clips that are laid out as data/masks is.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import baseline, real_clips
from benchmarks.scenes import FRAMES, shared_data
from benchmarks.table import Row, markdown
from motionshards.clip import Clip, EpisodeTag
from motionshards.geometry.masks import pixels_at
from motionshards.labels.tracks import add_tracks
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.models.interfaces import Flow
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_SETTINGS = Settings()
_RELEASED_BADJA = {"cows": 83, "dog": 55, "horsejump-high": 63}
"""BADJA's own score, as it was reported for the first release. It must not fall."""


def _flow(rgb: Array) -> Flow:
    return DisFlow(_SETTINGS).flow(rgb)


def _labelled(rgb: Array, flow: Flow, **fields: Array) -> dict[str, Any]:
    clip = Clip(EpisodeTag("benchmark"), "benchmark", "main", {}, fields, rgb, rgb, flow=flow)
    return dict(add_tracks(clip, FlowTracker(_SETTINGS), _SETTINGS).fields)


def _both(rgb: Array, flow: Flow, queries: Array) -> tuple[list[tuple[Array, Array]], Array]:
    """The baseline's tracks and visibility, then ours; and our confidence."""
    ours = FlowTracker(_SETTINGS).track(rgb, queries, flow)
    assert ours.confidence is not None
    return [baseline.track(rgb, queries), (ours.xy, ours.visible)], ours.confidence


def _against(measure: str, shares: Any, gain: float | None = None) -> Row:
    """A row of the baseline's share and ours. Ours must be `gain` points higher or, without one, no higher."""
    base, ours = 100 * np.asarray(shares)
    target, met = ("no more", ours <= base) if gain is None else (f"+{gain} points", ours >= base + gain)
    return Row(measure, f"{base:.1f}%", f"{ours:.1f}%", target=target, met=bool(met))


def _within(measure: str, shares: Any, least: float = 0, most: float = 100) -> Row:
    """A row of the mean of our `shares`, and their range."""
    percent = 100 * np.atleast_1d(shares)
    spread = f" ({percent.min():.0f} to {percent.max():.0f})" if len(percent) > 1 else ""
    target, mean = f"at least {least}%" if least else f"at most {most}%", percent.mean()
    return Row(measure, fast=f"{mean:.1f}%{spread}", target=target, met=bool(least <= mean <= most))


def _aim_and_roles(rgb: Array, flow: Flow, masks: Array) -> tuple[float, float, float]:
    fields = _labelled(rgb, flow)
    on, moving = pixels_at(masks, fields["queries"][:, 0], fields["queries"][:, 1:]), fields["tracks_role"] > 0
    return on[-_SETTINGS.random_points :].mean(), moving[on].sum() / max(on.sum(), 1), moving[~on].mean()


def _davis(root: Path) -> Iterator[Row]:
    kept, aimed, joint_rows = [], [], []
    for folder in sorted(root.iterdir()):
        rgb, masks = real_clips.masked_clip(folder)
        flow, queries = _flow(rgb), real_clips.queries_on(masks)
        joints = real_clips.badja_joints(folder, masks) if (folder / "joints.json").exists() else None
        count = len(queries)
        results, _ = _both(rgb, flow, np.concatenate([queries, joints.queries]) if joints else queries)
        kept.append([real_clips.kept_and_strayed(masks, xy[:, :count], seen[:, :count]) for xy, seen in results])
        aimed.append(_aim_and_roles(rgb, flow, masks))
        if joints:
            scores = np.array([real_clips.joint_scores(joints, xy[:, count:], seen[:, count:]) for xy, seen in results])
            joint_rows.append(_against(f"Joints, {folder.name}", scores[:, 0], 8))
            own = _within("", scores[1, 1], least=_RELEASED_BADJA.get(folder.name, round(100 * scores[0, 1])))
            joint_rows.append(
                Row(f"BADJA's own score, {folder.name}", f"{scores[0, 1]:.1%}", own.fast, "", own.target, own.met)
            )
    shares, (on_object, object_moves, background_moves) = np.mean(kept, axis=0), np.transpose(aimed)
    yield _against(f"Kept, {len(kept)} DAVIS clips", shares[:, 0], 5)
    yield _against("Strayed", shares[:, 1])
    yield from joint_rows
    yield _within("Random queries on the moving object", on_object, least=40)
    yield _within("Tracks on it that get a moving role", object_moves, least=80)
    yield _within("Other tracks that do", background_moves, most=5)


def _hands() -> Iterator[Row]:
    counts, errors_px, confidences = {}, [], []
    for video in sorted(shared_data().glob("egodex/*/*.mp4")):
        counts[video.parent.name] = np.zeros((2, 4))
        for rgb, joints in real_clips.hand_clips(video):
            results, confidence = _both(rgb, _flow(rgb), joints.queries)
            counts[video.parent.name] += [real_clips.hand_counts(joints, *result) for result in results]
            (xy, visible) = results[1]
            errors_px.append(np.linalg.norm(xy - joints.xy, axis=-1)[joints.shown & visible])
            confidences.append(confidence[joints.shown & visible])
    in_view, right, visible, far = np.transpose(list(counts.values()), (2, 0, 1))
    yield _against("Hands, mean of the videos", (right / in_view).mean(axis=0), 5)
    yield from (_against(f"Hands, {name}", share, 2) for name, share in zip(counts, right / in_view, strict=True))
    yield _against("Visible hand joints over 20 px off", (far / visible).mean(axis=0))
    yield confidence_row("visible hand joints", np.concatenate(errors_px), np.concatenate(confidences))


def confidence_row(what: str, errors_px: Array, confidence: Array) -> Row:
    low, high = (half.mean() for half in np.array_split(errors_px[np.argsort(confidence, kind="stable")], 2))
    measure = f"Mean error of {what}: the more confident half; the less"
    return Row(measure, fast=f"{high:.2f} px; {low:.2f} px", target="the first is lower", met=bool(high < low))


def _still_rooms() -> Row:
    shares = []
    for folder in sorted((shared_data() / "walks").iterdir()):
        paths = sorted((folder / "rgb").iterdir())
        for clip in paths[:FRAMES], paths[-FRAMES:]:
            rgb = real_clips.read_frames(clip)
            shares.append((_labelled(rgb, _flow(rgb))["tracks_role"] > 0).mean())
    return _within("Tracks in a still scene that get a moving role", shares, most=10)


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return [*_davis(shared_data() / "masks"), *_hands(), _still_rooms()]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(markdown(_davis(Path(sys.argv[1]))))
