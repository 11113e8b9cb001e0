"""One recording's messages, whatever files hold them."""

import collections
import contextlib
import errno
import functools
import os
import struct
import tempfile
import time
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from ruamel.yaml import YAML, YAMLError

from motionshards.errors import EpisodeError, MotionShardsError
from motionshards.processes.isolation import still_working
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.ros.containers import Channel, Messages, Wanted, mcap_messages, ros1_messages, sqlite_messages
from motionshards.sources.ros.layout import METADATA, METADATA_KEY
from motionshards.sources.ros.realsense import stream_of
from motionshards.storage import uris
from motionshards.storage.local_copies import local_path
from motionshards.storage.text import read_text

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
FOXGLOVE = ("foxglove_msgs/msg/CompressedVideo", "foxglove_msgs/msg/CompressedImage")
PICTURES = (IMAGE, COMPRESSED_IMAGE, *FOXGLOVE)
TRANSFORMS = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_READERS = {
    ".bag": (ros1_messages, "rosbag reindex"),
    ".db3": (sqlite_messages, "sqlite3's .recover"),
    ".mcap": (mcap_messages, "mcap recover"),
}


@functools.cache
def _types(serialisation: str) -> Typestore:
    """The messages that are read have not changed within ROS 1 or ROS 2, so a bag need not define them."""
    types = get_typestore(Stores.ROS1_NOETIC if serialisation == "ros1" else Stores.ROS2_HUMBLE)
    for name in set(TRANSFORMS) - types.types.keys():
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    stamp = "time" if serialisation == "ros1" else "builtin_interfaces/Time"
    for name in FOXGLOVE:
        types.register(get_types_from_msg(f"{stamp} timestamp\nstring frame_id\nuint8[] data\nstring format", name))
    return types


@contextlib.contextmanager
def _blaming(uri: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except MotionShardsError:
        raise
    except Exception as error:  # The readers let through whatever their decompressors and unpackers raise.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES):
            raise
        advice = f" If its recorder crashed, {remedy} may save what was written." if remedy else ""
        cause = str(error).rstrip(".") or type(error).__name__
        raise EpisodeError(f"{uri} is cut short or damaged: {cause}.{advice}") from error


class Bag:
    def __init__(self, ref: EpisodeRef) -> None:
        self.where = ref.location
        self._files = [file.uri for file in ref.files if file.name != METADATA]
        self._expected: collections.Counter[str] = collections.Counter()
        self._unpacked: dict[str, str] = {}
        if len(self._files) < len(ref.files):
            self._follow_metadata(uris.join(ref.location, METADATA))
        elif not ref.is_one_file and ".db3" in uris.name(self._files[0]).lower():
            # A database stays readable when its writer dies, so only what is beside it can tell.
            raise EpisodeError(
                f"{ref.location} was not closed by its recorder, so it may be cut short: it has no {METADATA}, or has "
                "an unfinished journal. Run ros2 bag reindex on it to keep what was written."
            )
        elif self._files[0].lower().endswith(".active"):
            raise EpisodeError(
                f"{ref.location} is still being recorded, or was cut short by a crash. "
                "Run rosbag reindex on it, and rename it to end in .bag, to keep what was written."
            )

    def _follow_metadata(self, uri: str) -> None:
        try:
            stated = YAML(typ="safe").load(read_text(uri))[METADATA_KEY]
            names = [path.replace("\\", "/").rpartition("/")[2] for path in stated["relative_file_paths"]]
            for topic in stated.get("topics_with_message_count") or ():
                self._expected[topic["topic_metadata"]["name"]] += int(topic["message_count"])
        except (YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise EpisodeError(f"{uri} is cut short or damaged ({error!r}); run ros2 bag reindex") from error
        listed = [uris.join(self.where, name) for name in names]
        if missing := [file for file in listed if file not in self._files]:
            raise EpisodeError(f"{missing[0]} is missing, though {uri} lists it")
        # A compressed file may lie beside the copy that playing the bag unpacked.
        if unlisted := [file for file in self._files if file not in listed and f"{file}.zstd" not in listed]:
            raise EpisodeError(f"{uri} does not list {unlisted[0]}; run ros2 bag reindex, or move that file away")
        self._files = listed

    def _local(self, uri: str) -> str:
        if uris.suffix(uri) != ".zstd":
            return local_path(uri)
        if uri not in self._unpacked:
            descriptor, path = tempfile.mkstemp(prefix="motionshards-bag-")
            weakref.finalize(self, os.remove, path)
            with open(descriptor, "wb") as unpacked, zstandard.open(local_path(uri)) as packed:
                while piece := packed.read(2**24):
                    unpacked.write(piece)
                    still_working()
            self._unpacked[uri] = path
        return self._unpacked[uri]

    def messages(self, wanted: Wanted, from_ns: int | None = None) -> Messages:
        """The messages of the wanted channels, file by file. Raises EpisodeError, which names the file at fault.

        Those that were recorded before `from_ns` may be skipped.
        """
        found: collections.Counter[Channel] = collections.Counter()
        reported_s = time.monotonic()
        for uri in self._files:
            read, remedy = _READERS[uris.suffix(uri.lower().removesuffix(".zstd"))]
            with _blaming(uri, remedy):
                for channel, recorded_ns, data in read(self._local(uri), wanted, from_ns):
                    found[channel] += 1
                    if time.monotonic() > reported_s + 0.2:
                        still_working()
                        reported_s = time.monotonic()
                    yield channel, recorded_ns, data
        for channel, count in found.items():
            expected = self._expected[channel.topic]
            if count < expected and from_ns is None:
                raise EpisodeError(
                    f"{self.where} is cut short: it has {count} messages of {channel.topic}, "
                    f"but its {METADATA} says {expected}; ros2 bag reindex keeps what was written"
                )

    def parse(self, channel: Channel, data: bytes) -> Any:
        """The message as an object with the fields of its type. Foxglove's pictures get those of a CompressedImage."""
        message = self._parsed(channel, data)
        if channel.type not in FOXGLOVE:
            return message
        header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
        return SimpleNamespace(header=header, format=message.format, data=message.data)

    def _parsed(self, channel: Channel, data: bytes) -> Any:
        types = _types(channel.serialisation)
        try:
            if channel.serialisation == "cdr":
                if data.startswith(_ZSTD_MAGIC):  # ROS 2 can compress each message by itself.
                    data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                return types.deserialize_cdr(memoryview(data), channel.type)
            if channel.type == IMAGE and stream_of(channel.topic):
                with contextlib.suppress(SerdeError):  # Newer RealSense SDKs append a float that the type lacks.
                    return types.deserialize_ros1(memoryview(data)[:-4], channel.type)
            return types.deserialize_ros1(data, channel.type)
        except (SerdeError, zstandard.ZstdError, struct.error, AssertionError, IndexError, ValueError) as error:
            raise EpisodeError(
                f"{self.where} is damaged: a message of {channel.topic} cannot be read: {error}"
            ) from error
