"""Turns each INPUT of the command line into the folders to search."""

import contextlib
import glob
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from motionshards import storage
from motionshards.building.planning.search import LISTING_THREADS, Search
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.storage import Entry, uris
from motionshards.storage.text import read_text


def _listed(list_file: str) -> list[str]:
    """The inputs in an @FILE. A line that starts with # and names no file is a comment."""
    uri = uris.absolute(list_file)
    try:
        text = read_text(uri, limits.MAX_TABLE_BYTES)
    except OSError as error:
        raise UsageError(f"@{list_file} cannot be read: {error}") from error
    except EpisodeError as error:
        raise UsageError(str(error)) from error
    if "\0" in text:
        raise UsageError(f"{uri} is not UTF-8 text; save it as UTF-8")
    lines = [re.sub(r"""^(["'])(.*)\1$""", r"\2", line.strip()) for line in re.split(r"[\r\n]", text)]
    inputs = [found or line for line in lines if line and ((found := _located(line, uri)) or line[0] != "#")]
    if not inputs:
        raise UsageError(f"{uri} lists no inputs")
    return inputs


def _located(line: str, list_uri: str) -> str | None:
    """A line as typed or with Windows' slashes turned, from the working folder or else from the list's own."""
    if uris.is_remote(line) or (line.startswith(("/", "~")) and "\\" not in line):
        return line
    spellings = dict.fromkeys((line, line.replace("\\", "/")))
    places = (place for each in spellings for place in (each, uris.join(uris.parent(list_uri), each)))
    return next((place for place in places if _matches(place)[1]), None)


def expand_lists(inputs: Iterable[str]) -> list[str]:
    """The inputs, once each, with every @FILE replaced by what it lists."""
    return list(
        dict.fromkeys(each for text in inputs for each in (_listed(text[1:]) if text.startswith("@") else [text]))
    )


def _matches(text: str) -> tuple[str | None, list[Entry]]:
    """A glob's fixed prefix, and what the input names. A name that exists is never taken for a glob."""
    uri = uris.absolute(text)
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return None, [storage.info(uri)]
    if not glob.has_magic(uri):
        return None, []
    prefix = uris.parent(uri)
    while glob.has_magic(prefix) and not storage.exists(prefix):
        prefix = uris.parent(prefix)
    return prefix, storage.glob(prefix, uris.below(uri, prefix))


def _searches(text: str, root: str | None, output: str) -> list[Search]:
    try:
        prefix, entries = _matches(text)
    except OSError as error:
        raise UsageError(f"{text} cannot be read: {error}") from error
    if not entries:
        raise UsageError(f"{text} matches nothing")
    if root and (outside := [entry.uri for entry in entries if not uris.is_within(entry.uri, root)]):
        raise UsageError(f"{outside[0]} is not below --root {root}")
    named: dict[str, set[str]] = {}
    for entry in entries:
        if not entry.is_folder:
            named.setdefault(uris.parent(entry.uri), set()).add(entry.name)
    targets = [(entry.uri, None) for entry in entries if entry.is_folder]
    return [
        Search(folder, root or prefix or folder, text, output, only)
        for folder, only in (*targets, *((folder, frozenset(names)) for folder, names in named.items()))
    ]


def resolve_inputs(inputs: Sequence[str], output: str, root: str | None = None) -> list[list[Search]]:
    """The searches for each input. Raises UsageError for one that matches nothing."""
    root = root and uris.absolute(root)
    with ThreadPoolExecutor(LISTING_THREADS) as pool:
        return list(pool.map(lambda text: _searches(text, root, uris.absolute(output)), expand_lists(inputs)))
