"""One camera's annotation file, checked key by key."""

import difflib
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.storage.text import read_json

MAX_PROMPTS = 10_000
MAX_POINTS_A_PROMPT = 1_000

_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class ObjectEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Text
    frame: _Number | None = None
    box: tuple[_Number, _Number, _Number, _Number] | None = None
    points: Annotated[list[tuple[_Number, _Number]], Field(max_length=MAX_POINTS_A_PROMPT)] | None = None


class AnnotationFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    objects: Annotated[list[ObjectEntry], Field(max_length=MAX_PROMPTS)] | None = None
    queries: Annotated[list[tuple[_Number, _Number, _Number]], Field(max_length=limits.MAX_QUERIES)] | None = None
    masks: _Text | None = None


_EXPECTED = {
    "objects": f'a list of up to {MAX_PROMPTS:,} entries like {{"name": "cup", "frame": 0, "box": [x0, y0, x1, y1]}}',
    "queries": f"a list of up to {limits.MAX_QUERIES:,} rows of three numbers, [frame, x, y]",
    "masks": 'a glob such as "front/*.png"',
    "name": "some text",
    "frame": "a number",
    "box": "four numbers, [x0, y0, x1, y1]",
    "points": f"a list of up to {MAX_POINTS_A_PROMPT:,} rows of two numbers, [x, y]",
}


def _explain(uri: str, problem: Any) -> str:
    path = problem["loc"]
    in_object = path[0] == "objects" and len(path) > 2
    where, key = (f"{uri}: object {path[1] + 1}", path[2]) if in_object else (uri, path[0])
    if problem["type"] == "extra_forbidden":
        keys = list((ObjectEntry if in_object else AnnotationFile).model_fields)
        close = difflib.get_close_matches(key.lower(), keys, n=1)
        hint = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(keys)}"
        return f'{where} has the unknown key "{key}"; {hint}'
    if problem["type"] == "missing" and path[-1] == key:
        return f'{where} needs "{key}"'
    return f'{where}: "{key}" must be {_EXPECTED[key]}, found {problem["input"]!r:.80}'


def read_annotation_file(uri: str) -> AnnotationFile:
    """Raises EpisodeError, naming the file and the key, unless the file has the right shape."""
    try:
        return AnnotationFile.model_validate(read_json(uri))
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise EpisodeError(_explain(uri, first)) from error
