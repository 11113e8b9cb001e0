"""The rows that benchmarks report, and their Markdown table."""

import dataclasses
import importlib
from collections.abc import Iterable

_HEADINGS = ("Measure", "Baseline", "`fast`", "`best`", "Target", "Met")
_MET = {None: "", True: "yes", False: "**no**"}


@dataclasses.dataclass(frozen=True)
class Row:
    """One measure, with its figures as text, units included."""

    measure: str
    baseline: str = ""
    fast: str = ""
    best: str = ""
    target: str = ""
    met: bool | None = None
    """None where there is no target."""


def markdown(rows: Iterable[Row], with_targets: bool = True) -> str:
    """A column that no row fills is left out."""
    cells = [[row.measure, row.baseline, row.fast, row.best, row.target, _MET[row.met]] for row in rows]
    headings = _HEADINGS if with_targets else _HEADINGS[:-2]
    columns = [column for column in range(len(headings)) if any(row[column] for row in cells)]
    lines = ["| " + " | ".join(row[column] for column in columns) + " |" for row in (headings, *cells)]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def rows_of(benchmark: str) -> list[Row]:
    return list(importlib.import_module(f"benchmarks.{benchmark}").measure())
