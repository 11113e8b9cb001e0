"""The names that LeRobot's files and features get."""

import collections
import re
from collections.abc import Iterable, Mapping, Sequence

from motionshards.errors import UsageError
from motionshards.hashing import stable_hash

CHUNK_FILES = 1000
DATA_PATHS = {
    "2.1": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "3.0": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
}
VIDEO_PATHS = {
    "2.1": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    "3.0": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
}
LANGUAGE = "annotation.human.task_description"
"""GR00T's column for the number of each row's task."""
LABELS = "labels."
"""LeRobot gives a policy every feature below `observation`, and future tracks must not be among those."""
POLICY_VECTORS = {"action": "action", "state": "observation.state"}
"""The features that LeRobot's policies act and observe through, by the field that they are made from."""

_USUAL = {
    "action": (("joint_position", "gripper_position"),),
    "state": (("joint_positions", "gripper_position"), ("joint_position", "gripper_position")),
}
"""The choice for DROID, which records each command and each state in several forms."""
_NOT_OF_THE_ROBOT = re.compile(r"reward|discount|embedding|(^|[./])is_")


def distinct(wanted: dict[str, str]) -> dict[str, str]:
    """Each name as a key, which is also a folder's name and may hold no slash."""
    plain = {name: re.sub(r"[^\w.-]+", "_", key)[:160].rstrip("._") or "x" for name, key in wanted.items()}
    uses = collections.Counter(key.casefold() for key in plain.values())
    return {name: key if uses[key.casefold()] == 1 else f"{key}_{stable_hash(name)[:8]}" for name, key in plain.items()}


def video_keys(cameras: Iterable[str], from_lerobot: bool) -> dict[str, str]:
    if from_lerobot:
        return distinct({name: name.lstrip("./") for name in cameras})
    return distinct({name: "observation.images." + name.strip("/") for name in cameras})


def label_prefixes(video_keys: dict[str, str]) -> dict[str, str]:
    """`labels.top.` for the camera whose video is `observation.images.top`."""
    short = distinct({name: re.sub(r"^observation\.(images?\.)?", "", key) for name, key in video_keys.items()})
    return {name: f"{LABELS}{each}." for name, each in short.items()}


def column_keys(field: str, dtypes: Mapping[str, str], from_lerobot: bool) -> dict[str, str]:
    """The feature for each name in `action` or `state`, given its type."""
    if from_lerobot:
        return {name: name for name in dtypes}
    keys = {}
    for name, dtype in dtypes.items():
        # LeRobot normalises every observation, which fails for booleans and rounds integers.
        observed = field == "action" or (dtype.startswith("float") and not _NOT_OF_THE_ROBOT.search(name))
        start = POLICY_VECTORS[field] if observed else field
        keys[name] = start if observed and name == field else f"{start}.{name.replace('/', '.')}"
    return distinct(keys)


def vector_parts(field: str, keys: dict[str, str], asked: Sequence[str] | None, from_lerobot: bool) -> tuple[str, ...]:
    """The names whose values, side by side, make the feature `action` or `observation.state`."""
    stored = next((name for name, key in keys.items() if key == POLICY_VECTORS[field]), None)
    if asked is None:
        if stored or from_lerobot:
            return (stored,) if stored else ()
        usual = (parts for parts in _USUAL[field] if keys.keys() >= set(parts))
        return next(usual, tuple(name for name in sorted(keys) if keys[name].startswith(POLICY_VECTORS[field])))
    if unknown := [name for name in asked if name not in keys]:
        known = f"choose from: {', '.join(sorted(keys))}" if keys else "the dataset has none"
        raise UsageError(f"--{field}: there is no {field} called {unknown[0]!r}; {known}")
    if stored and tuple(asked) != (stored,):
        raise UsageError(f"--{field} would replace the dataset's own {stored!r}, which is exported unchanged")
    return tuple(asked)
