"""SVO recordings, through Stereolabs' ZED SDK."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.depth import resize_depth
from motionshards.processes.isolation import still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.sources.base import Reading
from motionshards.sources.droid.factory import Factory
from motionshards.sources.droid.gpu_slots import gpu_slot
from motionshards.sources.droid.sdk import DEFAULT_MAX_DEPTH_M, depth_mode, is_error, load_sdk, optimise_model
from motionshards.storage.local_copies import local_path

_FARTHEST_MIN_DEPTH_M = 3.0
"""The SDK takes no larger near limit; the depth step applies the rest."""


def _resized(bgra: Array, size: Size) -> Array:
    return cv2.resize(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB), size, interpolation=cv2.INTER_AREA)


class Svo:
    """Opening reads the calibration and every frame's stamp, without depth, and closes the camera again."""

    usual_shortfall = 2
    """How many frames fewer than the trajectory has rows: the recorder's one, and the last, which is not read."""

    def __init__(self, uri: str, serial: str, factory: Factory | None, reading: Reading) -> None:
        self.uri, self._serial, self._factory, self._reading = uri, serial, factory, reading
        self.warnings: set[str] = set()
        self.meta: dict[str, Any] = {}
        self._sl = load_sdk(f"{uri} has no MP4, and reading it")
        self._max_depth_m = reading.max_depth_m or DEFAULT_MAX_DEPTH_M
        self._path = local_path(uri)
        with self._camera(depth=False) as camera:
            configuration = camera.get_camera_information().camera_configuration
            calibration = configuration.calibration_parameters
            left = calibration.left_cam
            self.size: Size = (configuration.resolution.width, configuration.resolution.height)
            self.intrinsics = np.array([[left.fx, 0, left.cx], [0, left.fy, left.cy], [0, 0, 1]])
            self.baseline_m = float(calibration.get_camera_baseline())
            # Some releases of the SDK report the file's end in place of its last frame.
            self.frames: int = max(0, camera.get_svo_number_of_frames() - 1)
            self.stamps_ms = np.empty(self.frames)
            for index in range(self.frames):
                self._grab(camera, self._sl.RuntimeParameters(), index)
                self.stamps_ms[index] = camera.get_timestamp(self._sl.TIME_REFERENCE.IMAGE).get_milliseconds()

    @contextlib.contextmanager
    def _camera(self, depth: bool) -> Iterator[Any]:
        sl, reading = self._sl, self._reading
        parameters = sl.InitParameters()
        parameters.set_from_svo_file(self._path)
        parameters.svo_real_time_mode = False
        parameters.sdk_verbose = 0
        parameters.coordinate_units = sl.UNIT.METER
        # An upside-down wrist camera would be turned upright, away from its recorded poses.
        parameters.camera_image_flip = sl.FLIP_MODE.OFF
        # Self-calibration gives other intrinsics at each opening.
        parameters.camera_disable_self_calib = True
        parameters.depth_mode = depth_mode(sl, reading) if depth else sl.DEPTH_MODE.NONE
        parameters.depth_stabilization = reading.settings.zed_stabilization if depth else 0
        parameters.depth_maximum_distance = self._max_depth_m
        if reading.min_depth_m:
            parameters.depth_minimum_distance = min(reading.min_depth_m, _FARTHEST_MIN_DEPTH_M)
        with (
            gpu_slot(reading) as gpu,
            tempfile.TemporaryDirectory() as folder,
            contextlib.closing(sl.Camera()) as camera,
        ):
            parameters.sdk_gpu_id = gpu
            if self._factory:
                # Otherwise the SDK downloads this file. It needs a local copy under exactly this name.
                Path(folder, f"SN{self._serial}.conf").write_text(self._factory.text, "utf-8")
                parameters.optional_settings_path = f"{folder}/"
            if depth:
                optimise_model(sl, reading.settings.zed_mode, gpu)
            self._check(camera.open(parameters), "open it")
            yield camera

    def _check(self, status: Any, action: str) -> None:
        if is_error(status):
            hint = ""
            if status.name == "CALIBRATION_FILE_NOT_AVAILABLE":
                hint = f"; put SN{self._serial}.conf in --droid-calibration"
            raise EpisodeError(f"{self.uri}: the ZED SDK cannot {action}: {status.name}{hint}")
        if status.value < 0 and status.name not in self.warnings:
            self.warnings.add(status.name)
            logging.getLogger(__name__).warning("%s: the ZED SDK warns of %s", self.uri, status.name)

    def _grab(self, camera: Any, runtime: Any, index: int) -> Any:
        status = camera.grab(runtime)
        self._check(status, f"read frame {index} of {self.frames}")
        still_working()
        return status

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        """Grabs every frame from the first, since stabilised depth depends on all the earlier ones."""
        sl, wanted = self._sl, set(request.indices.tolist())
        runtime, buffer = sl.RuntimeParameters(), sl.Mat()
        runtime.confidence_threshold = self._reading.settings.zed_confidence
        runtime.texture_confidence_threshold = self._reading.settings.zed_texture_confidence
        with self._camera(request.depth) as camera:
            for index in range(max(wanted) + 1):
                doubted = self._grab(camera, runtime, index).name == "CORRUPTED_FRAME"
                stamp_ms = camera.get_timestamp(sl.TIME_REFERENCE.IMAGE).get_milliseconds()
                if stamp_ms != self.stamps_ms[index]:
                    raise EpisodeError(
                        f"{self.uri}: the ZED SDK gave frame {index} another stamp at the second reading"
                    )
                if index in wanted:
                    yield self._frame(camera, buffer, request, doubted)

    def _frame(self, camera: Any, buffer: Any, request: FrameRequest, doubted: bool) -> Frame:
        """The SDK writes each image over the last, so each is converted before the next is asked for."""
        sl, right, depth_m = self._sl, None, None
        self._check(camera.retrieve_image(buffer, sl.VIEW.LEFT), "give the left image")
        rgb, label_rgb = (_resized(buffer.get_data(), size) for size in (request.size, request.label_size))
        if request.right:
            self._check(camera.retrieve_image(buffer, sl.VIEW.RIGHT), "give the right image")
            right = _resized(buffer.get_data(), request.label_size)
        if request.depth:
            measure = sl.Mat()
            self._check(camera.retrieve_measure(measure, sl.MEASURE.DEPTH), "give depth")
            found = measure.get_data()
            known = (found > 0) & (found <= self._max_depth_m) & (not doubted)
            depth_m = resize_depth(np.where(known, found, np.nan), request.label_size)
        return Frame(rgb, label_rgb, right, depth_m)
