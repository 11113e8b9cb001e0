"""Flat textured cards in front of a moving pinhole camera, with exact ground truth."""

import dataclasses
from collections.abc import Callable

import cv2
import numpy as np

from motionshards.geometry.camera import inside, lift, pixel_grid, project, resize_intrinsics, transform
from motionshards.schema.arrays import Array, Size

Path = Callable[[int], Array]
"""A frame's number to a (4,4) pose in the world."""


@dataclasses.dataclass(frozen=True)
class Card:
    """A rectangle centred on its own origin, in its own x-y plane."""

    texture: Array
    extent_m: tuple[float, float]
    to_world: Path

    def texel_to_card(self) -> Array:
        """(4,3): homogeneous texture pixels to homogeneous points in the card's frame."""
        height, width = self.texture.shape[:2]
        dx, dy = np.divide(self.extent_m, (width, height))
        return np.array([[dx, 0, dx * (1 - width) / 2], [0, dy, dy * (1 - height) / 2], [0, 0, 0], [0, 0, 1]])


@dataclasses.dataclass(frozen=True)
class View:
    """One camera's view of some cards."""

    cards: tuple[Card, ...]
    cam_to_world: Path
    intrinsics: Array
    size: Size

    def resized(self, size: Size) -> "View":
        return dataclasses.replace(self, size=size, intrinsics=resize_intrinsics(self.intrinsics, self.size, size))

    def right_eye(self, baseline_m: float) -> "View":
        offset = np.eye(4)
        offset[0, 3] = baseline_m
        return dataclasses.replace(self, cam_to_world=lambda t: self.cam_to_world(t) @ offset)

    def _card_to_cam(self, card: Card, t: int) -> Array:
        return np.linalg.inv(self.cam_to_world(t)) @ card.to_world(t)

    def _pixel_to_texel(self, card: Card, t: int) -> Array:
        """A homography whose third coordinate is the inverse depth."""
        return np.linalg.inv(self.intrinsics @ self._card_to_cam(card, t)[:3] @ card.texel_to_card())

    def hit(self, t: int, xy: Array) -> tuple[Array, Array]:
        """The index of the card seen at pixels (..., 2), and its depth; -1 and NaN where there is none."""
        x, y = np.ascontiguousarray(np.moveaxis(xy, -1, 0))
        nearest, seen = np.zeros_like(x), np.full(x.shape, -1, np.int8)
        for index, card in enumerate(self.cards):
            u, v, w = (a * x + b * y + c for a, b, c in self._pixel_to_texel(card, t).tolist())
            height, width = card.texture.shape[:2]
            on_card = (u >= -0.5 * w) & (u < (width - 0.5) * w) & (v >= -0.5 * w) & (v < (height - 0.5) * w)
            on_top = on_card & (w > nearest)
            nearest[on_top], seen[on_top] = w[on_top], index
        return seen, 1 / np.where(seen >= 0, nearest, np.nan)

    def rgb(self, t: int) -> Array:
        """(H,W,3) uint8. Render large and shrink, as a real camera would, to avoid aliasing."""
        seen, _ = self.hit(t, pixel_grid(self.size))
        image = np.zeros((*seen.shape, 3), np.uint8)
        for index, card in enumerate(self.cards):
            warped = cv2.warpPerspective(
                card.texture,
                self._pixel_to_texel(card, t),
                self.size,
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            cv2.copyTo(warped, (seen == index).view(np.uint8), image)
        return image

    def depth_m(self, t: int) -> Array:
        """(H,W) float32."""
        return self.hit(t, pixel_grid(self.size).astype(float))[1].astype(np.float32)

    def follow(self, t: int, xy: Array, to: int) -> tuple[Array, Array, Array]:
        """Where the surface seen at pixels (N,2) of frame t is at frame `to`.

        Returns its world position (N,3), its pixel (N,2) and whether it is visible there (N,).
        """
        xy = xy.astype(float)
        seen, depth_m = self.hit(t, xy)
        world = transform(self.cam_to_world(t), lift(xy, depth_m, self.intrinsics))
        for index, card in enumerate(self.cards):
            motion = card.to_world(to) @ np.linalg.inv(card.to_world(t))
            world[seen == index] = transform(motion, world[seen == index])
        in_camera = transform(np.linalg.inv(self.cam_to_world(to)), world)
        moved = project(in_camera, self.intrinsics)
        visible = (in_camera[:, 2] > 0) & inside(moved, self.size) & (self.hit(to, moved)[0] == seen)
        return world, moved, visible

    def flow(self, t: int, to: int) -> tuple[Array, Array]:
        """Optical flow (H,W,2) float32 from frame t to frame `to`, and where it stays visible (H,W)."""
        grid = pixel_grid(self.size)
        _, moved, visible = self.follow(t, grid.reshape(-1, 2), to)
        return (moved.reshape(grid.shape) - grid).astype(np.float32), visible.reshape(grid.shape[:2])

    def scene_flow(self, t: int, to: int) -> Array:
        """(H,W,3) metres that each surface moves, in the camera's axes at t, without the camera's motion."""
        xy = pixel_grid(self.size).reshape(-1, 2)
        moved = self.follow(t, xy, to)[0] - self.follow(t, xy, t)[0]
        return (moved @ self.cam_to_world(t)[:3, :3]).reshape(self.size[1], self.size[0], 3)

    def tracks(self, queries: Array, frames: Array) -> tuple[Array, Array, Array]:
        """True world tracks (T,N,3), pixel tracks (T,N,2) and visibility (T,N) over `frames`.

        `queries` (N,3) are rows of an index into `frames`, x and y.
        """
        shape = (len(frames), len(queries))
        world, xy, visible = np.empty((*shape, 3)), np.empty((*shape, 2)), np.empty(shape, bool)
        for start in np.unique(queries[:, 0]):
            chosen = queries[:, 0] == start
            for row, to in enumerate(frames):
                found = self.follow(int(frames[int(start)]), queries[chosen, 1:], int(to))
                world[row, chosen], xy[row, chosen], visible[row, chosen] = found
        return world, xy, visible
