"""Finds and follows a camera's objects when the user has pointed out none."""

import heapq

import numpy as np

from motionshards.geometry.masks import resize_ids
from motionshards.labels.objects.following import Follower, KeyMasks
from motionshards.labels.objects.movers import Sighting, clusters, prompt_for
from motionshards.labels.objects.recording import Recording
from motionshards.schema.arrays import Array

_STRETCHES_KEPT = 32
_ROUNDS = 3
"""Each takes the movers of one stretch, and costs a pass of the segmenter."""
_OBJECTS_A_ROUND = 3
_LEAST_OF_LARGEST = 0.3
"""A cluster with a smaller share of the largest one's tracks is more often a shadow than a thing."""
_MOVING_SHARE = 0.5
_OVERLAP = 0.5


def _at(masks: KeyMasks, sighting: Sighting) -> Array:
    return np.stack([resize_ids(masks[frame], sighting.size) for frame in sighting.frames])


def _is_new_mover(mask: Array, taken: Array, sighting: Sighting) -> bool:
    """A prompt on a shadow gives the table, which does not move, and one on a sleeve gives the arm again."""
    on_it = sighting.within(mask & ~taken)
    is_new = (mask & taken).sum() < _OVERLAP * mask.sum()
    return bool(is_new and on_it.any() and sighting.moved[on_it].mean() >= _MOVING_SHARE)


def find_objects(recording: Recording, follower: Follower, masks: KeyMasks) -> list[str]:
    """Adds the agent and then the things that move to `masks`. Returns their names, in the order of their ids."""
    outline = recording.outline
    names = list(outline.agent)
    if names:
        follower.follow(list(outline.agent.values()), outline.size, masks)
    seen = (each for each in recording.sightings() if len(each.frames))
    sightings, largest = heapq.nlargest(_STRETCHES_KEPT, seen, key=lambda each: each.moved.sum()), 0
    for _ in range(min(_ROUNDS, len(sightings))):
        found = [clusters(each, _at(masks, each) > 0) for each in sightings]
        best = int(np.argmax([len(groups[0]) if groups else 0 for groups in found]))
        sighting, largest = sightings.pop(best), max([largest, *map(len, found[best])])
        groups = [group for group in found[best][:_OBJECTS_A_ROUND] if len(group) >= _LEAST_OF_LARGEST * largest]
        if not groups:
            break
        trial = KeyMasks(masks.size)
        follower.follow([prompt_for(sighting, group, id) for id, group in enumerate(groups, 1)], sighting.size, trial)
        tried, taken, final_id = _at(trial, sighting), _at(masks, sighting) > 0, np.zeros(len(groups) + 1, np.uint8)
        for id in range(1, len(final_id)):
            if _is_new_mover(tried == id, taken, sighting):
                names.append(f"moved object {len(names) - len(outline.agent) + 1}")
                final_id[id] = len(names)
        for frame in outline.key_frames:
            masks.add(frame, final_id[trial[frame]])
    return names
