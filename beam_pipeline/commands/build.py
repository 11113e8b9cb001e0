"""Label recordings and write them as shards, or go on with an unfinished build."""

import argparse
from typing import Any

from beam_pipeline.options import add_flag, typed_flags
from beam_pipeline.topics import COMMON, TopicHelp, topics
from motionshards.processes.start_up import import_for_good
from motionshards.schema.declare import flags_of
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Beam's options, such as --runner, may be given too."
    parser.add_argument("--config", metavar="FILE.toml", help="Settings by their names; flags override them.")
    for name, flag in (flags_of(Settings) | flags_of(RunOptions)).items():
        add_flag(parser, name, flag, hidden=name not in COMMON)
    choices = [*topics(), "all"]
    parser.add_argument(
        "-h",
        "--help",
        action=TopicHelp,
        nargs="?",
        choices=choices,
        metavar="TOPIC",
        help=f"Show the other flags of a topic: {', '.join(choices)}.",
    )


def typed_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    return typed_flags(Settings, arguments) | typed_flags(RunOptions, arguments)


def read_settings(arguments: argparse.Namespace) -> tuple[Settings, RunOptions]:
    """From the flags and the --config file. `run` finds them in `arguments.settings` and `arguments.options`."""
    from beam_pipeline.config import settings_from

    return settings_from(typed_settings(arguments), arguments.config)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="A dataset root, an episode, a video, a glob, or @FILE listing those.",
    )
    parser.add_argument("--output", required=True, metavar="URI", help="The dataset's folder, local or remote.")
    add_build_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    import_for_good("beam_pipeline.building")
    from beam_pipeline.building import run_build

    summary = run_build(arguments.inputs, arguments.output, arguments.settings, arguments.options, arguments.beam)
    return 3 if any(report["episodes"]["failed"] for report in summary["this_build"].values()) else 0
