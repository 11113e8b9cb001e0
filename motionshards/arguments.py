"""Checks the names and numbers that users pass to the readers and loaders."""

import numbers
from collections.abc import Iterable

from motionshards.errors import UsageError


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def share(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise UsageError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def checked_names(what: str, wanted: str | Iterable[str] | None, known: Iterable[str]) -> set[str]:
    if wanted is None:
        return set(known)
    names = {wanted} if isinstance(wanted, str) else set(wanted)
    if unknown := names.difference(known):
        raise UsageError(
            f"there is no {what} {', '.join(sorted(unknown))}; choose from: {', '.join(sorted(set(known)))}"
        )
    return names
