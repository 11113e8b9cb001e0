"""Chooses the moved objects among the candidates on a stage."""

import dataclasses

import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.anchor import Anchor
from motionshards.models.manipulation.candidates import candidates
from motionshards.models.manipulation.cues import Candidate, Judge
from motionshards.models.manipulation.following import Pursuit, masks_at_home
from motionshards.models.manipulation.records import ON_BONE, Seed
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_FIRST, _FURTHER = 0.16, 0.5
"""The score that the best candidate needs, and that any other needs. Most episodes have one object."""
_PLAIN = 0.85
"""Once a thing of the first frame has this score, the last frame is not searched."""
_WEAK = 0.25
_FEWEST_FRAMES = 14
_ARRIVAL = 0.8
"""An arm often ends up resting somewhere new, so a thing of the last frame counts for less than one of the first."""


@dataclasses.dataclass(frozen=True)
class Moved:
    masks: Array
    """(T,H,W) bool, on the stage."""
    score: float = 0
    vacated: tuple[tuple[Array, int], ...] = ()
    """Each place where it rests, and a frame that shows the place without it."""
    id: int | None = None
    departs: int | None = None
    """The step from one frame to the next in which it is last seen to leave, or first to arrive."""


def seeded_masks(stage: Stage, scene: Scene, agent: Array, seed: Seed) -> Array:
    """(T,H,W) bool, both ways from the seed's frame."""
    masks = np.zeros_like(agent)
    masks[seed.frame] = home = stage.onto(seed.frame, seed.mask.view(np.uint8)) > 0
    for frames in np.arange(seed.frame, len(stage)), np.arange(seed.frame, -1, -1):
        if len(frames) > 2 and home.any():
            anchor = Anchor(stage, scene, agent, frames)
            candidate = Judge(anchor).judged(home)
            if candidate.cues["gone"] > 0.3:
                masks[frames] = Pursuit(anchor, candidate).masks()
            else:
                masks[frames] = masks_at_home(anchor, home, len(frames) - 1)
    return masks


def moved_things(
    stage: Stage, scene: Scene, agent: Array, reach: Array | None, grips: Array | None, known: list[Moved]
) -> list[Moved]:
    """The things that leave the place where they were first, or arrive where they are last. The best comes first."""
    frames = np.arange(len(stage))

    def offers_of(anchor: Anchor) -> list[tuple[float, Anchor, Candidate]]:
        return [(_score(anchor, each, reach, grips), anchor, each) for each in candidates(anchor)]

    first = Anchor(stage, scene, agent, frames)
    offers = offers_of(first)
    if max((score for score, _, _ in offers), default=0) < _PLAIN:
        offers += offers_of(Anchor(stage, scene, agent, frames[::-1]))
    # A thing that is put back is missing only from earlier frames, so ever fewer of those are searched.
    while max((score for score, _, _ in offers), default=0) < _WEAK and len(frames) >= 2 * _FEWEST_FRAMES:
        frames = frames[: len(frames) // 2]
        sooner = offers_of(Anchor(stage, scene, agent, frames))
        offers += [(score, first, candidate) for score, _, candidate in sooner if score >= _FURTHER]
    offers.sort(key=lambda offer: -offer[0])
    found: list[Moved] = []
    for score, anchor, candidate in offers:
        best = max((each.score for each in found), default=_FIRST)
        if score < min(best, _FURTHER) or any(_explains(each.masks, anchor, candidate) for each in (*known, *found)):
            continue
        pursuit = Pursuit(anchor, candidate)
        support = pursuit.support
        masks, vacated = pursuit.masks()[anchor.frames], [(candidate.mask, int(anchor.frames[candidate.gone]))]
        for other_score, other_anchor, other in offers:
            if (
                other_anchor is not anchor
                and other_score > _FIRST
                and regions.iou(masks[other_anchor.frame], other.mask) > 0.2
            ):
                score = 1 - (1 - score) * (1 - 0.5 * other_score)
                vacated.append((other.mask, int(other_anchor.frames[other.gone])))
                masks, support = _from_both_ends(masks, pursuit, other_anchor, other)
                break
        score *= min(0.25 + support / 0.7, 1)
        departs = int(anchor.frames[pursuit.last_at_home : pursuit.last_at_home + 2].min())
        found.append(Moved(masks, score, tuple(vacated), departs=min(departs, len(stage) - 2)))
    found.sort(key=lambda each: -each.score)
    return [each for place, each in enumerate(found) if each.score >= (_FURTHER if place or known else _FIRST)]


def _score(anchor: Anchor, candidate: Candidate, reach: Array | None, grips: Array | None) -> float:
    score = candidate.score * (1 if anchor.frame == 0 else _ARRIVAL)
    if reach is not None:
        score *= np.interp((reach[anchor.frame][candidate.mask] == ON_BONE).mean(), (0.2, 0.7), (1, 0.1))
    # A thing may be pushed, so one that is gone before the gripper has closed is only less likely.
    if grips is not None and anchor.frame == 0 and grips.any() and not grips[: candidate.cleared + 2].any():
        score *= 0.5
    return float(score)


def _explains(masks: Array, anchor: Anchor, candidate: Candidate) -> bool:
    """Whether a candidate is a thing that is known already, or only a place that this thing comes to cover."""
    return bool((masks[[anchor.frame, anchor.frames[candidate.gone]]] & candidate.mask).any())


def _from_both_ends(masks: Array, pursuit: Pursuit, anchor: Anchor, candidate: Candidate) -> tuple[Array, float]:
    """The masks and their support, for a thing that was also found at its other end.

    It is followed from there too if it was not seen well on the way, as when it is turned over.
    """
    if pursuit.support > 0.7:
        return masks, pursuit.support
    other = Pursuit(anchor, candidate)
    if other.support <= pursuit.support:
        return masks, pursuit.support
    own = pursuit.anchor.frames[: pursuit.last_at_home + 1]
    both = other.masks()[anchor.frames]
    both[own] = masks[own]
    return both, other.support
