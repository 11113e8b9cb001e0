"""The entries of `meta` that describe single frames, as plain lists that can be cut and joined."""

from collections.abc import Mapping
from typing import Any

FrameLists = dict[tuple[str, str | None], list[Any]]
"""A value for each frame, by the entry's name and, for the scores of `frame_quality`, the name within it."""

_LISTS = (
    *("tasks", "pose_scores", "frame_intrinsics"),
    *("sample_token", "sample_data_token", "is_key_frame", "timestamp_us", "ego_to_world", "speed_m_s", "boxes"),
)
"""Each holds a value for every frame, as do the keys that `meta["frame_keys"]` names, which older samples lack.
A list's length would not tell, since one such as `size` can have the clip's by chance."""


def frame_lists(meta: Mapping[str, Any], frames: int) -> FrameLists:
    names = (*_LISTS, *meta.get("frame_keys", ()))
    lists: FrameLists = {(name, None): meta[name] for name in names if isinstance(meta.get(name), list)}
    lists |= {("frame_quality", score): values for score, values in meta.get("frame_quality", {}).items()}
    if "pose_failures" in meta:
        lists["pose_failures", None] = [meta["pose_failures"].get(str(t)) for t in range(frames)]
    return lists


def with_frame_lists(meta: Mapping[str, Any], lists: FrameLists) -> dict[str, Any]:
    """`meta` for other frames. It lacks `pose_landmarks`, which lie in a clip's first and last frame."""
    new = {name: value for name, value in meta.items() if name != "pose_landmarks"}
    for (name, within), values in lists.items():
        if within:
            new[name] = {**new.get(name, {}), within: values}
        elif name == "pose_failures":
            new[name] = {str(t): reason for t, reason in enumerate(values) if reason}
        else:
            new[name] = values
    return new
