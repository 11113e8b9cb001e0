"""The files that a path or glob in a user's JSON names, in the order of their frames."""

import itertools
import posixpath
import re
from collections.abc import Collection
from decimal import Decimal

import numpy as np

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.sources.frames.names import name_decimals, name_times
from motionshards.storage import Entry, uris

_STRAY = ("thumbs.db", "desktop.ini")


def _decimal_order(file: Entry) -> list[Decimal | str]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", file.uri)
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def _in_natural_order(files: list[Entry], where: str) -> list[Entry]:
    files = sorted(files, key=lambda file: uris.natural_order(file.uri))
    for first, second in itertools.pairwise(files):
        if _decimal_order(first) > _decimal_order(second):
            raise EpisodeError(
                f"{where} has an unclear order: {first.name} comes before {second.name} in natural order, but after "
                "it as a decimal number; pad the names with zeros to equally many digits after the point"
            )
    return files


def files_named(
    folder: str, pattern: str, where: str, *, suffixes: Collection[str] = (), named_by_time: bool = False
) -> list[Entry]:
    """What `pattern` matches from `folder`, by time if the names are times, and otherwise in natural order.

    `where` names the file and key in errors. With `suffixes`, other kinds of file are passed over.
    """
    pattern = pattern.strip().replace("\\", "/")
    folder = "/" if pattern.startswith("/") and not uris.is_remote(folder) else folder
    rest = posixpath.normpath(pattern).lstrip("/")
    while rest.startswith("../"):
        folder, rest = uris.parent(folder), rest.removeprefix("../")
    found = [each for each in storage.glob(folder, rest) if not each.is_folder and each.name.lower() not in _STRAY]
    if not found:
        raise EpisodeError(f"{where} matches no file: {pattern}")
    files = [each for each in found if not suffixes or uris.suffix(each.uri) in suffixes]
    if not files:
        raise EpisodeError(f"{where} matches only files such as {found[0].name}; it takes {', '.join(suffixes)}")
    if len(files) > limits.MAX_EPISODE_FRAMES:
        raise EpisodeError(f"{where} matches {len(files):,} files, past the limit of {limits.MAX_EPISODE_FRAMES:,}")
    times = name_times([each.uri for each in files])
    if times is None and named_by_time:
        times = name_decimals([each.uri for each in files])
    return _in_natural_order(files, where) if times is None else [files[index] for index in np.argsort(times)]
