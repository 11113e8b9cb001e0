"""Chooses the moved objects among the candidates on a stage."""

import dataclasses

import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.candidates import Anchor
from motionshards.models.manipulation.colours import likeness, shares
from motionshards.models.manipulation.following import Pursuit
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

import os
_WORTH_FOLLOWING = 0.1


def moved_things(stage: Stage, scene: Scene, agent: Array) -> list[tuple[Array, float, Pursuit]]:
    frames = np.arange(len(stage))
    anchors = Anchor(stage, scene, agent, frames), Anchor(stage, scene, agent, frames[::-1])
    offers = [(anchor, each) for anchor in anchors for each in anchor.candidates()]
    offers.sort(key=lambda offer: -offer[1].score * (1 if offer[0].frame == 0 else 0.7))
    found = []
    for anchor, candidate in offers[:4]:
        if candidate.score < _WORTH_FOLLOWING:
            break
        if any((masks[[anchor.frame, anchor.frames[candidate.gone]]] & candidate.mask).any() for masks, _, _ in found):
            continue
        if found and candidate.score < min(found[0][1], 0.5):
            continue
        pursuit = Pursuit(anchor, candidate)
        score = candidate.score * min(pursuit.support / 0.6, 1) * (1 if anchor.frame == 0 else 0.8)
        if os.environ.get("V"):
            print(f"     {anchor.frame} {candidate.score:.2f} sup {pursuit.support:.2f} home{pursuit.last_at_home}", regions.centre(candidate.mask).round(), *(f'{k}{v:.1f}' for k,v in candidate.cues.items() if v<.85))
        if score > (0.5 if found and found[0][1] > score else 0.1):
            found.append((pursuit.masks()[np.argsort(anchor.frames)], score, pursuit))
    return sorted(found, key=lambda each: -each[1])
