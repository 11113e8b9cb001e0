"""Frames laid over each other so that the scene stands still, and what is computed from them once."""

import functools

import cv2
import numpy as np

from motionshards.models.manipulation.colours import colour_bins, palette, to_lab
from motionshards.models.manipulation.outlines import edge_strength
from motionshards.models.manipulation.pixels import CHANGED, difference
from motionshards.models.manipulation.regions import rim
from motionshards.schema.arrays import Array, Size

_CONTRAST = 45
"""Where even the strong edges are fainter than this, smaller changes count."""
_MARGIN = 0.12
"""The stage reaches at most this share of the picture beyond the reference frame."""


class Look:
    """A picture against which others are held. Its edges may be off by a pixel, or by half of one."""

    def __init__(self, lab: Array, is_exact: bool, gain: float) -> None:
        self.lab, self._gain = lab, gain
        self._low, self._high = cv2.erode(lab, None), cv2.dilate(lab, None)
        if is_exact:
            self._low = cv2.addWeighted(self._low, 0.3, lab, 0.7, 0)
            self._high = cv2.addWeighted(self._high, 0.3, lab, 0.7, 0)

    def change(self, lab: Array, shadow: float, glare: float) -> tuple[Array, Array]:
        """Two of (H,W) uint8, to be compared with CHANGED: with shadows counted as change, and without."""
        return difference(lab, self._low, self._high, shadow, glare, self._gain)


class Stage:
    """`to_reference`, (T,3,3), takes each of the frames `rgb` to one of them. A fixed camera has none."""

    def __init__(self, rgb: Array, time_s: Array, to_reference: Array | None = None) -> None:
        self.time_s, self.is_fixed = time_s, to_reference is None
        self.frame_size = self.size = rgb.shape[2], rgb.shape[1]
        self.lab = np.stack([to_lab(frame) for frame in rgb])
        self.valid = np.ones(rgb.shape[:3], bool)
        self._to_stage = None
        if to_reference is not None:
            self._to_stage, self.size = _placed(to_reference, self.frame_size)
            self.lab = np.stack([self.onto(t, frame, cv2.BORDER_REPLICATE) for t, frame in enumerate(self.lab)])
            self.valid = self.all_onto(self.valid)
        _even_exposure(self.lab, self.valid)
        contrast = np.quantile([edge_strength(self.lab[t]) for t in self.sample(3)], 0.97)
        self._gain = float(np.clip(np.sqrt(_CONTRAST / max(contrast, 1)), 1, 1.7))
        self._palette = palette(self.lab)
        self.bins = np.stack([self.bins_of(frame) for frame in self.lab])
        self.area = self.frame_size[0] * self.frame_size[1]

    def __len__(self) -> int:
        return len(self.lab)

    def onto(self, t: int, image: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
        """A picture of frame `t`, on the stage."""
        if self._to_stage is None:
            return image
        return cv2.warpPerspective(image, self._to_stage[t], self.size, borderMode=border)

    def all_onto(self, images: Array) -> Array:
        """Masks or ids of all the frames, (T,H,W), on the stage."""
        if self._to_stage is None:
            return images
        pairs = zip(images.view(np.uint8), self._to_stage, strict=True)
        return np.stack([cv2.warpPerspective(*pair, self.size, flags=cv2.INTER_NEAREST) for pair in pairs]).view(
            images.dtype
        )

    def all_off(self, masks: Array) -> Array:
        """Masks on the stage, (T,H,W) bool, in their own frames."""
        if self._to_stage is None:
            return masks
        pairs, flags = zip(masks.view(np.uint8), self._to_stage, strict=True), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return (
            np.stack([cv2.warpPerspective(*pair, self.frame_size, None, flags, cv2.BORDER_REPLICATE) for pair in pairs])
            > 0
        )

    def look(self, lab: Array) -> Look:
        return Look(lab, self.is_fixed, self._gain)

    def changes(self, look: Look, frames: Array, shadows: tuple[float, float]) -> Array:
        """(2,T,H,W) uint8: each frame's `Look.change`, and 0 where the frame shows nothing."""
        changes = np.empty((2, len(frames), *self.valid.shape[1:]), np.uint8)
        for step, t in enumerate(frames):
            changes[:, step] = look.change(self.lab[t], *shadows) * self.valid[t]
        return changes

    def bins_of(self, lab: Array) -> Array:
        return colour_bins(lab, self._palette)

    def edges_of(self, lab: Array) -> Array:
        return edge_strength(lab, self._gain)

    def side(self, t: int) -> Array:
        """(H,W) bool: the band along the edge of frame `t`."""
        return rim(self.valid[t], 3)

    def sample(self, count: int) -> Array:
        """At most so many frames, evenly spread."""
        return np.unique(np.linspace(0, len(self) - 1, count).round().astype(int))

    @functools.cached_property
    def edges(self) -> Array:
        return np.stack([self.edges_of(frame) for frame in self.lab])

    @functools.cached_property
    def stirs(self) -> Array:
        """(T,H,W) bool: the pixels that differ from the frame before or the frame after."""
        stirs = np.zeros(self.valid.shape, bool)
        for t in range(len(self) - 1):
            _, change = self.look(self.lab[t]).change(self.lab[t + 1], 0.85, 1.18)
            stirs[t : t + 2] |= (change > 0.7 * CHANGED) & self.valid[t] & self.valid[t + 1]
        return stirs

    @functools.cached_property
    def _solver(self) -> cv2.DISOpticalFlow:
        solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        solver.setFinestScale(1)
        return solver

    def flow(self, source: int, target: int) -> Array:
        """(H,W,2): a rough flow from one frame to another."""
        first, second = (cv2.extractChannel(self.lab[t], 0) for t in (source, target))
        return self._solver.calc(first, second, None)


def share_on_stage(to_reference: Array, size: Size) -> float:
    """The least share of any frame that a stage would hold."""
    points = (np.indices((8, 8)).reshape(2, -1).T[None] + 0.5) / 8 * size
    placed = np.stack([cv2.perspectiveTransform(points, each)[0] for each in to_reference]) / size
    return float((np.abs(placed - 0.5) < 0.5 + _MARGIN).all(axis=-1).mean(axis=1).min())


def _placed(to_reference: Array, size: Size) -> tuple[Array, Size]:
    """The homographies to a stage that holds most of every frame, and its size."""
    corners = np.array([[[0, 0], [1, 0], [0, 1], [1, 1]]], np.float32) * size
    reached = np.concatenate([cv2.perspectiveTransform(corners, each)[0] for each in to_reference]) / size
    low = np.floor(np.clip(reached.min(axis=0), -_MARGIN, 0) * size)
    high = np.ceil(np.clip(reached.max(axis=0), 1, 1 + _MARGIN) * size)
    width, height = (4 * np.ceil((high - low) / 4)).astype(int).tolist()
    return np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ to_reference, (width, height)


def _even_exposure(lab: Array, valid: Array) -> None:
    """Gives each frame the lightness and tint of the middle one, in place."""
    middle, some = len(lab) // 2, np.s_[::6, ::6]
    reference = lab[middle][some].astype(np.float32)
    for frame, shown in zip(lab, valid, strict=True):
        both = shown[some] & valid[middle][some]
        if both.any():
            own, wanted = frame[some][both].astype(np.float32), reference[both]
            gain = np.median((wanted[:, 0] + 20) / (own[:, 0] + 20))
            tint = np.median(wanted[:, 1:] - own[:, 1:], axis=0)
            if abs(gain - 1) > 0.01 or tint.any():
                change = np.array([[gain, 0, 0, 20 * gain - 20], [0, 1, 0, tint[0]], [0, 0, 1, tint[1]]])
                frame[:] = cv2.transform(frame, change)
