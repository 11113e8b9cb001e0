"""All reading and writing, through fsspec: writes are atomic and remote calls are retried.

A missing or forbidden file raises its usual OSError. A failed write, or a store that stays down, raises
StoreError. `gs://anonymous@bucket/...` and `s3://anonymous@bucket/...` use no credentials.
"""

import contextlib
import dataclasses
import fnmatch
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from glob import has_magic
from typing import IO, Any, TypeVar

import fsspec

from motionshards import uris
from motionshards.errors import StoreError, UsageError

T = TypeVar("T")
RETRY_PAUSES_S = (0.1, 0.3, 1, 2, 4, 8, 15)
_ANONYMOUS: dict[str, dict[str, Any]] = {
    "gs": {"token": "anon"},
    "gcs": {"token": "anon"},
    "s3": {"anon": True},
}
_FINAL = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
_UNFINISHED = ".motionshards-unfinished-"


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """A file or folder, with all that its listing said."""

    uri: str
    size: int = 0
    stamp: str = ""
    """Changes when the file is written: its checksum or modification time."""
    is_folder: bool = False

    @property
    def name(self) -> str:
        return uris.name(self.uri)


def filesystem(uri: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    if not uris.is_remote(uri):
        return fsspec.filesystem("file"), uri
    protocol, path = uri.split("://", 1)
    options: dict[str, Any] = {"use_listings_cache": False}
    if protocol in _ANONYMOUS and path.startswith("anonymous@"):
        options, path = options | _ANONYMOUS[protocol], path.removeprefix("anonymous@")
    try:
        fs = fsspec.filesystem(protocol, **options)
    except (ImportError, ValueError) as error:
        raise UsageError(f"{uri}: {error}") from error
    return fs, fs._strip_protocol(f"{protocol}://{path}")


def _call(uri: str, action: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
    fs, path = filesystem(uri)
    if not uris.is_remote(uri):
        return action(fs, path)
    pauses_s = iter(RETRY_PAUSES_S)
    while True:
        try:
            return action(fs, path)
        except _FINAL:
            raise
        except Exception as error:  # Each store's client has its own family of errors.
            if (pause_s := next(pauses_s, None)) is None:
                raise StoreError(f"{uri}: the store keeps failing: {error!r}") from error
            time.sleep(pause_s)


def _entry(uri: str, info: dict[str, Any]) -> Entry:
    stamps = (info.get(key) for key in ("crc32c", "ETag", "blob_id", "mtime", "updated"))
    return Entry(
        uri, int(info.get("size") or 0), str(next(filter(None, stamps), "")), info["type"] == "directory"
    )


def info(uri: str) -> Entry:
    return _entry(
        uri, _call(uri if uris.is_remote(uri) else os.path.realpath(uri), lambda fs, path: fs.info(path))
    )


def exists(uri: str) -> bool:
    try:
        info(uri)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def list_folder(uri: str) -> list[Entry]:
    """What a folder holds, by name; nothing if it does not exist. Links stand for their targets."""
    try:
        found = _call(uri, lambda fs, path: fs.ls(path, detail=True))
    except (FileNotFoundError, NotADirectoryError):
        return []
    own_path = filesystem(uri)[1].rstrip("/")
    entries = []
    for details in found:
        path = details["name"].rstrip("/")
        if path == own_path:
            continue
        entry = _entry(uris.join(uri, uris.name(path)), details)
        if details.get("islink"):
            with contextlib.suppress(OSError):  # A broken link stays, so that whoever reads it reports it.
                entry = info(entry.uri)
        entries.append(entry)
    return sorted(entries, key=lambda entry: entry.uri)


def glob(folder: str, pattern: str) -> list[Entry]:
    """What matches `pattern` below `folder`, whose own name is plain text. `**` spans folders."""
    part, _, rest = pattern.partition("/")
    if not has_magic(part) and rest:
        return glob(uris.join(folder, part), rest)
    shown = [entry for entry in list_folder(folder) if part.startswith(".") or not entry.name.startswith(".")]
    if part == "**":
        real = [entry for entry in shown if entry.is_folder and not os.path.islink(entry.uri)]
        return glob(folder, rest or "*") + [found for entry in real for found in glob(entry.uri, pattern)]
    matches = [entry for entry in shown if entry.name == part or fnmatch.fnmatchcase(entry.name, part)]
    return (
        [found for entry in matches if entry.is_folder for found in glob(entry.uri, rest)]
        if rest
        else matches
    )


def read_bytes(uri: str, start: int | None = None, end: int | None = None) -> bytes:
    return _call(uri, lambda fs, path: fs.cat_file(path, start=start, end=end))


def download(uri: str, local_path: str) -> None:
    """Copies a file to this machine."""
    _call(uri, lambda fs, path: fs.get_file(path, local_path))


@contextlib.contextmanager
def writing(uri: str) -> Iterator[IO[bytes]]:
    """A file that appears at `uri`, whole, only if the block ends without an error."""
    remote = uris.is_remote(uri)
    local = fsspec.filesystem("file")
    folder = tempfile.gettempdir() if remote else uris.parent(uri)
    unfinished = uris.join(folder, _UNFINISHED + uuid.uuid4().hex)
    try:
        local.makedirs(folder, exist_ok=True)
        with local.open(unfinished, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if remote:
            _call(uri, lambda fs, path: fs.put_file(unfinished, path))
        else:
            os.replace(unfinished, uri)
    except OSError as error:
        raise StoreError(f"{uri} cannot be written: {error}") from error
    finally:
        with contextlib.suppress(OSError):
            local.rm_file(unfinished)


def write_bytes(uri: str, data: bytes) -> None:
    with writing(uri) as file:
        file.write(data)


def remove(uri: str) -> None:
    """Removes one file, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        _call(uri, lambda fs, path: fs.rm_file(path))


def remove_unfinished(folder: str) -> None:
    """Removes what killed writers left in a local folder, and the folder if that empties it."""
    if uris.is_remote(folder):
        return
    for entry in list_folder(folder):
        if entry.name.startswith(_UNFINISHED):
            remove(entry.uri)
    with contextlib.suppress(OSError):
        os.rmdir(folder)
