"""The three kinds of file that hold messages: ROS 1 bags, SQLite databases and MCAP files."""

import collections
import contextlib
import dataclasses
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import rosbags.rosbag1
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Channel as McapChannel
from mcap.records import Schema
from mcap.summary import Summary

from motionshards.sources.ros.settings import topic_name

MCAP_MAGIC = b"\x89MCAP0\r\n"


@dataclasses.dataclass(frozen=True, slots=True)
class Channel:
    topic: str
    type: str
    """In ROS 2's spelling: `sensor_msgs/msg/Image`."""
    serialisation: str
    """`ros1` or `cdr`."""


Messages = Iterator[tuple[Channel, int, bytes]]
"""Each message's channel, the nanosecond at which it was recorded, and its bytes."""
Wanted = Callable[[Channel], bool]


def _channel(topic: str, type: str, serialisation: str) -> Channel:
    return Channel(topic_name(topic), type if "/msg/" in type else type.replace("/", "/msg/"), serialisation)


def ros1_messages(path: str, wanted: Wanted, from_ns: int | None) -> Messages:
    with rosbags.rosbag1.Reader(Path(path)) as reader:
        channels = {each.id: _channel(each.topic, each.msgtype, "ros1") for each in reader.connections}
        if connections := [each for each in reader.connections if wanted(channels[each.id])]:
            for connection, recorded_ns, data in reader.messages(connections, start=from_ns):
                yield channels[connection.id], recorded_ns, data


def sqlite_messages(path: str, wanted: Wanted, from_ns: int | None) -> Messages:
    """Only the two tables that all writers have are read. Their other tables differ, and rosbags refuses some."""
    with contextlib.closing(sqlite3.connect(f"{Path(path).as_uri()}?immutable=1", uri=True)) as database:
        [(pages, page_bytes)] = database.execute("SELECT * FROM pragma_page_count, pragma_page_size")
        if os.path.getsize(path) < pages * page_bytes:
            raise ValueError("its last page is not whole")
        topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
        channels = {int(id): _channel(*stated) for id, *stated in topics}
        ids = ", ".join(str(id) for id, channel in channels.items() if wanted(channel))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({ids}) AND timestamp >= ?"
        for id, recorded_ns, data in database.execute(f"{query} ORDER BY timestamp", (from_ns or 0,)):
            yield channels[id], recorded_ns, data


def _mcap_channel(schema: Schema | None, stated: McapChannel) -> Channel:
    return _channel(stated.topic, schema.name if schema else "", stated.message_encoding)


def mcap_messages(path: str, wanted: Wanted, from_ns: int | None) -> Messages:
    """Read with the mcap package, since rosbags refuses MCAP files that hold ROS 1 messages."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - len(MCAP_MAGIC)))
        if file.read() != MCAP_MAGIC:
            raise ValueError("it lacks the end of an MCAP file")
        file.seek(0)
        reader = SeekingReader(file, validate_crcs=True)
        summary = reader.get_summary() or Summary()
        listed = {id: _mcap_channel(summary.schemas.get(each.schema_id), each) for id, each in summary.channels.items()}
        if summary.chunk_indexes and summary.schemas and listed:
            topics = {summary.channels[id].topic for id in listed if wanted(listed[id])}
            messages = reader.iter_messages(topics, starting_at=from_ns)
        else:  # Without an index, putting the messages in order would load them all.
            file.seek(0)
            messages = NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False)
        found: collections.Counter[int] = collections.Counter()
        for schema, stated, message in messages:
            if not found[stated.id]:
                listed[stated.id] = _mcap_channel(schema, stated)
            found[stated.id] += 1
            if wanted(listed[stated.id]):
                yield listed[stated.id], message.log_time, message.data
        if from_ns is not None or summary.statistics is None:
            return
        # The reader passes over whatever a damaged index hides.
        for id, count in summary.statistics.channel_message_counts.items():
            if id in listed and wanted(listed[id]) and found[id] < count:
                raise ValueError(f"it has {found[id]} of the {count} messages of {listed[id].topic}")
