"""Take episodes out of a dataset, and keep them out of later builds."""

import argparse
import sys

from motionshards.errors import UsageError
from motionshards.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--episode", action="append", default=[], metavar="ID", help="An episode. Repeatable.")
    parser.add_argument("--exclude", metavar="FILE", help="The episodes in this file, one a line.")
    parser.add_argument(
        "--component", action="append", default=[], metavar="NAME", help="Only in this component. Repeatable."
    )
    parser.add_argument("--undo", action="store_true", help="Let the next build add these episodes again.")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.building.committing.build_report import some_of
    from motionshards.building.editing.remove import remove
    from motionshards.dataset.name_lists import read_names
    from motionshards.storage.text import printable

    listed = read_names(arguments.exclude or ())
    if not (arguments.episode or listed):
        raise UsageError("name the episodes with --episode, or with --exclude and a file that lists some")
    removal = remove(arguments.dataset, arguments.episode, listed, arguments.component, arguments.undo)
    if removal.unknown:
        print(f"warning: the dataset has no episode {printable(some_of(removal.unknown))}", file=sys.stderr)
    if arguments.undo:
        print(f"the next build may add {counted(len(removal.changed), 'removed episode')} again")
    else:
        print(f"removed {counted(len(removal.changed), 'episode')}")
    return 0
