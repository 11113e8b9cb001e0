"""Writes plain tar files whose bytes depend only on their members."""

import hashlib
import tarfile
from collections.abc import Iterable
from typing import IO

END_BYTES = 2 * tarfile.BLOCKSIZE


def tar_size(member_sizes: Iterable[int]) -> int:
    """The bytes that members take in a tar, with their headers and padding."""
    return sum(tarfile.BLOCKSIZE + size + -size % tarfile.BLOCKSIZE for size in member_sizes)


class TarWriter:
    """Unlike `tarfile`, tells each member's offset and hashes the file as it goes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._hash, self.size = file, hashlib.sha256(), 0

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._hash.update(data)
        self.size += len(data)

    def add(self, name: str, data: bytes) -> int:
        """Returns the offset of `data`."""
        header = tarfile.TarInfo(name)
        header.size = len(data)
        self._write(header.tobuf(tarfile.USTAR_FORMAT))
        offset = self.size
        self._write(data)
        self._write(bytes(-len(data) % tarfile.BLOCKSIZE))
        return offset

    def finish(self) -> str:
        """Returns the file's SHA-256."""
        self._write(bytes(END_BYTES))
        return self._hash.hexdigest()
