"""Rewrites the table of flags in command-line.md from the settings' declarations. `make format` runs it."""

import re
from pathlib import Path

from motionshards.settings import Settings
from motionshards.settings.declare import flag_name, flags_of
from motionshards.settings.run import RunOptions

PAGE = Path(__file__).with_name("command-line.md")


def updated(page: str) -> str:
    rows = ["| Flag | Default | Meaning |", "|---|---|---|"]
    for name, flag in (flags_of(RunOptions) | flags_of(Settings)).items():
        default = "" if flag.default in (None, "", ()) or flag.parse is None else f"`{flag.default}`"
        rows.append(f"| `{flag_name(name)}` | {default} | {flag.help} |")
    return re.sub(r"(?<=<!-- flags -->\n)(\|.*\n)*", lambda _: "\n".join(rows) + "\n", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
