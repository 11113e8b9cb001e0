"""Proposes things that lie still in an anchor, and are gone from that place in other frames."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.geometry.masks import signed_distance
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.anchor import Anchor
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.cues import Candidate, Judge
from motionshards.models.manipulation.outlines import box_around, outlined
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.schema.arrays import Array

_SMALLEST, _LARGEST = 6e-4, 0.12
"""Shares of the picture."""
_HOPELESS = 0.08
_MOST_PIECES = 6
"""Of each kind of proposal, only the largest are judged."""
_REFINED = 5
"""So many of the best proposals get a careful outline."""


def candidates(anchor: Anchor) -> list[Candidate]:
    """The best first. No two overlap."""
    judge, judged = Judge(anchor), {}
    for mask in _proposals(anchor):
        about_where = tuple(side // 3 for side in cv2.boundingRect(mask.view(np.uint8)))
        if about_where not in judged:
            judged[about_where] = judge.judged(mask, _HOPELESS)
    best = _apart([each for each in judged.values() if each.score > _HOPELESS / 2], 0.6)
    for place, rough in enumerate(best[:_REFINED]):
        if rough.score > 0.2 * best[0].score:
            mask = _refined(anchor, rough)
            if mask.sum() >= _SMALLEST * anchor.stage.area and (fine := judge.judged(mask)).score > 0.8 * rough.score:
                best[place] = fine
    return _apart(best, 0)


def _proposals(anchor: Anchor) -> Iterator[Array]:
    least, most = _SMALLEST * anchor.stage.area, _LARGEST * anchor.stage.area

    def things_in(mask: Array) -> Iterator[Array]:
        return map(regions.filled, itertools.islice(regions.pieces(regions.opened(mask), least, most), _MOST_PIECES))

    count = len(anchor.frames)
    rests = anchor.plain[: anchor.early + 1].max(axis=0) < CHANGED
    for step in count * 2 // 3, count - 1:
        solid = anchor.solid(step) & anchor.solid(step - max(count // 10, 1))
        yield from things_in(regions.closed(solid))
        yield from things_in(regions.closed(solid & rests))
        yield from things_in(regions.shrunk(regions.filled(regions.closed(anchor.vanishing(step) & rests, 2)), 1))
    # A thing that the agent touches, or that lies in its shadow, is parted from it by colour.
    late = slice(-max(2, count // 10), None)
    gone = ((anchor.plain[late] > 0.7 * CHANGED) | ~anchor.valid[late]).all(axis=0) & anchor.valid[late].any(axis=0)
    for region in itertools.islice(regions.pieces(regions.opened(regions.closed(gone)), 4 * least), _MOST_PIECES):
        labels = np.full(region.shape, -1, np.int8)
        labels[region] = _clusters(anchor.lab[region] * np.array([0.4, 1.5, 1.5], np.float32), 3)
        for kind in range(3):
            yield from things_in(labels == kind)


def _refined(anchor: Anchor, candidate: Candidate) -> Array:
    """The outline along the edges that vanish with the thing, which leaves out its shadow."""
    radius_px = np.sqrt(candidate.mask.sum() / np.pi)
    box, t = box_around(candidate.mask, 2 * radius_px + 6), anchor.frames[candidate.gone]
    rough, bins = candidate.mask[box], anchor.bins[box]
    vanishing = cv2.subtract(anchor.edges[box], anchor.stage.edges[t][box] // 2)
    plain = anchor.plain[candidate.gone][box]
    # An edge lies where the change has fallen to half, however strong that is.
    changed = (plain > 0.7 * CHANGED) & (plain > cv2.dilate(plain, None) // 2)
    solid = anchor.solid(candidate.gone)[box]
    # What goes with the thing is unchanged until then, and is never seen again.
    early = anchor.plain[max(candidate.leaves - 3, 0) // 2][box] > CHANGED
    later = np.s_[candidate.cleared :, box[0], box[1]]
    again = ((anchor.plain[later] < 0.5 * CHANGED) & anchor.valid[later]).mean(axis=0)
    by_change = np.where(changed, 0.1 + 0.4 * solid, -0.8) - 0.7 * early - np.minimum(3 * again, 0.6)
    by_place = np.clip(signed_distance(rough) / (2 * radius_px + 4), -2, 0.2)
    others = 0.6 * shares(anchor.stage.bins[t][box]) + 0.4 * anchor.agent_shares(candidate.leaves)
    mask = rough
    for _ in range(2):
        by_colour = np.clip(log_ratio(shares(bins[mask & (by_change > 0)]), others), -2, 1.5).take(bins)
        mask = outlined(by_change + by_place + 0.25 * by_colour, vanishing, 4)
        mask = regions.touching(regions.opened(mask), rough)
    whole = np.zeros_like(candidate.mask)
    whole[box] = regions.filled(next(regions.pieces(mask), mask))
    return whole


def _apart(candidates: list[Candidate], most_iou: float) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -each.score)[:20]:
        if not any(regions.iou(candidate.mask, other.mask) > most_iou for other in kept):
            kept.append(candidate)
    return kept


def _clusters(colours: Array, count: int) -> Array:
    """(N,) the cluster of each colour, by k-means from slices along the colours' longest axis."""
    centred = colours - colours.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    labels = (along.argsort().argsort() * count // len(along)).astype(np.int32)[:, None]
    criteria = cv2.TERM_CRITERIA_COUNT, 5, 0
    return cv2.kmeans(colours, count, labels, criteria, 1, cv2.KMEANS_USE_INITIAL_LABELS)[1].ravel()
