"""A drawn recording in which an arm reaches in, and carries blocks across a table one after another."""

import functools

import cv2
import numpy as np

from motionshards.rendering.tabletop import painted_texture

SIZE = (192, 128)
RATE_HZ = 5
FRAMES_A_MOVE = 30
LIFTED, PLACED = 12, 22
"""The last frame of a move before its block travels, and the first after it has arrived."""
GRASPED = 12
"""The frame from which a wrist camera's block rides with it."""
RED, BLUE = (210, 40, 40), (40, 70, 220)
ONE_MOVE = ((RED, (50, 90), (140, 70)),)
TWO_MOVES = (*ONE_MOVE, (BLUE, (100, 105), (30, 60)))
_HOME = (100, 20)
_texture = functools.cache(painted_texture)
_TABLE = _texture(0, 512, (170, 150, 110)) // 2 + np.uint8([85, 75, 55])
_STEEL = _texture(1, 256, (70, 70, 75)) // 2


def _between(t, frames, places):
    return tuple(round(np.interp(t, frames, each)) for each in zip(*places, strict=True))


def pick_and_place(moves=ONE_MOVE, sway_px=0, frames_a_key=1):
    """The frames, and their ids: 1 is the arm, and the blocks follow. A move is a colour, a start and an end."""
    times = np.arange(0, FRAMES_A_MOVE * len(moves), 1 / frames_a_key)
    rgb, ids = np.zeros((len(times), *SIZE[::-1], 3), np.uint8), np.zeros((len(times), *SIZE[::-1]), np.uint8)
    for frame, truth, t in zip(rgb, ids, times, strict=True):
        sway = round(sway_px * (1 + np.sin(t / 3)))
        frame[:] = _TABLE[: SIZE[1], sway : sway + SIZE[0]]
        for number, (colour, start, end) in enumerate(moves):
            x, y = _between(t - number * FRAMES_A_MOVE, (LIFTED, PLACED), (start, end))
            block = np.s_[y - 8 : y + 8, x - 8 - sway : x + 8 - sway]
            frame[block], truth[block] = _texture(2, 16, colour) // 3 + np.uint8(colour) // 3 * 2, number + 2
        _, start, end = moves[int(t // FRAMES_A_MOVE)]
        x, y = _between(t % FRAMES_A_MOVE, (0, 10, LIFTED, PLACED, 24, 30), (_HOME, start, start, end, end, _HOME))
        arm = cv2.line(np.zeros_like(truth), (x - sway + 10, -20), (x - sway, y - 17), 1, 18) > 0
        frame[arm], truth[arm] = np.roll(_STEEL, (y, x - sway), (0, 1))[: SIZE[1], : SIZE[0]][arm], 1
    return rgb, ids


def from_the_wrist(frames=30):
    """The table goes by above two fingers, which have id 1. A block, id 2, goes with it until it is between them."""
    rgb, ids = np.zeros((frames, *SIZE[::-1], 3), np.uint8), np.zeros((frames, *SIZE[::-1]), np.uint8)
    fingers = np.array([[(30, 128), (76, 128), (80, 70), (70, 70)], [(162, 128), (116, 128), (112, 70), (122, 70)]])
    for t, (frame, truth) in enumerate(zip(rgb, ids, strict=True)):
        frame[:] = _texture(0, 512, (170, 150, 110))[200 - 4 * t :, 3 * max(t - GRASPED, 0) :][: SIZE[1], : SIZE[0]]
        top = 52 - 4 * max(GRASPED - t, 0)
        block = np.s_[top : top + 32, 80:112]
        frame[block], truth[block] = _texture(2, 32, RED), 2
        cv2.fillPoly(frame, fingers, (60, 30, 120))
        cv2.fillPoly(truth, fingers, 1)
    return rgb, ids
