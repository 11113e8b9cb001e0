"""Runs the benchmarks and rewrites their tables in docs/benchmarks.md.

python -m benchmarks [NAME...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.table import MISSED, table_of

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_TABLE = re.compile(r"<!-- (\w+) -->\n(?:\|.*\n)*")


def main() -> None:
    """Each `<!-- name -->` of the page is followed by the table of the module of that name."""
    missed = 0
    for name in sys.argv[1:] or _TABLE.findall(PAGE.read_text()):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            table = fresh.submit(table_of, name).result()
        print(table, flush=True)
        missed += table.count(MISSED)
        new = f"<!-- {name} -->\n{table}\n"
        PAGE.write_text(_TABLE.sub(lambda old, name=name, new=new: new if old[1] == name else old[0], PAGE.read_text()))
    if missed:
        raise SystemExit(f"targets missed: {missed}")


if __name__ == "__main__":
    main()
