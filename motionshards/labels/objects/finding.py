"""Finds and follows a camera's objects when the user has pointed out none."""

import heapq

import numpy as np

from motionshards.geometry.masks import resize_ids
from motionshards.labels.footage import Footage
from motionshards.labels.objects.following import Follower, KeyMasks
from motionshards.labels.objects.movers import Sighting, clusters, prompt_for, sight_all
from motionshards.labels.objects.outline import Outline
from motionshards.labels.roles import BACKGROUND, OBJECT
from motionshards.schema.arrays import Array

_STRETCHES_KEPT = 32
_MOST_TRIES = 4
"""Each costs a pass of the segmenter. One at a time, a cluster on a part of an object found earlier needs none."""
_LEAST_OF_LARGEST = 0.3
"""A cluster with a smaller share of the tracks of the first one that was kept is more often a shadow than a thing."""
_MOVING_SHARE = 0.5
_OVERLAP = 0.3


def _at(masks: KeyMasks, sighting: Sighting) -> Array:
    return np.stack([resize_ids(masks[frame], sighting.size) for frame in sighting.frames])


def _largest_cluster(sighting: Sighting, masks: KeyMasks, refused: KeyMasks, agents: int) -> Array:
    taken = (_at(masks, sighting) > 0) | (_at(refused, sighting) > 0)
    return max(clusters(sighting, taken, agents > 0), key=len, default=np.empty(0, int))


def _is_new_mover(mask: Array, taken: Array, sighting: Sighting) -> bool:
    """A prompt on a shadow gives the table, which does not move, and one on a sleeve gives the arm again."""
    on_it = sighting.within(mask & ~taken)
    is_new = (mask & taken).sum() < _OVERLAP * mask.sum()
    return bool(is_new and on_it.any() and (sighting.role[on_it] != BACKGROUND).mean() >= _MOVING_SHARE)


def find_objects(footage: Footage, outline: Outline, follower: Follower, masks: KeyMasks) -> list[str]:
    """Adds the agent and then the things that move to `masks`. Returns their names, in the order of their ids."""
    names, agents, least = list(outline.agent), len(outline.agent), 1.0
    if names:
        follower.follow(list(outline.agent.values()), outline.size, masks)
    seen = (each for each in sight_all(footage, outline.key_frames) if len(each.frames))
    sightings = heapq.nlargest(_STRETCHES_KEPT, seen, key=lambda each: (each.role == OBJECT).sum())
    refused = KeyMasks(masks.size)
    for _ in range(_MOST_TRIES):
        found = [(each, _largest_cluster(each, masks, refused, agents)) for each in sightings]
        sighting, tracks = max(found, key=lambda pair: len(pair[1]))
        if len(tracks) < least:
            break
        trial, taken = KeyMasks(masks.size), _at(masks, sighting) > 0
        follower.follow([prompt_for(sighting, tracks, taken)], sighting.size, trial)
        if is_kept := _is_new_mover(_at(trial, sighting) > 0, taken, sighting):
            names.append(f"moved object {len(names) - agents + 1}")
            least = max(least, _LEAST_OF_LARGEST * len(tracks))
        for frame in outline.key_frames:
            (masks if is_kept else refused).add(frame, trial[frame] * np.uint8(len(names) if is_kept else 1))
        sighting.visible[:, tracks] = False
    return names
