"""Names the file when an export turns out to be damaged."""

import contextlib
import tarfile
import zipfile
import zlib
from collections.abc import Iterator

import cv2

from motionshards.errors import DatasetError

_DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, SyntaxError),  # Pillow raises the last.
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, cv2.error),
)


@contextlib.contextmanager
def naming_damage(uri: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DatasetError(f"{uri} is missing or damaged: {error!r}") from error
