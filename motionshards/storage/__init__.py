"""All reading and writing, through fsspec: writes are atomic and remote calls are retried.

A missing file, or a forbidden local one, raises its usual OSError. A failed write, a full disk, and a store
that refuses access or stays down raise StoreError. `gs://anonymous@bucket/...` and
`s3://anonymous@bucket/...` use no credentials.
"""

import contextlib
import contextvars
import errno
import fnmatch
import functools
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from glob import has_magic
from typing import IO, Any, TypeVar

import fsspec
import fsspec.core
import tenacity

from motionshards.errors import StoreError, UsageError
from motionshards.processes.isolation import still_working
from motionshards.schema.entry import Entry
from motionshards.storage import uris

T = TypeVar("T")
PATIENCE_VARIABLE = "MOTIONSHARDS_STORE_PATIENCE"
"""Seconds for which a failing remote call is tried again."""
_PATIENCE_S = 120
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 15
_ANONYMOUS: dict[str, dict[str, Any]] = {
    "gs": {"token": "anon"},
    "gcs": {"token": "anon"},
    "s3": {"anon": True},
}
_FINAL = (FileNotFoundError, IsADirectoryError, NotADirectoryError, UsageError)
_UNFINISHED = ".motionshards-unfinished-"
_guard: contextvars.ContextVar[Callable[[], None]] = contextvars.ContextVar("guard", default=lambda: None)


@functools.cache
def _client(protocol: str, anonymous: bool, process: int) -> fsspec.AbstractFileSystem:
    """One for each process. A forked child keeps its parent's alive, since closing it would close theirs."""
    if protocol in ("gs", "gcs"):
        # gcsfs's default class also asks a gRPC service about each bucket, and gRPC does not survive a fork.
        from gcsfs.core import GCSFileSystem as kind
    else:
        kind = fsspec.get_filesystem_class(protocol)
    options = _ANONYMOUS[protocol] if anonymous else {}
    if protocol in ("s3", "s3a"):  # The usual ten connections would hold back a loader that fetches ahead.
        options = {**options, "config_kwargs": {"max_pool_connections": 64}}
    return kind(use_listings_cache=False, skip_instance_cache=True, **options)


def filesystem(uri: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    if not uris.is_remote(uri):
        return fsspec.filesystem("file"), uri
    protocol, path = uri.split("://", 1)
    if anonymous := protocol in _ANONYMOUS and path.startswith("anonymous@"):
        path = path.removeprefix("anonymous@")
    try:
        fs = _client(protocol, anonymous, os.getpid())
    except (ImportError, ValueError) as error:
        raise UsageError(f"{uri}: {error}") from error
    return fs, fsspec.core.strip_protocol(f"{protocol}://{path}")


def _lasting_fault(error: Exception) -> str | None:
    """What to say of an error that no retry would mend."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the local disk is full ({error}); free some of it, or point TMPDIR at a larger one"
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):  # Hugging Face's client.
        return "access is refused; log in with `hf auth login`, and for a gated repository accept its terms on its page"
    if (
        isinstance(error, PermissionError)
        or type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError")
        or getattr(error, "code", None) == 401
        or str(error).startswith("Forbidden")
    ):
        return (
            f"access is refused ({' '.join(str(error).split())}); check this machine's credentials, "
            "or put anonymous@ before the name of a public bucket"
        )
    return None


def _patience_s() -> float:
    try:
        return float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_S))
    except ValueError as error:
        raise UsageError(f"{PATIENCE_VARIABLE} must be a number of seconds: {error}") from error


def _call(uri: str, action: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
    if not uris.is_remote(uri):
        return action(*filesystem(uri))
    patience_s = _patience_s()
    stop = tenacity.stop_after_delay(patience_s) & tenacity.stop_after_attempt(2)  # One long upload may use it all.
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_random_exponential(_FIRST_PAUSE_S, _LONGEST_PAUSE_S),
        stop=stop,
        reraise=True,
    )
    still_working(waiting=True)  # In a decoder, time spent on a slow store is not the episode's fault.
    try:
        return retrying(lambda: action(*filesystem(uri)))
    except _FINAL:
        raise
    except Exception as error:  # Each store's client has its own family of errors.
        fault = _lasting_fault(error) or f"the store kept failing for {patience_s:g} s: {error!r}"
        raise StoreError(f"{uri}: {fault}") from error
    finally:
        still_working()


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, _FINAL) and not _lasting_fault(error)


def _entry(uri: str, info: dict[str, Any]) -> Entry:
    stamps = (info.get(key) for key in ("crc32c", "ETag", "blob_id", "mtime", "updated"))
    return Entry(uri, int(info.get("size") or 0), str(next(filter(None, stamps), "")), info["type"] == "directory")


def info(uri: str) -> Entry:
    return _entry(uri, _call(uri if uris.is_remote(uri) else os.path.realpath(uri), lambda fs, path: fs.info(path)))


def exists(uri: str) -> bool:
    try:
        info(uri)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _list_s3(fs: Any, path: str) -> Iterator[dict[str, Any]]:
    """For a missing folder, s3fs's own `ls` goes on to list the whole parent, which may hold every episode."""
    bucket, _, prefix = f"{path.rstrip('/')}/".partition("/")
    request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/"}
    while True:
        page = fs.call_s3("list_objects_v2", **request)
        for each in page.get("Contents", ()):
            yield each | {"name": f"{bucket}/{each['Key']}", "size": each["Size"], "type": "file"}
        for each in page.get("CommonPrefixes", ()):
            yield {"name": f"{bucket}/{each['Prefix']}", "type": "directory"}
        if not page["IsTruncated"]:
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def _list(fs: fsspec.AbstractFileSystem, path: str) -> list[dict[str, Any]]:
    return list(_list_s3(fs, path)) if "s3" in fs.protocol else fs.ls(path, detail=True)


def list_folder(uri: str) -> list[Entry]:
    """What a folder holds, by name; nothing if it does not exist. Links stand for their targets."""
    try:
        found = _call(uri, _list)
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
    return [found for entry in matches if entry.is_folder for found in glob(entry.uri, rest)] if rest else matches


def read_bytes(uri: str, start: int | None = None, end: int | None = None) -> bytes:
    """The file, or as much of it as lies from `start` up to `end`."""

    def read(fs: fsspec.AbstractFileSystem, path: str) -> bytes:
        try:
            return fs.cat_file(path, start=start, end=end)
        except Exception:
            # Object stores refuse a range that starts past the end, each with an error of its own.
            if start is not None and start >= fs.size(path):
                return b""
            raise

    # S3 answers an empty range with the whole object.
    return b"" if end is not None and 0 <= end <= (start or 0) else _call(uri, read)


def download(uri: str, local_path: str) -> None:
    """Copies a file to this machine, or leaves nothing at `local_path`."""
    try:
        _call(uri, lambda fs, path: fs.get_file(path, local_path))
    except BaseException:
        remove(local_path)
        raise


def _upload(local_path: str, uri: str) -> None:
    try:
        _call(uri, lambda fs, path: fs.put_file(local_path, path))
    except FileNotFoundError as error:
        raise StoreError(f"{uri} cannot be written: its bucket does not exist ({error})") from error


@contextlib.contextmanager
def before_each_change(check: Callable[[], None]) -> Iterator[None]:
    """Within the block, this thread calls `check` just before a file appears or is removed."""
    token = _guard.set(check)
    try:
        yield
    finally:
        _guard.reset(token)


@contextlib.contextmanager
def writing(uri: str) -> Iterator[IO[bytes]]:
    """A file that appears at `uri`, whole, only if the block ends without an error."""
    remote = uris.is_remote(uri)
    local = fsspec.filesystem("file")
    folder = tempfile.gettempdir() if remote else uris.parent(uri)
    unfinished = uris.join(folder, _UNFINISHED + uuid.uuid4().hex)
    try:
        _guard.get()()
        local.makedirs(folder, exist_ok=True)
        with local.open(unfinished, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _guard.get()()
        if remote:
            _upload(unfinished, uri)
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
    _guard.get()()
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
