"""Flags from the settings' declarations, and telling ours from Beam's."""

import argparse
import dataclasses
import difflib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from motionshards.schema.errors import UsageError

T = TypeVar("T")


class Parser(argparse.ArgumentParser):
    """Errors are one line, and a flag is never guessed from its first letters."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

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


def add_flags(parser: argparse.ArgumentParser, declared: Any) -> None:
    """Adds a flag for each field of a dataclass of settings."""
    for field in dataclasses.fields(declared):
        flag, name = field.metadata["flag"], "--" + field.name.replace("_", "-")
        if flag.parse is None:
            parser.add_argument(name, action="store_true", help=flag.help)
        else:
            shown = flag.help + ("" if field.default in (None, "") else f" Default: {field.default}.")
            parser.add_argument(
                name, type=parsed_by(flag.parse), default=argparse.SUPPRESS, metavar=flag.metavar, help=shown
            )


def from_flags(declared: Any, arguments: argparse.Namespace) -> Any:
    names = {field.name for field in dataclasses.fields(declared)}
    return declared(**{name: value for name, value in vars(arguments).items() if name in names})


@functools.cache
def beam_parser() -> Parser:
    from apache_beam.options import pipeline_options

    parser = pipeline_options._BeamArgumentParser(add_help=False, conflict_handler="resolve")
    for group in pipeline_options.PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    parser.error = Parser().error
    return parser


def split_beam_arguments(argv: Sequence[str], parser: Parser, takes_beam: bool) -> tuple[list[str], list[str]]:
    """Ours, and Beam's. Beam would ignore a misspelt flag, so one that neither knows is refused here."""
    own: list[str] = []
    beams: list[str] = []
    words = iter(argv)
    for word in words:
        name = word.partition("=")[0]
        if word == "--":
            own += [word, *words]
        elif not word.startswith("--") or name in parser._option_string_actions:
            own.append(word)
        elif takes_beam and (action := beam_parser()._option_string_actions.get(name)):
            beams += [word] if "=" in word or action.nargs == 0 else [word, next(words, "")]
        else:
            known = [
                *parser._option_string_actions,
                *(beam_parser()._option_string_actions if takes_beam else ()),
            ]
            close = difflib.get_close_matches(name, known, n=1)
            raise UsageError(f"unknown flag {name}" + (f"; did you mean {close[0]}?" if close else ""))
    if beams:
        beam_parser().parse_args(beams)
    return own, beams
