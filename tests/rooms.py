"""A small rendered room with true poses and depth, and depth plug-ins that know it."""

import functools
import types

import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from motionshards.rendering.scene import Card, View
from motionshards.rendering.tabletop import painted_texture

SIZE = (192, 144)
INTRINSICS = np.array([[170.0, 0, 95.5], [0, 170, 71.5], [0, 0, 1]])
FRAMES = 12


def pose(turn, place):
    return rigid(Rotation.from_rotvec(turn).as_matrix(), np.array(place, float))


PATHS = {
    "travelling": lambda t: pose((0.004 * t, -0.015 * t, 0), (0.04 * t, 0.01 * np.sin(t / 2), 0.01 * t)),
    "turning": lambda t: pose((0.006 * t, -0.015 * t, 0.004 * t), (0, 0, 0)),
    "still": lambda t: np.eye(4),
}


@functools.cache
def room(path, mover=False):
    """A slanted wall behind a card. The mover is a nearer card that fills half of the picture."""

    def card(seed, extent_m, to_world):
        return Card(painted_texture(seed, 384, (140, 120, 110)), extent_m, to_world)

    cards = [
        card(0, (6, 5), lambda t: pose((0.1, 0.45, 0), (0, 0, 2.6))),
        card(1, (0.8, 0.8), lambda t: pose((0, -0.2, 0), (0.1, 0.2, 1.4))),
    ]
    if mover:
        wobble = lambda t: pose((0, 0, 0.02 * t), (0.04 * np.sin(t / 2), 0.03 * np.cos(t / 2), 0.8))  # noqa: E731
        cards.append(card(2, (0.64, 0.48), lambda t: PATHS[path](t) @ wobble(t)))
    view = View(tuple(cards), PATHS[path], INTRINSICS, SIZE)
    rgb, depth_m, poses = (np.stack([each(t) for t in range(FRAMES)]) for each in (view.rgb, view.depth_m, PATHS[path]))
    return types.SimpleNamespace(rgb=rgb, depth_m=depth_m, poses=poses)


class TrueDepth:
    """Looks up the travelling room's depth by frame, as a plug-in for depth computed elsewhere would."""

    def __init__(self, settings):
        pass

    def depth(self, views):
        return room("travelling").depth_m[views.frame_index]


class Relative(TrueDepth):
    output = "relative"

    def scrambled(self, values):
        gain, offset = np.random.default_rng(0).uniform((0.3, -2), (3, 2), (len(values), 2)).T[..., None, None]
        return gain * values + offset

    def depth(self, views):
        return self.scrambled(super().depth(views))


class RelativeInverse(Relative):
    output = "relative_inverse"

    def scrambled(self, values):
        return super().scrambled(1 / values)


class StillRelativeInverse(RelativeInverse):
    def depth(self, views):
        return self.scrambled(room("still").depth_m)


class Misspelt(TrueDepth):
    output = "inverse"
