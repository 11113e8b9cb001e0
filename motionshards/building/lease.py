"""Keeps two commands from changing one dataset at once, on any store, without a killed one blocking the next.

Each writes its own lease and then looks at the others', so of two that start together at least one sees the other.
A lease is alive while its file lock is held, on the same machine, or while it keeps changing.

A command that was suspended may wake to find that another has taken over. The other has then removed its fence
file, which is written only once, and so it stops before it changes anything.
"""

import contextlib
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
from motionshards.dataset import layout
from motionshards.errors import StoreError, UsageError
from motionshards.processes.locks import is_locked, locked
from motionshards.storage import before_each_change, uris

BEAT_S = 4.0
MISSED_BEATS = 4
HELD: dict[str, str] = {}
"""The fence file of each output whose lease this process holds."""
_FENCE = ".held"
_RELEASE_PATIENCE_S = 3


def fenced(fence: str | None) -> contextlib.AbstractContextManager[None]:
    """Within the block, every write and removal first checks that the fence file is still there."""

    def check() -> None:
        if fence and not storage.exists(fence):
            raise StoreError(
                "this build has lost its lease on the output, since it was interrupted or another build took over "
                "while it stood still; it stops before writing more. Run it again when the other has ended"
            )

    return before_each_change(check)


def _local_lock(token: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"motionshards-build-{token}", "lease")


def _beat(uri: str) -> None:
    storage.write_bytes(uri, f"process {os.getpid()} on {socket.gethostname()}\n{uuid.uuid4()}".encode())


def _is_alive(uri: str, token: str) -> bool:
    lock = _local_lock(token)
    if os.access(lock, os.W_OK):
        if is_locked(lock):
            return True
        shutil.rmtree(os.path.dirname(lock), ignore_errors=True)
        return False
    first = storage.read_bytes(uri)
    for _ in range(4 * MISSED_BEATS):
        time.sleep(BEAT_S / 4)
        if storage.read_bytes(uri) != first:
            return True
    return False


def _refuse_if_taken(own: str, shared: bool) -> None:
    for entry in storage.list_folder(uris.parent(own)):
        match = re.fullmatch(r"(part|build)-([0-9a-f]{32})", entry.name)
        if not match or entry.uri == own or (shared and match[1] == "part"):
            continue
        with contextlib.suppress(FileNotFoundError):  # Its holder has just ended.
            if _is_alive(entry.uri, match[2]):
                holder = storage.read_bytes(entry.uri).decode(errors="replace").partition("\n")[0]
                raise UsageError(f"another build is writing to this output ({holder}); wait for it or stop it")
        storage.remove(entry.uri + _FENCE)
        storage.remove(entry.uri)


def _keep_beating(own: str, stop: threading.Event) -> None:
    """Ends by letting go, so that the holder need not wait for a store that is frozen."""
    while not stop.wait(BEAT_S):
        with contextlib.suppress(StoreError):  # The holder's own writes report a store that is down.
            if storage.exists(own + _FENCE):
                _beat(own)
    with contextlib.suppress(StoreError):
        storage.remove(own + _FENCE)
        storage.remove(own)


@contextlib.contextmanager
def lease(output: str | os.PathLike[str], *, shared: bool = False) -> Iterator[str]:
    """Holds the output, or raises UsageError. Shared holders, which only stage, may run together.

    Yields a local folder that lasts as long as the lease.
    """
    output, token, stop = uris.absolute(output), uuid.uuid4().hex, threading.Event()
    own = uris.join(output, layout.STATE, ".leases", f"{'part' if shared else 'build'}-{token}")
    local_folder = os.path.dirname(_local_lock(token))
    with contextlib.ExitStack() as stack:
        os.mkdir(local_folder, 0o700)
        stack.callback(shutil.rmtree, local_folder, ignore_errors=True)
        stack.enter_context(locked(_local_lock(token)))
        _beat(own)
        storage.write_bytes(own + _FENCE, b"")
        heart, patience_s = threading.Thread(target=_keep_beating, args=(own, stop), daemon=True), None
        heart.start()
        try:
            _refuse_if_taken(own, shared)
            HELD[output] = own + _FENCE
            stack.callback(HELD.pop, output, None)
            yield local_folder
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
