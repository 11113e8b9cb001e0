"""Turns a clip's tracks into labels of one shape for each frame: where some of its points go next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.geometry.tracks import track_variance
from motionshards.schema.arrays import Array

UNKNOWN_ROLE = -1
_AGENT = 1
_UNKNOWN = {"tracks": np.float32(0), "tracks_visible": np.False_, "tracks_3d": np.float32(np.nan)}


def _continued(clip: Mapping[str, Any], after: Mapping[str, Any], horizon: int) -> tuple[dict[str, Array], Array]:
    """The clip's tracks for `horizon` frames past its end, and each one's role.

    Only linked tracks go on, into the clip `after`. `tracks_known` is false where a track has ended.
    """
    frames, count = clip["tracks_visible"].shape
    shape = frames + horizon, count
    shapes = {"tracks": (*shape, 2), "tracks_visible": shape, "tracks_3d": (*shape, 3)}
    long = {name: np.full(shapes[name], unknown) for name, unknown in _UNKNOWN.items()}
    long["tracks_known"] = np.zeros(shape, bool)
    long["tracks_known"][:frames] = True
    for name in _UNKNOWN.keys() & clip.keys():
        long[name][:frames] = clip[name]
    roles = clip.get("tracks_role", np.full(count, UNKNOWN_ROLE)).astype(np.int8)
    if "tracks_id" in clip and "tracks_id" in after:
        ids, own, theirs = np.intersect1d(clip["tracks_id"], after["tracks_id"], return_indices=True)
        own, theirs, steps = own[ids >= 0], theirs[ids >= 0], min(horizon, len(after["tracks"]) - 1)
        same_world = clip["meta"]["world"] == after["meta"]["world"]
        long["tracks_known"][frames : frames + steps, own] = True
        for name in _UNKNOWN.keys() & clip.keys() & after.keys() - (set() if same_world else {"tracks_3d"}):
            long[name][frames : frames + steps, own] = after[name][1 : steps + 1, theirs]
        halves = np.stack([roles[own], after["tracks_role"][theirs]])
        roles[own] = np.where((halves == _AGENT).any(axis=0), _AGENT, halves.max(axis=0))
    return long, roles


def future_tracks(
    clip: Mapping[str, Any], after: Mapping[str, Any], frames: int, horizon: int, count: int
) -> dict[str, Array]:
    """For each of the clip's first `frames`, `count` tracks that it shows, from that frame to `horizon` later.

    Arrays are (frames, horizon + 1, count, ...), or (frames, count) for the role and the object. Tracks that move
    come first, and among equals those that are known for longest. Unknown positions, and empty slots, are zero.
    """
    if "tracks" not in clip:
        clip = {"tracks": np.zeros((frames, 0, 2), np.float32), "tracks_visible": np.zeros((frames, 0), bool)}
    long, roles = _continued(clip, after, horizon)
    objects = clip.get("tracks_object", np.zeros(len(roles))).astype(np.uint8)
    # An empty track after the real ones fills the slots that they leave.
    long = {name: np.insert(values, len(roles), _UNKNOWN.get(name, False), axis=1) for name, values in long.items()}
    # Whether a track stays visible must not decide, or the labels would hardly ever show one being hidden.
    motion = roles > 0 if "tracks_role" in clip else track_variance(clip["tracks"], clip["tracks_visible"])
    # Queries are stored by kind and row, so their own order would crowd the choice into one part of the picture.
    scattered = np.arange(len(roles)) * (np.sqrt(5) - 1) / 2 % 1
    chosen = np.full((frames, count), len(roles))
    for t in range(frames):
        known_steps = long["tracks_known"][t : t + horizon + 1, :-1].sum(axis=0)
        order = np.lexsort([scattered, -known_steps, -motion.astype(float)])
        shown = order[long["tracks_visible"][t, order]][:count]
        chosen[t, : len(shown)] = shown
    at = np.add.outer(np.arange(frames), np.arange(horizon + 1))[..., None], chosen[:, None]
    labels = {name: values[at] for name, values in long.items()}
    labels["tracks_3d_valid"] = np.isfinite(labels["tracks_3d"]).all(axis=-1)
    labels["tracks_3d"][~labels["tracks_3d_valid"]] = 0
    labels["tracks_role"] = np.append(roles, np.int8(UNKNOWN_ROLE))[chosen]
    labels["tracks_object"] = np.append(objects, np.uint8(0))[chosen]
    return labels
