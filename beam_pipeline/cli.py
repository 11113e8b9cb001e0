"""The `motionshards` command. Nothing heavy is imported until a command runs."""

import argparse
import importlib
import os
import signal
import sys
import threading
from collections.abc import Sequence

import motionshards
from beam_pipeline.commands.build import read_settings
from beam_pipeline.options import Parser, split_beam_arguments
from beam_pipeline.quiet import beam_silenced, only_our_log
from motionshards.errors import MotionShardsError, UsageError
from motionshards.processes.isolation import ONE_THREAD

COMMANDS = ("build", "calibrate", "demo", "inspect", "stats", "verify", "remove", "report", "view", "export")
"""Each is a module of beam_pipeline.commands with `add_arguments(parser)` and `run(arguments) -> int`."""
_BUILDING = ("build", "demo")
_GRACE_S = 8


def _parsers() -> tuple[Parser, dict[str, Parser]]:
    parser = Parser(prog="motionshards", description="Turns recordings into WebDataset shards labelled with motion.")
    parser.add_argument("--version", action="version", version=motionshards.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"beam_pipeline.commands.{name}")
        # The commands that build have a --help of their own.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, add_help=name not in _BUILDING
        )
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser, commands.choices


def _parse(argv: list[str]) -> argparse.Namespace:
    parser, commands = _parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv)
        raise UsageError(f"start with a command: {', '.join(COMMANDS)}")
    own, beam_arguments = split_beam_arguments(argv[1:], commands[argv[0]], takes_beam=argv[0] in _BUILDING)
    arguments = commands[argv[0]].parse_intermixed_args(own)
    arguments.beam = beam_arguments
    return arguments


def _interrupt(number: int, frame: object) -> None:
    """Ends the command as Ctrl-C does, and within a few seconds even if a thread waits on a frozen store."""
    watchdog = threading.Timer(_GRACE_S, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 3 done but some episodes failed, 2 a wrong call, 1 anything else."""
    if argv is None:
        os.environ.update(ONE_THREAD)  # The libraries read these as they are imported.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt)
    argv = list(sys.argv[1:] if argv is None else argv)
    # Plug-ins may lie in the working folder, but must not shadow our packages, even in an editable install.
    for folder in (os.path.dirname(os.path.dirname(motionshards.__file__)), os.getcwd()):
        if folder not in sys.path:
            sys.path.append(folder)
    verbose = False
    try:
        with only_our_log():
            arguments = _parse(argv)
            if argv[0] not in _BUILDING:
                return int(arguments.run(arguments))
            arguments.settings, arguments.options = read_settings(arguments)
        verbose = arguments.options.verbose
        with beam_silenced(unless=verbose):
            return int(arguments.run(arguments))
    except (MotionShardsError, OSError, UnicodeError) as error:
        if verbose and not isinstance(error, UsageError):
            raise
        from motionshards.storage.text import printable

        print("motionshards: error:", *map(printable, str(error).splitlines()), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt as interrupt:
        print("motionshards: interrupted;", str(interrupt) or "the same command goes on from here", file=sys.stderr)
        return 1
