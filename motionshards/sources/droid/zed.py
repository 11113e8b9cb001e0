"""SVO recordings, through Stereolabs' ZED SDK."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from motionshards.geometry.depth import resize_depth
from motionshards.processes.isolation import still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.schema.errors import EpisodeError, UsageError
from motionshards.settings import Settings
from motionshards.sources.droid.alignment import check_in_step
from motionshards.sources.droid.gpu_slots import gpu_slot
from motionshards.storage.local_copies import local_path

DEFAULT_MAX_DEPTH_M = 2.0
_FARTHEST_MIN_DEPTH_M = 3.0
"""The SDK takes no larger near limit; the depth step applies the rest."""
_INSTALL = "install CUDA and Stereolabs' ZED SDK, then run its get_python_api.py (the pyzed on PyPI is unrelated)"


def _sdk(needed_by: str, fault: type[Exception]) -> Any:
    try:
        return importlib.import_module("pyzed.sl")
    except ImportError as error:
        raise fault(f"{needed_by} needs pyzed.sl, which cannot be imported ({error}): {_INSTALL}") from error


def _depth_mode(sl: Any, settings: Settings, fault: type[Exception]) -> Any:
    """Raises `fault` for settings with which the SDK can give no depth."""
    if settings.max_depth is None and (settings.min_depth or 0) >= DEFAULT_MAX_DEPTH_M:
        raise fault(f"--min-depth is past zed's limit of {DEFAULT_MAX_DEPTH_M:g} m; give --max-depth")
    if not hasattr(sl.DEPTH_MODE, settings.zed_mode):
        raise fault(f"--zed-mode {settings.zed_mode}: the installed ZED SDK has no such mode")
    return getattr(sl.DEPTH_MODE, settings.zed_mode)


def check_machine(settings: Settings) -> None:
    if settings.depth == "zed":
        _depth_mode(_sdk("--depth zed", UsageError), settings, UsageError)


def _resized(bgra: Array, size: Size) -> Array:
    return cv2.resize(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGB), size, interpolation=cv2.INTER_AREA)


class Svo:
    """Opening reads the calibration and closes the camera again."""

    def __init__(self, uri: str, capture_ms: Array, settings: Settings) -> None:
        self.uri, self._capture_ms, self._settings = uri, capture_ms, settings
        self._sl = _sdk(f"{uri} has no MP4, and reading it", EpisodeError)
        self._max_depth_m = settings.max_depth or DEFAULT_MAX_DEPTH_M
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

    @contextlib.contextmanager
    def _camera(self, depth: bool) -> Iterator[Any]:
        sl, settings = self._sl, self._settings
        parameters = sl.InitParameters()
        parameters.set_from_svo_file(self._path)
        parameters.svo_real_time_mode = False
        parameters.sdk_verbose = 0
        parameters.coordinate_units = sl.UNIT.METER
        # An upside-down wrist camera would be turned upright, away from its recorded poses.
        parameters.camera_image_flip = sl.FLIP_MODE.OFF
        # Self-calibration gives other intrinsics at each opening.
        parameters.camera_disable_self_calib = True
        parameters.depth_mode = _depth_mode(sl, settings, EpisodeError) if depth else sl.DEPTH_MODE.NONE
        parameters.depth_stabilization = settings.zed_stabilization if depth else 0
        parameters.depth_maximum_distance = self._max_depth_m
        if settings.min_depth:
            parameters.depth_minimum_distance = min(settings.min_depth, _FARTHEST_MIN_DEPTH_M)
        with gpu_slot(settings) as gpu, contextlib.closing(sl.Camera()) as camera:
            parameters.sdk_gpu_id = gpu
            self._check(camera.open(parameters), "open it")
            yield camera

    def _check(self, status: Any, action: str) -> None:
        if status != self._sl.ERROR_CODE.SUCCESS:
            raise EpisodeError(f"{self.uri}: the ZED SDK cannot {action}: {status.name}")

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        """Grabs every frame from the first, since stabilised depth depends on all the earlier ones."""
        sl, wanted = self._sl, set(request.indices.tolist())
        runtime, buffer, stamps_ms = sl.RuntimeParameters(), sl.Mat(), np.empty(max(wanted) + 1)
        runtime.confidence_threshold = self._settings.zed_confidence
        runtime.texture_confidence_threshold = self._settings.zed_texture_confidence
        with self._camera(request.depth) as camera:
            for index in range(len(stamps_ms)):
                status = camera.grab(runtime)
                doubted = status.name == "CORRUPTED_FRAME"
                if not doubted:
                    self._check(status, f"read frame {index} of {self.frames}")
                stamps_ms[index] = camera.get_timestamp(sl.TIME_REFERENCE.IMAGE).get_milliseconds()
                still_working()
                if index in wanted:
                    check_in_step(self.uri, stamps_ms[: index + 1], self._capture_ms)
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
