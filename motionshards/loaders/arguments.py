"""Checks the numbers that streams and windows take."""

import numbers

from motionshards.errors import UsageError


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def share(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise UsageError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)
