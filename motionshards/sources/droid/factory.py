"""A ZED's factory file, `SN<serial>.conf`: the baseline, and the two lenses before rectification."""

import configparser
import dataclasses
import math

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.tables import is_number
from motionshards.schema.arrays import Array, Size
from motionshards.storage.text import read_text

HD = (1280, 720)
"""The size at which DROID's cameras ran."""
_MODES = {HD: "HD", (1920, 1080): "FHD", (2208, 1242): "2K", (672, 376): "VGA"}
_DISTORTION = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")


@dataclasses.dataclass(frozen=True)
class Factory:
    baseline_m: float
    intrinsics: dict[Size, Array]
    """The left eye's (3,3) after rectification, at each size for which the file allows it."""
    text: str
    """The whole file, for the ZED SDK."""


def _number(file: configparser.ConfigParser, section: str, key: str, default: str | None = None) -> float:
    """`default` is for the small terms that older files leave out."""
    text = file.get(section, key) if default is None else file.get(section, key, fallback=default)
    if not (is_number(text) and math.isfinite(float(text))):
        raise configparser.Error(f"{key} in [{section}] must be a number, found {text!r}")
    return float(text)


def _lens(file: configparser.ConfigParser, eye: str, mode: str) -> tuple[Array, Array]:
    section = f"{eye}_CAM_{mode}"
    fx, fy, cx, cy = (_number(file, section, key) for key in ("fx", "fy", "cx", "cy"))
    if file.has_section(f"{eye}_DISTO"):
        distortion = [_number(file, f"{eye}_DISTO", key) for key in _DISTORTION]
    else:
        distortion = [_number(file, section, key) for key in ("k1", "k2")]
        distortion += [_number(file, section, key, "0") for key in ("p1", "p2", "k3")]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(distortion)


def _rectified(file: configparser.ConfigParser, size: Size, baseline_mm: float) -> Array:
    mode = _MODES[size]
    angles = [_number(file, "STEREO", f"{axis}_{mode}") for axis in ("RX", "CV", "RZ")]
    shift_mm = [-baseline_mm, _number(file, "STEREO", "TY", "0"), _number(file, "STEREO", "TZ", "0")]
    projection = cv2.stereoRectify(
        *_lens(file, "LEFT", mode),
        *_lens(file, "RIGHT", mode),
        size,
        cv2.Rodrigues(np.array(angles))[0],
        np.reshape(shift_mm, (3, 1)),
        flags=cv2.CALIB_ZERO_DISPARITY,
        alpha=0,
    )[2]
    return projection[:, :3]


def _has_known_lens(file: configparser.ConfigParser, mode: str) -> bool:
    """Newer ZED Minis list k1 to k4 of another lens model, whose rectification we have no value to check."""
    section = f"LEFT_CAM_{mode}"
    return file.has_section(section) and (file.has_section("LEFT_DISTO") or "k4" not in file[section])


def read_factory(uri: str) -> Factory:
    text, file = read_text(uri), configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        file.read_file((line.strip() for line in text.splitlines()), uri)
        baseline_mm = _number(file, "STEREO", "Baseline")
        if not 20 <= baseline_mm <= 500:
            raise EpisodeError(f"{uri}: Baseline must be in millimetres, found {baseline_mm:g}")
        sizes = [size for size, mode in _MODES.items() if _has_known_lens(file, mode)]
        return Factory(baseline_mm / 1000, {size: _rectified(file, size, baseline_mm) for size in sizes}, text)
    except (configparser.Error, cv2.error) as error:
        raise EpisodeError(f"{uri} is not a ZED factory file: {error}") from error
