"""Writes TFDS folders as TensorFlow Datasets does. The records are serialised by protobuf, not by our code."""

import dataclasses
import functools
import io
import json
import struct
import zlib

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from PIL import Image

_EXAMPLE = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes" number: 1 type_name: "Bytes" }
  field { name: "floats" number: 2 type_name: "Floats" }
  field { name: "integers" number: 3 type_name: "Integers" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Features" field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""


@functools.cache
def example_class():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_EXAMPLE, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def serialised(lists):
    """A tf.train.Example of lists of bytes, and of arrays."""
    example = example_class()()
    for key, values in lists.items():
        feature = example.features.feature.add(key=key).value
        if not isinstance(values, np.ndarray):
            feature.bytes.value.extend(values)
        elif values.dtype.kind == "f":
            feature.floats.value.extend(values.ravel().tolist())
        else:
            feature.integers.value.extend(values.astype(np.int64).ravel().tolist())
    return example.SerializeToString()


def framed(data):
    def checksum(part):
        crc = google_crc32c.value(part)
        return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(data))
    return length + checksum(length) + data + checksum(data)


@dataclasses.dataclass
class Stored:
    """A feature as features.json describes it, and its lists by what follows its key."""

    spec: dict
    lists: dict


def _spec(shape, dtype):
    return {"shape": {"dimensions": [str(side) for side in shape]} if shape else {}, "dtype": str(dtype)}


def tensor(steps, encoding="none", shape=None, **more):
    steps = list(steps)
    spec = _spec(steps[0].shape if shape is None else shape, steps[0].dtype) | {"encoding": encoding}
    pack = {"bytes": bytes, "zlib": zlib.compress}.get(encoding)
    values = [pack(step.tobytes()) for step in steps] if pack else np.array(steps)
    is_dynamic = (shape or ()).count(-1) > 1
    lists = {"/value": values, "/shape": np.array([step.shape for step in steps])} if is_dynamic else {"": values}
    return Stored({"tensor": spec, **more}, lists)


def sequence(rows):
    lists = {"/ragged_flat_values": np.concatenate(rows), "/ragged_row_lengths_0": np.array(list(map(len, rows)))}
    return Stored({"sequence": {"feature": {"tensor": _spec((), rows[0].dtype)}, "length": "-1"}}, lists)


def encoded(frame, format="png"):
    if frame.dtype == np.float32:
        frame = frame.view(np.uint8).reshape(*frame.shape, 4)
    Image.fromarray(frame).save(file := io.BytesIO(), format)
    return file.getvalue()


def images(frames, format="png", **more):
    spec = _spec(np.atleast_3d(frames[0]).shape, frames[0].dtype) | {"encodingFormat": format}
    return Stored({"image": spec, **more}, {"": [encoded(frame, format) for frame in frames]})


def text(values):
    return Stored({"text": {}}, {"": [value if isinstance(value, bytes) else value.encode() for value in values]})


def _features(episode):
    root = {"featuresDict": {"features": {}}}
    for key, stored in episode.items():
        node, (*parents, name) = root, key.split("/")
        for parent in parents:
            empty = {"featuresDict": {"features": {}}}
            fresh = {"sequence": {"feature": empty, "length": "-1"}} if parent == "steps" else empty
            node = node["featuresDict"]["features"].setdefault(parent, fresh)
            node = node["sequence"]["feature"] if parent == "steps" else node
        node["featuresDict"]["features"][name] = stored.spec
    return root


def write_rlds(folder, **splits):
    """Each split is a list of shards, each shard a list of episodes, and each episode maps keys to Stored."""
    folder.mkdir(parents=True)
    info = {"name": "made", "fileFormat": "tfrecord", "splits": []}
    for split, shards in splits.items():
        info["splits"].append({"name": split, "shardLengths": [str(len(shard)) for shard in shards]})
        for index, shard in enumerate(shards):
            with (folder / f"made-{split}.tfrecord-{index:05d}-of-{len(shards):05d}").open("wb") as file:
                for episode in shard:
                    lists = {key + end: each for key, stored in episode.items() for end, each in stored.lists.items()}
                    file.write(framed(serialised(lists)))
    (folder / "dataset_info.json").write_text(json.dumps(info, indent=1))
    (folder / "features.json").write_text(json.dumps(_features(episode)))
    return folder
