"""Rewrites the manual's tables of flags and of fields from their declarations. `make format` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path

from motionshards.schema.declare import flag_name, flags_of
from motionshards.schema.fields import FIELDS
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions

PAGES = [Path(__file__).with_name(name) for name in ("command-line.md", "format.md")]
_MEMBERS = {
    "json": "`json`",
    "npy": "`.npy`",
    "images": "`.0000.jpg` and so on",
    "deflated": "`.npz` with one array",
    "named": "`.npz`",
    "dense": "dense `.npz`",
    "dense_log": "dense `.npz` of its natural logarithm",
}


def _flags() -> Iterator[str]:
    yield from ("| Flag | Default | Meaning |", "|---|---|---|")
    for name, flag in (flags_of(RunOptions) | flags_of(Settings)).items():
        default = "" if flag.default in (None, "", ()) or flag.parse is None else f"`{flag.default}`"
        yield f"| `{flag_name(name)}` | {default} | {flag.help} |"


def _fields() -> Iterator[str]:
    yield from ("| Field | Shape and type | Kind | Meaning | Kept by `--store` | Member |", "|---|---|---|---|---|---|")
    for name, field in FIELDS.items():
        shape = f"({field.shape})" * bool(field.shape)
        form = " of ".join(filter(None, ("dict", shape))) if field.type == "dict" else f"{shape} {field.type}"
        kept = f"`{field.stored_as}`" if field.stored_as else "always"
        yield f"| `{name}` | {form} | `{field.kind}` | {field.meaning} | {kept} | {_MEMBERS[field.encoding]} |"


def updated(page: str) -> str:
    tables = {"flags": _flags, "fields": _fields}
    pattern = r"(<!-- (flags|fields) -->\n)(\|.*\n)*"
    return re.sub(pattern, lambda old: old[1] + "".join(f"{row}\n" for row in tables[old[2]]()), page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(updated(path.read_text()))
