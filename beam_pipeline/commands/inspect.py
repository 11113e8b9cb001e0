"""Print what a dataset holds, how its quality scores are distributed, and its worst episodes."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead of text.")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.report.inspection import inspect_dataset, quality_text
    from motionshards.report.summary import summary_text

    if arguments.json:
        print(json.dumps(inspect_dataset(arguments.dataset), indent=1))
    else:
        print(summary_text(arguments.dataset), flush=True)
        print(quality_text(inspect_dataset(arguments.dataset)))
    return 0
