"""The rows that benchmarks report, and their Markdown table."""

import dataclasses
import importlib
from collections.abc import Iterable

MISSED = "**no**"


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


def markdown(rows: Iterable[Row]) -> str:
    lines = ["| Measure | Baseline | `fast` | `best` | Target | Met |", "|---|---|---|---|---|---|"]
    for row in rows:
        met = "" if row.met is None else "yes" if row.met else MISSED
        lines.append(f"| {row.measure} | {row.baseline} | {row.fast} | {row.best} | {row.target} | {met} |")
    return "\n".join(lines)


def table_of(benchmark: str) -> str:
    return markdown(importlib.import_module(f"benchmarks.{benchmark}").measure())
