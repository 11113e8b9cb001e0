"""One process for each GPU, which holds its models and serves every Beam worker on the machine."""

import logging
import os
import random
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from apache_beam.utils.multi_process_shared import MultiProcessShared

from motionshards import models
from motionshards.models.choice import ModelChoice
from motionshards.models.devices import local_devices
from motionshards.models.interfaces import Flow, Tracks, Views
from motionshards.schema.arrays import Array
from motionshards.schema.errors import EpisodeError

_ATTEMPTS = 3


class _GpuWorker:
    """Lives in a GPU's own process. Requests arrive on many threads and take turns on one."""

    def __init__(self) -> None:
        # Beam turns the root logger up in this process, and reports an ordinary exit as a warning.
        logging.getLogger().setLevel(logging.WARNING)
        logging.getLogger().addFilter(lambda record: record.levelno >= logging.ERROR)
        self._loaded: dict[models.Role, tuple[ModelChoice, Any]] = {}
        self._turns = ThreadPoolExecutor(1)
        self._waiting: set[int] = set()

    def load(self, choice: ModelChoice, device: str) -> list[str]:
        """Returns all the devices that the choice means, so that Beam's workers need not import torch."""
        self._turns.submit(self._model, choice, device).result()
        return local_devices(choice.settings.device)

    def backlog(self) -> int:
        return len(self._waiting)

    def run(self, choice: ModelChoice, device: str, arguments: tuple[Any, ...]) -> Any:
        self._waiting.add(threading.get_ident())
        try:
            return self._turns.submit(self._run, choice, device, arguments).result()
        finally:
            self._waiting.discard(threading.get_ident())

    def _model(self, choice: ModelChoice, device: str) -> Any:
        if choice.role not in self._loaded or self._loaded[choice.role][0] != choice:
            self._loaded[choice.role] = choice, choice.load(device)
        return self._loaded[choice.role][1]

    def _run(self, choice: ModelChoice, device: str, arguments: tuple[Any, ...]) -> Any:
        try:
            return getattr(self._model(choice, device), models.METHODS[choice.role])(*arguments)
        except RuntimeError as error:
            if "CUDA error" not in str(error):
                raise
            # After such a fault every later call in this process fails too. Callers start a new one.
            traceback.print_exc()
            os._exit(1)


class SharedGpuModel:
    """Stands for a flow model, tracker or depth model, and sends each call to the least busy GPU.

    Those with the same `launcher` share the GPUs' processes.
    """

    def __init__(self, choice: ModelChoice, launcher: str) -> None:
        self._choice, self._launcher = choice, launcher
        self._workers: dict[str, Any] = {}
        first = "cuda:0" if choice.settings.device == "cuda" else choice.settings.device
        self._devices = self._worker(first).load(choice, first)
        for device in self._devices[1:]:
            self._worker(device).load(choice, device)
        self.needs_flow = choice.role == "tracker" and models.tracker_needs_flow(choice.settings)

    def flow(self, rgb: Array) -> Flow:
        return self._call(rgb)

    def track(self, rgb: Array, queries: Array, flow: Flow | None) -> Tracks:
        return self._call(rgb, queries, flow if self.needs_flow else None)

    def depth(self, views: Views) -> Array:
        return self._call(views)

    def _worker(self, device: str) -> Any:
        if (worker := self._workers.get(device)) is None:
            tag = f"motionshards-{self._launcher}-{device.replace(':', '')}"
            shared = MultiProcessShared(_GpuWorker, tag, always_proxy=True, spawn_process=True)
            worker = self._workers[device] = shared.acquire()
        return worker

    def _call(self, *arguments: Any) -> Any:
        for _ in range(_ATTEMPTS):
            try:
                # Shuffled, so that callers who ask at the same moment do not all pick the same idle GPU.
                devices = random.SystemRandom().sample(self._devices, len(self._devices))
                device = min(devices, key=lambda device: self._worker(device).backlog())
                return self._worker(device).run(self._choice, device, arguments)
            except (EOFError, ConnectionError):
                self._workers = {}
        raise EpisodeError(f"the GPU's process died {_ATTEMPTS} times on one clip; its log says why")
