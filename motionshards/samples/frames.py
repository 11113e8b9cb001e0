"""Takes some of a sample's frames. Motion between two of them is added up by following each pixel along the flow."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid
from motionshards.geometry.flow import warp
from motionshards.samples.frame_meta import frame_lists, with_frame_lists
from motionshards.samples.sample import Sample, fields_in
from motionshards.samples.tracks import with_queries_at
from motionshards.schema.arrays import Array
from motionshards.schema.fields import CAMERA_POSE, FLOW, FLOW_VALID, QUERIES, Field


def adds_up(name: str, field: Field) -> bool:
    """Whether a field of pairs can be given between frames that are not neighbours."""
    return name in (FLOW, FLOW_VALID) or (field.is_dense and field.kind == "camera_vectors")


def take_frames(sample: Sample, rows: Array) -> Sample:
    """The sample at these of its frames, which never decrease. A frame that is repeated has not moved.

    To save decoding, a dense field may already lack the frames that are not among `rows`, or the pairs that are not
    between the first and the last of them.
    """
    lists = frame_lists(sample["meta"], rows[-1] + 1)
    meta = with_frame_lists(sample["meta"], {name: [values[row] for row in rows] for name, values in lists.items()})
    new: Sample = sample | {"meta": meta}
    pairs = {}
    distinct, repeats = np.unique(rows, return_inverse=True)
    for name, field in fields_in(sample).items():
        if field.axis == "pair":
            pairs[name] = _taken(sample[name], np.arange(rows[0], rows[-1]))
        elif field.axis == "frame":
            new[name] = _taken(sample[name], distinct, repeats)
        if field.kind == "motions" and field.axis == "frame" and rows[0] > 0:
            new[name] = new[name] @ np.linalg.inv(new[name][0])
    if pairs and (np.diff(rows) != 1).any():
        poses = sample[CAMERA_POSE][rows[0] :] if CAMERA_POSE in sample else None
        spans = [_added_up(pairs, poses, *ends) for ends in itertools.pairwise(rows - rows[0])]
        pairs = {name: np.stack([span[name] for span in spans]) for name in pairs}
    new |= pairs
    if QUERIES in new:
        on_query = rows[:, None] == new[QUERIES][:, 0]
        new = with_queries_at(new, np.where(on_query.any(axis=0), on_query.argmax(axis=0), -1))
    return new


def _taken(values: Any, distinct: Array, repeats: Array | None = None) -> Any:
    if isinstance(values, dict):
        return {name: _taken(each, distinct, repeats) for name, each in values.items()}
    if len(values) > len(distinct):
        values = values[distinct]
    return values if repeats is None or len(repeats) == len(distinct) else values[repeats]


def _added_up(pairs: Mapping[str, Array], cam_to_world: Array | None, first: int, last: int) -> dict[str, Array]:
    """The motion from frame `first` to `last`. In 3D it is NaN where the pixel is lost, or has no flow to follow."""
    if first == last:
        return {name: np.full(values.shape[1:], name == FLOW_VALID, values.dtype) for name, values in pairs.items()}
    total = {name: values[first] for name, values in pairs.items()}
    in_space = [name for name in pairs if name not in (FLOW, FLOW_VALID)]
    for t in range(first + 1, last):
        if FLOW not in total:
            return {name: np.full_like(values, np.nan) for name, values in total.items()}
        size = total[FLOW].shape[1], total[FLOW].shape[0]
        xy = pixel_grid(size) + total[FLOW]
        # The nearest pixel, since blending across an edge mixes two surfaces and spreads NaN.
        x, y = np.moveaxis(np.rint(xy).astype(int).clip(0, np.subtract(size, 1)), -1, 0)
        followed = total[FLOW_VALID] & inside(xy, size)
        for name in in_space:
            step = pairs[name][t][y, x]
            if cam_to_world is not None:
                to_first = cam_to_world[first, :3, :3].T @ cam_to_world[t, :3, :3]
                step = step @ to_first.T.astype(np.float32)
            total[name] = np.where(followed[..., None], total[name] + step, np.nan)
        total[FLOW_VALID] = followed & pairs[FLOW_VALID][t][y, x]
        total[FLOW] = total[FLOW] + warp(pairs[FLOW][t], total[FLOW])
    return total
