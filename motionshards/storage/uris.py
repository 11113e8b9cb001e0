"""Addresses of files, local or remote. Names are never escaped or expanded: `#`, `[` and `+` are plain."""

import os
import posixpath
import re

from motionshards.errors import UsageError

_REMOTE = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")


def is_remote(uri: str) -> bool:
    return bool(_REMOTE.match(uri))


def absolute(uri: str | os.PathLike[str]) -> str:
    """An absolute local path, or a remote URI without a trailing slash."""
    text = os.fspath(uri).removeprefix("file://")
    if not text:
        raise UsageError("a path is empty")
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))


def join(uri: str, *parts: str) -> str:
    return "/".join([uri.rstrip("/"), *parts])


def parent(uri: str) -> str:
    return posixpath.dirname(uri)


def name(uri: str) -> str:
    return posixpath.basename(uri)


def stem(uri: str) -> str:
    """The URI without its extension."""
    return posixpath.splitext(uri)[0]


def suffix(uri: str) -> str:
    """The extension in lower case, with its dot."""
    return posixpath.splitext(uri)[1].lower()


def is_within(uri: str, folder: str) -> bool:
    return uri == folder or uri.startswith(folder.rstrip("/") + "/")


def stays_inside(path: str, start: str | tuple[str, ...] = "") -> bool:
    """Whether a path that a file names lies below the folder that it is joined to, and begins with `start`."""
    return path.startswith(start) and not path.startswith("/") and ".." not in path.split("/")


def below(uri: str, folder: str) -> str:
    """The part of `uri` below `folder`."""
    return uri.removeprefix(folder.rstrip("/") + "/")


def natural_order(text: str) -> tuple[list[int | str], str]:
    """A sort key that puts `2` before `10`."""
    parts = re.split(r"([0-9]+)", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
