"""Write one offline HTML page with a dataset's totals, scores, failures and players for its samples."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--output", required=True, metavar="PAGE.html", help="The page, local or remote.")
    parser.add_argument("--episode", metavar="ID", help="Show this episode's samples, not typical and worst ones.")


def run(arguments: argparse.Namespace) -> int:
    from motionshards.report.page import write_report

    write_report(arguments.dataset, arguments.output, arguments.episode)
    print(f"report {arguments.output}")
    return 0
