"""Runs the benchmarks and rewrites their tables in the manual.

python -m benchmarks [NAME...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.table import markdown, rows_of

HERE = Path(__file__).parent
_TABLE = re.compile(r"<!-- (\w+) -->\n(?:\|.*\n)*")


def _rewrite(page: Path, name: str, table: str) -> None:
    text = page.read_text()
    [old] = [match for match in _TABLE.finditer(text) if match[1] == name]
    page.write_text(f"{text[: old.start()]}<!-- {name} -->\n{table}\n{text[old.end() :]}")


def main() -> None:
    """A benchmark is a module that has `measure`. In the manual, `<!-- name -->` is followed by its figures."""
    every = [file.stem for file in sorted(HERE.glob("*.py")) if "\ndef measure(" in file.read_text()]
    pages = {name: page for page in HERE.parent.glob("docs/*.md") for name in _TABLE.findall(page.read_text())}
    missed = 0
    for name in sys.argv[1:] or every:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            rows = fresh.submit(rows_of, name).result()
        print(f"{name}\n\n{markdown(rows)}\n", flush=True)
        missed += sum(row.met is not None and not row.met for row in rows)
        if name in pages:
            _rewrite(pages[name], name, markdown(rows, with_targets=False))
    if missed:
        raise SystemExit(f"targets missed: {missed}")


if __name__ == "__main__":
    main()
