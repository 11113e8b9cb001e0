"""What the numbers in a sequence of file names mean: times, frame numbers, or nothing."""

import re
from collections.abc import Sequence

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.storage import uris

_UNIX_TIME = re.compile(r"(?<![0-9])(1[0-9]{9})(?:[._-]([0-9]{1,9})|((?:[0-9]{3}){0,3}))(?![0-9])")
_DECIMAL = re.compile(r"[0-9]{1,19}(?:\.[0-9]+)?")
_STEPS_S = (0.0015, 600)
"""Names that would be closer or further apart than this are counters."""


def _stem(uri: str) -> str:
    return uris.name(uri).rpartition(".")[0]


def _unevenness(time_s: Array) -> float:
    return float(np.diff(np.sort(time_s)).std())


def _unix_times(stems: Sequence[str]) -> Array | None:
    """A name may hold the session's time too; the one that varies is the frame's."""
    for matches in zip(*map(_UNIX_TIME.findall, stems), strict=False):
        seconds = np.array([float(match[0]) for match in matches])
        parts = [match[1] or match[2] or "0" for match in matches]
        readings, digits = [seconds + [float(f"0.{part}") for part in parts]], max(map(len, parts))
        if digits in (6, 9) and not any(part.startswith("0") and part != "0" for part in parts):
            readings.append(seconds + [int(part) / 10**digits for part in parts])  # Nanoseconds without their zeros.
        if len(set(matches)) > 1:
            return min(readings, key=_unevenness)
    return None


def _decimal_times(stems: Sequence[str]) -> Array | None:
    """Names such as 0.05 and 0.1, but not 1.9 and 1.10, which count."""
    if not all(map(_DECIMAL.fullmatch, stems)) or not any(fractions := [stem.partition(".")[2] for stem in stems]):
        return None
    is_trimmed = not any(part.endswith("0") and part != "0" for part in fractions)
    return np.array(stems, float) if is_trimmed or len(set(map(len, fractions))) == 1 else None


def name_times(files: Sequence[str]) -> Array | None:
    """Seconds, if the names hold Unix times or are decimal numbers."""
    stems = [_stem(uri) for uri in files]
    for read in (_unix_times, _decimal_times) if len(files) > 1 else ():
        if (time_s := read(stems)) is not None:
            steps = np.diff(np.sort(time_s))
            if steps.min() > 0 and _STEPS_S[0] < np.median(steps) < _STEPS_S[1]:
                return time_s
    return None


def name_numbers(files: Sequence[str], *, decimal: bool = False) -> Array | None:
    """The one number that differs between the paths, if there is exactly one and it never repeats."""
    pattern = _DECIMAL if decimal else re.compile(r"[0-9]{1,19}")
    found = [pattern.findall(uri) for uri in files]
    varying = {column for column in zip(*found, strict=False) if len(set(column)) > 1}
    if len(set(map(len, found))) > 1 or len(varying) != 1:
        return None
    numbers = np.array(varying.pop(), float)
    return numbers if len(np.unique(numbers)) == len(files) else None
