"""Lists of samples and episodes to keep or to leave out. The loaders, the exports and the viewer share them."""

import contextlib
import csv
import dataclasses
import json
import logging
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.storage import text, uris

Names = str | os.PathLike[str] | Iterable[str]
"""Sample keys and episode ids, in any mix, or the path of a text file that has one on each line."""

_HEADINGS = ("key", "episode")
_SHOWN = 3


def read_names(names: Names) -> frozenset[str]:
    """The names in a list or a file.

    In a file, blank lines and lines that start with `#` are skipped, a name may stand in quotes, and the first line
    may be the heading `key` or `episode`, as pandas and DuckDB write it.
    """
    if isinstance(names, str | os.PathLike):
        return _read_file(uris.absolute(names))
    if hasattr(names, "columns"):
        raise UsageError("a list of keys or episodes cannot be a whole table; pass one column, such as table['key']")
    listed = names.to_pylist() if hasattr(names, "to_pylist") else list(names)
    for name in listed:
        if isinstance(name, bool) or not isinstance(name, str | numbers.Integral):
            raise UsageError(f"a list of keys or episodes must hold their names, not {name!r}")
    return frozenset(map(str, listed))


def _read_file(uri: str) -> frozenset[str]:
    try:
        lines = [line.strip() for line in re.split("[\r\n]", text.read_text(uri, limits.MAX_TABLE_BYTES))]
    except OSError as error:
        raise UsageError(
            f"the list {uri} cannot be read ({error.strerror or error}); "
            "give the path of a text file with a key or an episode on each line, or a Python list"
        ) from error
    except EpisodeError as error:
        raise UsageError(str(error)) from error
    lines = [line for line in lines if line and not line.startswith("#")]
    columns = [cell.strip().lower() for cell in next(csv.reader(re.sub("[;\t]", ",", line) for line in lines), [])]
    if not set(columns).isdisjoint(_HEADINGS):
        if len(columns) > 1:
            raise UsageError(
                f"{uri} is a table with the columns {lines[0]!r}; save the key or the episode column alone, "
                "as table['key'].to_csv(path, index=False) does"
            )
        del lines[0]
    return frozenset(map(_unquoted, lines))


def _unquoted(line: str) -> str:
    if len(line) < 2 or line[0] != line[-1] or line[0] not in "\"'":
        return line
    with contextlib.suppress(ValueError):
        return json.loads(line)
    return line[1:-1].replace(line[0] * 2, line[0])


def set_listed(path: str | os.PathLike[str], name: str, listed: bool = True) -> None:
    """Adds a name to a list's file, which is made if need be, or with `listed=False` takes it out again."""
    uri = uris.absolute(path)
    lines = text.read_text(uri, limits.MAX_TABLE_BYTES).splitlines() if storage.exists(uri) else []
    lines = [line for line in lines if line.lstrip().startswith("#") or _unquoted(line.strip()) != name]
    if listed:
        if not any(lines):
            lines = ["episode"] if name.lower() in _HEADINGS else []
        lines.append(name if re.fullmatch(r"\w([\w ./+@=-]*\w)?", name) else json.dumps(name))
    storage.write_bytes(uri, "".join(f"{line}\n" for line in lines).encode())


@dataclasses.dataclass(frozen=True)
class NameFilter:
    """Keeps a sample if `keep` names it or its episode, and `exclude` names neither."""

    keep: frozenset[str] | None = None
    """None keeps everything, while an empty list keeps nothing."""
    exclude: frozenset[str] = frozenset()
    _met: set[str] = dataclasses.field(default_factory=set, compare=False, repr=False)

    @classmethod
    def of(cls, keep: Names | None = None, exclude: Names | None = None) -> Self:
        return cls(None if keep is None else read_names(keep), read_names(() if exclude is None else exclude))

    def keeps(self, entry: Mapping[str, Any]) -> bool:
        """`entry` is one of a manifest's samples, or a sample's `meta`."""
        own = {entry[name] for name in _HEADINGS if name in entry}
        kept, excluded = own & (self.keep or frozenset()), own & self.exclude
        self._met.update(kept, excluded)
        return not excluded and (self.keep is None or bool(kept))

    def warning(self) -> str | None:
        """What to tell the user of listed names that matched none of the entries so far, which may be mistyped."""
        if not (unmet := sorted(self.exclude.union(self.keep or ()) - self._met)):
            return None
        shown = ", ".join(map(repr, unmet[:_SHOWN])) + (", …" if len(unmet) > _SHOWN else "")
        verb = "matches" if len(unmet) == 1 else "match"
        return f"{len(unmet):,} of the listed keys and episodes {verb} no sample that was looked at: {shown}"

    def warn(self) -> None:
        if warning := self.warning():
            logging.getLogger(__name__).warning("%s", warning)
