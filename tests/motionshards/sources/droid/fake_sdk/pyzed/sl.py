"""The part of `pyzed.sl` that the product uses. Names, signatures and defaults are those of `sl.pyx` 5.4.

An "SVO file" here is an npz of `left`, `right` (T,H,W,3 RGB), `depth_m`, `stamps_ms`, `intrinsics`,
`baseline_m`, `serial`, `opening`, the name of the code that opening returns, and `statuses`, that of each grab.

The machine's state is in the folder $FAKE_ZED_HOME. A file `offline` there cuts it off from the internet, `slow`
holds the seconds that optimising a model takes, and each optimisation adds a line to `optimised`.
"""

import dataclasses
import enum
import os
import time
import types
from pathlib import Path

import numpy as np

ERROR_CODE = enum.Enum(
    "ERROR_CODE",
    "SENSOR_CONFIGURATION_CHANGED POTENTIAL_CALIBRATION_ISSUE CONFIGURATION_FALLBACK SENSORS_DATA_REQUIRED "
    "CORRUPTED_FRAME CAMERA_REBOOTING SUCCESS FAILURE CALIBRATION_FILE_NOT_AVAILABLE INVALID_SVO_FILE "
    "END_OF_SVOFILE_REACHED",
    start=-6,
)
AI_MODELS = enum.Enum("AI_MODELS", "NEURAL_LIGHT_DEPTH NEURAL_DEPTH NEURAL_PLUS_DEPTH")
DEPTH_MODE = enum.Enum("DEPTH_MODE", "NONE PERFORMANCE QUALITY ULTRA NEURAL_LIGHT NEURAL NEURAL_PLUS")
UNIT = enum.Enum("UNIT", "MILLIMETER METER")
FLIP_MODE = enum.Enum("FLIP_MODE", "OFF ON AUTO")
VIEW = enum.Enum("VIEW", "LEFT RIGHT")
MEASURE = enum.Enum("MEASURE", "DEPTH")
MEM = enum.Enum("MEM", "CPU GPU")
TIME_REFERENCE = enum.Enum("TIME_REFERENCE", "IMAGE CURRENT")

cameras = []
"""Not the SDK's: every camera that this process made, for the tests to look at."""


def _machine(name):
    return Path(os.environ["FAKE_ZED_HOME"], name)


def check_ai_model_status(model, gpu_id=0):
    done = _machine("optimised").exists() and f"{model.name} {gpu_id}\n" in _machine("optimised").read_text()
    return {"downloaded": done, "optimized": done}


def optimize_ai_model(model, gpu_id=0):
    if _machine("offline").exists():
        return ERROR_CODE.FAILURE
    time.sleep(float(_machine("slow").read_text()) if _machine("slow").exists() else 0)
    with _machine("optimised").open("a") as file:
        file.write(f"{model.name} {gpu_id}\n")
    return ERROR_CODE.SUCCESS


@dataclasses.dataclass(slots=True)
class InitParameters:
    svo_real_time_mode: bool = False
    depth_mode: DEPTH_MODE = DEPTH_MODE.NEURAL
    coordinate_units: UNIT = UNIT.MILLIMETER
    sdk_verbose: int = 1
    sdk_gpu_id: int = -1
    depth_minimum_distance: float = -1.0
    depth_maximum_distance: float = -1.0
    camera_disable_self_calib: bool = False
    camera_image_flip: FLIP_MODE = FLIP_MODE.OFF
    depth_stabilization: int = 30
    optional_settings_path: str = ""
    _path: str = ""

    def set_from_svo_file(self, svo_input_filename):
        self._path = svo_input_filename


@dataclasses.dataclass(slots=True)
class RuntimeParameters:
    confidence_threshold: int = 95
    texture_confidence_threshold: int = 100


class Mat:
    _data = None

    def _fill(self, values):
        """In place, as the SDK does, so that a view kept from before changes."""
        if self._data is None:
            self._data = np.empty_like(values)
        self._data[...] = values

    def get_data(self, memory_type=MEM.CPU, deep_copy=False):
        return self._data.copy() if deep_copy else self._data


class Camera:
    def __init__(self):
        self.closed, self.grabs = False, 0
        cameras.append(self)

    def open(self, py_init=None):
        self.parameters = py_init
        self._units_a_metre = 1 if py_init.coordinate_units == UNIT.METER else 1000
        try:
            with np.load(py_init._path) as file:
                self._svo = dict(file)
        except (OSError, ValueError):
            return ERROR_CODE.INVALID_SVO_FILE
        factory_file = Path(f"{py_init.optional_settings_path}SN{self._svo['serial']}.conf")
        self.factory_text = factory_file.read_text() if factory_file.exists() else None
        if self.factory_text is None and _machine("offline").exists():
            return ERROR_CODE.CALIBRATION_FILE_NOT_AVAILABLE
        model = AI_MODELS.__members__.get(f"{py_init.depth_mode.name}_DEPTH")
        if model and not check_ai_model_status(model, py_init.sdk_gpu_id)["optimized"]:
            optimize_ai_model(model, py_init.sdk_gpu_id)
        return ERROR_CODE[str(self._svo["opening"])]

    def close(self):
        self.closed = True

    def get_svo_number_of_frames(self):
        return len(self._svo["left"])

    def get_camera_information(self, resizer=None):
        (fx, _, cx), (_, fy, cy), _ = self._svo["intrinsics"]
        height, width = self._svo["left"].shape[1:3]
        calibration = types.SimpleNamespace(
            left_cam=types.SimpleNamespace(fx=fx, fy=fy, cx=cx, cy=cy),
            get_camera_baseline=lambda: self._svo["baseline_m"] * self._units_a_metre,
        )
        configuration = types.SimpleNamespace(
            resolution=types.SimpleNamespace(width=width, height=height), calibration_parameters=calibration
        )
        return types.SimpleNamespace(camera_configuration=configuration)

    def grab(self, py_runtime=None):
        if self.grabs == self.get_svo_number_of_frames() - 1:
            return ERROR_CODE.END_OF_SVOFILE_REACHED
        self.runtime, self.grabs = py_runtime, self.grabs + 1
        return ERROR_CODE[str(self._now("statuses"))]

    def _now(self, name):
        return self._svo[name][self.grabs - 1]

    def get_timestamp(self, time_reference):
        return types.SimpleNamespace(get_milliseconds=lambda: int(self._now("stamps_ms")))

    def retrieve_image(self, py_mat, view=VIEW.LEFT, mem_type=MEM.CPU, resolution=None):
        rgb = self._now(view.name.lower())
        py_mat._fill(np.dstack([rgb[..., ::-1], np.full_like(rgb[..., 0], 255)]))
        return ERROR_CODE.SUCCESS

    def retrieve_measure(self, py_mat, measure=MEASURE.DEPTH, mem_type=MEM.CPU, resolution=None):
        if self.parameters.depth_mode == DEPTH_MODE.NONE:
            return ERROR_CODE.FAILURE
        py_mat._fill(self._now("depth_m") * self._units_a_metre)
        return ERROR_CODE.SUCCESS
