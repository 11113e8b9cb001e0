"""How a setting is declared and checked. Its flag, its record in dataset.json and its line in the manual follow."""

import dataclasses
import difflib
import functools
import math
import numbers
import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal

from motionshards.errors import UsageError

Parse = Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class Flag:
    help: str
    parse: Parse | None
    """Turns text, or a list where several values are allowed, into the value. None marks an on/off switch."""
    metavar: str | None
    recorded: bool
    """Whether the value changes a sample's bytes, so that a resumed build must repeat it."""
    default: Any
    repeatable: bool


def setting(
    default: Any,
    help: str,
    parse: Parse | None = None,
    *,
    metavar: str | None = None,
    recorded: bool = True,
    repeatable: bool = False,
) -> Any:
    """A dataclass field that is also a flag."""
    flag = Flag(help, parse, metavar, recorded, default, repeatable)
    return dataclasses.field(default=default, metadata={"flag": flag})


def flags_of(declared: Any) -> dict[str, Flag]:
    return {field.name: field.metadata["flag"] for field in dataclasses.fields(declared)}


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Declared:
    """A group of settings. Each value is checked and put in its one normal form, wherever it came from."""

    def __post_init__(self) -> None:
        for name, flag in flags_of(self).items():
            value = getattr(self, name)
            if value is None:
                object.__setattr__(self, name, flag.default)
            elif type(value) is not type(flag.default) or value != flag.default:
                object.__setattr__(self, name, _checked(name, flag, value))


def _checked(name: str, flag: Flag, value: Any) -> Any:
    is_scalar = isinstance(value, numbers.Real | os.PathLike) and not isinstance(value, bool)
    try:
        parsed = (flag.parse or _switch)(str(value) if is_scalar else value)
    except (TypeError, AttributeError) as error:
        raise UsageError(f"{name} ({flag_name(name)}) cannot be {value!r}, a {type(value).__name__}") from error
    except ValueError as error:
        raise UsageError(f"{name} ({flag_name(name)}) cannot be {value!r}: {error}") from error
    return parsed


def refuse_unknown(keywords: Mapping[str, Any], known: Collection[str], where: str = "") -> None:
    for name in keywords:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise UsageError(f"{where}there is no setting {name}" + (f"; did you mean {close[0]}?" if close else ""))


def validator(kind: Any, expected: str, **bounds: Any) -> Parse:
    """Reads a value as `kind`, within pydantic's `bounds`. Pydantic is loaded on first use, to keep --help quick."""

    @functools.cache
    def adapter() -> Any:
        import pydantic

        return pydantic.TypeAdapter(Annotated[kind, pydantic.Field(**bounds)])

    def parse(value: Any) -> Any:
        try:
            if isinstance(value, bool) and kind is not bool:
                raise ValueError
            return adapter().validate_python(value)
        except ValueError:
            raise ValueError(f"expected {expected}") from None

    return parse


_switch = validator(bool, "true or false")
text = validator(str, "text")
_several = validator(list[str], "a list of names, or names with commas between them")


def whole(low: int, high: int) -> Parse:
    return validator(int, f"a whole number from {low} to {high}", ge=low, le=high)


def number(low: float, high: float = math.inf) -> Parse:
    bounds = f"of at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
    return validator(float, f"a number {bounds}", ge=low, le=high, allow_inf_nan=False)


def one_of(*choices: str) -> Parse:
    return validator(Literal[choices], "one of " + ", ".join(choices))


def path(value: str) -> str:
    if not value.strip():
        raise ValueError("expected a path or URI")
    return value


def folder_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", text):
        raise ValueError(f"{text!r} cannot name a folder: use up to 64 letters, digits, '_', '-' and '.'")
    return text


def listed(value: Any) -> list[str]:
    """The names in a list, or in text with commas between them, once each and in their order."""
    names = _several(value.split(",") if isinstance(value, str) else value)
    return list(dict.fromkeys(filter(None, map(str.strip, names))))
