"""Keeps Beam's log out of the terminal. Beam logs as it is imported, so this module must not import it."""

import contextlib
import logging
import os
import threading
import traceback
import warnings
from collections.abc import Iterator


def _is_beams(failure: threading.ExceptHookArgs) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(failure.exc_traceback))
    return any(module.startswith(("apache_beam.", "grpc.")) for module in modules)


def silence_beams_threads() -> None:
    """They die noisily once a worker has gone, some of them later than the error that says so."""
    usual = threading.excepthook

    def report_others(failure: threading.ExceptHookArgs) -> None:
        if not _is_beams(failure):
            usual(failure)

    threading.excepthook = report_others


@contextlib.contextmanager
def beam_silenced() -> Iterator[None]:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    warnings.filterwarnings("ignore", module=r"(apache_beam|google)\..*")
    usual_hook, usual_level = threading.excepthook, logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    silence_beams_threads()
    try:
        yield
    finally:
        threading.excepthook = usual_hook
        logging.disable(usual_level)
