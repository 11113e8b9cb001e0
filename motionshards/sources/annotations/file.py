"""The keys of one camera's annotation file."""

from typing import Any

from motionshards.schema import limits
from motionshards.sources.keys import Items, Keys, Pair, Quadruple, Text, Triple, key
from motionshards.storage.text import read_json

MAX_PROMPTS = 10_000
MAX_POINTS_A_PROMPT = 1_000


class ObjectEntry(Keys):
    name: Text = key("some text", ..., max_length=1000)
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

    def entries(self) -> list[ObjectEntry]:
        return [ObjectEntry.checked(each, f"{self.where}: object {n}") for n, each in enumerate(self.objects, 1)]


def read_annotation_file(uri: str) -> AnnotationFile:
    return AnnotationFile.checked(read_json(uri), uri)
