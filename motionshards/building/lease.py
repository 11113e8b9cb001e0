"""Keeps two builds from packing one output at once, on any store, without a killed one blocking the next.

Each build writes its own lease and then looks at the others', so of two that start together at least one
sees the other. A lease is alive while its file lock is held, on the same machine, or while it keeps changing.
"""

import contextlib
import itertools
import os
import re
import shutil
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator

from motionshards import storage
from motionshards.building.committing.fence import HELD, fenced
from motionshards.dataset import layout
from motionshards.errors import StoreError, UsageError
from motionshards.processes.locks import is_locked, locked
from motionshards.storage import uris

BEAT_S = 4.0
MISSED_BEATS = 4
_FENCE = ".held"
_RELEASE_PATIENCE_S = 3


def _local_folder(token: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"motionshards-build-{token}")


def _lock(token: str) -> str:
    return os.path.join(_local_folder(token), "lease")


def _content(uri: str) -> bytes | None:
    try:
        return storage.read_bytes(uri)
    except FileNotFoundError:
        return None


def _is_alive(uri: str, token: str) -> bool:
    if os.access(_lock(token), os.W_OK):
        if is_locked(_lock(token)):
            return True
        shutil.rmtree(_local_folder(token), ignore_errors=True)
        return False
    first, deadline = _content(uri), time.monotonic() + BEAT_S * MISSED_BEATS
    while first is not None and time.monotonic() < deadline:
        time.sleep(BEAT_S / 4)
        if (now := _content(uri)) != first:
            return now is not None
    return False


def _refuse_if_taken(folder: str, own: str, shared: bool) -> None:
    for entry in storage.list_folder(folder):
        match = re.fullmatch(r"(part|build)-([0-9a-f]{32})", entry.name)
        if match and entry.uri != own and not (shared and match[1] == "part"):
            if _is_alive(entry.uri, match[2]):
                holder = (_content(entry.uri) or b"").decode(errors="replace").partition("\n")[0]
                raise UsageError(f"another build is writing to this output ({holder}); wait for it or stop it")
            storage.remove(entry.uri + _FENCE)
            storage.remove(entry.uri)


@contextlib.contextmanager
def lease(output: str | os.PathLike[str], *, shared: bool = False) -> Iterator[str]:
    """Holds the output, or raises UsageError. Shared holders, which only stage, may run together.

    Yields a local folder that lasts as long as the lease.
    """
    output = uris.absolute(output)
    token, folder = uuid.uuid4().hex, uris.join(output, layout.STATE, ".leases")
    own, stop = uris.join(folder, f"{'part' if shared else 'build'}-{token}"), threading.Event()
    beats = (f"process {os.getpid()} on {socket.gethostname()}\n{count}".encode() for count in itertools.count())

    def keep_beating() -> None:
        """Ends by letting go, so that the caller need not wait for a store that is frozen."""
        while not stop.wait(BEAT_S):
            with contextlib.suppress(StoreError):  # The build's own writes report a store that is down.
                if storage.exists(own + _FENCE):
                    storage.write_bytes(own, next(beats))
        with contextlib.suppress(StoreError):
            storage.remove(own + _FENCE)
            storage.remove(own)

    with contextlib.ExitStack() as stack:
        os.mkdir(_local_folder(token), 0o700)
        stack.callback(shutil.rmtree, _local_folder(token), ignore_errors=True)
        stack.enter_context(locked(_lock(token)))
        storage.write_bytes(own, next(beats))
        storage.write_bytes(own + _FENCE, b"")
        heart, patience_s = threading.Thread(target=keep_beating, daemon=True), None
        heart.start()
        try:
            _refuse_if_taken(folder, own, shared)
            HELD[output] = own + _FENCE
            stack.callback(HELD.pop, output, None)
            yield _local_folder(token)
        except KeyboardInterrupt:
            patience_s = _RELEASE_PATIENCE_S
            raise
        finally:
            stop.set()
            heart.join(patience_s)


@contextlib.contextmanager
def editing(dataset: str) -> Iterator[None]:
    """Holds the dataset for a command that does all its writing in this thread."""
    with lease(dataset), fenced(HELD[dataset]):
        yield
