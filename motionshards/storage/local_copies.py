"""Local copies of remote files, for libraries that need a path."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable

from motionshards import storage
from motionshards.errors import StoreError
from motionshards.storage import uris


@functools.cache
def _folder() -> str:
    folder = tempfile.mkdtemp(prefix="motionshards-copies-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


_copies: dict[str, str] = {}


def local_path(uri: str) -> str:
    """A path to the file's content, with the same extension. A remote file is downloaded once."""
    if not uris.is_remote(uri):
        return uri
    if uri not in _copies:
        try:
            path = os.path.join(_folder(), hashlib.sha256(ascii(uri).encode()).hexdigest() + uris.suffix(uri))
        except OSError as error:
            raise StoreError(f"no room for a local copy of {uri}: {error}") from error
        storage.download(uri, path)
        _copies[uri] = path
    return _copies[uri]


def nearest(uri: str) -> str:
    """The file's local copy if it has one, and otherwise the file."""
    return _copies.get(uri, uri)


def keep_only(wanted: Iterable[str]) -> None:
    """Drops the other copies. Neighbouring episodes may share one large file."""
    for uri in _copies.keys() - set(wanted):
        os.remove(_copies.pop(uri))
