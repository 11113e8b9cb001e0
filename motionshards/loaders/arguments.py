"""Checks the counts that streams and windows take."""

import numbers

from motionshards.schema.errors import UsageError


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)
