"""Runs a generator in a child process and streams its values back, so that native code cannot end the worker."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any

from motionshards.processes.pipes import receive, send

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# By default glibc hands each clip's arrays back to the kernel, and faulting them in again costs 1 ms a frame.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20), "MALLOC_ARENA_MAX": "1"}
_START_TIMEOUT_S = 300
_to_parent: Connection | None = None
_turn = threading.Lock()


class ChildDied(Exception):
    pass


class ChildHung(Exception):
    pass


def python_environment() -> dict[str, str]:
    """Gives a new process this one's imports and a single thread for each library."""
    return ONE_THREAD | _KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)}


def _exit_with_parent(before: Callable[[], None]) -> None:
    """Ends this process soon after its parent, even if that was killed."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        before()
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def still_working(*, waiting: bool = False) -> None:
    """Restarts the parent's time limit or, with `waiting`, stops it until the next call. Outside a child, nothing."""
    if _to_parent is not None:
        with _turn:
            send(_to_parent, ("waiting" if waiting else "tick", None))


class ChildProcess:
    """One child, started when first needed, kept between calls and replaced after a fault."""

    _running = False

    def _start(self) -> None:
        (self._pipe, theirs), self._temporary = Pipe(), tempfile.mkdtemp(prefix="motionshards-decoder-")
        # With -P the working folder cannot shadow a package. The child's imports come from `python_environment`.
        python = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.main()"]
        with theirs:
            self._process = subprocess.Popen(
                [*python, str(theirs.fileno()), self._temporary],
                env=os.environ | python_environment(),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._running = True

    def close(self) -> None:
        if not self._running:
            return
        self._running = False
        self._process.kill()
        self._process.wait()
        self._pipe.close()
        shutil.rmtree(self._temporary, ignore_errors=True)

    def stream(
        self, generator: Callable[..., Iterator[Any]], *arguments: Any, timeout_s: float | None, ahead: bool = True
    ) -> Iterator[Any]:
        """The values of `generator(*arguments)`. Raises what it raises, or ChildDied, or ChildHung.

        With `ahead`, the child makes the next value while the caller works on this one.
        """
        if not self._running:
            self._start()
        kind, limit_s = "", timeout_s and max(timeout_s, _START_TIMEOUT_S)
        try:
            self._pipe.send((generator, arguments, ahead))
            while kind != "end":
                if not self._pipe.poll(None if kind == "waiting" else limit_s):
                    raise ChildHung(f"gave nothing for {limit_s:g} s")
                (kind, value), limit_s = receive(self._pipe), timeout_s
                if kind == "value":
                    yield value
                    del value  # A clip is large, and the next is on its way.
                    if not ahead:
                        self._pipe.send("more")
                elif kind == "error":
                    raise value
        except (EOFError, ConnectionError) as error:
            status = self._process.wait()
            raise ChildDied(f"got signal {-status}" if status < 0 else f"exited with status {status}") from error
        finally:
            if kind != "end":
                self.close()


def _serve(pipe: Connection, temporary: str) -> None:
    global _to_parent
    _to_parent, tempfile.tempdir = pipe, temporary
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _exit_with_parent(lambda: shutil.rmtree(temporary, ignore_errors=True))
    try:
        while True:
            generator, arguments, ahead = pipe.recv()
            still_working()
            try:
                for value in generator(*arguments):
                    send(pipe, ("value", value))
                    if not ahead:
                        pipe.recv()
            except Exception as error:
                send(pipe, ("error", error))
            else:
                send(pipe, ("end", None))
    except (EOFError, ConnectionError):
        shutil.rmtree(temporary, ignore_errors=True)


def main() -> None:
    _serve(Connection(int(sys.argv[1])), sys.argv[2])
