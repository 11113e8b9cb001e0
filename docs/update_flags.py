"""Rewrites the table of flags in command-line.md from the settings' declarations. `make format` runs it."""

import dataclasses
import re
from pathlib import Path

from motionshards.settings import Settings
from motionshards.settings.run import RunOptions

PAGE = Path(__file__).with_name("command-line.md")


def updated(page: str) -> str:
    rows = ["| Flag | Default | Meaning |", "|---|---|---|"]
    for field in (*dataclasses.fields(RunOptions), *dataclasses.fields(Settings)):
        flag = field.metadata["flag"]
        default = "" if field.default in (None, "") or flag.parse is None else f"`{field.default}`"
        rows.append(f"| `--{field.name.replace('_', '-')}` | {default} | {flag.help} |")
    return re.sub(r"(?<=<!-- flags -->\n)(\|.*\n)*", lambda _: "\n".join(rows) + "\n", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
