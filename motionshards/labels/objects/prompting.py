"""Points out the agent and the moved objects to a segmenter, when the user has pointed out nothing."""

from collections.abc import Iterator

import numpy as np

from motionshards.geometry.camera import resize_points
from motionshards.geometry.masks import distance_to
from motionshards.labels.footage import Footage
from motionshards.labels.objects.agent import keypoint_prompts
from motionshards.labels.objects.following import KeyMasks
from motionshards.media.frame_size import scaled_size
from motionshards.models.dis import DisFlow
from motionshards.models.manipulation import regions
from motionshards.models.tracking.movers import find_movers
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import AGENT, ROLES, UNKNOWN
from motionshards.schema.objects import Objects, Prompt
from motionshards.settings import Settings

_LEAST_OF_LARGEST = 0.2
"""A part of a mask that is smaller than this share of its largest part gets no point."""
_MOVER_FRAMES, _MOVER_CLIPS = 24, 4
"""Without an agent, a mover is sought in so many frames of so many clips."""


def automatic_objects(footage: Footage, keys: Array) -> Objects:
    """With a prompt for each. Keypoints tell the agent's parts apart, so they are preferred to the pass's mask."""
    found, size, agent = footage.findings["manipulation"], footage.camera.size, keypoint_prompts(footage.camera, keys)
    masks = KeyMasks(tuple(found.notes["size"]), found.by_frame)
    names, roles, prompts = list(agent), [AGENT] * len(agent), list(agent.values())
    for id, (name, role) in enumerate(zip(found.notes["names"], found.notes["roles"], strict=True), 1):
        areas = {frame: np.count_nonzero(masks[frame] == id) for frame in sorted(found.by_frame)}
        if (role == AGENT and agent) or not any(areas.values()):
            continue
        # The first frame that shows a fair part of it comes before the agent holds anything, as a rule.
        usual = np.median([area for area in areas.values() if area])
        frame = next(frame for frame, area in areas.items() if area >= 0.7 * usual)
        names.append(name)
        roles.append(role)
        prompts.append(_prompt(len(names), frame, masks[frame] == id, role != AGENT, size))
    if not names:
        frame, mask = max(_movers(footage), key=lambda each: each[1].sum(), default=(0, None))
        if mask is not None:
            names, roles, prompts = ["moved object 1"], [UNKNOWN], [_prompt(1, frame, mask, True, size)]
    return Objects(tuple(names), tuple(prompts), roles=tuple(ROLES[role] for role in roles))


def _prompt(id: int, frame: int, mask: Array, boxed: bool, size: Size) -> Prompt:
    """The innermost point of each part of `mask`, since SAM does worse with more, and perhaps the box around it."""
    largest = next(regions.pieces(mask))
    parts = [largest] if boxed else regions.pieces(mask, _LEAST_OF_LARGEST * largest.sum())
    depths = (distance_to(np.pad(~part, 1, constant_values=True))[1:-1, 1:-1] for part in parts)
    points = np.array([np.unravel_index(depth.argmax(), depth.shape)[::-1] for depth in depths], float)
    box = None
    if boxed:
        pixels = np.argwhere(largest)[:, ::-1]
        box = resize_points(np.array([pixels.min(axis=0), pixels.max(axis=0)], float), mask.shape[::-1], size).ravel()
    return Prompt(id, int(frame), resize_points(points, mask.shape[::-1], size), box)


def _movers(footage: Footage) -> Iterator[tuple[int, Array]]:
    """A source frame from each of a few clips, and the largest thing that moves in it."""
    for rows in footage.clips[:: -(-len(footage.clips) // _MOVER_CLIPS)]:
        rows = rows[:_MOVER_FRAMES]
        rgb = np.stack([frame.rgb for frame in footage.read(rows, scaled_size(footage.size, "224"))])
        moves = find_movers(rgb, DisFlow(Settings()).flow(rgb)).likelihood > 0.6
        t = int(np.argsort(moves.sum(axis=(1, 2)))[len(moves) * 3 // 4])
        if (largest := next(regions.pieces(regions.opened(moves[t])), None)) is not None:
            yield int(rows[t]), largest
