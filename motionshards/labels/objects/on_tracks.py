"""What object masks do to a clip's queries and roles. Masks are (T,H,W) ids at the tracks' size."""

import re
from collections.abc import Sequence

import numpy as np

from motionshards.geometry.masks import distance_to, ids_in, pixels_at
from motionshards.schema.arrays import Array

_BACKGROUND, _AGENT, _MOVER = 0, 1, 2
_AGENT_WORDS = {"agent", "arm", "arms", "gripper", "hand", "hands", "robot"}
_MOVING_SHARE = 0.3
"""Of an object's tracks, so many must move for it to be a mover. A walker's feet stand still half of the time."""
_CLEAR_OF_EDGE_PX = 2


def names_the_agent(name: str) -> bool:
    """Whether an object's name says that it is the agent, as `left hand`, `robot_arm` and `Gripper 2` do."""
    words = set(re.findall(r"[^\W\d_]+", name.lower())) - {"left", "right"}
    return bool(words) and words <= _AGENT_WORDS


def object_queries(masks: Array, count: int, rng: np.random.Generator) -> Array:
    """(count,3) rows of frame, x and y, shared equally among the objects that show; no rows if none does."""
    shown = [ids_in(ids) for ids in masks]
    objects = rng.permutation(sorted(set().union(*shown)))
    rows = [np.empty((0, 3))]
    for place, id in enumerate(objects):
        frames = [t for t, ids in enumerate(shown) if id in ids]
        chosen = rng.choice(frames, len(range(place, count, len(objects))))
        for t, times in zip(*np.unique(chosen, return_counts=True), strict=True):
            depth = distance_to(masks[t] != id)
            pixels = np.argwhere(depth >= min(depth.max(), _CLEAR_OF_EDGE_PX + 0.5))[:, ::-1]
            xy = rng.choice(pixels, times) + rng.uniform(-0.4, 0.4, (times, 2))
            rows.append(np.column_stack([np.full(times, t), np.clip(xy, 0, np.subtract(masks.shape[:0:-1], 1))]))
    return rng.permutation(np.concatenate(rows))


def objects_under(masks: Array, queries: Array) -> Array:
    """(N,) uint8: the id under each query, which is a row of frame, x and y."""
    return pixels_at(masks, queries[:, 0], queries[:, 1:])


def roles_by_object(role: Array, objects: Array, names: Sequence[str]) -> Array:
    """(N,) roles in which all the tracks of an object agree. Tracks on no object keep theirs."""
    role = role.copy()
    for id in ids_in(objects):
        votes = np.bincount(role[objects == id], minlength=3)
        if names_the_agent(names[id - 1]):
            role[objects == id] = _AGENT
        elif votes[_AGENT] + votes[_MOVER] < _MOVING_SHARE * votes.sum():
            role[objects == id] = _BACKGROUND
        else:
            # A held thing lies among the agent's keypoints, so it is not the agent if another object is.
            is_agent = votes[_AGENT] > votes[_MOVER] and not any(map(names_the_agent, names))
            role[objects == id] = _AGENT if is_agent else _MOVER
    return role
