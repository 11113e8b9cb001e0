"""A sample's fields to its tar members and back. docs/format.md is the reference."""

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cv2
import numpy as np

from motionshards.schema.arrays import Array
from motionshards.shards.dense import decode_dense, decode_depth, encode_dense, encode_depth

JPEG_QUALITY = 95
FLOW_STEP_PX = 1 / 32
META = "json"
FIELDS = (
    *("meta", "frame_index", "time", "rgb", "intrinsics", "cam_to_world", "depth", "flow", "flow_valid"),
    *("scene_flow", "queries", "tracks", "tracks_visible", "tracks_3d"),
    *("keypoints", "keypoints_visible", "keypoint_poses", "action", "state"),
)
ATTACHMENTS = "attachments"
"""Source files kept whole, as a dict of uint8 arrays. Only read when asked for by name."""


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()


def npy_bytes(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    return buffer.getvalue()


def _npz(arrays: Mapping[str, Array]) -> bytes:
    """As np.savez_compressed, but any text can be a name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), npy_bytes(array), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def _arrays(data: bytes) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(data)))


def encode_image(rgb: Array, image_format: str) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if image_format == "jpg" else []
    return cv2.imencode(f".{image_format}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def decode_image(data: bytes) -> Array:
    return cv2.cvtColor(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def encode_members(fields: Mapping[str, Any], image_format: str, scene_flow_step_m: float) -> dict[str, bytes]:
    """Member names, without the key, and their bytes."""
    archives: dict[str, Callable[[Any], bytes]] = {
        "depth": encode_depth,
        "flow": lambda flow: encode_dense(flow, FLOW_STEP_PX),
        "flow_valid": lambda valid: _npz({"flow_valid": valid}),
        "scene_flow": lambda scene_flow: encode_dense(scene_flow, scene_flow_step_m),
        **dict.fromkeys(("action", "state", ATTACHMENTS), _npz),
    }
    members = {}
    # The small members come first, side by side, so that one short read fetches them all.
    for field in sorted(fields, key=lambda field: (field != "meta", field in archives, field == "rgb", field)):
        if field == "meta":
            members[META] = json_bytes(fields[field])
        elif field == "rgb":
            for t, image in enumerate(fields[field]):
                members[f"rgb.{t:04d}.{image_format}"] = encode_image(image, image_format)
        elif field in archives:
            members[f"{field}.npz"] = archives[field](fields[field])
        else:
            members[f"{field}.npy"] = npy_bytes(fields[field])
    return members


def field_of(member: str) -> str:
    return "meta" if member == META else member.partition(".")[0]


_DECODERS: dict[str, Callable[[bytes], Any]] = {
    "meta": json.loads,
    "depth": decode_depth,
    "flow": decode_dense,
    "flow_valid": lambda data: _arrays(data)["flow_valid"],
    "scene_flow": decode_dense,
    **dict.fromkeys(("action", "state", ATTACHMENTS), _arrays),
}


def decode_members(members: Iterable[tuple[str, bytes]]) -> dict[str, Any]:
    """The fields that some of a sample's members hold. The frames given become `rgb`, in their order."""
    sample, frames = {}, []
    for name, data in members:
        field = field_of(name)
        if field == "rgb":
            frames.append(decode_image(data))
        else:
            sample[field] = _DECODERS[field](data) if field in _DECODERS else np.load(io.BytesIO(data))
    return sample | ({"rgb": np.stack(frames)} if frames else {})
