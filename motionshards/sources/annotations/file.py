"""The keys of one camera's annotation file."""

from typing import Any, Literal

import numpy as np

from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.sources.keys import Items, Keys, Pair, Quadruple, Text, Triple, key

MAX_PROMPTS = 10_000
MAX_POINTS_A_PROMPT = 1_000
_WHOLE = {"fractions": 1, "percent": 100, "thousandths": 1000}


class ObjectEntry(Keys):
    name: Text = key("some text", ..., max_length=1000)
    role: Literal["agent", "object", "background"] | None = key('"agent", "object" or "background"')
    frame: float | None = key("a number")
    box: Quadruple | None = key("four numbers, [x0, y0, x1, y1]")
    points: Items[Pair] | None = key(
        f"a list of up to {MAX_POINTS_A_PROMPT:,} rows of two numbers, [x, y]", max_length=MAX_POINTS_A_PROMPT
    )


class AnnotationFile(Keys):
    objects: list[Any] = key(
        f'a list of up to {MAX_PROMPTS:,} entries like {{"name": "cup", "frame": 0, "box": [x0, y0, x1, y1]}}',
        [],
        max_length=MAX_PROMPTS,
    )
    queries: Items[Triple] | None = key(
        f"a list of up to {limits.MAX_QUERIES:,} rows of three numbers, [frame, x, y]", max_length=limits.MAX_QUERIES
    )
    masks: Text | None = key('a glob such as "front/*.png"', max_length=1000)
    mask_ignore: int | Items[int] | None = key("a value or a list of values that mark no object")
    units: Literal["pixels", "fractions", "percent", "thousandths"] = key(
        '"pixels", "fractions", "percent" or "thousandths"', "pixels"
    )
    box_format: Literal["xyxy", "xywh", "cxcywh"] = key('"xyxy", "xywh" or "cxcywh"', "xyxy")
    first_frame: Literal[0, 1] = key("0 or 1", 0)

    def pixels(self, xy: Any, size: Size) -> Array:
        """(N,2) from the file's points. Other units than pixels run from edge to edge of the picture."""
        points = np.array(xy, float).reshape(-1, 2)
        if self.units == "pixels":
            return points
        return points / _WHOLE[self.units] * size - 0.5

    def corners(self, box: list[float], size: Size) -> Array:
        """(2,2) pixels: a box's top left and bottom right."""
        first, second = np.reshape(box, (2, 2))
        if self.box_format == "xywh":
            second = first + second
        if self.box_format == "cxcywh":
            first, second = first - second / 2, first + second / 2
        return self.pixels([first, second], size)

    def entries(self) -> list[ObjectEntry]:
        return [ObjectEntry.checked(each, f"{self.where}: object {n}") for n, each in enumerate(self.objects, 1)]
