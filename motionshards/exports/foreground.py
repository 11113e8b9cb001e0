"""Where the agent and the objects are in one frame."""

import numpy as np
from scipy.spatial import KDTree

from motionshards.geometry.camera import pixel_grid
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import BACKGROUND

_NEIGHBOUR = 3
"""A thing reaches as far from its tracks as they usually lie from their third nearest fellow."""
_MOST_REACH = 0.03
"""As a share of the picture's shorter side, so that a few scattered tracks do not claim the table between them."""


def from_masks(clip: Sample, t: int) -> Array:
    """(H,W) uint8: the masks' ids, without those of things that the user has called background."""
    ids = clip["masks"][t]
    still = [number for number, role in enumerate(clip["meta"].get("object_roles", ()), 1) if role == BACKGROUND]
    return np.where(np.isin(ids, still), np.uint8(0), ids)


def from_tracks(clip: Sample, t: int) -> Array:
    """(H,W) uint8: 255 at the pixels whose nearest visible track is close by and lies on the agent or an object."""
    shown, size = clip["tracks_visible"][t], clip["meta"]["size"]
    xy, roles = clip["tracks"][t, shown], clip["tracks_role"][shown]
    things = clip["tracks_object"][shown] if "tracks_object" in clip else roles
    counts = (roles != BACKGROUND) & (things > 0)  # A mover that belongs to nothing is mostly a shadow.
    reach_px = np.zeros(len(xy) + 1)  # The last is for a frame without any track.
    for thing in np.unique(things[counts]):
        own = np.flatnonzero((things == thing) & counts)
        if len(own) > _NEIGHBOUR:
            reach_px[own] = np.median(KDTree(xy[own]).query(xy[own], [_NEIGHBOUR + 1])[0])
    distance_px, nearest = KDTree(xy).query(pixel_grid(size))
    return (distance_px < reach_px[nearest].clip(max=_MOST_REACH * min(size))) * np.uint8(255)
