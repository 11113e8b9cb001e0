"""Keeps Beam's log out of the terminal. Beam logs as it is imported, so this module must not import it."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def beam_silenced() -> Iterator[None]:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    warnings.filterwarnings("ignore", module=r"(apache_beam|google)\..*")
    logging.disable(logging.CRITICAL)
    usual_hook = threading.excepthook
    # Beam's threads die noisily once a worker has gone, some of them later than the error that says so.
    threading.excepthook = lambda failure: None
    try:
        yield
        threading.excepthook = usual_hook
    finally:
        logging.disable(logging.NOTSET)
