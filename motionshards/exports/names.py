"""Turns names from a dataset into paths that stay inside the output and never meet."""

import collections
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import TypeVar

from motionshards.dataset.keys import slug
from motionshards.hashing import stable_hash

K = TypeVar("K", bound=Hashable)
_PLAIN_PART = re.compile(r"\w[\w .,:+=@()-]*(?<![ .])")
_MAX_BYTES = 200


def _folded(path: str) -> str:
    """What a disk that ignores case and Unicode form takes the path for."""
    return unicodedata.normalize("NFC", path).casefold()


def _is_plain(path: str, nested: bool) -> bool:
    parts = path.split("/") if nested else [path]
    return (
        all(map(_PLAIN_PART.fullmatch, parts))
        and len(path.encode()) <= _MAX_BYTES
        and not _folded(parts[0]).endswith(".json")  # The exports' own lists lie beside these paths.
    )


def distinct_paths(wanted: Mapping[K, str], nested: bool = False) -> dict[K, str]:
    """A relative path for each key (a JSON value): the one wanted, if it is plain and is nobody else's.

    The others become `<slug>~<hash of the key>`, which no plain path can equal. `nested` allows slashes.
    """
    plain = {key: _folded(path) for key, path in wanted.items() if _is_plain(path, nested)}
    uses = collections.Counter(plain.values())
    uses.update(str(folder) for path in plain.values() for folder in PurePosixPath(path).parents)
    return {
        key: path if key in plain and uses[plain[key]] == 1 else f"{slug(path, 60)}~{stable_hash(key)[:16]}"
        for key, path in wanted.items()
    }


def distinct_names(names: Iterable[str]) -> dict[str, str]:
    """A file name for each name."""
    return distinct_paths({name: name for name in names})
