"""Label recordings and write them as shards, or go on with an unfinished build."""

import argparse
import contextlib

from beam_pipeline.launcher_process import prepared_process
from beam_pipeline.options import add_flags, from_flags
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Beam's options, such as --runner, may be given too."
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="A dataset root, an episode, a video, a glob, or @FILE listing those.",
    )
    parser.add_argument("--output", required=True, metavar="URI", help="The dataset's folder, local or remote.")
    add_flags(parser, Settings)
    add_flags(parser, RunOptions)


def run(arguments: argparse.Namespace) -> int:
    settings, options = from_flags(Settings, arguments), from_flags(RunOptions, arguments)
    plug_ins = ":" in settings.flow + settings.tracker + settings.depth
    prepared = prepared_process(beam_needs_cloud=bool(arguments.beam) or plug_ins)
    with prepared if arguments.owns_process else contextlib.nullcontext():
        from beam_pipeline.building import build

        return build(arguments.inputs, arguments.output, settings, options, arguments.beam)
