"""The help of `build`: the flags that most people need at once, and the others by topic on request."""

import argparse
import inspect
from typing import Any

from beam_pipeline.options import add_flag
from motionshards.schema.declare import Flag, flags_of
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions

COMMON = ("store", "size", "clip_frames", "fps", "cameras", "preset", "workers", "limit", "dry_run", "overwrite")


def topics() -> dict[str, dict[str, Flag]]:
    """Each group of settings is a topic. The flags that `RosSettings` declares are the topic `ros`."""
    flags = flags_of(Settings) | flags_of(RunOptions)
    found = {}
    for group in (*reversed(Settings.__mro__), RunOptions):
        declared = {name: flags[name] for name in inspect.get_annotations(group) if name in flags}
        if declared:
            found[group.__name__.removesuffix("Settings").removesuffix("Options").lower()] = declared
    return found


class TopicHelp(argparse.Action):
    """`--help`, `--help TOPIC` or `--help all`."""

    def __call__(self, parser: argparse.ArgumentParser, arguments: Any, asked: Any, flag: str | None = None) -> None:
        if asked is None:
            parser.print_help()
            parser.exit()
        page = argparse.ArgumentParser(usage=argparse.SUPPRESS, add_help=False)
        for topic, flags in topics().items():
            if asked in (topic, "all"):
                section = page.add_argument_group(topic)
                for name in flags:
                    add_flag(section, name, flags[name])
        page.print_help()
        parser.exit()
