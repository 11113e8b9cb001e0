"""Flags from the settings' declarations, and telling ours from Beam's."""

import argparse
import difflib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from motionshards.errors import UsageError
from motionshards.schema.declare import Flag, flag_name, flags_of

T = TypeVar("T")


class Parser(argparse.ArgumentParser):
    """Errors are one line, and a flag is never guessed from its first letters."""

    def __init__(self, **options: Any) -> None:
        self.flags: set[str] = set()
        super().__init__(allow_abbrev=False, **options)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        self.flags.update(names)
        return super().add_argument(*names, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parsed_by(parse: Callable[[str], T]) -> Callable[[str], T]:
    """An argparse `type` that shows the ValueError's own message."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r}: {error}") from error

    return convert


def add_flag(parser: Any, name: str, flag: Flag, hidden: bool = False) -> None:
    """Adds a setting's flag to a parser or to a group of its arguments. If it is not typed, the result lacks it."""
    options: dict[str, Any] = {"action": "store_true", "help": flag.help}
    if flag.parse:
        options |= {"action": "store", "type": parsed_by(flag.parse), "metavar": flag.metavar}
        if flag.repeatable:
            options["action"] = "extend"
        if flag.default not in (None, "", ()):
            options["help"] += f" Default: {flag.default}."
    if hidden:
        options["help"] = argparse.SUPPRESS
    parser.add_argument(flag_name(name), default=argparse.SUPPRESS, **options)


def typed_flags(declared: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in flags_of(declared) if name in arguments}


@functools.cache
def beam_parser() -> argparse.ArgumentParser:
    """The parser of all Beam's options, which Beam hands to those who would add their own."""
    from apache_beam.options.pipeline_options import PipelineOptions

    parsers: list[argparse.ArgumentParser] = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    return Parser(parents=parsers, add_help=False)


def _beam_words(words: Sequence[str]) -> Sequence[str]:
    """The first word and its value, if the first is one of Beam's options."""
    candidates = words[:2]
    if "=" in words[0] or candidates[-1].startswith("--"):
        candidates = words[:1]
    rest = beam_parser().parse_known_args(candidates)[1]
    if words[0] in rest:
        return ()
    return candidates[: len(candidates) - len(rest)]


def split_beam_arguments(argv: Sequence[str], parser: Parser, takes_beam: bool) -> tuple[list[str], list[str]]:
    """Ours, and Beam's. Beam would ignore a misspelt flag, so one that neither knows is refused here."""
    own: list[str] = []
    beams: list[str] = []
    while rest := argv[len(own) + len(beams) :]:
        name = rest[0].partition("=")[0]
        if rest[0] == "--":
            own += rest
        elif not name.startswith("--") or name in parser.flags:
            own.append(rest[0])
        elif takes_beam and (words := _beam_words(rest)):
            beams += words
        else:
            theirs = [f"--{each}" for each in vars(beam_parser().parse_args([]))] if takes_beam else []
            close = difflib.get_close_matches(name, [*parser.flags, *theirs], n=1)
            raise UsageError(f"unknown flag {name}" + (f"; did you mean {close[0]}?" if close else ""))
    return own, beams
