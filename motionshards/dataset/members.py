"""A sample's fields to its tar members and back. docs/format.md is the reference."""

import functools
import io
import json
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.clip import Encoded
from motionshards.dataset.dense import decode_dense, decode_depth, encode_dense, encode_depth
from motionshards.dataset.huffman_npz import huffman_npz, open_npz
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, Encoding, Field, added_field
from motionshards.settings import Settings

JPEG_QUALITY = 95
META = "json"


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False).encode()


def npy_bytes(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
    return buffer.getvalue()


def npz_bytes(arrays: Mapping[str, Any], level: int = 6) -> bytes:
    """As np.savez_compressed, but any text can be a name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), npy_bytes(array), zipfile.ZIP_DEFLATED, level)
    return buffer.getvalue()


def encode_image(rgb: Array, image_format: str, quality: int = JPEG_QUALITY) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if image_format == "jpg" else []
    return cv2.imencode(f".{image_format}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def decode_image(data: bytes) -> Array:
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)


def _encoded(name: str, field: Field, value: Any, settings: Settings) -> dict[str, bytes]:
    if isinstance(value, Encoded):
        return {value.member: value.data}
    match field.encoding:
        case "json":
            return {META: json_bytes(value)}
        case "images":
            kind = settings.image_format
            return {f"{name}.{t:04d}.{kind}": encode_image(image, kind) for t, image in enumerate(value)}
        case "deflated":
            # A search for repeated strings halves an image of ids, whose rows are alike, but not a noisy mask.
            return {f"{name}.npz": huffman_npz({name: value}) if value.dtype == bool else npz_bytes({name: value})}
        case "named":
            return {f"{name}.npz": npz_bytes(value, level=1)}
        case "dense":
            step: Any = getattr(settings, field.step) if isinstance(field.step, str) else field.step
            return {f"{name}.npz": encode_dense(value, step)}
        case "dense_log":
            return {f"{name}.npz": encode_depth(value)}
    return {f"{name}.npy": npy_bytes(value)}


def encode_members(sample: Mapping[str, Any], settings: Settings) -> dict[str, bytes]:
    """Member names, without the key, and their bytes."""
    fields = {name: FIELDS.get(name, _PLAIN) for name in sample}
    members: dict[str, bytes] = {}
    # The small members come first, side by side, so that one short read fetches them all.
    for name in sorted(sample, key=lambda name: (_PLACES.get(fields[name].encoding, len(_PLACES)), name)):
        members |= _encoded(name, fields[name], sample[name], settings)
    return members


def field_of(member: str) -> str:
    return "meta" if member == META else member.partition(".")[0]


def members_of(entry: Mapping[str, Any], fields: Collection[str]) -> Sequence[str]:
    """The names of those members of a manifest's sample that hold `meta` and these fields."""
    return _members_of_fields(tuple(entry["members"]), frozenset(fields))


# Nearly all samples have the same members, and sorting out sixty names is a tenth of reading their tracks.
@functools.lru_cache(maxsize=256)
def _members_of_fields(members: tuple[str, ...], fields: frozenset[str]) -> Sequence[str]:
    return [name for name in members if name == META or field_of(name) in fields]


def fields_stored(entry: Mapping[str, Any]) -> frozenset[str]:
    """The fields of a manifest's sample. Samples that are alike share one set, which saves time and memory."""
    return _fields_of_members(tuple(entry.get("members", ())))


@functools.lru_cache(maxsize=1024)
def _fields_of_members(members: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(field_of, members))


_PLAIN = added_field("clip")
_PLACES = {"json": 0, "npy": 1, "images": 2}
_DECODERS: dict[Encoding, Callable[[bytes], Any]] = {
    "json": json.loads,
    "npy": lambda data: np.load(io.BytesIO(data)),
    "named": lambda data: dict(np.load(io.BytesIO(data))),
}
_ROW_DECODERS: dict[Encoding, Callable[[bytes, Array | None], Array]] = {
    "deflated": lambda data, rows: open_npz(data).popitem()[1].rows(rows),
    "dense": decode_dense,
    "dense_log": decode_depth,
}


def decode_members(members: Iterable[tuple[str, bytes]], rows: Mapping[str, Array] | None = None) -> dict[str, Any]:
    """The fields that some of a sample's members hold. The images given are stacked in their order.

    `rows` may give increasing numbers for the axes `frame` and `pair`. The other large fields then hold only those.
    """
    sample: dict[str, Any] = {}
    images: dict[str, list[Array]] = {}
    for member, data in members:
        name = field_of(member)
        encoding = FIELDS.get(name, _PLAIN).encoding
        if encoding == "images":
            images.setdefault(name, []).append(decode_image(data))
        elif encoding in _ROW_DECODERS:
            sample[name] = _ROW_DECODERS[encoding](data, (rows or {}).get(FIELDS[name].axis))
        else:
            sample[name] = _DECODERS[encoding](data)
    return sample | {name: np.stack(frames) for name, frames in images.items()}


def prepare_decoders(names: Iterable[str]) -> None:
    """Loads the compiled decoder if these fields need it, so that workers forked later need not each do so."""
    if any(FIELDS.get(name, _PLAIN).encoding.startswith("dense") for name in names):
        decode_dense(encode_dense(np.zeros((1, 1, 1)), 1))
