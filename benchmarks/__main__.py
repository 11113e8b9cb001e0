"""Runs the benchmarks and rewrites their tables in the manual.

python -m benchmarks [NAME...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.table import MISSED, table_of

HERE = Path(__file__).parent
_TABLE = re.compile(r"<!-- (\w+) -->\n(?:\|.*\n)*")


def main() -> None:
    """Each `<!-- name -->` in the manual is followed by the table of the module of that name."""
    marked = {name: page for page in sorted(HERE.parent.glob("docs/*.md")) for name in _TABLE.findall(page.read_text())}
    pages = {name: page for name, page in marked.items() if (HERE / f"{name}.py").exists()}
    missed = 0
    for name in sys.argv[1:] or pages:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            table = fresh.submit(table_of, name).result()
        print(table, flush=True)
        missed += table.count(MISSED)
        if page := pages.get(name):
            new = f"<!-- {name} -->\n{table}\n"
            page.write_text(
                _TABLE.sub(lambda old, name=name, new=new: new if old[1] == name else old[0], page.read_text())
            )
    if missed:
        raise SystemExit(f"targets missed: {missed}")


if __name__ == "__main__":
    main()
