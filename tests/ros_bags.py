"""Writes bags with rosbags and mcap, from messages that are described the same way for ROS 1 and ROS 2."""

import functools

import mcap.writer
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

START_NS = 1_700_000_000 * 10**9
_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FORMATS = ("bag", "lz4", "db3", "mcap", "zstd files", "zstd messages", "ros1 mcap", "unindexed mcap")


@functools.cache
def _types(is_ros1):
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if "tf2_msgs/msg/TFMessage" not in types.types:
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    stamp = "time" if is_ros1 else "builtin_interfaces/Time"
    types.register(get_types_from_msg(f"{stamp} timestamp\nstring frame_id\nuint8[] data\nstring format", _VIDEO))
    return types


def _built(types, name, values):
    """A message of the type `name`. Fields that `values` lacks are zero or empty."""
    fields = {}
    for field, (_, details) in types.fielddefs[name][1]:
        value = values.get(field.lower())
        if isinstance(details, str):
            fields[field] = _built(types, details, value or {})
        elif isinstance(details[0], str):
            fields[field] = value or ("" if details[0] == "string" else 0)
        elif isinstance(inner := details[0][1], str):
            fields[field] = [_built(types, inner, each) for each in value]
        elif inner[0] == "string":
            fields[field] = list(value or ())
        else:
            fields[field] = np.array(np.zeros(details[1]) if value is None else value, inner[0]).ravel()
    return types.types[name](**fields)


def _header(time_s, frame):
    """A time of None is a stamp that was never filled in."""
    sec, nanosec = divmod(0 if time_s is None else START_NS + round(time_s * 1e9), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def image(time_s, frame, pixels, encoding, padding=0, **more):
    rows = np.pad(
        np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=77
    )
    shape = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    values = {"header": _header(time_s, frame), "encoding": encoding, "is_bigendian": pixels.dtype.byteorder == ">"}
    return "sensor_msgs/msg/Image", values | shape | {"data": rows} | more


def compressed(time_s, frame, data, format):
    values = {"header": _header(time_s, frame), "format": format, "data": np.frombuffer(data, np.uint8)}
    return "sensor_msgs/msg/CompressedImage", values


def camera_info(frame, matrix, size, baseline_m=0.0, **more):
    projection = np.column_stack([matrix, [-matrix[0, 0] * baseline_m, 0, 0]])
    values = {"header": _header(0, frame), "width": size[0], "height": size[1], "distortion_model": "plumb_bob"}
    return "sensor_msgs/msg/CameraInfo", values | {"d": [0] * 5, "k": matrix, "r": np.eye(3), "p": projection} | more


def bare_transform(pose):
    rotation = dict(zip("xyzw", Rotation.from_matrix(pose[:3, :3]).as_quat(), strict=True))
    return "geometry_msgs/msg/Transform", {
        "translation": dict(zip("xyz", pose[:3, 3], strict=True)),
        "rotation": rotation,
    }


def transform(time_s, parent, child, pose):
    stamped = {"header": _header(time_s, parent), "child_frame_id": child, "transform": bare_transform(pose)[1]}
    return "tf2_msgs/msg/TFMessage", {"transforms": [stamped]}


def joint_state(time_s, **positions):
    values = {"header": _header(time_s, ""), "name": positions, "position": list(positions.values())}
    return "sensor_msgs/msg/JointState", values


def video_packet(time_s, frame, data, format):
    stamp = _header(time_s, frame)["stamp"]
    return _VIDEO, {"timestamp": stamp, "frame_id": frame, "format": format, "data": np.frombuffer(data, np.uint8)}


def stamped_pose(time_s, parent, pose, child=None):
    """Odometry if it names its child, and otherwise a PoseStamped."""
    moved = bare_transform(pose)[1]
    header, pose = _header(time_s, parent), {"position": moved["translation"], "orientation": moved["rotation"]}
    if child is None:
        return "geometry_msgs/msg/PoseStamped", {"header": header, "pose": pose}
    return "nav_msgs/msg/Odometry", {"header": header, "child_frame_id": child, "pose": {"pose": pose}}


def _serialised(messages, is_ros1):
    types = _types(is_ros1)
    for recorded_s, topic, (name, values) in sorted(messages, key=lambda message: message[0]):
        data = (types.serialize_ros1 if is_ros1 else types.serialize_cdr)(_built(types, name, values), name)
        yield topic, name, START_NS + round(recorded_s * 1e9), bytes(data) + values.get("appended", b"")


def _write_mcap(path, messages, is_ros1):
    """As Foxglove's tools write it, without a folder or metadata.yaml."""
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=2**15, use_chunking=is_ros1)
        writer.start("ros1" if is_ros1 else "")

        @functools.cache
        def channel(topic, name):
            schema = writer.register_schema(name.replace("/msg/", "/") if is_ros1 else name, "", b"")
            return writer.register_channel(topic, "ros1" if is_ros1 else "cdr", schema)

        for topic, name, recorded_ns, data in _serialised(messages, is_ros1):
            writer.add_message(channel(topic, name), recorded_ns, data, recorded_ns)
        writer.finish()


def write_bag(stem, messages, format="bag"):
    """Writes rows of the time of recording in seconds, a topic and a message. Returns the file or folder."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if format.endswith(" mcap"):
        _write_mcap(path := stem.with_name(f"{stem.name}.mcap"), messages, format == "ros1 mcap")
        return path
    if is_ros1 := format in ("bag", "lz4"):
        writer = rosbag1.Writer(path := stem.with_name(f"{stem.name}.bag"))
        if format == "lz4":
            writer.set_compression(writer.CompressionFormat.LZ4)
    else:
        plugin = rosbag2.StoragePlugin.MCAP if format == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path := stem, version=8, storage_plugin=plugin)
        if format.startswith("zstd"):
            mode = rosbag2.CompressionMode.FILE if format == "zstd files" else rosbag2.CompressionMode.MESSAGE
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = functools.cache(lambda topic, name: writer.add_connection(topic, name, typestore=_types(is_ros1)))
        for topic, name, recorded_ns, data in _serialised(messages, is_ros1):
            writer.write(connection(topic, name), recorded_ns, data)
    return path
