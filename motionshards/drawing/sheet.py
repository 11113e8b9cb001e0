"""A whole moment on one picture: every camera, with captions and legends."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from motionshards.drawing.layers import LAYERS, Legend, legend_of
from motionshards.drawing.painting import fitted, paint
from motionshards.drawing.playback import Playback
from motionshards.schema.arrays import Array
from motionshards.wording import readable

_PAGE, _TEXT, _SOFT = (13, 16, 23), (232, 236, 244), (160, 172, 194)
_LINE, _MARGIN = 30, 10
_WIDEST, _LARGEST_PANEL, _SMALLEST_PANEL = 1920, 960, 480
_MAX_SWATCHES = 24


class Sheet:
    """Each of the layers that is a picture gets a panel for each camera, and the marks are drawn on the first."""

    def __init__(self, playback: Playback, layers: Sequence[str]) -> None:
        self._playback, self._font = playback, ImageFont.load_default(16)
        marks = [name for name in layers if LAYERS[name].kind != "picture"]
        dense = [[name] for name in layers if name not in (*marks, "rgb")]
        views = [["rgb", *marks], *dense] if marks or "rgb" in layers or not dense else dense
        self._panels = [(camera, view) for camera in range(len(playback.reels)) for view in views]
        self._columns = len(views) if len(views) > 1 else 2 if len(self._panels) == 4 else min(len(self._panels), 3)
        longest = max(_SMALLEST_PANEL, min(_LARGEST_PANEL, _WIDEST // self._columns))
        self._sizes = [fitted(reel.size, longest) for reel in playback.reels]
        self._cell = max(_SMALLEST_PANEL, *(w for w, _ in self._sizes)), max(h for _, h in self._sizes) + _LINE
        width = self._columns * self._cell[0]
        panels = np.full((math.ceil(len(self._panels) / self._columns) * self._cell[1], width, 3), _PAGE, np.uint8)
        legends = [legend_of(playback, name) for name in layers if name != "rgb"]
        self._background = np.vstack([panels, self._legends(legends, width)])
        self.size = self._background.shape[1::-1]

    def _legends(self, legends: Sequence[Legend], width: int) -> Array:
        """Set like a paragraph, in which a word is a text with perhaps a picture before it."""
        words: list[tuple[Array | None, str, tuple[int, int, int]]] = []
        for legend in legends:
            words.append((None, legend.title, _TEXT))
            words += [(np.full((12, 12, 3), rgb), name, _SOFT) for name, rgb in legend.swatches[:_MAX_SWATCHES]]
            if scale := legend.scale:
                key = cv2.resize(scale.key, (24, 24) if scale.field == "flow" else (120, 12))
                words.append((key, f"{scale.low:g} to {scale.high:g} {scale.unit}", _SOFT))
        strip = Image.new("RGB", (width, _LINE * (len(words) + 1)), _PAGE)
        pen, x, y = ImageDraw.Draw(strip), _MARGIN, _LINE // 2 + 4
        for picture, text, colour in words:
            text, indent = _one_line(text), 0 if picture is None else picture.shape[1] + 6
            length = indent + round(self._font.getlength(text))
            x += 22 * (picture is None and x > _MARGIN)
            if x > _MARGIN and x + length + 160 * (picture is None) > width:
                x, y = _MARGIN, y + _LINE
            if picture is not None:
                strip.paste(Image.fromarray(picture.astype(np.uint8)), (x, y - len(picture) // 2))
            pen.text((x + indent, y), text, colour, self._font, anchor="lm")
            x += length + 12
        return np.asarray(strip)[: 2 * ((y + _LINE // 2 + 4) // 2) * bool(words)]

    def picture(self, moment: int) -> Array:
        """(H,W,3) RGB, with even sides."""
        playback, sheet = self._playback, self._background.copy()
        for number, (camera, view) in enumerate(self._panels):
            reel, position, size = playback.reels[camera], playback.positions[camera][moment], self._sizes[camera]
            x, y = number % self._columns * self._cell[0], number // self._columns * self._cell[1]
            words = f"{reel.name}, frame {reel.frames[position]}" if view[0] == "rgb" else LAYERS[view[0]].title
            if view[0] != "rgb" and view is self._panels[0][1]:
                words = f"{reel.name}, frame {reel.frames[position]}: {words}"
            caption = Image.new("RGB", (self._cell[0], _LINE), _PAGE)
            ImageDraw.Draw(caption).text((_MARGIN, _LINE // 2), _one_line(words), _TEXT, self._font, anchor="lm")
            sheet[y : y + _LINE, x : x + self._cell[0]] = caption
            sheet[y + _LINE : y + _LINE + size[1], x : x + size[0]] = paint(playback, reel, position, view, size)
        return sheet


def _one_line(text: str) -> str:
    return " ".join(readable(text).split())[:200]
