"""Print what a dataset holds, how its quality scores are distributed, and its worst episodes."""

import argparse
import json
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead of text.")
    parser.add_argument("--table", metavar="OUT.parquet", help="Write a table with a row for each sample instead.")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.report.inspection import inspect_dataset, quality_text
    from motionshards.report.summary import summary_text

    if arguments.table is not None:
        from motionshards.exports.table import write_table
        from motionshards.storage.text import printable
        from motionshards.wording import counted

        rows = write_table(arguments.dataset, arguments.table)
        print(
            f"{printable(arguments.table)}: {counted(rows, 'row')}", file=sys.stderr if arguments.json else sys.stdout
        )
    if arguments.json:
        print(json.dumps(inspect_dataset(arguments.dataset), indent=1))
    elif arguments.table is None:
        print(summary_text(arguments.dataset), flush=True)
        print(quality_text(inspect_dataset(arguments.dataset)))
    return 0
