"""Print, as JSON, the statistics to normalise a dataset's actions, state and labels with."""

import argparse
import json

from beam_pipeline.commands.export import add_filters
from beam_pipeline.options import parsed_by
from motionshards.settings.samples import name_list


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--split", metavar="NAME", help="The split, or all; train by default.")
    names = parsed_by(name_list)
    parser.add_argument("--components", type=names, metavar="NAMES", help="Only these components, comma-separated.")
    add_filters(parser)
    parser.add_argument(
        "--only",
        type=names,
        metavar="NAMES",
        help="Only these of action, state, track_steps, track_steps_3d, depth and scene_flow, comma-separated.",
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.statistics import dataset_statistics

    choices = {name: getattr(arguments, name) for name in ("split", "quality", "components", "only", "keep", "exclude")}
    print(json.dumps(dataset_statistics(arguments.dataset, **choices), indent=1))
    return 0
