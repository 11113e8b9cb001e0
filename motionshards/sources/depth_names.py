"""Tells from a dataset's names which depth images go with which camera."""

import re
from collections.abc import Collection

DEPTH_WORDS = frozenset({"depth", "depths"})
INFRARED_WORDS = frozenset({"ir", "infra", "infrared", "thermal", "mono", "gray", "grey"})
_COMMON_WORDS = DEPTH_WORDS | {
    *("observation", "observations", "image", "images", "img", "cam", "camera", "map"),
    *("rgb", "color", "colour", "with", "aligned", "raw"),
}


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", name)}


def depth_name_of(camera: str, cameras: Collection[str], depths: Collection[str]) -> str | None:
    """The one depth whose name says the same as the camera's, apart from words such as `image` and `depth`."""

    def view(name: str) -> set[str]:
        return words(name) - _COMMON_WORDS

    if sum(view(each) == view(camera) for each in cameras) > 1:
        return None
    matches = [each for each in depths if view(each) == view(camera) or (len(cameras) == 1 and not view(each))]
    return matches[0] if len(matches) == 1 else None
