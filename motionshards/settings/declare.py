"""How a setting is declared. Its flag, its record in dataset.json and its line in the manual follow."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True)
class Flag:
    """The command-line face of one setting."""

    help: str
    parse: Callable[[str], Any] | None
    """Turns typed text into the value or raises ValueError; None for an on/off switch."""
    metavar: str | None
    recorded: bool
    """Whether the value changes a sample's bytes, so that a resumed build must repeat it."""


def setting(
    default: Any,
    help: str,
    parse: Callable[[str], Any] | None = None,
    *,
    metavar: str | None = None,
    recorded: bool = True,
) -> Any:
    """A dataclass field that is also a flag."""
    return dataclasses.field(default=default, metadata={"flag": Flag(help, parse, metavar, recorded)})


def whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().removeprefix("-").isdecimal() or not low <= int(text) <= high:
            raise ValueError(f"expected a whole number from {low} to {high}")
        return int(text)

    return parse


def number(low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and low <= value <= high):
            bounds = f"of at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
            raise ValueError(f"expected a number {bounds}")
        return value

    return parse


def one_of(*choices: str, plug_in: bool = False) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text in choices or (plug_in and ":" in text):
            return text
        raise ValueError("expected one of " + ", ".join(choices) + (", package.module:Class" * plug_in))

    return parse
