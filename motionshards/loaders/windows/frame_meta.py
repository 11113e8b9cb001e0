"""Cuts those entries of `meta` that describe single frames to a window."""

from collections.abc import Mapping, Sequence
from typing import Any

_LISTS = (
    *("tasks", "pose_scores"),
    *("sample_token", "sample_data_token", "is_key_frame", "timestamp_us", "ego_to_world", "speed_m_s", "boxes"),
)
"""Each holds a value for every frame, as do the keys that `meta["frame_keys"]` names, which older samples lack.
A list's length would not tell, since one such as `size` can have the clip's by chance."""


def window_meta(metas: Sequence[Mapping[str, Any]], places: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """The first clip's `meta`, with what it says of frames replaced. `places` are each frame's clip and row in it."""
    meta = {name: value for name, value in metas[0].items() if name != "pose_landmarks"}
    for name in {*_LISTS, *(name for each in metas for name in each.get("frame_keys", ()))}:
        if any(isinstance(each.get(name), list) for each in metas):
            meta[name] = [metas[clip][name][t] if name in metas[clip] else None for clip, t in places]
    if any("pose_failures" in each for each in metas):
        reasons = (metas[clip].get("pose_failures", {}).get(str(t)) for clip, t in places)
        meta["pose_failures"] = {str(frame): reason for frame, reason in enumerate(reasons) if reason}
    return meta
