"""Print what a dataset holds."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.report.summary import summary_text

    print(summary_text(arguments.dataset))
    return 0
