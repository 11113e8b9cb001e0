"""How a key of episode.json is declared, and how a JSON object is checked against its declarations."""

import dataclasses
import difflib
from collections.abc import Callable, Collection
from typing import Any

from motionshards.errors import EpisodeError


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def is_numbers(value: Any, count: int | None = None) -> bool:
    return isinstance(value, list) and count in (None, len(value)) and all(map(is_number, value))


def is_rows(value: Any, width: int) -> bool:
    return isinstance(value, list) and all(is_numbers(row, width) for row in value)


def is_path(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def key(expected: str, check: Callable[[Any], bool]) -> Any:
    """A dataclass field that is an optional key."""
    return dataclasses.field(default=None, metadata={"expected": expected, "check": check})


def positive(below: float) -> Any:
    return key(f"a number above 0 and below {below:g}", lambda value: is_number(value) and 0 < value < below)


def one_of(*choices: Any) -> Any:
    *others, last = (f'"{each}"' if isinstance(each, str) else str(each) for each in choices)
    return key(f"{', '.join(others)} or {last}", lambda value: value in choices)


def known_values(given: Any, keys: Collection[str], where: str) -> dict[str, Any]:
    """The object's values other than null."""
    if not isinstance(given, dict):
        raise EpisodeError(f"{where} must be a JSON object")
    for name in sorted(given.keys() - {*keys}):
        close = difflib.get_close_matches(name.lower(), keys, n=1)
        hint = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(keys)}"
        raise EpisodeError(f'{where} has the unknown key "{name}"; {hint}')
    return {name: value for name, value in given.items() if value is not None}


def checked_values(given: Any, declared: Any, where: str) -> dict[str, Any]:
    """The same, for the keys that the dataclass `declared` has, each checked."""
    rules = {field.name: field.metadata for field in dataclasses.fields(declared) if field.metadata}
    values = known_values(given, rules, where)
    for name, value in values.items():
        if not rules[name]["check"](value):
            raise EpisodeError(f'{where}: "{name}" must be {rules[name]["expected"]}, found {value!r:.80}')
    return values
