"""Write a dataset in a layout that another program reads."""

import argparse

from beam_pipeline.options import add_flags, from_flags, parsed_by
from motionshards.exports import LAYOUTS
from motionshards.exports.options import ExportOptions
from motionshards.schema.declare import whole


def add_filters(parser: argparse.ArgumentParser) -> None:
    """The flags that choose samples, which `stats` takes too."""
    parser.add_argument(
        "--quality",
        action="append",
        default=[],
        metavar="CONDITION",
        help='Only samples whose score meets this, such as "pose_error_px<2". Repeatable.',
    )
    parser.add_argument("--keep", metavar="FILE", help="Only the sample keys and episodes in this file, one a line.")
    parser.add_argument("--exclude", metavar="FILE", help="Leave out the sample keys and episodes in this file.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--to", required=True, choices=LAYOUTS, help="The layout.")
    parser.add_argument(
        "--output", required=True, metavar="URI", help="An empty folder, or this export's own to go on."
    )
    add_flags(parser, ExportOptions)
    add_filters(parser)
    parser.add_argument("--episode", action="append", default=[], metavar="ID", help="Only this episode. Repeatable.")
    parser.add_argument(
        "--workers",
        type=parsed_by(whole(1, 4096)),
        metavar="N",
        help="Parts written at once; by default one for each core.",
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.dataset.filters import SampleFilter
    from motionshards.exports.driver import export

    options = from_flags(ExportOptions, arguments)
    chosen = SampleFilter.of(keep=arguments.keep, exclude=arguments.exclude, quality=arguments.quality)
    print(
        export(arguments.dataset, arguments.to, arguments.output, options, chosen, arguments.episode, arguments.workers)
    )
    return 0
