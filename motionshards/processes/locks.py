"""Locks on local files, which the system lets go of however their process ends.

The system's locks belong to a whole process, so this module also keeps the threads of one process apart.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from fasteners import InterProcessReaderWriterLock

POLL_S = 0.1
_held: dict[str, InterProcessReaderWriterLock] = {}
_turn = threading.RLock()


def try_lock(path: str) -> bool:
    """Takes the lock if it is free. It is then held until `unlock`."""
    with _turn:
        lock = InterProcessReaderWriterLock(path)
        if path in _held or not lock.acquire_write_lock(blocking=False):
            return False
        _held[path] = lock
        return True


def unlock(path: str) -> None:
    with _turn:
        _held.pop(path).release_write_lock()


def is_locked(path: str) -> bool:
    with _turn:
        if path in _held:
            return True
        if not os.path.exists(path):
            return False
        lock = InterProcessReaderWriterLock(path)
        if not lock.acquire_read_lock(blocking=False):
            return True
        lock.release_read_lock()
        return False


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Waits for the lock, and holds it within the block."""
    while not try_lock(path):
        time.sleep(POLL_S)
    try:
        yield
    finally:
        unlock(path)
