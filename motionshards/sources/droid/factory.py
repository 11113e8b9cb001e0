"""A ZED's factory file, `SN<serial>.conf`: the baseline, and the two lenses before rectification."""

import configparser
import dataclasses
import math

import cv2
import numpy as np

from motionshards.errors import EpisodeError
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


class _Numbers:
    def __init__(self, uri: str) -> None:
        self.uri, self.text = uri, read_text(uri)
        self.file = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        self.file.read_file((line.strip() for line in self.text.splitlines()), uri)

    def get(self, section: str, *keys: str) -> list[float]:
        values = []
        for key in keys:
            try:
                values.append(self.file.getfloat(section, key))
            except ValueError:
                values.append(math.nan)
            if not math.isfinite(values[-1]):
                found = self.file.get(section, key)
                raise EpisodeError(f"{self.uri}: {key} in [{section}] must be a number, found {found!r}")
        return values

    def or_zero(self, section: str, *keys: str) -> list[float]:
        """For the small terms that older files leave out."""
        return [self.get(section, key)[0] if self.file.has_option(section, key) else 0.0 for key in keys]


def _lens(numbers: _Numbers, eye: str, mode: str) -> tuple[Array, Array]:
    fx, fy, cx, cy = numbers.get(f"{eye}_CAM_{mode}", "fx", "fy", "cx", "cy")
    if numbers.file.has_section(f"{eye}_DISTO"):
        distortion = numbers.get(f"{eye}_DISTO", *_DISTORTION)
    else:
        section = f"{eye}_CAM_{mode}"
        distortion = [*numbers.get(section, "k1", "k2"), *numbers.or_zero(section, "p1", "p2", "k3")]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(distortion)


def _rectified(numbers: _Numbers, size: Size, baseline_mm: float) -> Array:
    mode = _MODES[size]
    angles = numbers.get("STEREO", f"RX_{mode}", f"CV_{mode}", f"RZ_{mode}")
    projection = cv2.stereoRectify(
        *_lens(numbers, "LEFT", mode),
        *_lens(numbers, "RIGHT", mode),
        size,
        cv2.Rodrigues(np.array(angles))[0],
        np.array([-baseline_mm, *numbers.or_zero("STEREO", "TY", "TZ")]).reshape(3, 1),
        flags=cv2.CALIB_ZERO_DISPARITY,
        alpha=0,
    )[2]
    return projection[:, :3]


def _has_known_lens(file: configparser.ConfigParser, mode: str) -> bool:
    """Newer ZED Minis list k1 to k4 of another lens model, whose rectification we have no value to check."""
    section = f"LEFT_CAM_{mode}"
    return file.has_section(section) and (file.has_section("LEFT_DISTO") or "k4" not in file[section])


def read_factory(uri: str) -> Factory:
    try:
        numbers = _Numbers(uri)
        (baseline_mm,) = numbers.get("STEREO", "Baseline")
        if not 20 <= baseline_mm <= 500:
            raise EpisodeError(f"{uri}: Baseline must be in millimetres, found {baseline_mm:g}")
        sizes = [size for size, mode in _MODES.items() if _has_known_lens(numbers.file, mode)]
        return Factory(
            baseline_mm / 1000, {size: _rectified(numbers, size, baseline_mm) for size in sizes}, numbers.text
        )
    except (configparser.Error, cv2.error) as error:
        raise EpisodeError(f"{uri} is not a ZED factory file: {error}") from error
