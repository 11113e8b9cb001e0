"""Find the cameras of one rig from the robot's motion, and write the file that --calibration takes."""

import argparse

from beam_pipeline.options import add_flag, parsed_by, typed_flags
from motionshards.schema.declare import flags_of, whole
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.sources.settings import SourceSettings

_SHOWN = ("robot", "cameras", "calibration")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The flags of build that say how to read a source, such as --droid-calibration, may be given too."
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="Episodes of one rig, named as for build.")
    parser.add_argument("--output", required=True, metavar="FILE.json", help="A picture is written beside it.")
    for name, flag in flags_of(Settings).items():
        if name in _SHOWN or name in flags_of(SourceSettings):
            add_flag(parser, name, flag, hidden=name not in _SHOWN)
    add_flag(parser, "source", flags_of(RunOptions)["source"])
    parser.add_argument(
        "--episodes",
        type=parsed_by(whole(1, 200)),
        default=20,
        metavar="N",
        help="How many episodes to use, spread evenly over the inputs. Default: 20.",
    )
    parser.add_argument(
        "--joint-offsets",
        action="store_true",
        help="Always solve for the joints' zero offsets. By default, only if they prove wrong for a robot from a file.",
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.building.calibrating import calibrate
    from motionshards.storage.text import printable

    found, cameras = calibrate(
        arguments.inputs,
        arguments.output,
        Settings(**typed_flags(Settings, arguments)),
        source=getattr(arguments, "source", None),
        most_episodes=arguments.episodes,
        joint_offsets=arguments.joint_offsets,
        say=lambda line: print(printable(line), flush=True),
    )
    if not found:
        return 1
    return 0 if found == cameras else 3
