"""A local worker process: Beam's own, started so that neither it nor the launcher waits for ever for the other.

Each holds a lock on a file in the build's local folder, which the system lets go of however the process ends.
"""

import contextlib
import glob
import logging
import os
import shlex
import sys
import threading
import time
from pathlib import Path

from beam_pipeline.quiet import beam_silenced
from motionshards.processes.isolation import python_command, python_environment
from motionshards.processes.locks import POLL_S, is_locked, locked
from motionshards.processes.start_up import import_for_good


def worker_command(folder: str) -> str:
    variables = [f"{name}={value}" for name, value in python_environment().items()]
    return "exec " + shlex.join(["env", *variables, *python_command(__name__), folder])


def keeping_workers(folder: str) -> contextlib.AbstractContextManager[None]:
    """The workers of this folder end when the block does, or when the launcher is killed."""
    return locked(os.path.join(folder, "launcher"))


def a_worker_died(folder: str) -> bool:
    """Beam's local runner does not notice that. A worker that ends well removes its mark before it lets go."""
    marks = glob.glob(os.path.join(glob.escape(folder), "*.working"))
    return any(not is_locked(mark.removesuffix(".working")) and os.path.exists(mark) for mark in marks)


def _exit_with_launcher(folder: str) -> None:
    while is_locked(os.path.join(folder, "launcher")):
        time.sleep(POLL_S)
    os._exit(0)


def main() -> None:
    folder = sys.argv[1]
    lock = os.path.join(folder, f"worker-{os.getpid()}")
    mark = Path(f"{lock}.working")
    threading.Thread(target=_exit_with_launcher, args=(folder,), daemon=True).start()
    with locked(lock):
        mark.touch()
        with beam_silenced():
            import_for_good("apache_beam.runners.worker.sdk_worker_main", "beam_pipeline.graph")
            from apache_beam.runners.worker import sdk_worker_main
        # Beam's threads die noisily when the launcher goes. As log records they show only with --verbose.
        threading.excepthook = lambda failure: logging.error("a thread failed", exc_info=failure.exc_value)
        # Without its gcp extra, Beam's import leaves a handler that prints. The launcher gets the log anyway.
        logging.getLogger().handlers.clear()
        # Beam prints the traceback of each error that it also sends to the launcher, which reports it in one line.
        with (
            contextlib.suppress(KeyboardInterrupt),
            open(os.devnull, "w") as nowhere,
            contextlib.redirect_stderr(nowhere),
        ):
            sdk_worker_main.main([])
        mark.unlink(missing_ok=True)
