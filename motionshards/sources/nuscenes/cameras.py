"""One camera of a scene: its images, with depth from the lidar and scene flow from the boxes."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics, transform
from motionshards.media.frame_size import check_frame_size
from motionshards.media.images import as_rgb, decode_values, image_bytes, sized_frame
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.base import Reading
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.nuscenes.boxes import Annotations, describe, displacements
from motionshards.sources.nuscenes.lidar import read_sweep, seen_returns, sweep_for
from motionshards.sources.nuscenes.scene import Stream, numbers


class SceneCamera:
    def __init__(
        self, stream: Stream, rows: Array, lidar: Stream | None, annotations: Annotations | None, reading: Reading
    ) -> None:
        """`rows` are the stream's images that make the episode's frames."""
        self._stream, self._rows, self._lidar = stream, rows, lidar
        self._with_scene_flow = reading.stores("scene_flow")
        self._cam_to_world = (stream.ego_to_world @ stream.sensor_to_ego)[rows]
        width, height = (numbers(stream.records, side, (), "sample_data") for side in ("width", "height"))
        if np.ptp(width) or np.ptp(height):
            raise EpisodeError(f"sample_data.json changes the size of {stream.channel} in mid-scene")
        self._size = int(width[0]), int(height[0])
        check_frame_size(stream.files[0], self._size)
        self._intrinsics = checked_intrinsics(
            numbers([stream.calibration], "camera_intrinsic", (3, 3), "calibrated_sensor")[0],
            self._size,
            f"calibrated_sensor.json: the camera_intrinsic of {stream.channel}",
        )
        keyframe_s = stream.time_s[list(stream.keyframes.values())]
        self._boxes = annotations and [annotations.at(time_s, keyframe_s) for time_s in stream.time_s[rows]]

    def camera(self, start_s: float) -> Camera:
        stream, rows = self._stream, self._rows
        records = [stream.records[row] for row in rows]
        frame_meta = {
            "sample_token": [record["sample_token"] for record in records],
            "sample_data_token": [record["token"] for record in records],
            "is_key_frame": [bool(record["is_key_frame"]) for record in records],
            "timestamp_us": [record["timestamp"] for record in records],
            "ego_to_world": stream.ego_to_world[rows].tolist(),
            "speed_m_s": stream.speed_m_s[rows].tolist(),
        }
        if self._boxes:
            frame_meta["boxes"] = [
                describe(boxes, cam_to_world, self._intrinsics, self._size)
                for boxes, cam_to_world in zip(self._boxes, self._cam_to_world, strict=True)
            ]
        meta = {"cam_to_ego": stream.sensor_to_ego.tolist(), "unmatched_images": len(stream.files) - len(rows)}
        if self._lidar and self._boxes and self._with_scene_flow:
            meta["scene_flow_method"] = "boxes"
        too_sparse = self._lidar and not self._boxes
        return Camera(
            stream.channel,
            self._size,
            stream.time_s[rows] - start_s,
            self._read,
            intrinsics=self._intrinsics,
            cam_to_world=self._cam_to_world,
            own_depth="lidar" if self._lidar else None,
            why_no_depth="the scene has no lidar",
            why_no_scene_flow="the release has no boxes, and lidar is too sparse for flow" if too_sparse else None,
            meta=meta,
            frame_meta=frame_meta,
            seekable=True,
        )

    def _read(self, request: FrameRequest) -> Iterator[Frame]:
        indices = request.indices.tolist()
        for index, following in itertools.zip_longest(indices, indices[1:]):
            uri = self._stream.files[self._rows[index]]
            frame = sized_frame(as_rgb(decode_values(image_bytes(uri), uri)[0], uri), request, self._size, uri)
            if not (request.depth and self._lidar):
                yield frame
                continue
            points, pixels = self._returns(self._lidar, index, request.size)
            depth_m = np.full(frame.rgb.shape[:2], np.nan, np.float32)
            depth_m[pixels] = points[:, 2]
            scene_flow = np.full(frame.rgb.shape, np.nan, np.float32) if self._with_scene_flow and self._boxes else None
            if scene_flow is not None and self._boxes and following is not None:
                cam_to_world = self._cam_to_world[index]
                moved = displacements(transform(cam_to_world, points), self._boxes[index], self._boxes[following])
                scene_flow[pixels] = moved @ cam_to_world[:3, :3]
            # Returns placed at the label size would mostly be lost on the way down to the stored size.
            depth_m = cv2.resize(depth_m, request.label_size, interpolation=cv2.INTER_NEAREST_EXACT)
            yield Frame(frame.rgb, frame.label_rgb, depth_m=depth_m, scene_flow=scene_flow)

    def _returns(self, lidar: Stream, index: int, size: Size) -> tuple[Array, tuple[Array, Array]]:
        sweep = sweep_for(lidar, self._stream, self._rows[index])
        if sweep is None:
            return np.empty((0, 3)), (np.empty(0, int), np.empty(0, int))
        return seen_returns(
            read_sweep(lidar.files[sweep], lidar.sensor_to_ego),
            lidar.sensor_to_ego,
            np.linalg.inv(self._cam_to_world[index]) @ lidar.ego_to_world[sweep],
            resize_intrinsics(self._intrinsics, self._size, size),
            size,
        )
