"""One task's files."""

import collections
import contextlib
import io
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from motionshards import storage
from motionshards.storage import uris


class Output:
    """Writes each file whole or not at all, and keeps account."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}
        self.left_out: collections.Counter[str] = collections.Counter()
        """By what was left out and why, such as "windows: no track is valid throughout"."""
        self.facts: dict[str, Any] = {}
        """JSON values that the layout's `finish` needs, and gets even if a later run skips the task."""
        self.is_earlier = False
        """Whether an earlier run wrote the files."""

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with storage.writing(uris.join(self.folder, path)) as file:
            yield file
            self.sizes[path] = file.seek(0, io.SEEK_END)

    @contextlib.contextmanager
    def through_local_file(self, path: str) -> Iterator[Path]:
        """For a library that writes only to a file of this machine."""
        with tempfile.TemporaryDirectory() as folder:
            local = Path(folder) / f"episode{Path(path).suffix}"
            yield local
            with local.open("rb") as source, self.open(path) as file:
                shutil.copyfileobj(source, file)

    def write(self, path: str, data: bytes) -> None:
        with self.open(path) as file:
            file.write(data)

    def write_json(self, path: str, value: Any) -> None:
        self.write(path, json.dumps(value, indent=1).encode() + b"\n")
