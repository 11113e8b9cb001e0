"""A whole moment on one picture: every camera, with captions and legends."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from motionshards.drawing.layers import LAYERS, Legend, legends_of
from motionshards.drawing.painting import fitted, paint
from motionshards.drawing.playback import Playback
from motionshards.schema.arrays import Array
from motionshards.wording import readable

_PAGE, _TEXT, _SOFT = (13, 16, 23), (232, 236, 244), (160, 172, 194)
_LINE, _MARGIN = 30, 10
_WIDEST, _LARGEST_PANEL, _SMALLEST_PANEL = 1920, 960, 480
_MAX_SWATCHES = 24


def _views(layers: Sequence[str]) -> list[list[str]]:
    """The layers of each of a camera's panels. Each picture gets a panel, and the marks are drawn on the image."""
    marks = [name for name in layers if LAYERS[name].kind != "picture"]
    dense = [[name] for name in layers if name not in (*marks, "rgb")]
    if dense and not marks and "rgb" not in layers:
        return dense
    return [["rgb", *marks], *dense]


class Sheet:
    def __init__(self, playback: Playback, layers: Sequence[str]) -> None:
        self._playback, self._font = playback, ImageFont.load_default(16)
        views = _views(layers)
        self._panels = [(camera, view) for camera in playback.cameras for view in views]
        self._columns = len(views)
        if len(views) == 1:
            self._columns = 2 if len(self._panels) == 4 else min(len(self._panels), 3)
        longest = max(_SMALLEST_PANEL, min(_LARGEST_PANEL, _WIDEST // self._columns))
        self._sizes = {camera: fitted(playback.size(camera), longest) for camera in playback.cameras}
        widths, heights = zip(*self._sizes.values(), strict=True)
        self._cell = max(_SMALLEST_PANEL, *widths), max(heights) + _LINE
        width = self._columns * self._cell[0]
        panels = np.full((math.ceil(len(self._panels) / self._columns) * self._cell[1], width, 3), _PAGE, np.uint8)
        self._background = panels
        if legends := legends_of(playback, layers):
            self._background = np.vstack([panels, self._legends(legends, width)])
        self.size = self._background.shape[1::-1]

    def _legends(self, legends: Sequence[Legend], width: int) -> Array:
        """Set like a paragraph, in which a word is a text with perhaps a picture before it."""
        words: list[tuple[Array | None, str, tuple[int, int, int]]] = []
        for legend in legends:
            words.append((None, legend.title, _TEXT))
            words += [(np.full((12, 12, 3), rgb), name, _SOFT) for name, rgb in legend.swatches[:_MAX_SWATCHES]]
            if scale := legend.scale:
                key = cv2.resize(scale.key, (24, 24) if scale.is_wheel else (120, 12))
                words.append((key, f"{scale.low:g} to {scale.high:g} {scale.unit}", _SOFT))
        strip = Image.new("RGB", (width, _LINE * (len(words) + 1)), _PAGE)
        pen, x, y = ImageDraw.Draw(strip), _MARGIN, _LINE // 2 + 4
        for picture, text, colour in words:
            text = _one_line(text)
            if picture is None:  # A title stands apart from what is before it, and needs room for what follows.
                gap, indent, room = 22, 0, 160
            else:
                gap, indent, room = 0, picture.shape[1] + 6, 0
            length = indent + round(self._font.getlength(text))
            if x > _MARGIN:
                x += gap
                if x + length + room > width:
                    x, y = _MARGIN, y + _LINE
            if picture is not None:
                strip.paste(Image.fromarray(picture.astype(np.uint8)), (x, y - len(picture) // 2))
            pen.text((x + indent, y), text, colour, self._font, anchor="lm")
            x += length + 12
        return np.asarray(strip)[: 2 * ((y + _LINE // 2 + 4) // 2)]

    def picture(self, moment: int) -> Array:
        """(H,W,3) RGB, with even sides."""
        playback, sheet = self._playback, self._background.copy()
        for number, (camera, view) in enumerate(self._panels):
            size, words = self._sizes[camera], f"{camera.name}, frame {playback.frames[camera][moment]}"
            x, y = number % self._columns * self._cell[0], number // self._columns * self._cell[1]
            if view[0] != "rgb":
                words += f": {LAYERS[view[0]].title}"
            caption = Image.new("RGB", (self._cell[0], _LINE), _PAGE)
            ImageDraw.Draw(caption).text((_MARGIN, _LINE // 2), _one_line(words), _TEXT, self._font, anchor="lm")
            sheet[y : y + _LINE, x : x + self._cell[0]] = caption
            panel = paint(playback, playback.place(camera, moment), view, size)
            sheet[y + _LINE : y + _LINE + size[1], x : x + size[0]] = panel
        return sheet


def _one_line(text: str) -> str:
    return " ".join(readable(text).split())[:200]
