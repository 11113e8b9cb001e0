"""Write a dataset in a layout that another program reads, or pool several into one."""

import argparse
from typing import TYPE_CHECKING

from beam_pipeline.options import add_flag, parsed_by, typed_flags
from motionshards.errors import UsageError
from motionshards.exports import LAYOUTS
from motionshards.exports.options import ExportOptions
from motionshards.schema.declare import flag_name, flags_of, whole

if TYPE_CHECKING:
    from motionshards.dataset.filters import SampleFilter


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
    parser.add_argument("datasets", nargs="+", metavar="URI", help="One dataset, or several with --to shards.")
    parser.add_argument("--to", required=True, choices=[*LAYOUTS, "shards"], help="The layout.")
    parser.add_argument(
        "--output", required=True, metavar="URI", help="An empty folder, or this export's own to go on."
    )
    for name, flag in flags_of(ExportOptions).items():
        add_flag(parser, name, flag)
    parser.add_argument("--splits", metavar="SHARES", help="shards: new splits, such as train=0.98,val=0.02.")
    add_filters(parser)
    parser.add_argument("--episode", action="append", default=[], metavar="ID", help="Only this episode. Repeatable.")
    parser.add_argument(
        "--workers",
        type=parsed_by(whole(1, 4096)),
        metavar="N",
        help="Parts written at once; by default one for each core.",
    )


def _pool(arguments: argparse.Namespace, options: ExportOptions, chosen: "SampleFilter") -> str:
    from motionshards.building.editing.pooling import export_shards
    from motionshards.settings import Settings

    if others := typed_flags(ExportOptions, arguments).keys() - {"split", "components"}:
        raise UsageError(f"--to shards copies samples as they are, so it takes no {flag_name(min(others))}")
    return export_shards(
        arguments.datasets,
        arguments.output,
        chosen,
        split=None if options.split == "all" else options.split,
        components=options.components,
        episodes=arguments.episode,
        splits=Settings(splits=arguments.splits).splits,
        workers=arguments.workers,
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.dataset.filters import SampleFilter
    from motionshards.exports.driver import export

    options = ExportOptions(**typed_flags(ExportOptions, arguments))
    chosen = SampleFilter.of(keep=arguments.keep, exclude=arguments.exclude, quality=arguments.quality)
    if arguments.to == "shards":
        print(_pool(arguments, options, chosen))
        return 0
    if len(arguments.datasets) > 1 or arguments.splits:
        raise UsageError("several datasets, or --splits, need --to shards; then export what that writes")
    print(
        export(
            arguments.datasets[0], arguments.to, arguments.output, options, chosen, arguments.episode, arguments.workers
        )
    )
    return 0
