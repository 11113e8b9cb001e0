"""An episode's `metadata_<uuid>.json`: its id, and which serial number is which camera."""

import dataclasses
import re
from typing import Any

from motionshards.errors import EpisodeError
from motionshards.storage.text import read_json, without_nan

CAMERAS = ("left", "right", "wrist")
"""`left` and `right` are the two exterior cameras, not the eyes of one."""


@dataclasses.dataclass(frozen=True)
class Metadata:
    uri: str
    values: dict[str, Any]
    uuid: str
    serials: dict[str, str]
    """By camera name, in the order of CAMERAS."""


def _serial(values: dict[str, Any], slot: str, uri: str) -> str | None:
    value = values.get(f"{slot}_cam_serial")
    if value in (None, "", "N/A"):
        return None
    if type(value) not in (str, int) or not re.fullmatch(r"\w+", str(value).strip()):
        raise EpisodeError(f"{uri}: {slot}_cam_serial must be a serial number, found {value!r}")
    return str(value).strip()


def _sides(values: dict[str, Any], exterior: dict[str, str], uri: str) -> dict[str, str]:
    """The recorder's own choice where the file has it, else the recorder's rule: left has the larger y."""
    stated = {
        side: serial
        for side in ("left", "right")
        for serial in exterior.values()
        if re.search(rf"(^|[/\\]){serial}(-stereo)?\.mp4$", str(values.get(f"{side}_mp4_path")).strip())
    }
    if sorted(stated.values()) == sorted(exterior.values()):
        return stated
    try:
        y = {serial: float(values[f"{slot}_cam_extrinsics"][1]) for slot, serial in exterior.items()}
    except (LookupError, TypeError, ValueError) as error:
        raise EpisodeError(
            f"{uri} does not say which exterior camera is left: it needs left_mp4_path and right_mp4_path, "
            "or ext1_cam_extrinsics and ext2_cam_extrinsics"
        ) from error
    order = sorted(y, key=y.__getitem__, reverse=True)
    sides = ("right",) if len(order) == 1 and y[order[0]] < 0 else ("left", "right")
    return dict(zip(sides, order, strict=False))


def read_metadata(uri: str) -> Metadata:
    values = without_nan(read_json(uri))
    uuid = values.get("uuid")
    if not isinstance(uuid, str) or not uuid.strip():
        raise EpisodeError(f"{uri}: uuid must be the episode's id as text, found {uuid!r}")
    slots = {slot: serial for slot in ("ext1", "ext2", "wrist") if (serial := _serial(values, slot, uri))}
    if not slots:
        raise EpisodeError(f"{uri} names no camera: it has no wrist_, ext1_ or ext2_cam_serial")
    if len(set(slots.values())) < len(slots):
        raise EpisodeError(f"{uri} gives two cameras the same serial number: {slots}")
    wrist = {"wrist": slots.pop("wrist")} if "wrist" in slots else {}
    return Metadata(uri, values, uuid.strip(), _sides(values, slots, uri) | wrist)
