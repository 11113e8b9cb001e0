"""Starts local workers as forks of the launcher, which saves each the seconds that importing Beam takes.

A process with threads cannot be forked safely. So the launcher is forked once, before it has any, and that idle
copy is forked again for each worker.
"""

import atexit
import contextlib
import functools
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from google.protobuf import json_format, text_format

from beam_pipeline import worker
from beam_pipeline.quick_import import import_for_good
from motionshards.processes import isolation
from motionshards.sources import SOURCES

_FORKS = multiprocessing.get_context("fork")


def _work(environment: dict[str, str]) -> None:
    os.environ.update(environment)
    isolation.fork_spare_child()
    isolation.exit_with_parent()
    # multiprocessing skips exit handlers, and Beam stops the GPUs' processes in one.
    atexit._clear()
    try:
        worker.serve()
    finally:
        atexit._run_exitfuncs()


def _serve(requests: socket.socket, launchers_end: socket.socket) -> None:
    """Each request is a pipe, which brings a worker's environment and takes back its exit status."""
    launchers_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import_for_good("apache_beam.runners.worker.sdk_worker_main", *(f"motionshards.sources.{name}" for name in SOURCES))
    running: dict[Any, Connection] = {}
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            # A sentinel stays silent while a dead worker's decoder lives on.
            if requests in wait([requests, *(process.sentinel for process in running)], timeout=1):
                if not (pipes := socket.recv_fds(requests, 1, 1)[1]):
                    break
                pipe = Connection(pipes[0])
                process = _FORKS.Process(target=_work, args=(pipe.recv(),))
                process.start()
                running[process] = pipe
            for process in list(running):
                process.join(None if wait([process.sentinel], 0) else 0)
                if process.exitcode is not None:
                    with running.pop(process) as pipe:
                        pipe.send(process.exitcode)
    os._exit(0)


class _ForkedWorker(worker_handlers.GrpcWorkerHandler):
    """Takes the place of Beam's SubprocessSdkWorkerHandler."""

    def __init__(self, requests: socket.socket, _command: bytes, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._requests = requests

    def start_worker(self) -> None:
        self._thread = threading.Thread(name="run_worker", target=self._run)
        self._thread.start()

    def stop_worker(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        environment = os.environ | {
            "CONTROL_API_SERVICE_DESCRIPTOR": text_format.MessageToString(self.control_api_service_descriptor()),
            "LOGGING_API_SERVICE_DESCRIPTOR": text_format.MessageToString(self.logging_api_service_descriptor()),
            "PIPELINE_OPTIONS": json_format.MessageToJson(self.provision_info.provision_info.pipeline_options),
            "WORKER_ID": self.worker_id,
        }
        try:
            ours, theirs = Pipe()
            with ours:
                with theirs:
                    socket.send_fds(self._requests, [b"+"], [theirs.fileno()])
                ours.send(environment)
                status = ours.recv()
        except (EOFError, ConnectionError) as error:
            raise RuntimeError("The process that starts the workers died") from error
        if status:
            raise RuntimeError(f"Worker subprocess exited with return code {status}")


@contextlib.contextmanager
def forked_workers() -> Iterator[None]:
    """Within this, Beam's local runner forks its worker processes. Enter it before any thread is started."""
    register: Callable[..., Any] = worker_handlers.WorkerHandler.register_environment(python_urns.SUBPROCESS_SDK, bytes)
    ours, theirs = socket.socketpair()
    template = _FORKS.Process(target=_serve, args=(theirs, ours))
    with ours:
        with theirs:
            template.start()
        register(functools.partial(_ForkedWorker, ours))
        try:
            yield
        finally:
            register(worker_handlers.SubprocessSdkWorkerHandler)
            template.kill()
            template.join()
